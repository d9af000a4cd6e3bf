"""What every hook asks about its caller: what it answers to, and whether anything is due."""

from __future__ import annotations

from agentstate import config
from agentstate.base.hints import Iterable
from agentstate.broadcasts.columns import EXCEPT, REMINDABLE, STARTED, STORED_DUE, lines
from agentstate.events import Agent
from agentstate.git.checkout import origin_of, superprojects
from agentstate.settings import Settings
from agentstate.store.connection import Store

_MAX_PASSED_OVER = 16
"""After passing over this many broadcasts meant for others, a hook records how far it has read."""


def addresses(agent: Agent, this_host: str, inherited: Iterable[str] = ()) -> tuple[str, ...]:
    """Every target that names the agent. The branch comes last, where a glob cannot overrun it."""
    found = ["all", "main" if agent.kind == "main" else "subagents", *inherited]
    if agent.kind == "teammate":
        found.append("teammates")
    if agent.name and agent.team:
        found.append(f"{agent.name}@{agent.team}")
    for project in superprojects(agent.project) if agent.project and not agent.host else ():
        origin = origin_of(project)
        found += (f"project:{project}", *([f"repository:{origin}"] if origin else ()))
    qualified = {
        "agent": agent.key,
        "session": agent.session_id,
        "type": agent.agent_type,
        "team": agent.team,
        "project": agent.project,
        "repository": agent.repository,
        "host": agent.host or this_host,
        # `--to @name` reaches only the main agent, but `--except @name` covers its subagents too.
        f"{EXCEPT}terminal" if agent.agent_id else "terminal": agent.terminal,
        "worktree": agent.worktree,
        "branch": agent.branch,
    }
    found += (f"{kind}:{value}" for kind, value in qualified.items() if value)
    return tuple(address for address in found if "\n" not in address)


def configured_channels(settings: Settings, agent: Agent) -> tuple[str, ...]:
    """The channels that the agent's environment, the user's file and its project's file name."""
    named = {*settings.channels, settings.brain_channel, *config.channels(settings, agent.project)}
    return tuple(sorted(name for name in named if name.isprintable()))


def signature(agent: Agent) -> str:
    """Text that changes when the agent joins a team or starts again."""
    place = f"{agent.name}@{agent.team}" if agent.kind == "teammate" and agent.team else ""
    return f"{place}\n{agent.running_since}"


def is_current(store: Store, agent: Agent, channels: tuple[str, ...], host: str) -> bool:
    """Whether the agent's inbox is open, and describes it as it is now."""
    row = store.row(
        "SELECT addressed_as, channels, addresses, inherited FROM inboxes"
        " WHERE agent = ? AND closed_after IS NULL AND addresses NOT NULL",
        agent.key,
    )
    return bool(row) and (row[0], lines(row[1]), lines(row[2][1:-1])) == (
        signature(agent),
        channels,
        addresses(agent, host, lines(row[3])),
    )


def has_news(store: Store, key: str, now: float) -> bool:
    """Whether an agent has anything to be sent, or an inbox that is worth bringing up to date.

    Every hook asks this, and with nothing new it costs two index searches.
    """
    if store.value(f"SELECT 1 FROM {STORED_DUE} LIMIT 1", key, now):
        return True
    checked, recheck, new = store.row(
        "SELECT checked, recheck_at <= ?1, (SELECT count(*) FROM broadcasts"
        "  INDEXED BY broadcasts_live WHERE live_until > ?1 AND serial > checked)"
        " FROM inboxes WHERE agent = ?2",
        now,
        key,
    ) or (0, False, 0)
    if recheck or new > _MAX_PASSED_OVER:
        return True
    if not new:
        return False
    from agentstate.broadcasts.audience import unstored

    condition = f"live_until > ? AND serial > ? AND {STARTED}"
    return bool(unstored(store, key, "id", condition, now, checked, now))


def has_reminders(store: Store, key: str, interval: float, now: float) -> bool:
    return bool(store.value(f"SELECT 1 FROM {REMINDABLE} LIMIT 1", key, now, now, interval))


def last_serial(store: Store) -> int:
    return store.value("SELECT max(serial) FROM broadcasts") or 0
