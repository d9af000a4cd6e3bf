"""Running a user's command: what it is given, its time limit, and what its output means."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile
from typing import IO

from agentstate.base.files import expand_user
from agentstate.base.record import Record
from agentstate.base.startup import dump_json
from agentstate.base.text import clip, one_line, shell_line, size
from agentstate.events import Event
from agentstate.extensions import declared
from agentstate.extensions.declared import Declared
from agentstate.extensions.result import Broken, Result, checked

MAX_OUTPUT_BYTES = 8 << 20
_POLL = 0.01
_FEEDBACK_BYTES = 3200
"""This much output, with its heading, fits the budget of a mid-turn event."""
_SHELL_COULD_NOT_RUN_IT = (126, 127)
_CALLER = ("session_id", "agent_id", "kind", "agent_type", "name", "team", "declared", "project")


class Finished(Record):
    status: int
    stdout: str
    stderr: str


def run(
    argv: Sequence[str], stdin: bytes, cwd: str, environ: Mapping[str, str], timeout: float
) -> Finished:
    """Raises `Broken` if the program cannot start, runs too long or prints too much.

    Its streams are files. A pipe could fill, or be held open by a child that it leaves behind.
    """
    with TemporaryFile() as given, TemporaryFile() as stdout, TemporaryFile() as stderr:
        given.write(stdin)
        given.seek(0)
        try:
            process = subprocess.Popen(
                argv,
                stdin=given,
                stdout=stdout,
                stderr=stderr,
                cwd=cwd,
                env=environ,
                start_new_session=True,
            )
        except OSError as error:
            what = error.filename or argv[0]
            raise Broken(f"could not be started: {what}: {error.strerror}") from None
        with _ended_with_us(process):
            status = _wait(process, timeout, (stdout, stderr))
        return Finished(status, _text(stdout), _text(stderr))


def _wait(process: subprocess.Popen[bytes], timeout: float, outputs: Sequence[IO[bytes]]) -> int:
    deadline = time.monotonic() + timeout
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL)
        if sum(os.fstat(file.fileno()).st_size for file in outputs) > MAX_OUTPUT_BYTES:
            raise Broken(f"printed more than the limit of {MAX_OUTPUT_BYTES >> 20} MB")
        if process.returncode is not None:
            return process.returncode
        if time.monotonic() >= deadline:
            raise Broken(f"timed out after {timeout:g} s")


@contextmanager
def _ended_with_us(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """End the process group on any failure, and if the client cancels the hook."""

    def cancelled(number: int, _: object) -> None:
        _kill_group(process)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    if listening := is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, cancelled)
    try:
        yield
    except BaseException:
        _kill_group(process)
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        raise
    finally:
        if listening:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
        else:
            os.killpg(process.pid, signal.SIGKILL)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT_BYTES).decode("utf-8", "replace").lstrip("\ufeff")


def call(
    handler: Declared, event: Event, files: Sequence[str], root: str, environ: Mapping[str, str]
) -> Result | None:
    argv = list(_arguments(handler.argument, files, environ))
    done = run(argv, _describe(event), root, environ, handler.timeout)
    has_judged = done.status > 0 and done.status not in _SHELL_COULD_NOT_RUN_IT
    if handler.kind == declared.FEEDBACK and has_judged:
        return Result(feedback=_feedback(handler.name, argv, done))
    if done.status:
        raise Broken(_failure(done))
    if handler.kind == declared.CONTEXT:
        return Result(context=_plain(done.stdout))
    if handler.kind in (declared.GUARD, declared.REWRITE):
        return checked(_answer(done.stdout), handler.kind)
    return None


def _arguments(
    words: Sequence[str], files: Sequence[str], environ: Mapping[str, str]
) -> Iterator[str]:
    for word in words:
        if word == "{file}":
            yield from files
        else:
            yield expand_user(word, environ) if word.startswith("~/") else word


def _describe(event: Event) -> bytes:
    described = {
        "event": event.name,
        "client": event.client,
        "session_id": event.session_id,
        "cwd": event.cwd,
        "caller": {name: getattr(event.caller, name) for name in _CALLER},
        "tool": event.tool.as_dict() if event.tool else None,
        "payload": event.payload,
    }
    return f"{dump_json(described)}\n".encode()


def _answer(stdout: str) -> dict[str, object]:
    """The last JSON object that starts a line, and any earlier objection. The rest is chatter."""
    text = stdout.strip()
    last = text.rfind("\n{") + 1
    if not text.startswith("{", last):
        return {}
    answer: dict[str, object] = {}
    objections = re.finditer(r'(?m)^\{\s*"(deny|ask)"', text[:last])
    for start in (*(found.start() for found in objections), last):
        try:
            fields = json.JSONDecoder().raw_decode(text, start)[0]
        except (ValueError, RecursionError):
            shown = one_line(text[start:], 80)
            raise Broken(f"printed something that is not JSON: {shown}") from None
        answer |= {name: value for name, value in fields.items() if value is not None}
    return answer


def _failure(done: Finished) -> str:
    how = f"exited {done.status}" if done.status > 0 else f"was ended by signal {-done.status}"
    last_line = _plain(done.stderr.strip() or done.stdout).rpartition("\n")[2]
    return f"{how}: {one_line(last_line, 300)}" if last_line else how


def _feedback(name: str, argv: Sequence[str], done: Finished) -> str:
    stdout, stderr = _plain(done.stdout), _plain(done.stderr)
    stderr = _shortened(stderr, max(_FEEDBACK_BYTES // 2, _FEEDBACK_BYTES - size(stdout)))
    stdout = _shortened(stdout, _FEEDBACK_BYTES - size(stderr))
    command = one_line(shell_line(*argv), 400)
    heading = f"The call ran, and then the check {name} failed: `{command}` exited {done.status}."
    return "\n".join(filter(None, (heading, stdout, stderr and f"stderr:\n{stderr}")))


def _plain(output: str) -> str:
    return re.sub(r"\x1b\[[0-9;]{0,40}[A-Za-z]", "", output).strip("\r\n").rstrip()


def _shortened(text: str, limit: int) -> str:
    """Both ends are kept: a linter's first error is at the top, a test run's summary at the end."""
    if size(text) <= limit:
        return text
    head, tail = clip(text, limit // 2), clip(text[-limit:][::-1], limit // 2)[::-1]
    return f"{head}\n(... {size(text) - size(head + tail):,} bytes left out ...)\n{tail}"
