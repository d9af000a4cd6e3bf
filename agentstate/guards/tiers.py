"""The guard that applies tiers: T2 asks and T3 denies."""

from __future__ import annotations

import os

from agentstate.base.text import matches_name
from agentstate.guards.findings import CRITICAL, HIGH, Finding
from agentstate.guards.policy import Tier

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.context import CallContext
    from agentstate.shell.script import Command

_REMOVING_ROOT = Tier("T3", "Bash", "rm -rf /", "This would erase the whole file system")
_TOP_LEVEL = {"/bin", "/etc", "/usr"}
"""What `/*` expands to, among others."""


def judge(context: CallContext) -> Iterator[Finding]:
    context.warnings += context.policy.faults
    for tier, certain in _matches(context):
        name = tier.pattern if tier.tool == "Bash" else tier.tool
        rule = f"`{name}` is {tier.tier} in {tier.source}."
        rule += f" {tier.description.rstrip('.')}." if tier.description else ""
        if tier.tier == "T3" and certain:
            advice = "Do not look for another way to do it; if it is needed, ask the user to."
            yield Finding("TIER-DENY", CRITICAL, f"{rule} {advice}")
        else:
            yield Finding("TIER-ASK", HIGH, f"{rule} It needs the user's approval.", ask=True)


def _matches(context: CallContext) -> Iterator[tuple[Tier, bool]]:
    for tier in context.policy.tiers:
        if tier.tier in ("T0", "T1"):
            continue
        if tier.tool != "Bash":
            if matches_name(tier.tool, context.call.name):
                yield tier, True
        else:
            yield from ((tier, each.certain) for each in context.starting_with(tier.pattern))
    if context.settings.guard_defaults:
        removals = context.starting_with("rm")
        yield from ((_REMOVING_ROOT, rm.certain) for rm in removals if _removes_root(rm))
    if any("push" in command.words for command in context.starting_with("git")):
        from agentstate.guards import pushes

        yield from pushes.matches(context)


def _removes_root(command: Command) -> bool:
    from agentstate.shell.options import Options

    options = Options(command.arguments)
    paths = {os.path.normpath(os.path.join(command.cwd, word)) for word in options.operands if word}
    everything = bool(paths & {"/", "//"}) or paths >= _TOP_LEVEL
    return everything and options.has("-r -R --recursive")
