"""What anyone but the person may know. Only the person's own screen shows a whole command.

The rule goes by the names of fields, so that a new kind of result is covered without asking.
"""

from copy import copy
from typing import Any

from agentstate.base.record import Record
from agentstate.events import Agent
from agentstate.shell.outline import LEFT_OUT, outline, outline_input, outline_summary

_BEFORE_A_COMMAND = ("You were denied it for", "in the same directory:")
"""The words after which a stored notice may quote a whole command."""


def screened(value: Any, project: str | None) -> Any:
    """A result as an agent in `project` may see it, all the way down."""
    if isinstance(value, Agent):
        value = value.seen_from(project)
    if isinstance(value, Record) or hasattr(value, "__dataclass_fields__"):
        value = copy(value)
        vars(value).update(screened(vars(value), project))
    elif type(value) is dict:
        value = without_values({name: screened(inner, project) for name, inner in value.items()})
    elif hasattr(value, "_asdict"):
        value = value._replace(**screened(value._asdict(), project))
    elif type(value) in (list, tuple):
        value = type(value)(screened(inner, project) for inner in value)
    return value


def without_values(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a result or of a stored row, with an outline wherever one quotes a call."""
    return {
        name: _outlined(name, value, fields) if value and isinstance(value, str) else value
        for name, value in fields.items()
    }


def _outlined(name: str, text: str, siblings: dict[str, Any]) -> str:
    match name:
        case "command":
            return outline(text)
        case "doing" | "call_summary":
            return outline_summary(text)
        case "summary" if "at_prompt" in siblings or "tool" in siblings:
            return outline_summary(text)
        case "summary" if "kind" in siblings:
            return _log_line(siblings["kind"], text)
        case "call":
            return outline_input(siblings.get("tool", ""), text)
        case "reason" if "call" in siblings:  # A guard's message quotes what it objects to.
            return LEFT_OUT
        case "message" | "text" if siblings.get("sender_kind") == "notice":
            return _notice(text)
    return text


def _log_line(kind: str, line: str) -> str:
    """Lines of any other kind are stored with outlines only."""
    if kind in ("asked", "denied"):
        call, bracket, rules = line.rpartition(" (") if line.endswith(")") else (line, "", "")
        return f"{outline_summary(call)}{bracket}{rules}"
    if kind == "finished":
        return "ended its turn"
    if kind == "answered":  # The person's words come first, and cannot be told from the call.
        return f"{line.partition(' ')[0].removesuffix(':')} a prompt"
    if kind == "ran":
        call, ran, hold = line.rpartition(" ran under the hold of ")
        return f"{outline_summary(call)}{ran}{hold}" if ran else outline_summary(line)
    if kind == "allowed":
        terms, _, call = line.partition(": ")
        return f"{terms}: {outline_summary(call) if call.startswith('Bash: ') else outline(call)}"
    return line


def _notice(text: str) -> str:
    for words in _BEFORE_A_COMMAND:
        head, found, _ = text.partition(words)
        if found:
            return f"{head}{found} {LEFT_OUT}"
    return text
