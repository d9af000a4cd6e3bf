"""What a user's handler gives back."""

from __future__ import annotations

from agentstate.base.errors import AgentStateError
from agentstate.base.hints import Any, Mapping
from agentstate.base.record import Record
from agentstate.extensions import declared

_MAY_RETURN = {
    declared.REWRITE: ("updated_input", "context", "warning"),
    declared.GUARD: ("deny", "ask", "context", "warning"),
    declared.FEEDBACK: ("feedback", "context", "warning"),
    declared.CONTEXT: ("context", "warning"),
    declared.OBSERVER: ("warning",),
}


class Result(Record):
    """What a handler has to say. There is no `allow`: to have no objection, return None."""

    deny: str | None = None
    """From a guard: why the call must not run."""
    ask: str | None = None
    """From a guard: why the user should decide."""
    updated_input: Mapping[str, Any] | None = None
    """From a rewrite: the whole input to run the call with. Every guard judges it."""
    feedback: str | None = None
    """From a feedback handler: what was wrong with a call that has run."""
    context: str | None = None
    """Text for the model. It is cut if the event's budget is short."""
    warning: str | None = None
    """Text for the person."""


class Broken(AgentStateError):
    """A handler gave no usable answer. The message is what it did, such as `timed out`."""


def checked(fields: Mapping[str, Any], kind: str) -> Result:
    """The result that these fields make, if a handler of this kind may return them."""
    given = {name: value for name, value in fields.items() if value is not None}
    for name, value in given.items():
        if name not in _MAY_RETURN[kind]:
            allowed = ", ".join(_MAY_RETURN[kind])
            raise Broken(f"returned {name[:40]!r}, but its kind, {kind}, returns only {allowed}")
        if name == "updated_input":
            given[name] = _json_object(value)
        elif not isinstance(value, str):
            raise Broken(f"returned a `{name}` that is not text")
    return Result(**given)


def _json_object(value: Any) -> Mapping[str, Any]:
    """A copy. What JSON cannot carry is refused here, where it affects only this handler."""
    import json

    try:
        copy = json.loads(json.dumps(value, allow_nan=False, default=lambda other: {**other}))
    except (TypeError, ValueError, RecursionError):
        copy = None
    if not isinstance(copy, dict):
        raise Broken("returned an `updated_input` that is not a JSON object")
    return copy
