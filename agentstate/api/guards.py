"""`State`: what the guards would say, and what they have said."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from agentstate import clients, events
from agentstate.agents import registry
from agentstate.api.agents import AgentMethods
from agentstate.api.service import text
from agentstate.base.errors import InputError
from agentstate.base.record import freeze
from agentstate.base.times import parse_iso
from agentstate.events import Agent, Event
from agentstate.git.checkout import origin_of, project_of
from agentstate.guards import decisions
from agentstate.guards.findings import Finding, decide
from agentstate.hook import pipeline
from agentstate.hook.context import HookContext

_NOBODY = "check"
"""The id of an agent that has just started, and so is in no audience that was fixed earlier."""


@dataclass(frozen=True)
class CheckResult:
    verdict: Literal["allow", "ask", "deny"]
    """`allow` means no objection: the client's own permissions still apply."""
    safe: bool
    """Nothing above `LOW` was found."""
    findings: tuple[Finding, ...]
    warnings: tuple[str, ...]
    """Rules that could not be applied."""


@dataclass(frozen=True)
class Decision:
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
        if (command is None) == (tool is None) or (tool is None and input is not None):
            raise InputError("give either a command, or a tool with its input")
        if agent and agent_type:
            raise InputError("give an agent or an agent type, not both")
        directory, client = self._settings.locate(os.fspath(cwd)), clients.load("claude")
        arguments = {"command": text(command, "the command")} if tool is None else input or {}
        try:
            call = client.tool_call(tool or "Bash", freeze(dict(arguments)), None, directory)
        except RecursionError:
            raise InputError("the input is nested too deeply, so the hook would ask") from None
        caller = self._find_agent(agent) if agent else _newcomer(agent_type, directory)
        event = Event(events.PRE_TOOL, caller.session_id, directory, caller.client, caller.agent_id)
        event = event.replace(agent_type=caller.agent_type, tool=call, caller=caller)
        run = HookContext(self._settings, self._store, client, event)
        run.is_dry_run = True
        for handler in pipeline.JUDGING:
            run.attempt(handler)
        warnings = (each.warning.removeprefix("agentstate: ") for each in run.contributions)
        said = tuple(dict.fromkeys(filter(None, warnings)))
        return CheckResult(**decide(run.findings).as_dict(), findings=run.findings, warnings=said)

    def decisions(self, limit: int = 50) -> list[Decision]:
        """The latest asks and denials, newest first."""
        found = []
        for row in decisions.recent(self._store, limit):
            agent = registry.get(self._store, key := row["agent_id"] or row["session_id"])
            row.update(decided_at=parse_iso(row["decided_at"]))
            found.append(Decision(**row, caller=registry.label(agent) if agent else key[:8]))
        return found


def _newcomer(agent_type: str | None, cwd: str) -> Agent:
    main = Agent(_NOBODY, project=project_of(cwd), repository=origin_of(cwd))
    if agent_type is None:
        return main
    return main.replace(agent_id=_NOBODY, kind="subagent", agent_type=agent_type)
