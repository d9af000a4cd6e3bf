"""The guard that applies tiers, the user's and the packs': T2 asks and T3 denies."""

from __future__ import annotations

from agentstate.base.record import Record
from agentstate.base.text import matches_name
from agentstate.guards import packs
from agentstate.guards.findings import CRITICAL, HIGH, Finding
from agentstate.guards.policy import DEFAULTS, PUSH_CONDITIONS
from agentstate.shell import prefixes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.conditions import Conditions
    from agentstate.guards.context import CallContext
    from agentstate.guards.policy import TierRule
    from agentstate.shell.script import Command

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
    in_force = context.policy.rules(packs.keys(context))
    rules = sorted(in_force, key=lambda each: each.tier, reverse=True)
    if context.pushes:
        yield from _pushes(context, rules)
    # In another project, every rule but its own has already judged the whole call.
    own_file = context.policy.project_file if context.is_visit else None
    matcher, reported = _Matcher(context), set()
    for rule in rules:
        is_due = rule.when not in PUSH_CONDITIONS.values() and own_file in (None, rule.source)
        for match in matcher.matches(rule) if is_due else ():
            # A pack's rules overlap, as the home is also outside the project.
            if not rule.pack or (rule.pack, match.command) not in reported:
                reported.add((rule.pack, match.command))
                certain = match.command.certain if match.command else True
                yield _finding(
                    match.what, rule.tier, rule.place, rule.description, rule.instead, certain
                )


class _Matcher:
    """One call, with what several rules need of it worked out once."""

    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._by_action: dict[str, list[Match]] = {}
        self._conditions: Conditions | None = None

    def matches(self, rule: TierRule) -> Iterator[Match]:
        context = self._context
        found = [Match(f"`{tool}`") for tool in rule.tools if matches_name(tool, context.call.name)]
        for pattern in rule.patterns:
            found += (Match(f"`{pattern}`", command) for command in context.starting_with(pattern))
        if rule.action:
            found += self._doing(rule.action)
        if found and rule.exceptions:
            found = [match for match in found if not _is_excepted(match.command, rule, context)]
        if not (found and rule.has_conditions):
            return iter(found)
        from agentstate.guards.conditions import Conditions

        conditions = self._conditions = self._conditions or Conditions(context)
        return filter(None, (conditions.narrowed(rule, match) for match in found))

    def _doing(self, action: str) -> list[Match]:
        if action not in self._by_action:
            from agentstate.guards import actions

            matches = actions.ACTIONS[action](self._context)
            self._by_action[action] = [match for match in matches if match.paths]
        return self._by_action[action]


def _is_excepted(command: Command | None, rule: TierRule, context: CallContext) -> bool:
    if command is None:
        return False
    if any(prefixes.has_options(command, each) for each in rule.exceptions if each[0] == "-"):
        return True
    patterns = [each for each in rule.exceptions if each[0] != "-"]
    of_pushes = [each for each in patterns if prefixes.is_push(each)]
    if of_pushes and (own := [push for push in context.pushes if push.command == command]):
        from agentstate.guards import pushes

        return pushes.all_within(of_pushes, own)
    # `npm test` except `pnpm test` is about the spelling, and would otherwise except everything.
    scripts = set(map(prefixes.script_of, rule.patterns))
    alone = prefixes.Commands([command])
    return any(
        any(alone.starting_with(each, as_spelled=prefixes.script_of(each) in scripts))
        for each in patterns
    )


def _pushes(context: CallContext, rules: list[TierRule]) -> Iterator[Finding]:
    """Branches that the user protects are guarded whether or not the git pack is on."""
    from agentstate.guards import protected

    has_own_branches = set(context.policy.branches.values()) - {DEFAULTS}
    for push, certain in protected.matches(context):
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
    sentences = [f"{what} matches a rule in {where}", why]
    if denies := tier == "T3" and certain:
        sentences.append(instead or _NO_OTHER_WAY)
    else:
        sentences += ("It needs the user's approval", instead)
    message = " ".join(f"{sentence.rstrip('.')}." for sentence in sentences if sentence)
    if denies:
        return Finding("TIER-DENY", CRITICAL, message, source=f"{where} {what}")
    return Finding("TIER-ASK", HIGH, message, ask=True, source=f"{where} {what}")
