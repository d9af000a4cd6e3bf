"""Pushes to protected branches, which are T2, or T3 when forced."""

from __future__ import annotations

from agentstate.guards.context import CallContext
from agentstate.guards.policy import DEFAULT_BRANCHES, DEFAULT_REMOTES, DEFAULTS, Tier
from agentstate.guards.pushes import EVERY_BRANCH, Push

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator

_UNKNOWN_BRANCH = Tier(
    "T2", "Bash", "git push", "The branch cannot be told; name it, as in `git push origin NAME`"
)


def matches(context: CallContext) -> Iterator[tuple[Tier, bool]]:
    for push in context.pushes:
        if tier := _tier(context, push):
            yield tier, push.command.certain


def _lands(push: Push, glob: str, remotes: Collection[str], guarded: bool) -> bool:
    remote, _, branch = glob.partition("/")
    if branch and push.lands_on(branch) and (remote in remotes or push.routes.is_remote(remote)):
        return push.goes_to(remote)
    return guarded and push.lands_on(glob)


def _tier(context: CallContext, push: Push) -> Tier | None:
    policy = context.policy
    is_open = push.remote is None or push.branch == EVERY_BRANCH
    guarded = any(is_open or push.goes_to(remote) for remote in policy.remotes)
    protected = policy.branches if guarded else {}
    unforceable = dict(protected)
    if context.settings.guard_defaults and (is_open or any(map(push.goes_to, DEFAULT_REMOTES))):
        unforceable.update(dict.fromkeys(DEFAULT_BRANCHES, DEFAULTS))
    if push.branch is None:
        return _UNKNOWN_BRANCH if protected and not context.settings.push_autonomous else None
    for glob, source in (policy.branches | unforceable).items() if push.forced else ():
        if _lands(push, glob, policy.remotes, glob in unforceable):
            why = "It would rewrite a protected branch; push to another and open a pull request"
            return Tier("T3", "Bash", f"git push --force to {glob}", why, source)
    for glob, source in policy.branches.items():
        if _lands(push, glob, policy.remotes, guarded):
            return Tier("T2", "Bash", f"git push to {glob}", "The branch is protected", source)
    return None
