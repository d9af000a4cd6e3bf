"""The guard that applies rules: the packs', the user's and the project's."""

from __future__ import annotations

from agentstate.agents.roles import has_role
from agentstate.base.hints import Iterator
from agentstate.base.lazy import cached_property, load
from agentstate.guards import conditions, packs
from agentstate.guards.context import CallContext
from agentstate.guards.findings import CRITICAL, DENY, HIGH, Finding
from agentstate.guards.policy import Policy
from agentstate.guards.rules import FORCES, Match, Rule, any_name
from agentstate.shell import prefixes
from agentstate.shell.script import Command

_ACTIONS = {"delete": "actions:deletes", "read": "actions:reads", "write": "actions:writes"}
_SEARCHES = {
    "fields": "text_rules:in_fields",
    "commands": "text_rules:in_command",
    "compound": "paranoid:compound",
    "forms": "paranoid:risky_forms",
    "secrets": "paranoid:secret_paths",
}
_NO_OTHER_WAY = "Do not look for another way to do it; if it is needed, ask the user to"
_UNKNOWN_BRANCH = "The branch cannot be told; name it, as in `git push origin NAME`"


def judge(context: CallContext) -> Iterator[Finding]:
    policy = Policy(context.settings, context.project)
    context.warnings += policy.faults
    rules = [rule for rule in policy.rules(packs.keys(context)) if rule.enabled]
    if context.is_visit:
        rules = [rule for rule in rules if _binds_visitors(rule, policy)]
    matcher, failure = Matcher(context), None
    for rule in sorted(rules, key=lambda each: each.verdict != DENY):
        try:
            yield from matcher.findings(rule)
        except Exception as error:  # noqa: BLE001
            failure = failure or error  # One rule's failure must not cost another's denial.
    if failure:
        raise failure


def _binds_visitors(rule: Rule, policy: Policy) -> bool:
    """The user's rules have already judged the whole call, and tools are the caller's business."""
    is_projects = rule.source == policy.project_file and not (rule.code or rule.search)
    return is_projects or rule.is_about_pushes


class Matcher:
    """One call, with what several rules need of it worked out once."""

    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._by_action: dict[str, list[Match]] = {}
        self._reported: set[tuple[str, Command | None]] = set()

    @cached_property
    def _conditions(self) -> conditions.Conditions:
        return conditions.Conditions(self._context)

    def findings(self, rule: Rule) -> Iterator[Finding]:
        for match in self.matches(rule):
            if rule.search:
                yield from load(f"agentstate.guards.{_SEARCHES[rule.search]}")(self._context, rule)
            elif not rule.group or (rule.group, match.command) not in self._reported:
                self._reported.add((rule.group, match.command))
                yield self._finding(rule, match)

    def matches(self, rule: Rule) -> Iterator[Match]:
        found = [match for match in self._picked(rule) if not self._is_excepted(rule, match)]
        if found and rule.agents and not has_role(self._context.caller, rule.agents):
            return
        for match in found:
            narrowed = self._landing(rule, match) if rule.is_about_pushes else match
            if narrowed and rule.has_conditions:
                narrowed = self._conditions.narrowed(rule, narrowed)
            if narrowed:
                yield narrowed

    def _picked(self, rule: Rule) -> Iterator[Match]:
        context, tool = self._context, self._context.call.name
        if any_name(rule.tools, tool) and not any_name(rule.except_tools, tool):
            yield Match(f"`{tool}`")
        for pattern in rule.patterns:
            yield from (Match(f"`{pattern}`", each) for each in context.starting_with(pattern))
        if rule.action and rule.action not in self._by_action:
            matches = load(f"agentstate.guards.{_ACTIONS[rule.action]}")(context)
            self._by_action[rule.action] = [match for match in matches if match.paths]
        yield from self._by_action.get(rule.action, ())

    def _is_excepted(self, rule: Rule, match: Match) -> bool:
        if (command := match.command) is None or not rule.exceptions:
            return False
        if any(prefixes.has_options(command, each) for each in rule.exceptions if each[0] == "-"):
            return True
        patterns = [each for each in rule.exceptions if each[0] != "-"]
        of_pushes = [each for each in patterns if prefixes.is_push(each)]
        if of_pushes and (pushes := self._context.pushes.get(command)):
            return all(any(map(push.is_within, of_pushes)) for push in pushes)
        # `npm test` except `pnpm test` is about the spelling, or it would except everything.
        scripts, alone = set(map(prefixes.script_of, rule.patterns)), prefixes.Commands([command])
        return any(
            any(alone.starting_with(each, as_spelled=prefixes.script_of(each) in scripts))
            for each in patterns
        )

    def _landing(self, rule: Rule, match: Match) -> Match | None:
        """The match, if its command pushes to a branch that the rule protects."""
        needs_force, unknown = rule.when == FORCES, None
        for push in self._context.pushes.get(match.command, ()) if match.command else ():
            glob = next((each for each in rule.branches if push.reaches(each, rule.remotes)), None)
            if glob and push.branch and (push.forced or not needs_force):
                return match.replace(what=f"`git push {'--force ' * needs_force}to {glob}`")
            if glob and not (push.branch or needs_force or self._context.settings.push_autonomous):
                unknown = match.replace(doubt=_UNKNOWN_BRANCH)
        return unknown

    def _finding(self, rule: Rule, match: Match) -> Finding:
        is_certain = not match.doubt and (match.command is None or match.command.certain)
        denies = rule.verdict == DENY and is_certain
        source = f"{rule.place} {match.what}"
        if rule.code:
            message = f"{self._context.call.name} {rule.description}"
            return Finding(rule.code, HIGH, message, not denies, source)
        why = match.doubt or rule.description
        sentences = [f"{match.what} matches a rule in {rule.place}", why]
        if denies:
            sentences.append(rule.instead or _NO_OTHER_WAY)
        else:
            sentences += ("It needs the user's approval", "" if match.doubt else rule.instead)
        message = " ".join(f"{sentence.rstrip('.')}." for sentence in sentences if sentence)
        if denies:
            return Finding("TIER-DENY", CRITICAL, message, source=source)
        return Finding("TIER-ASK", HIGH, message, ask=True, source=source)
