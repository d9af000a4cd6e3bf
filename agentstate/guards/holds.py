"""The guard that enforces the holds of live broadcasts."""

from __future__ import annotations

import os

from agentstate.base.errors import StoreError
from agentstate.broadcasts import holds
from agentstate.guards.findings import CRITICAL, HIGH, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.case import Case

_MESSAGE_BYTES = 900


def judge(case: Case) -> Iterator[Finding]:
    try:
        binding = holds.binding(case.store(), case.settings, case.caller, case.identify, case.now)
    except StoreError as error:
        case.warnings.append(f"holds are not being enforced: {error}")
        return
    for hold in binding:
        if certainties := set(_matches(hold, case)):
            yield _finding(hold, case.now, certain=True in certainties)


def _matches(hold: holds.Hold, case: Case) -> Iterator[bool]:
    """For each part of the call that the hold covers, whether that is certain."""
    from agentstate.guards import prefixes

    if hold.kind == "tool":
        if prefixes.names_tool(hold.pattern.lower(), case.call.name.lower()):
            yield True
    elif hold.kind == "command":
        prefix = hold.pattern.removesuffix(":*").removesuffix(" *")
        yield from (each.certain for each in case.starting_with(prefix))
    elif case.writes:
        from agentstate.guards.areas import Area

        pattern = os.path.expanduser(hold.pattern)
        places = [(Area(pattern), root) for root in _roots(case)]
        if os.path.isabs(pattern):
            fixed = os.path.dirname(pattern.replace("?", "*").partition("*")[0])
            places.append((Area(pattern[len(fixed) :]), os.path.realpath(fixed)))
        for write in case.writes:
            if any(area.is_touched_by(write, root, case.disk) for area, root in places):
                yield write.certain


def _roots(case: Case) -> set[str]:
    """Where a relative glob starts: the caller's project, and any checkout that is written to."""
    from agentstate.base.repository import git_directory

    directories = {case.cwd, *(os.path.dirname(write.path) for write in case.writes)}
    checkouts = filter(None, map(git_directory, directories))
    return {os.path.realpath(case.project), *(top for top, _ in checkouts)}


def _finding(hold: holds.Hold, now: float, *, certain: bool) -> Finding:
    from agentstate.base.text import one_line
    from agentstate.base.times import until

    rule = hold.pattern if hold.kind == "command" else f"{hold.kind}:{hold.pattern}"
    message = (
        f"{one_line(hold.message, _MESSAGE_BYTES)} (broadcast {hold.entry_id} from {hold.sender}"
        f" holds `{one_line(rule, 200)}` {until(hold.expires_at, now)})."
    )
    if certain:
        return Finding("HOLD", CRITICAL, f"{message} Do other work until the hold is lifted.")
    return Finding("HOLD-UNSURE", HIGH, f"{message} This command may fall under it.", ask=True)
