"""Stored agents. This is the only module that writes their table, `conversations`."""

from __future__ import annotations

from agentstate.base.hints import Any, Iterable
from agentstate.base.text import safe_name
from agentstate.events import Agent
from agentstate.store.connection import PRUNE_STEP, Store

RUNNING = "status IN ('working', 'idle')"
CLEARED = "cleared"
"""What the log says of a session that ended by /clear."""
_DERIVED = {
    "doing": (
        "(SELECT summary FROM tool_calls WHERE agent = key AND ended_at IS NULL AND task IS NULL"
        " AND status = 'working' ORDER BY state = 'waiting' DESC, number DESC)"
    ),
    "session_handle": (
        "(SELECT s.handle FROM conversations s"
        " WHERE conversations.agent_id NOT NULL AND s.key = conversations.session_id)"
    ),
}
_STORED = [name for name in Agent._fields if name not in _DERIVED]
_SHOWN = {
    "needs": "ifnull(needs, CASE WHEN status = 'idle' THEN turn_need END)",
    "needs_since": "ifnull(needs_since, CASE WHEN status = 'idle' THEN turn_need_since END)",
}
"""What a turn has left for the person is kept apart, so that it outlasts a wake-up."""
_COLUMNS = ", ".join((_DERIVED | _SHOWN).get(name, name) for name in Agent._fields)
_NO_NEEDS = "needs = NULL, needs_since = NULL"
_FLAGS = [Agent._fields.index(name) for name in ("declared", "unguarded")]


def select(store: Store, condition: str, *parameters: object) -> list[Agent]:
    rows = store.rows(f"SELECT {_COLUMNS} FROM conversations WHERE {condition}", *parameters)
    return [Agent(*_typed(list(row))) for row in rows]


def _typed(row: list[Any]) -> list[Any]:
    for index in _FLAGS:
        row[index] = bool(row[index])
    return row


def get(store: Store, key: str) -> Agent | None:
    return next(iter(select(store, "key = ?", key)), None)


def running(store: Store) -> list[Agent]:
    """On every machine, oldest first."""
    return select(store, f"{RUNNING} ORDER BY running_since")


def everyone(store: Store) -> list[Agent]:
    return select(store, "1 ORDER BY running_since")


def in_session(store: Store, session_id: str) -> list[Agent]:
    """The running agents that share a session with its main agent."""
    return select(store, f"session_id = ? AND agent_id NOT NULL AND +{RUNNING}", session_id)


def in_terminal(store: Store, terminal: str) -> list[Agent]:
    """The running agents of a terminal: its session's main agent, and those inside that session."""
    return select(store, f"terminal = ? AND +{RUNNING} ORDER BY running_since", terminal)


def predecessor(store: Store, agent: Agent) -> Agent | None:
    """The session that this one's terminal had before /clear."""
    if agent.agent_id or agent.terminal in (None, agent.key):
        return None
    condition = "terminal = ? AND agent_id IS NULL AND key != ? ORDER BY last_seen_at DESC LIMIT 1"
    return next(iter(select(store, condition, agent.terminal, agent.key)), None)


def calls_of(store: Store, key: str, condition: str = "1") -> list[tuple[str, float]]:
    """The id and start of each call that an agent waits for, as `calls` has recorded them."""
    return store.rows(
        "SELECT id, started_at FROM tool_calls"
        f" WHERE agent = ? AND ended_at IS NULL AND task IS NULL AND {condition}",
        key,
    )


def prompts_of(store: Store, key: str) -> list[tuple[str, float]]:
    """The same for the calls about which a person is being asked."""
    return calls_of(store, key, "state = 'waiting'")


def is_registered(store: Store, session_id: str) -> bool:
    """Whether the session has given itself a name in a team."""
    return bool(store.value("SELECT 1 FROM registrations WHERE session_id = ?", session_id))


def save(store: Store, agent: Agent, stored: Agent | None = None) -> None:
    """Given the record that is `stored` now, this leaves alone the indexes of what is the same."""
    values = {name: getattr(agent, name) for name in _STORED}
    values["terminal"] = agent.terminal or agent.session_id
    if not (agent.is_blocked or agent.host):
        values.update(needs=None, needs_since=None)
    if stored:
        changed = (name for name in values if values[name] != getattr(stored, name))
        update(store, agent.key, **{name: values[name] for name in (*_SHOWN, *changed)})
        return
    updates = ", ".join(f"{name} = excluded.{name}" for name in values)
    store.execute(
        f"INSERT INTO conversations (key, {', '.join(values)}) VALUES (?{', ?' * len(values)})"
        f" ON CONFLICT (key) DO UPDATE SET {updates}",
        agent.key,
        *values.values(),
    )


def set_status(store: Store, keys: Iterable[str], status: str) -> None:
    if rows := [(status, key) for key in keys]:
        store.execute_many(f"UPDATE conversations SET status = ?, {_NO_NEEDS} WHERE key = ?", rows)


def attend(store: Store, key: str, now: float) -> None:
    """Note that the person has dealt with whatever the agent's turns had left for them."""
    update(store, key, turn_need=None, turn_need_since=None, attended_at=now)


def end_remote(store: Store) -> None:
    store.execute(
        f"UPDATE conversations SET status = 'ended', {_NO_NEEDS} WHERE {RUNNING} AND host NOT NULL"
    )


def make_local(store: Store, keys: Iterable[str]) -> None:
    """Record that agents from other machines now run on this one."""
    store.execute_many("UPDATE conversations SET host = NULL WHERE key = ?", zip(keys))


def update(store: Store, key: str, **columns: object) -> None:
    """Set some of an agent's columns, which may be ones that `Agent` leaves out."""
    assignments = ", ".join(f"{name} = ?" for name in columns)
    store.execute(f"UPDATE conversations SET {assignments} WHERE key = ?", *columns.values(), key)


def move_survivors(store: Store, session: Agent, pid: int | None) -> None:
    """After /clear, put the teammates and subagents that live on under the new session."""
    store.execute(
        "UPDATE conversations SET session_id = ?1,"
        " parent = CASE WHEN kind = 'teammate' OR parent = session_id THEN ?1 ELSE parent END"
        f" WHERE {RUNNING} AND agent_id NOT NULL AND (terminal = ?2 OR pid = ?3"
        " AND process IS (SELECT process FROM conversations WHERE key = ?1))",
        session.key,
        session.terminal,
        pid,
    )


def label(agent: Agent) -> str:
    """How an agent is named to people and to models: `@billing`, `Explore a97af5e2 of @billing`."""
    host = f"/{agent.host}" if agent.host else ""
    if agent.handle:
        return f"@{agent.handle}{host}"
    if agent.session_handle and not (agent.name and agent.team):
        return f"{short_label(agent)} of @{agent.session_handle}{host}"
    return formal_name(agent)


def short_label(agent: Agent) -> str:
    """The same where its session is plain to see, as in a tree."""
    if agent.kind == "subagent":
        return f"{safe_name(agent.agent_type or 'subagent')} {safe_name(agent.key[:8])}"
    return label(agent) if agent.handle else formal_name(agent)


def formal_name(agent: Agent) -> str:
    """Its role and id, as the `name`, `sender` and `holder` fields give it."""
    if agent.name and agent.team:
        return f"{'lead' if agent.kind == 'main' else 'teammate'} {agent.name}@{agent.team}"
    short = agent.key if agent.kind == "teammate" else agent.key[:8]
    role = "main agent" if agent.kind == "main" else agent.kind
    return f"{agent.agent_type} {role} {short}" if agent.agent_type else f"{role} {short}"


def prune(store: Store, before: float, still_needed: str) -> None:
    store.execute(
        "DELETE FROM conversations WHERE key IN (SELECT key FROM conversations"
        " WHERE status IN ('stopped', 'ended') AND last_seen_at < ?"
        f" AND NOT {still_needed} LIMIT {PRUNE_STEP})",
        before,
    )
