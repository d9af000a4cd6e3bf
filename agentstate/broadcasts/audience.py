"""Whether a broadcast is meant for an agent.

An agent answers to a set of addresses, and a broadcast names a set of targets. Publishing, late
joining and holds all come down to whether the two meet.
"""

from __future__ import annotations

from agentstate import config
from agentstate.base.record import Record
from agentstate.broadcasts.messages import lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from agentstate.events import Agent
    from agentstate.settings import Settings
    from agentstate.store.connection import Store

EVERYONES_CHANNELS = ("brain", "amygdala")
COLUMNS = "audience, channel, sender"
"""The columns of `broadcasts` that `Addresses.is_named_by` takes."""


class Addresses(Record):
    key: str
    addresses: frozenset[str]
    channels: frozenset[str]
    running_since: float = 0.0

    def is_named_by(self, audience: str, channel: str | None, sender: str) -> bool:
        return (
            not self.addresses.isdisjoint(lines(audience))
            and (channel is None or channel in self.channels or "*" in self.channels)
            and sender != f"agent:{self.key}"
        )


AddressBook = list[Addresses]


def names_everyone(audience: str, channel: str | None, sender: str) -> bool:
    """Whether `Addresses.is_named_by` is true of every agent."""
    return "all" in lines(audience) and channel is None and not sender.startswith("agent:")


def addresses(agent: Agent, this_host: str) -> frozenset[str]:
    """Every target that names the agent."""
    qualified = {
        "agent": agent.key,
        "session": agent.session_id,
        "type": agent.agent_type,
        "team": agent.team,
        "project": agent.project,
        "repository": agent.repository,
        "host": agent.host or this_host,
    }
    found = {f"{kind}:{value}" for kind, value in qualified.items() if value}
    found.update(("all", "main" if agent.kind == "main" else "subagents"))
    if agent.kind == "teammate":
        found.add("teammates")
    if agent.name and agent.team:
        found.add(f"{agent.name}@{agent.team}")
    return frozenset(found)


def configured_channels(settings: Settings, agent: Agent) -> tuple[str, ...]:
    """The channels that the agent's environment, the user's file and its project's file name."""
    channels = {*settings.channels, settings.brain_channel}
    channels.update(config.channels(settings, agent.project))
    return tuple(sorted(name for name in channels if name.isprintable()))


def recipients(
    store: Store, agents: Iterable[tuple[Agent, Iterable[str]]], this_host: str
) -> list[Addresses]:
    """Agents, each with its configured channels, and now with its subscriptions too."""
    subscriptions = store.rows("SELECT channel, target FROM subscriptions")
    found = []
    for agent, configured in agents:
        names = addresses(agent, this_host)
        subscribed = (channel for channel, target in subscriptions if target in names)
        channels = frozenset((*EVERYONES_CHANNELS, *configured, *subscribed))
        found.append(Addresses(agent.key, names, channels, agent.running_since))
    return found
