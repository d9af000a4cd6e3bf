"""The guard that asks before an agent writes to what another has claimed."""

from __future__ import annotations

import os

from agentstate.base.errors import StoreError
from agentstate.guards.findings import MEDIUM, Finding
from agentstate.workspace import claims

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.context import CallContext
    from agentstate.paths.disk import Write
    from agentstate.workspace.claims import Claim


def judge(context: CallContext) -> Iterator[Finding]:
    try:
        store = context.store
        if not (live := claims.live(store, context.now)):
            return
        from agentstate.agents import liveness

        shared = claims.lineage(store, context.caller)
        for claim in live:
            write = None if claim.holder in shared else _first_touch(claim, context)
            if write is None or (claim.holder and liveness.was_killed(store, claim.holder)):
                continue
            if claim.holder not in claims.lineage(store, context.identify()):
                yield _finding(claim, write, context)
    except StoreError as error:
        context.warnings.append(f"claims are not being enforced: {error}")


def _first_touch(claim: Claim, context: CallContext) -> Write | None:
    pattern = claims.matcher(claim.base, claim.glob)
    touching = (write for write in context.writes if pattern.is_touched_by(write, context.disk))
    return next(touching, None)


def _finding(claim: Claim, write: Write, context: CallContext) -> Finding:
    advice = (
        f"ask for it: agentstate broadcast --to agent:{claim.holder} MESSAGE"
        if claim.holder
        else "ask the user to release it"
    )
    message = (
        f"This {'changes' if write.certain else 'may change'} {context.shown(write.path)}, and"
        f" {claim.describe(os.path.realpath(context.cwd), context.now)}."
        f" Work on something else, or {advice}"
    )
    return Finding("CLAIMED", MEDIUM, message, ask=True)
