"""Whose a process is.

It is an agent's if one of the agent's calls started it. Ancestry shows that while the call's shell
lives, and the client's variables show it afterwards. A variable counts only in the process where
it first appears, so that nothing is an agent's merely for running under a tmux server that has one.
"""

from __future__ import annotations

import os
import re
from functools import cached_property
from typing import Final

from agentstate.agents import liveness, registry
from agentstate.base import processes
from agentstate.base.errors import StoreError
from agentstate.base.masking import MASK
from agentstate.base.record import Record
from agentstate.calls import table as calls
from agentstate.calls.table import Call
from agentstate.events import Agent, second_session_id
from agentstate.processes import marks, programs
from agentstate.processes.marks import SessionMark
from agentstate.processes.table import Process, ProcessTable
from agentstate.store.connection import Store

CLIENT: Final = "client"
HELPER: Final = "helper"
"""The client started it for itself, as it does an MCP server or a hook."""
CALL: Final = "call"
PERSON: Final = "person"

_CLOCK_TICK = 0.02
_LAST_CALL = 600.0
"""How long after a killed session's last event its last call may still have started something."""
_OPENS_A_PANE = re.compile(r"\btmux\b.*\b(new|split|respawn)|\bscreen\s+-|\bzellij\b", re.DOTALL)
_TERMINAL_VARIABLES = ("TMUX_PANE", "STY", "ZELLIJ_PANE_ID", "TERM_PROGRAM", "NVIM", "INSIDE_EMACS")


class Owner(Record):
    role: str
    session: Agent | None = None
    """The latest session of its terminal. None if this home knows of no such session."""
    job: Process | None = None
    """For a call's process: the first that is left of those that led to it."""
    mark: SessionMark | None = None

    @property
    def is_agents(self) -> bool:
        return self.role == CALL and self.session is not None

    @property
    def is_orphan(self) -> bool:
        return self.session is not None and not self.session.is_running


_PERSON = Owner(PERSON)


class Ownership:
    """One reading of processes and sessions. With no database, no session is known."""

    def __init__(self, store: Store) -> None:
        self.table, self._store = ProcessTable(), store
        self._owners: dict[int, Owner] = {}
        self._latest: dict[str | None, Agent | None] = {}
        self._calls: dict[Process, list[Call]] = {}

    def of(self, process: Process) -> Owner:
        if process.pid not in self._owners:
            unknown = [process]
            while (above := self._above(unknown[-1])) and above not in unknown:
                if above.pid in self._owners:
                    break
                unknown.append(above)
            for each in reversed(unknown):
                self._owners[each.pid] = self._find(each, self._above(each))
        return self._owners[process.pid]

    def of_this_process(self) -> Owner:
        process = self.table.get(os.getpid())
        return self.of(process) if process else _PERSON

    def calls_of(self, owner: Owner) -> list[Call]:
        """The calls that may have started a job: at most one for each agent of its session."""
        if not ((job := owner.job) and owner.session):
            return []
        found = [c for c in self._calls_at_start(job) if c.terminal == owner.session.terminal]
        # A call in the background spans others, and those of one batch all end together.
        found = (
            [call for call in found if _is_shell_of(job, call)]
            or [call for call in found if _is_named_in(job, call)]
            or [call for call in found if not call.task]
            or found
        )
        return list({call.agent: call for call in found}.values())

    def is_from_no_call(self, owner: Owner) -> bool:
        """Whether the record shows that none of its session's calls started a shell."""
        assert owner.job
        return all(c.task and not _is_shell_of(owner.job, c) for c in self.calls_of(owner))

    def agent_of(self, owner: Owner) -> Agent | None:
        """The subagent or teammate whose call started a job if that is plain, else its session."""
        if not (owner.session and owner.session.terminal in self._with_subagents):
            return owner.session
        found = self.calls_of(owner)
        if owner.job and len({call.agent for call in found}) > 1:
            found = _nearest(found, owner.job)
        keys = {call.agent for call in found}
        agent = registry.get(self._store, keys.pop()) if len(keys) == 1 else None
        return agent if agent and agent.agent_id and agent.is_running else owner.session

    def client_of(self, agent: Agent) -> Process | None:
        pids = (pid for pid, terminal in (self._traces or {}).items() if terminal == agent.terminal)
        return self.table.get(next(pids, 0))

    def _above(self, process: Process) -> Process | None:
        """Its parent or, once it has been adopted, the shell that it was started under."""
        parent = self.table.get(process.parent_pid)
        if parent and (process.is_leader or parent.leader_pid == process.leader_pid):
            return parent
        return None if process.is_leader else self.table.get(process.leader_pid)

    def _find(self, process: Process, parent: Process | None) -> Owner:
        if session := self._session_in(process.pid):
            return Owner(CLIENT, session)
        above = self._owners.get(parent.pid, _PERSON) if parent else _PERSON
        if above.role == CALL:
            if process.is_leader and programs.is_terminal_shell(process):
                return _PERSON
            return _PERSON if process.is_leader and programs.serves_the_person(process) else above
        if parent and above.role != PERSON:
            return self._under_client(process, parent, above)
        if parent and process.is_leader and programs.name_of(parent) in programs.MULTIPLEXERS:
            return self._of_pane(process)
        new = marks.read(process.environ) - marks.read(parent.environ if parent else {})
        is_adopted = not parent or parent.pid == 1 or parent.name == "systemd"
        # `env -i` leaves no variables, and a daemon that sets its title overwrites them.
        is_bare = is_adopted and "HOME" not in process.environ
        if not (new or is_bare) or programs.serves_the_person(process):
            return _PERSON
        if new:
            return self._by_marks(process, new)
        return self._of_calls(process, _nearest(self._calls_at_start(process), process))

    def _under_client(self, process: Process, parent: Process, above: Owner) -> Owner:
        """Every client gives a call's shell a session of its own, which no MCP server gets."""
        assert above.session
        environ, is_child = process.environ, above.role == CLIENT
        own = {mark for mark in marks.read(environ) if mark.client == above.session.client}
        mark = next(iter(own if is_child else own - marks.read(parent.environ)), None)
        if mark is None:
            is_call = is_child and process.is_leader and "HOME" not in environ
        else:
            is_call = process.is_leader or marks.is_of_call(mark, environ)
            is_call &= not marks.is_of_helper(mark, environ)
        if not is_call:
            return above.replace(role=HELPER)
        if programs.serves_the_person(process):
            return _PERSON
        # One process may serve several sessions, as Codex's daemon does.
        return Owner(CALL, (mark and self._named_by(mark)) or above.session, process, mark)

    def _by_marks(self, process: Process, found: set[SessionMark]) -> Owner:
        """Of two clients, the one that started later was started by the other."""
        sessions = {mark: self._session_behind(mark, process) for mark in found}
        mark = max(found, key=lambda each: getattr(sessions[each], "running_since", 0.0))
        session = sessions[mark]
        if session and self._merely_inherits(process, session):
            return self._of_pane(process)
        if marks.is_of_helper(mark, process.environ):
            return Owner(HELPER, session) if session else _PERSON
        return Owner(CALL, session, process, mark)

    def _merely_inherits(self, process: Process, session: Agent) -> bool:
        """Whether it came from another terminal than the session's, or after the session's end."""
        environ = process.environ
        if client := self.client_of(session):
            return bool(client.environ) and any(
                environ.get(name) not in (None, client.environ.get(name))
                for name in _TERMINAL_VARIABLES
            )
        is_late = not session.is_running and process.started_at > session.last_seen_at + _LAST_CALL
        return is_late or environ.get("TMUX_PANE") not in (None, session.pane)

    def _of_pane(self, process: Process) -> Owner:
        """A pane has its server's variables, whoever opened it. Only a call's text can tell."""

        def opened_it(call: Call) -> bool:
            is_fitting = _is_named_in(process, call) or programs.is_terminal_shell(process)
            return is_fitting and not call.task and bool(_OPENS_A_PANE.search(call.command))

        found = list(filter(opened_it, self._calls_at_start(process)))
        return self._of_calls(process, found if len(found) == 1 else _nearest(found, process))

    def _of_calls(self, process: Process, found: list[Call]) -> Owner:
        terminals = {call.terminal for call in found}
        session = self._of_terminal(terminals.pop()) if len(terminals) == 1 else None
        return Owner(CALL, session, process) if session else _PERSON

    def _session_behind(self, mark: SessionMark, process: Process) -> Agent | None:
        if mark.session_id is None:
            found = self._calls_at_start(process)
            sessions = {call: self._of_terminal(call.terminal) for call in found}
            found = [call for call, at in sessions.items() if at and at.client == mark.client]
            if len({call.terminal for call in found}) > 1:
                found = _nearest(found, process)
            return self._of_calls(process, found).session
        if session := self._named_by(mark):
            return session
        # The session from before a /clear is pruned in time, while its client runs on.
        client = self.table.get(mark.pid)
        is_older = client and client.started_at <= process.started_at
        return self._session_in(client.pid) if client and is_older else None

    def _named_by(self, mark: SessionMark) -> Agent | None:
        if self._traces is None or mark.session_id is None:
            return None
        terminal = self._store.value(
            "SELECT terminal FROM conversations WHERE key IN (?, ?) AND host IS NULL"
            " ORDER BY length(key) DESC",
            mark.session_id,
            second_session_id(mark.session_id, mark.pid),
        )
        return self._of_terminal(terminal) if terminal else None

    def _of_terminal(self, terminal: str) -> Agent | None:
        if terminal not in self._latest:
            order = f"{registry.RUNNING} DESC, last_seen_at DESC LIMIT 1"
            condition = f"terminal = ? AND agent_id IS NULL ORDER BY {order}"
            found = registry.select(self._store, condition, terminal)
            self._latest[terminal] = liveness.current(self._store, found[0]) if found else None
        return self._latest[terminal]

    def _session_in(self, pid: int) -> Agent | None:
        terminal = (self._traces or {}).get(pid)
        return self._of_terminal(terminal) if terminal else None

    @cached_property
    def _with_subagents(self) -> set[str]:
        query = f"SELECT terminal FROM conversations WHERE agent_id NOT NULL AND {registry.RUNNING}"
        return set(self._store.column(query))

    @cached_property
    def _traces(self) -> dict[int, str] | None:
        """The terminal that each client's process serves. None if there is no database."""
        try:
            rows = self._store.rows(
                "SELECT pid, process, machine, terminal FROM conversations WHERE process NOT NULL"
                f" AND agent_id IS NULL AND host IS NULL AND {registry.RUNNING}"
                " ORDER BY last_seen_at"
            )
        except StoreError:
            return None
        return {row[0]: row[3] for row in rows if processes.is_alive(row[0], row[1], row[2], 0.0)}

    def _calls_at_start(self, process: Process) -> list[Call]:
        if self._traces is not None and process not in self._calls:
            self._calls[process] = calls.select(
                self._store,
                "(ended_at IS NULL OR ended_at >= ?1) AND started_at <= ?1 + ?2"
                " AND is_shell AND state != ?3",
                process.started_at,
                _CLOCK_TICK,
                calls.REFUSED,
            )
        return self._calls.get(process, [])


def _is_shell_of(process: Process, call: Call) -> bool:
    """A client quotes a call's text for its shell, and the record masks it, so a piece must do."""
    return (
        max(re.split(r"""['"\\!]|""" + re.escape(MASK), call.command), key=len) in process.command
    )


def _is_named_in(process: Process, call: Call) -> bool:
    words = (os.path.basename(word) for word in process.argv if not word.startswith("-"))
    return any(word and word in call.command for word in words)


def _nearest(found: list[Call], process: Process) -> list[Call]:
    """The calls that were made in the closest directory at or above the process's own."""
    places = {call: os.path.join(os.path.realpath(call.cwd), "") for call in found}
    inside = [call for call in found if os.path.join(process.cwd, "").startswith(places[call])]
    deepest = max((len(places[call]) for call in inside), default=0)
    return [call for call in inside if len(places[call]) == deepest]


def is_run_by_agent(store: Store) -> bool:
    """Whether an agent's call started this process, even with its variables cleared or detached."""
    owner = Ownership(store).of_this_process()
    if owner.role == CALL and owner.session is None:
        return owner.mark in marks.read(os.environ)
    return owner.role != PERSON
