"""The guard that applies tiers: T2 asks and T3 denies."""

from __future__ import annotations

import os

from agentstate.guards import prefixes
from agentstate.guards.findings import CRITICAL, HIGH, Finding
from agentstate.guards.policy import Tier

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.case import Case
    from agentstate.guards.shell.script import Command

_REMOVING_ROOT = Tier("T3", "Bash", "rm -rf /", "This would erase the whole file system")
_TOP_LEVEL = {"/bin", "/etc", "/usr"}
"""What `/*` expands to, among others."""


def judge(case: Case) -> Iterator[Finding]:
    case.warnings += case.policy.faults
    for tier, certain in _matches(case):
        name = tier.pattern if tier.tool == "Bash" else tier.tool
        rule = f"`{name}` is {tier.tier} in {tier.source}."
        rule += f" {tier.description.rstrip('.')}." if tier.description else ""
        if tier.tier == "T3" and certain:
            advice = "Do not look for another way to do it; if it is needed, ask the user to."
            yield Finding("TIER-DENY", CRITICAL, f"{rule} {advice}")
        else:
            yield Finding("TIER-ASK", HIGH, f"{rule} It needs the user's approval.", ask=True)


def _matches(case: Case) -> Iterator[tuple[Tier, bool]]:
    by_program: dict[str, list[Command]] = {}
    for command in case.commands:
        by_program.setdefault(command.program, []).append(command)
    for tier in case.policy.tiers:
        if tier.tier in ("T0", "T1"):
            continue
        if tier.tool != "Bash":
            if prefixes.names_tool(tier.tool, case.call.name):
                yield tier, True
        elif words := prefixes.split(tier.pattern):
            for command in by_program.get(os.path.basename(words[0]), ()):
                if prefixes.starts(command.words, words):
                    yield tier, command.certain
    if case.settings.guard_defaults:
        removals = by_program.get("rm", ())
        yield from ((_REMOVING_ROOT, rm.certain) for rm in removals if _removes_root(rm))
    if any("push" in command.words for command in by_program.get("git", ())):
        from agentstate.guards import pushes

        yield from pushes.matches(case, by_program["git"])


def _removes_root(command: Command) -> bool:
    from agentstate.guards.shell.options import Options

    options = Options(command.arguments)
    paths = {os.path.normpath(os.path.join(command.cwd, word)) for word in options.operands if word}
    everything = bool(paths & {"/", "//"}) or paths >= _TOP_LEVEL
    return everything and options.has("-r -R --recursive")
