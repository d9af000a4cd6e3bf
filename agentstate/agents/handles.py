"""Handles: the short names, such as `@billing`, by which people and models know sessions."""

from __future__ import annotations

import os

from agentstate import clients
from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.events import Agent
from agentstate.store.connection import Store

MAX_LENGTH = 40
_MOST_SUGGESTED = 8


def from_name(name: str) -> str:
    """A name as one word that needs no quoting. Empty if it has no letter or digit."""
    name = name[: MAX_LENGTH * 8]
    if not name.isascii():
        from unicodedata import category, normalize

        name = normalize("NFC", name)
        marks = "".join(char for char in name if category(char) in ("Mn", "Mc"))
    else:
        marks = ""
    kept = "".join(char if char.isalnum() or char in f"._{marks}" else " " for char in name)
    return "-".join(kept.split()).lstrip(f"._-{marks}")[:MAX_LENGTH].rstrip("._-")


def assign(store: Store, agent: Agent, name: str | None = None) -> Agent:
    """The agent with a handle that no other running agent here has. Call it in a transaction.

    It is `name`, or else the one it has, or else its directory's name, with a number if need be.
    """
    directory = os.path.basename(agent.worktree or agent.project or "")
    wanted = from_name(name or "") or agent.handle or from_name(directory) or "agent"
    taken = {
        handle.casefold()
        for handle in store.column(
            f"SELECT handle FROM conversations WHERE {registry.RUNNING} AND host IS NULL"
            " AND handle NOT NULL AND key != ?",
            agent.key,
        )
    }
    handle, number = wanted, 1
    while handle.casefold() in taken:
        number += 1
        handle = f"{wanted}-{number}"
    return agent.replace(handle=handle)


def follow_title(store: Store, agent: Agent, title: str | None) -> Agent:
    """The agent under its session's name, if that has changed. Call it in a transaction.

    A name that is only repeated must not undo a later `agentstate name`.
    """
    if not title or title == store.value(
        "SELECT title FROM conversations WHERE key = ?", agent.key
    ):
        return agent
    agent = assign(store, agent, title)
    registry.update(store, agent.key, title=title, handle=agent.handle)
    return agent


def follow_renames(store: Store) -> None:
    for key, client, path, title in store.rows(
        f"SELECT key, client, session_file, title FROM conversations WHERE {registry.RUNNING}"
        " AND host IS NULL AND agent_id IS NULL AND session_file NOT NULL"
    ):
        if (latest := clients.hint_of(client, path, key).title) not in (None, title):
            with store.write():
                if agent := registry.get(store, key):
                    follow_title(store, agent, latest)


def find(store: Store, address: str, this_host: str) -> Agent:
    """The running agent that `@HANDLE` or `@HANDLE/HOST` names, in any letter case."""
    follow_renames(store)
    name, _, host = address.strip().removeprefix("@").partition("/")
    wanted, host = name.casefold(), host.casefold()
    named = registry.select(store, f"{registry.RUNNING} AND handle NOT NULL ORDER BY handle")
    for agent in named:
        is_there = (agent.host or this_host).casefold() == host if host else agent.host is None
        if is_there and (agent.handle or "").casefold() in (wanted, from_name(name).casefold()):
            return agent
    raise InputError(f"no running agent is {address[:80]!r}: {_suggest(wanted, named)}")


def _suggest(wanted: str, named: list[Agent]) -> str:
    from difflib import get_close_matches

    handles = {agent.key: (agent.handle or "").casefold() for agent in named}
    close = get_close_matches(wanted[:80], set(handles.values()), _MOST_SUGGESTED)
    near = [
        agent
        for agent in named
        if handles[agent.key] in close or (wanted and wanted in handles[agent.key])
    ]
    listed = ", ".join(map(registry.label, (near or named)[:_MOST_SUGGESTED]))
    if near:
        return f"did you mean {listed}?"
    return f"`agentstate agents` lists {listed}" if named else "none is running"
