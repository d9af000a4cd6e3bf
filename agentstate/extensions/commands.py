"""What a declared command is given, and what its exit status and output mean."""

from __future__ import annotations

import json
import re
import shlex

from agentstate.base.files import expand_user
from agentstate.base.startup import dump_json
from agentstate.base.text import clip, one_line, size
from agentstate.extensions import declared, process
from agentstate.extensions.result import Broken, Result, checked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from agentstate.events import Event
    from agentstate.extensions.declared import Declared
    from agentstate.extensions.process import Finished

_FEEDBACK_BYTES = 3200
"""Of output. With its heading, that fits the budget of a mid-turn event."""
_SHELL_COULD_NOT_RUN_IT = (126, 127)
_CALLER = ("session_id", "agent_id", "kind", "agent_type", "name", "team", "declared", "project")


def call(
    handler: Declared, event: Event, files: Sequence[str], root: str, environ: Mapping[str, str]
) -> Result | None:
    argv = list(_arguments(handler.argument, files, environ))
    done = process.run(argv, _describe(event), root, environ, handler.timeout)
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
    command = one_line(shlex.join(argv), 400)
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
