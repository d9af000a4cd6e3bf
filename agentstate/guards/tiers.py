"""The guard that applies tiers, the user's and the packs': T2 asks and T3 denies."""

from __future__ import annotations

from agentstate.base.record import Record
from agentstate.base.text import matches_name
from agentstate.guards.findings import CRITICAL, HIGH, Finding
from agentstate.guards.packs import TOOLS
from agentstate.guards.policy import DEFAULTS, PUSH_CONDITIONS
from agentstate.shell import prefixes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.context import CallContext
    from agentstate.guards.policy import TierRule
    from agentstate.shell.script import Command

DELETERS = frozenset(("rm", "unlink", "rimraf", "shred", "rsync"))
_NO_OTHER_WAY = "Do not look for another way to do it; if it is needed, ask the user to"


class Match(Record):
    """A part of a call that a rule names."""

    what: str
    """It, for the message."""
    command: Command | None = None
    paths: tuple[str, ...] | None = None
    """What it acts on, if that is not simply the command's operands."""


def judge(context: CallContext) -> Iterator[Finding]:
    context.warnings += context.policy.faults
    rules = sorted(context.policy.rules(_keys(context)), key=lambda each: each.tier, reverse=True)
    reported = set()
    # In another project, every rule but its own has already judged the whole call.
    own_file = context.policy.project_file if context.is_visit else None
    for rule in rules:
        is_due = rule.when not in PUSH_CONDITIONS.values() and own_file in (None, rule.source)
        for match in _matches(rule, context) if is_due else ():
            # A pack's rules overlap, as the home is also outside the project.
            if not rule.pack or (rule.pack, match.command) not in reported:
                reported.add((rule.pack, match.command))
                certain = match.command.certain if match.command else True
                yield _finding(
                    match.what, rule.tier, rule.place, rule.description, rule.instead, certain
                )
    if any("push" in command.words for command in context.commands):
        yield from _pushes(context, rules)


def _keys(context: CallContext) -> Iterator[str]:
    """Where to look in the packs' index."""
    yield from (TOOLS,) if not context.call.command else prefixes.keys(context.commands)
    yield from ("read", "write")
    if any(command.program in DELETERS for command in context.commands):
        yield "delete"


def _matches(rule: TierRule, context: CallContext) -> Iterator[Match]:
    found = [Match(f"`{tool}`") for tool in rule.tools if matches_name(tool, context.call.name)]
    for pattern in rule.patterns:
        found += (Match(f"`{pattern}`", command) for command in context.starting_with(pattern))
    if rule.action == "write":
        found += _writes(rule, context)
    elif rule.action:
        from agentstate.guards import actions

        found += actions.deletes(context) if rule.action == "delete" else actions.reads(context)
    if found and rule.exceptions:
        patterns = [each for each in rule.exceptions if not each.startswith("-")]
        excepted = {id(command) for each in patterns for command in context.starting_with(each)}
        found = [match for match in found if not _is_excepted(match.command, rule, excepted)]
    if found and rule.has_conditions:
        from agentstate.guards.conditions import Conditions

        return filter(None, map(Conditions(rule, context).narrowed, found))
    return iter(found)


def _is_excepted(command: Command | None, rule: TierRule, by_pattern: set[int]) -> bool:
    options = (each for each in rule.exceptions if each.startswith("-"))
    return command is not None and (
        id(command) in by_pattern or any(prefixes.has_options(command, each) for each in options)
    )


def _writes(rule: TierRule, context: CallContext) -> list[Match]:
    """Most commands write something, so an absolute pattern's start is tried before all else."""
    starts = tuple(
        path.partition("*")[0] if path.startswith("/dev/") else "" for path in rule.paths or [""]
    )
    paths = [*(context.script.devices if context.script else ())]
    if "" in starts:
        paths += (write.path for write in context.writes if write.certain)
    written = tuple(path for path in paths if path.startswith(starts))
    return [Match("Writing", None, written)] if written else []


def _pushes(context: CallContext, rules: list[TierRule]) -> Iterator[Finding]:
    """Branches that the user protects are guarded whether or not the git pack is on."""
    from agentstate.guards import pushes

    has_own_branches = set(context.policy.branches.values()) - {DEFAULTS}
    for push, certain in pushes.matches(context):
        what, holds = f"`{push.pattern}`", {PUSH_CONDITIONS["T2"], PUSH_CONDITIONS[push.tier]}
        matching = [rule for rule in rules if rule.when in holds]
        for rule in (each for each in matching if not each.pack):
            yield _finding(what, rule.tier, rule.place, rule.description, rule.instead, certain)
        packed = next((rule for rule in matching if rule.pack), None)
        if push.source == DEFAULTS and packed:
            is_named = push.pattern != "git push"
            why, instead = (
                (packed.description, packed.instead) if is_named else (push.description, "")
            )
            yield _finding(what, packed.tier, packed.place, why, instead, certain)
        elif push.source != DEFAULTS or (has_own_branches and push.pattern == "git push"):
            yield _finding(what, push.tier, push.source, push.description, "", certain)


def _finding(what: str, tier: str, where: str, why: str, instead: str, certain: bool) -> Finding:
    sentences = [f"{what} is {tier} in {where}", why]
    if denies := tier == "T3" and certain:
        sentences.append(instead or _NO_OTHER_WAY)
    else:
        sentences += ("It needs the user's approval", instead)
    message = " ".join(f"{sentence.rstrip('.')}." for sentence in sentences if sentence)
    if denies:
        return Finding("TIER-DENY", CRITICAL, message, source=f"{where} {what}")
    return Finding("TIER-ASK", HIGH, message, ask=True, source=f"{where} {what}")
