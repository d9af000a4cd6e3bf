"""Telling which session, of which client, is running a command."""

from collections.abc import Container, Mapping

from agentstate import clients
from agentstate.agents import liveness, registry
from agentstate.base import processes
from agentstate.clients import fields
from agentstate.events import Agent, Roster, second_session_id
from agentstate.store.connection import Store


def roster(environ: Mapping[str, str], store: Store) -> Roster:
    """The roster of the client whose agent is running this command. The operator gets Claude's."""
    sessions = {name: found for name in clients.NAMES if (found := _session(name, environ))}
    name = next(reversed(sessions), "claude")
    # A client that another one started has the variables of both.
    # Gemini names no session, and Copilot gives a subagent an id that no hook is told.
    unknown = {name for name, found in sessions.items() if not registry.get(store, found)}
    if (len(sessions) > 1 or unknown) and (nearest := _nearest(store, sessions)):
        name = nearest.client
        if name in unknown:
            sessions[name] = nearest.session_id
    session_id = sessions.get(name)
    own = clients.load(name).roster(environ) if name == "claude" else Roster(environ, session_id)
    if session_id and (pid := own.pid):
        second = registry.get(store, second_session_id(session_id, pid))
        if second and second.is_running:
            return Roster(environ, second.key, pid)
    if session_id and _has_ended(store, session_id, own.pid):
        # A tmux server, say, keeps the variable. But a job that outlived /clear is its terminal's.
        successor = _nearest(store, sessions)
        return Roster(environ, successor.session_id if successor else None)
    return own


def _has_ended(store: Store, session_id: str, pid: int | None) -> bool:
    if agent := registry.get(store, session_id):
        return not liveness.current(store, agent).is_running
    return pid is not None and not processes.exists(pid)  # It may have been pruned.


def _session(name: str, environ: Mapping[str, str]) -> str | None:
    """The client's name stands in for an id that it does not give: the command is an agent's."""
    prefix = f"{name.upper()}_"  # A client's variables start so, which spares loading the others.
    if not any(variable.startswith(prefix) for variable in environ):
        return None
    client = clients.load(name)
    values = (fields.word(environ, variable) for variable in client.SESSION_VARIABLES)
    value = next(filter(None, values), None)
    return name if value and not client.NAMES_SESSION else value


def _nearest(store: Store, names: Container[str]) -> Agent | None:
    """The session of the closest ancestor of this process that is one of these clients."""
    import psutil

    condition = f"pid = ? AND agent_id IS NULL AND {registry.RUNNING} ORDER BY last_seen_at DESC"
    try:
        ancestors = psutil.Process().parents()
    except psutil.Error:
        return None
    sessions = (
        agent for each in ancestors for agent in registry.select(store, condition, each.pid)
    )
    return next((agent for agent in sessions if agent.client in names), None)
