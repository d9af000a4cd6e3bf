"""What is kept of a call that a model has made."""

from __future__ import annotations

import os

from agentstate.agents.caller import SUMMARY_BYTES, brief
from agentstate.base.lazy import load
from agentstate.base.masking import mask
from agentstate.base.text import encodable, one_line
from agentstate.calls.table import Call
from agentstate.events import Agent, ToolCall

_COMMAND_CHARACTERS = 8192
_MOST_PATHS = 64
_SUBJECTS = ("pattern", "query", "url", "description", "skill")
_SHELL_SYNTAX = ";&|>(`\n"
_ONLY_READS = "agentstate.shell.reading:only_reads"


def describe(made: ToolCall, agent: Agent, cwd: str, now: float, *, with_text: bool) -> Call:
    """Without `with_text` its input is left out, unless it runs a command of ours."""
    whole, command = made.command or "", _kept(made, with_text)
    paths = made.writes[:_MOST_PATHS] if with_text else ()
    return Call(
        agent.terminal or agent.session_id,
        agent.session_id,
        agent.key,
        made.key,
        made.name,
        cwd,
        now,
        fingerprint=made.fingerprint,
        command=command,
        writes=tuple(encodable(os.path.join(cwd, path[:4096])) for path in paths),
        summary=_summary(made, command, agent.worktree) if with_text else None,
        is_shell=bool(whole),
        may_write=bool(made.writes or (whole and not load(_ONLY_READS)(whole, made.shell))),
        partial=len(paths) < len(made.writes) or _hides_commands(command, whole),
    )


def is_off_record(made: ToolCall, *, with_text: bool) -> bool:
    """Whether a shell call's record will leave out one of its commands."""
    return _hides_commands(_kept(made, with_text), made.command or "")


def _kept(made: ToolCall, with_text: bool) -> str:
    command = encodable(mask((made.command or "")[:_COMMAND_CHARACTERS]))
    return command if with_text or "agentstate" in command else ""


def _hides_commands(kept: str, whole: str) -> bool:
    """A mask can run on to the next quote, as it does in `git commit -m "token:" && git push`."""
    return kept != whole and (
        not kept
        or len(whole) > _COMMAND_CHARACTERS
        or any(kept.count(mark) != whole.count(mark) for mark in _SHELL_SYNTAX)
    )


def _summary(call: ToolCall, command: str, worktree: str | None) -> str | None:
    """`Bash: make migrate`, or the question itself for a tool that asks one."""
    questions = call.input.get("questions")
    first = questions[0] if questions and isinstance(questions, (list, tuple)) else None
    if first and hasattr(first, "get") and isinstance(question := first.get("question"), str):
        return brief(question)
    asked = call.input.get("question") or call.input.get("message")
    if call.name == "AskUserQuestion" and isinstance(asked, str):
        return brief(asked)
    words = (call.input.get(key) for key in _SUBJECTS)
    subject = command or brief(next((word for word in words if isinstance(word, str)), ""))
    if not subject and (paths := call.writes or call.reads):
        subject = paths[0].removeprefix(f"{worktree}{os.sep}")
    return one_line(f"{call.name}: {subject}" if subject else call.name, SUMMARY_BYTES)
