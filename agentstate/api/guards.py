"""`State`: what the guards would say, and what they have said."""

import os
import time
from collections.abc import Mapping
from typing import Any, Literal

from agentstate import clients, config, events
from agentstate.agents import registry
from agentstate.api.agents import AgentMethods
from agentstate.api.service import text
from agentstate.base.errors import InputError
from agentstate.base.record import Record, freeze
from agentstate.base.text import encodable, one_line
from agentstate.base.times import MINUTE, parse_ttl, span
from agentstate.broadcasts import publishing
from agentstate.events import Agent, Event
from agentstate.extensions import declared
from agentstate.git.checkout import origin_of, project_of
from agentstate.guards import decisions
from agentstate.guards.findings import Finding, decide
from agentstate.guards.policy import Policy
from agentstate.guards.rules import FORCES, Rule
from agentstate.hook import pipeline, stops
from agentstate.hook.context import Hook
from agentstate.store import history

ALLOWED_FOR = 10 * MINUTE
_NOBODY = "check"
"""The id of an agent that has just started, and so is in no audience that was fixed earlier."""


class CheckResult(Record):
    verdict: Literal["allow", "ask", "deny"]
    """`allow` means no objection: the client's own permissions still apply."""
    safe: bool
    """Nothing above `LOW` was found."""
    findings: tuple[Finding, ...]
    warnings: tuple[str, ...]
    """Rules that could not be applied."""

    @classmethod
    def of(cls, hook: Any, findings: tuple[Finding, ...]) -> "CheckResult":
        """What a hook's handlers have said. This is for agentstate's own use."""
        warnings = (each.warning.removeprefix("agentstate: ") for each in hook.said)
        said = tuple(dict.fromkeys(filter(None, warnings)))
        return cls(**decide(findings).as_dict(), findings=findings, warnings=said)


class Decision(Record):
    """A call that was denied, or put to the person."""

    decided_at: float
    verdict: Literal["ask", "deny"]
    session_id: str
    agent_id: str | None
    agent_type: str | None
    tool: str
    call: str
    """The command, path or input, cut short and with secrets masked."""
    rules: str
    """The ids of the deciding findings, separated by spaces."""
    reason: str
    cwd: str
    caller: str
    """The agent, as people are told of it."""
    allow_id: str | None = None
    """What `allow` takes. None for a stop that cannot be passed."""
    allowed_until: float | None = None
    uses: int = 0
    """How many calls its allowance has let through."""


class RuleInfo(Record):
    id: str | None
    """The name by which `[rules]` switches it."""
    pack: str | None
    source: str
    tier: Literal["T2", "T3"]
    verdict: Literal["ask", "deny"]
    enabled: bool
    matches: str
    description: str
    instead: str


class RuleSet(Record):
    rules: tuple[RuleInfo, ...]
    warnings: tuple[str, ...]
    """Rules that could not be read."""


class GuardMethods(AgentMethods):
    def check(
        self,
        command: str | None = None,
        *,
        tool: str | None = None,
        input: Mapping[str, Any] | None = None,
        agent: str | None = None,
        agent_type: str | None = None,
        cwd: str | os.PathLike[str] = ".",
    ) -> CheckResult:
        """What the hook would say to a shell command, or to a tool with its input.

        The call is not run, and nothing is recorded. It is made by `agent`, or by a new subagent
        of `agent_type`, or else by a new session.
        """
        name, arguments = call_to_check(command, tool, input)
        if agent and agent_type:
            raise InputError("give an agent or an agent type, not both")
        directory, client = self._settings.locate(os.fspath(cwd)), clients.load("claude")
        call = client.tool_call(name, arguments, None, directory)
        caller = self._find_agent(agent) if agent else _newcomer(agent_type, directory)
        event = Event(events.PRE_TOOL, caller.session_id, directory, caller.client, caller.agent_id)
        event = event.replace(agent_type=caller.agent_type, tool=call, caller=caller)
        self._settings.config_files.clear()
        hook = Hook.of(self._settings, self._store, client, event).replace(is_dry_run=True)
        hook = pipeline.judge(hook)
        return CheckResult.of(hook, stops.less_allowances(hook)[1])

    def decisions(self, limit: int = 50) -> list[Decision]:
        """The latest asks and denials, newest first."""
        return self._decisions(limit)

    def _decisions(self, limit: int, condition: str = "1", *values: object) -> list[Decision]:
        found = []
        for row in decisions.recent(self._store, limit, condition, *values):
            agent = registry.get(self._store, key := row["agent_id"] or row["session_id"])
            found.append(Decision(**row, caller=registry.label(agent) if agent else key[:8]))
        return found

    def allow(self, id: str | None = None, *, duration: float | str | None = None) -> Decision:
        """Let a stopped call through once within 10 minutes, or repeatedly for `duration`.

        With no `id` it is the latest denial. Only the operator may, and the agent is told.
        """
        self._refuse_agents("only the user can allow a call: run this outside any agent's session")
        seconds = ALLOWED_FOR if duration is None else parse_ttl(duration, "duration")
        if seconds is None:
            raise InputError(
                "an allowance must end: give a duration such as 30m, or switch the rule off"
            )
        now, store = time.time(), self._store
        with store.write():
            stop = self._last_denial(now) if id is None else self._stop(text(id, "the id"))
            assert stop.allow_id
            decisions.allow(store, stop.allow_id, now + seconds, repeats=duration is not None)
            key = stop.agent_id or stop.session_id
            agent = registry.get(store, key)
            how_often = f"{'once within' if duration is None else 'repeatedly for'} {span(seconds)}"
            summary = f"{how_often}, past {stop.rules}: {stop.call or stop.tool}"
            handle = (agent.handle or agent.session_handle) if agent else None
            history.note(store, "allowed", now, key, handle, summary)
            notice = (
                f"The user has allowed your {stop.tool} call {how_often}. Make exactly the same"
                f" call again, in the same directory: {one_line(stop.call or stop.tool, 300)}"
            )
            publishing.notify(store, [key] if agent else [], notice, now + seconds, now, wake=True)
            return self._stop(stop.allow_id)

    def _stop(self, allow_id: str) -> Decision:
        for stop in self._decisions(1, "allow_id = ?", encodable(allow_id).strip().lower()):
            return stop
        raise InputError(f"no stop has the id {allow_id[:40]!r}: it is at the end of the denial")

    def _last_denial(self, now: float) -> Decision:
        denied = "verdict = 'deny' AND allow_id IS NOT NULL"
        lately = self._decisions(-1, f"{denied} AND decided_at > ?", now - MINUTE)
        latest = {stop.agent_id or stop.session_id: stop for stop in reversed(lately)}
        if len(latest) > 1:
            stops = list(latest.values())[-5:]
            choices = (
                f"{each.allow_id} ({each.caller}: {one_line(each.call, 60)})" for each in stops
            )
            raise InputError(
                f"{len(latest)} agents were denied in the last minute, so give an id:"
                f" {', '.join(choices)}"
            )
        for stop in self._decisions(1, denied):
            return stop
        raise InputError("no call has been denied")

    def rules(self, cwd: str | os.PathLike[str] = ".") -> RuleSet:
        """The packs' rules and the user's and the project's own, whether on or off."""
        settings = self._settings
        settings.config_files.clear()
        project = project_of(settings.locate(os.fspath(cwd)))
        policy = Policy(settings, project)
        rules = policy.rules()
        for file in config.files(settings, project):
            for lock in file.records("locks"):
                what = f"{', '.join(lock['commands'])}; takes lock {lock['name']}, if it is free"
                rules.append(Rule("deny", file.path, written=[what], enabled=settings.guard_locks))
        plans = declared.in_force(settings, project)
        for guard in (each for plan in plans for each in plan.handlers()):
            if guard.kind == declared.GUARD and guard.action == declared.COMMAND:
                what = f"whatever the guard {guard.name} objects to"
                rules.append(Rule("deny", guard.source, written=[what], agents=guard.agents))
        faults = (*policy.faults, *(fault for plan in plans for fault in plan.faults))
        return RuleSet(tuple(map(_describe, rules)), tuple(dict.fromkeys(faults)))


def call_to_check(
    command: str | None, tool: str | None, input: Mapping[str, Any] | None
) -> tuple[str, Any]:
    """The tool and its frozen input, from the arguments of either kind of `check`."""
    if (command is None) == (tool is None) or (tool is None and input is not None):
        raise InputError("give either a command, or a tool with its input")
    arguments = {"command": text(command, "the command")} if tool is None else input or {}
    try:
        return tool or "Bash", freeze(dict(arguments))
    except RecursionError:
        raise InputError("the input is nested too deeply, so the hook would ask") from None


def _describe(rule: Rule) -> RuleInfo:
    denies = rule.verdict == "deny"
    return RuleInfo(
        id=rule.id or None,
        pack=rule.pack or None,
        source=rule.source,
        tier="T3" if denies else "T2",
        verdict="deny" if denies else "ask",
        enabled=rule.enabled,
        matches=_matched_by(rule),
        description="" if rule.code or rule.search else rule.description,
        instead=rule.instead,
    )


def _matched_by(rule: Rule) -> str:
    picked = ", ".join(filter(None, (*rule.written, *rule.tools, rule.action)))
    if rule.search:
        return f"{' or '.join(rule.texts)} in {picked}" if rule.texts else rule.description
    if not picked:
        return f"git push {'--force ' * (rule.when == FORCES)}to {', '.join(rule.branches)}"
    outside = (*rule.except_paths, *rule.except_directories)
    narrowing = {
        "with": [*rule.words, *rule.sql],
        "on": rule.paths,
        "in": rule.directories,
        "if it": [rule.when.replace("-", " ")] if rule.when else [],
        "except": [*rule.exceptions, *rule.except_tools, *rule.except_words, *outside],
        "for": rule.agents,
    }
    parts = (f"{word} {', '.join(items)}" for word, items in narrowing.items() if items)
    return "; ".join((picked, *parts))


def _newcomer(agent_type: str | None, cwd: str) -> Agent:
    main = Agent(_NOBODY, project=project_of(cwd), repository=origin_of(cwd))
    if agent_type is None:
        return main
    return main.replace(agent_id=_NOBODY, kind="subagent", agent_type=agent_type)
