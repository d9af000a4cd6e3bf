"""The guard that asks before an agent writes to what another has claimed."""

from __future__ import annotations

import os

from agentstate.base.errors import StoreError
from agentstate.guards.findings import MEDIUM, Finding
from agentstate.workspace import claims as leases

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.context import CallContext
    from agentstate.paths.disk import Disk, Write
    from agentstate.workspace.claims import Claim


def judge(context: CallContext) -> Iterator[Finding]:
    try:
        store = context.store
        if not (claims := leases.live(store, context.now)):
            return
        from agentstate.agents import liveness

        shared = leases.lineage(store, context.caller)
        for claim in claims:
            write = None if claim.holder in shared else _first_touch(claim, context)
            if write is None or (claim.holder and liveness.was_killed(store, claim.holder)):
                continue
            if claim.holder not in leases.lineage(store, context.identify()):
                yield _finding(claim, write, context)
    except StoreError as error:
        context.warnings.append(f"claims are not being enforced: {error}")


def _first_touch(claim: Claim, context: CallContext) -> Write | None:
    from agentstate.paths.disk import relative
    from agentstate.paths.patterns import Glob

    parts = leases.globs_of(claim.glob)
    globs = [Glob(part) for part in parts if part]
    for write in context.writes:
        for path, is_folder in _places(write, claim.base, context.disk):
            name = relative(path, claim.base)
            if name is None:
                continue
            if is_folder and any(glob.covers(name) for glob in globs):
                return write
            is_named = any(glob.matches(name) for glob in globs) if name else "" in parts
            if is_named:
                return write
    return None


def _places(write: Write, base: str, disk: Disk) -> Iterator[tuple[str, bool]]:
    """The paths that a write changes, and which are folders. Only `base` is searched."""
    from agentstate.paths.disk import FILE, TREE, relative

    yield from ((path, write.kind != FILE) for path in (write.path, write.alias) if path)
    if write.kind != TREE:
        return
    if relative(write.path, base) is not None:
        yield from disk.below(write.path)
    elif relative(base, write.path) is not None and os.path.lexists(base):
        yield base, os.path.isdir(base)
        yield from disk.below(base)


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
