"""Other tools' records of who an agent is: PACT's teammates and block's subagents."""

import glob
import os

from agentstate.agents import liveness, registry, teams
from agentstate.base.errors import InputError
from agentstate.base.files import encoding_of, read_bytes
from agentstate.events import Agent, Roster
from agentstate.store.connection import Store
from agentstate.transfer import records
from agentstate.transfer.report import ImportReport

PACT = ".teammate-registry.jsonl"
BLOCK = ".agent_types.json"


def bring_in_pact(
    store: Store, path: str, roster: Roster, report: ImportReport, now: float
) -> None:
    """A session's last line decides, as in PACT. The lead's own session is never named."""
    data = read_bytes(path, records.MAX_FOREIGN_BYTES)
    latest: dict[str, tuple[int, str]] = {}
    text = data.decode(encoding_of(data), "replace").replace("\r\n", "\n").replace("\r", "\n")
    for number, line in enumerate(text.split("\n"), 1):
        with report.skipping(path, f"line {number}"):
            if line.strip():
                session_id, address = _registration(line.lstrip("\ufeff"))
                if session_id in latest:
                    earlier = latest[session_id][0]
                    report.skip(path, f"line {earlier}", f"line {number} replaces it")
                latest[session_id] = (number, address)
    for session_id, (number, address) in latest.items():
        known = registry.is_registered(store, session_id)
        with report.skipping(path, f"line {number}"):
            if teams.is_lead(roster.team(address.partition("@")[2].strip()), session_id, None):
                raise InputError(f"{session_id} is the session of the team's lead")
            if not known:
                teams.register(store, address, session_id, roster, now)
            report.count("teammates", new=not known)


def _registration(line: str) -> tuple[str, str]:
    if "\ufffd" in line:
        raise InputError("it is not valid Unicode")
    fields = records.parse(line, "it")
    if not isinstance(fields, dict) or not records.text(fields, "value"):
        raise InputError('it is not an object with a "session_id" and a "value"')
    return records.check_id(fields.get("session_id")), fields["value"]


def bring_in_block(store: Store, path: str, report: ImportReport, now: float) -> None:
    types = records.load(path, dict)
    written_at = min(os.path.getmtime(path), now)
    sessions = _sessions_beside(path) if types else {}
    for agent_id, agent_type in types.items():
        with report.skipping(path, f"agent {agent_id}", protects=True):  # Rules go by its type.
            records.check_id(agent_id)
            if not (isinstance(agent_type, str) and agent_type.isprintable()):
                raise InputError("its type is not one line of text")
            known = registry.get(store, agent_id)
            agent = known or _subagent(store, agent_id, sessions.get(agent_id), written_at, now)
            if agent.agent_type is None and agent_type.strip() not in ("", "unknown"):
                agent = agent.replace(agent_type=agent_type.strip())
            registry.save(store, agent)
            report.count("agents", new=agent != known)


def _sessions_beside(path: str) -> dict[str, str]:
    """The tracker names no session, but each subagent's transcript lies in its session's folder."""
    above = os.path.dirname(os.path.dirname(path))
    found = {}
    for pattern in ("subagents/agent-*.jsonl", "*/subagents/agent-*.jsonl"):
        for transcript in glob.glob(os.path.join(glob.escape(above), pattern)):
            *_, session_id, _, name = os.path.normpath(transcript).split(os.sep)
            found[name.removeprefix("agent-").removesuffix(".jsonl")] = session_id
    return found


def _subagent(
    store: Store, agent_id: str, session_id: str | None, written_at: float, now: float
) -> Agent:
    """block lists an agent until it stops, or for ever if the stop never came."""
    session = registry.get(store, session_id) if session_id else None
    running = now - written_at < liveness.SILENCE and (session is None or session.is_running)
    return Agent(
        session_id or "unknown",
        agent_id,
        "subagent",
        project=session.project if session else None,
        repository=session.repository if session else None,
        status="working" if running else "stopped",
        running_since=written_at,
        last_seen_at=written_at,
    )
