"""Teammates: those that the client names, and those that name themselves in `registrations`."""

from __future__ import annotations

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.base.text import encodable, safe_name
from agentstate.events import Agent, Event, Roster, Team
from agentstate.store.connection import Store

MAX_ADDRESS = 256


class Teammate(Record):
    name: str
    team: str
    session_id: str
    agent_id: str | None = None
    declared: bool = False


def is_lead(team: Team | None, session_id: str, pid: int | None) -> bool:
    return team is not None and team.is_led_by(session_id, pid)


def register(
    store: Store, address: str, session_id: str, roster: Roster, now: float
) -> Agent | None:
    """Map a session to `NAME@TEAM`, unless it is the lead's. Returns its agent if that changed."""
    name, _, team = (part.strip() for part in address.partition("@"))
    if not name or not team or len(address) > MAX_ADDRESS:
        raise InputError(
            f"{address[:60]!r} is not NAME@TEAM: give both, in {MAX_ADDRESS} characters or fewer"
        )
    if is_lead(roster.team(team), session_id, roster.pid):
        return None
    with store.write():
        _declare(store, session_id, safe_name(name), encodable(team), roster.pid, now)
        before = registry.get(store, session_id)
        if before is None or (agent := apply_declaration(store, before, roster)) == before:
            return None
        registry.save(store, agent)
    return agent


def resolve(store: Store, session_id: str, roster: Roster) -> Teammate | None:
    """The teammate that has this session to itself. The client's records come first."""
    agent = registry.get(store, session_id)
    if agent and not agent.acts_as_main:
        return _confirmed(agent, roster)
    return _declared(store, session_id, roster)


def listed(store: Store, roster: Roster) -> list[Teammate]:
    """Every teammate that has not ended and that its team still lists."""
    recognised = registry.select(
        store, f"{registry.RUNNING} AND kind = 'teammate' AND NOT declared"
    )
    sessions = store.column(
        "SELECT r.session_id FROM registrations r LEFT JOIN conversations c ON c.key = r.session_id"
        " WHERE c.key IS NULL OR (c.status != 'ended' AND (c.kind = 'main' OR c.declared))"
    )
    found = [_confirmed(agent, roster) for agent in recognised]
    found += (_declared(store, session_id, roster) for session_id in sessions)
    return sorted(filter(None, found), key=lambda mate: (mate.team, mate.name))


def recognise(agent: Agent, event: Event, roster: Roster) -> Agent:
    """The agent as a teammate, if the client says that its session is one."""
    origin = roster.origin(event)
    if not (origin and origin.name and origin.team):
        return agent
    if is_lead(roster.team(origin.team), agent.session_id, roster.pid):
        return agent
    return agent.replace(
        kind="teammate",
        name=origin.name,
        team=origin.team,
        declared=False,
        parent=origin.parent or agent.parent,
        agent_type=agent.agent_type or origin.agent_type,
    )


def apply_declaration(store: Store, agent: Agent, roster: Roster) -> Agent:
    """The agent under the name it registered, for as long as its team lists that name."""
    if not agent.acts_as_main:
        return agent
    mate = _declared(store, agent.session_id, roster)
    if mate is None and agent.declared and not registry.is_registered(store, agent.session_id):
        mate = _checked(agent.name or "", agent.team or "", agent.session_id, roster.pid, roster)
    if mate:
        return agent.replace(kind="teammate", name=mate.name, team=mate.team, declared=True)
    if agent.declared:
        return agent.replace(kind="main", name=None, team=None, declared=False)
    return agent


def welcome(store: Store, agent: Agent, roster: Roster, now: float) -> list[str]:
    """Enter a new teammate, and its lead, in their team. Returns the names of its live peers."""
    assert agent.name and agent.team
    if agent.declared:
        _declare(store, agent.session_id, agent.name, agent.team, roster.pid, now)
    team = roster.team(agent.team)
    if team is None:
        return []
    for key, pid in store.rows(
        f"SELECT key, pid FROM conversations WHERE {registry.RUNNING} AND kind = 'main'"
    ):
        if team.is_led_by(key, pid):
            registry.update(store, key, name=team.lead_name, team=team.name)
    # A member is listed before its first hook runs, so one we have not met counts as live.
    ended = store.column(
        "SELECT name FROM conversations WHERE team = ? GROUP BY name"
        f" HAVING NOT max({registry.RUNNING})",
        team.name,
    )
    return [member.name for member in team.members if member.name not in (agent.name, *ended)]


def prune(store: Store, before: float) -> None:
    store.execute(
        "DELETE FROM registrations WHERE registered_at < ?"
        " AND session_id NOT IN (SELECT key FROM conversations)",
        before,
    )


def _declare(
    store: Store, session_id: str, name: str, team: str, pid: int | None, now: float
) -> None:
    statement = "INSERT OR REPLACE INTO registrations VALUES (?, ?, ?, ?, ?)"
    store.execute(statement, session_id, name, team, pid, now)


def _declared(store: Store, session_id: str, roster: Roster) -> Teammate | None:
    row = store.row(
        "SELECT r.name, r.team, r.session_id, ifnull(r.pid, c.pid) FROM registrations r"
        " LEFT JOIN conversations c ON c.key = r.session_id WHERE r.session_id = ?",
        session_id,
    )
    return _checked(row[0], row[1], row[2], row[3], roster) if row else None


def _checked(
    name: str, team_name: str, session_id: str, pid: int | None, roster: Roster
) -> Teammate | None:
    """A registration is accepted without its team's file, so it is checked at every use."""
    team = roster.team(team_name)
    if team is None or team.is_led_by(session_id, pid):
        return None
    if all(member.name != name for member in team.members):
        return None
    return Teammate(name, team_name, session_id, declared=True)


def _confirmed(agent: Agent, roster: Roster) -> Teammate | None:
    if not (agent.name and agent.team):
        return None
    team = roster.team(agent.team) if agent.host is None else None
    if team and all(member.name != agent.name for member in team.members):
        return None
    return Teammate(agent.name, agent.team, agent.session_id, agent.agent_id)
