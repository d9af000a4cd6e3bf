"""The guard that enforces the holds of live broadcasts."""

from __future__ import annotations

import os

from agentstate.base.errors import StoreError
from agentstate.base.text import matches_name, one_line
from agentstate.broadcasts import holds
from agentstate.git.checkout import git_directory
from agentstate.guards.context import CallContext
from agentstate.guards.findings import CRITICAL, HIGH, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_MESSAGE_BYTES = 900


def judge(context: CallContext) -> Iterator[Finding]:
    try:
        binding = holds.binding(
            context.store, context.settings, context.caller, context.identify, context.now
        )
    except StoreError as error:
        context.warnings.append(f"holds are not being enforced: {error}")
        return
    for hold in binding:
        if certainties := set(_matches(hold, context)):
            yield _finding(hold, context.now, certain=True in certainties)


def _matches(hold: holds.Hold, context: CallContext) -> Iterator[bool]:
    """For each part of the call that the hold covers, whether that is certain."""
    if hold.kind == "tool":
        if matches_name(hold.pattern, context.call.name):
            yield True
    elif hold.kind == "command":
        prefix = hold.pattern.removesuffix(":*").removesuffix(" *")
        yield from (each.certain for each in context.starting_with(prefix))
    elif context.writes:
        from agentstate.paths.patterns import PathPattern

        pattern = context.settings.expand(hold.pattern)
        places = [PathPattern(pattern, root=root, contents=True) for root in _roots(context)]
        if os.path.isabs(pattern):
            fixed = os.path.dirname(pattern.replace("?", "*").partition("*")[0])
            root = os.path.realpath(fixed)
            places.append(PathPattern(pattern[len(fixed) :], root=root, contents=True))
        for write in context.writes:
            if any(place.is_touched_by(write, context.disk) for place in places):
                yield write.certain


def _roots(context: CallContext) -> set[str]:
    """Where a relative glob starts: the caller's project, and any checkout that is written to."""
    directories = {context.cwd, *(os.path.dirname(write.path) for write in context.writes)}
    checkouts = filter(None, map(git_directory, directories))
    return {os.path.realpath(context.project), *(top for top, _ in checkouts)}


def _finding(hold: holds.Hold, now: float, *, certain: bool) -> Finding:
    from agentstate.base.times import until

    rule = hold.pattern if hold.kind == "command" else f"{hold.kind}:{hold.pattern}"
    message = (
        f"{one_line(hold.message, _MESSAGE_BYTES)} (broadcast {hold.entry_id} from {hold.sender}"
        f" holds `{one_line(rule, 200)}` {until(hold.expires_at, now)})."
    )
    if certain:
        return Finding("HOLD", CRITICAL, f"{message} Do other work until the hold is lifted.")
    return Finding("HOLD-UNSURE", HIGH, f"{message} This command may fall under it.", ask=True)
