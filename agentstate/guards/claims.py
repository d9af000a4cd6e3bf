"""The guard that asks before an agent writes to what another has claimed."""

from __future__ import annotations

from agentstate.agents import liveness
from agentstate.base.errors import StoreError
from agentstate.base.hints import Iterator, Sequence
from agentstate.claims import claims
from agentstate.claims.claims import Claim
from agentstate.git.checkout import current_branch, project_of, top_of
from agentstate.guards.context import CallContext
from agentstate.guards.findings import LOW, MEDIUM, Finding
from agentstate.paths.disk import FILE, Write, relative

CLAIMED, ELSEWHERE = "CLAIMED", "CLAIMED-ELSEWHERE"


def judge(context: CallContext) -> Iterator[Finding]:
    """Each finding's source is its claim's id."""
    try:
        store = context.store
        if not (live := claims.live(store, context.now)) or not (context.writes or context.impact):
            return
        shared = claims.lineage(store, context.caller)
        others = [claim for claim in live if claim.holder not in shared]
        checkouts = context.writes_by_checkout(context.writes) if others else {}
        for claim in others:
            finding = _judge_claim(claim, context, checkouts)
            if finding and not (claim.holder and liveness.was_killed(store, claim.holder)):
                yield finding
    except StoreError as error:
        context.warnings.append(f"claims are not being enforced: {error}")


def _judge_claim(
    claim: Claim, context: CallContext, checkouts: dict[str, list[Write]]
) -> Finding | None:
    pattern, mention = claims.matcher(claim.base, claim.glob), None
    claimed_top = top_of(claim.base) or ""
    for top, writes in checkouts.items():
        are_two = top and claimed_top and top != claimed_top
        is_worktree = are_two and project_of(top) == project_of(claimed_top)
        # A claim on a whole checkout does not reach into the worktrees that are kept inside it.
        is_nested = is_worktree and claim.base == claimed_top and relative(top, claimed_top)
        for write in writes:
            if not is_nested and pattern.is_touched_by(write, context.disk):
                return _stop(claim, write, "changes" if write.certain else "may change", context)
            if is_worktree and not mention:
                same = claimed_top + write.path.removeprefix(top)
                if pattern.matches(same) or (write.kind != FILE and pattern.covers(same)):
                    mention = _mention(claim, claimed_top, context)
    for write in _staged(context, claimed_top):
        if pattern.is_touched_by(write, context.disk):
            return _stop(claim, write, "stages or commits", context)
    return mention


def _staged(context: CallContext, top: str) -> Sequence[Write]:
    """git is run only if the call uses it in the claim's checkout."""
    impact = context.impact
    if impact and any(not top or each.top == top for each in impact.operations):
        return impact.staged()
    return ()


def _stop(claim: Claim, write: Write, verb: str, context: CallContext) -> Finding:
    advice = "ask the user to release it"
    if claim.holder:
        advice = f"ask for it: agentstate broadcast --to agent:{claim.holder} MESSAGE"
    described = claims.described(context.store, claim, context.real_cwd, context.now)
    message = (
        f"This {verb} {context.shown(write.path)}, and {described}."
        f" Work on something else, or {advice}"
    )
    return Finding(CLAIMED, MEDIUM, message, ask=True, source=claim.id)


def _mention(claim: Claim, top: str, context: CallContext) -> Finding:
    branch = current_branch(top)
    message = (
        f"In another worktree ({f'branch {branch}' if branch else top}),"
        f" {claims.described(context.store, claim, top, context.now)}."
        " You may change your own copy, but the two may conflict when merged."
    )
    return Finding(ELSEWHERE, LOW, message, source=claim.id)
