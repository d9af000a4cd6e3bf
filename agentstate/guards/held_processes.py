"""Agents' processes that are running a held command, or may yet."""

from collections.abc import Callable, Container

from agentstate.base.text import encodable
from agentstate.calls.table import PROCESS, Call
from agentstate.events import Agent
from agentstate.processes import programs, running
from agentstate.processes.owners import Owner, Ownership
from agentstate.processes.table import Process, ProcessTable
from agentstate.store.connection import Store


def find(
    store: Store, is_held: Callable[[Agent, Call], bool], listed: Container[int | None]
) -> list[tuple[Agent, Call]]:
    """A call for each such job. `listed` has the numbers of the calls already waited for."""
    owners = Ownership(store)
    found: dict[Process | None, tuple[Agent, Call]] = {}
    answers: dict[tuple[str, str, str], bool] = {}

    def holds(agent: Agent, call: Call) -> bool:
        if (key := (agent.key, call.cwd, call.command)) not in answers:
            answers[key] = is_held(agent, call)
        return answers[key]

    def examine(process: Process, owner: Owner) -> None:
        agent, calls = owners.agent_of(owner), owners.calls_of(owner)
        assert agent
        if any(call.number in listed for call in calls) or programs.serves_git(process):
            return
        own = _as_call(process, agent)
        if holds(agent, own):
            summary = running.command_of(process, owner, owners)
            found[owner.job] = agent, own.replace(summary=summary)
        elif origin := next((call for call in calls if holds(agent, call)), None):
            found[owner.job] = agent, own.replace(summary=origin.summary)

    # A process may hand over to a child while the table is being read, so that is read twice.
    seen: set[int] = set()
    for _ in range(2):
        fresh = owners.table.among(pid for pid in ProcessTable.pids() if pid not in seen)
        seen.update(each.pid for each in fresh)
        for process, owner in running.of_agents(owners, fresh):
            if owner.job not in found:
                examine(process, owner)
    return list(found.values())


def _as_call(process: Process, agent: Agent) -> Call:
    return Call(
        agent.terminal or agent.session_id,
        agent.session_id,
        agent.key,
        id=str(process.pid),
        tool=PROCESS,
        cwd=process.cwd or agent.worktree or "/",
        started_at=process.started_at,
        command=encodable(programs.as_typed(process)),
        is_shell=True,
    )
