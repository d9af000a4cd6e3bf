"""Running a user's program so that it can neither hang the hook nor outlive its timeout."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile
from typing import IO

from agentstate.base.record import Record
from agentstate.extensions.result import Broken

MAX_OUTPUT_BYTES = 8 << 20
_POLL = 0.01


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
