"""A home as the operator's tools use it: the CLI, `State`, the MCP server and the relay."""

import os
import time
from collections.abc import Iterable

from agentstate import clients, events
from agentstate.agents import liveness, registry, teams
from agentstate.base.errors import InputError
from agentstate.base.times import parse_ttl
from agentstate.broadcasts import (
    addressing,
    audience,
    drafts,
    holds,
    messages,
    publishing,
    senders,
    targets,
)
from agentstate.broadcasts.drafts import Draft, Sender
from agentstate.broadcasts.publishing import Published
from agentstate.clients import surroundings
from agentstate.delivery import arrival, confirm, receipts, reserve
from agentstate.delivery.receipts import Receipt
from agentstate.events import Agent
from agentstate.git.checkout import origin_of, project_of
from agentstate.hook import upkeep
from agentstate.hook.context import budget_of
from agentstate.hook.handlers import feed
from agentstate.hook.handlers.delivery import repeats_before_tools, request_for
from agentstate.settings import Settings
from agentstate.store.connection import Store


class Desk:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings.of_process()
        self.store = Store(self.settings.home)
        self.roster = clients.load("claude").roster(self.settings.environ)

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> "Desk":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def sender(self, argument: str = "") -> Sender:
        """Who is running this process. One of its arguments tells parallel agents apart."""
        roster = surroundings.roster(self.settings.environ, self.store)
        return senders.of_command(self.store, roster.session_id(), argument, time.time())

    def publish(
        self,
        message: str,
        *,
        severity: str = "info",
        ttl: str | float | None = None,
        channel: str | None = None,
        to: Iterable[str] = (),
        now: bool | None = None,
        again: bool = False,
        key: str | None = None,
        persistent: bool | None = None,
        source: str | None = None,
        hold: Iterable[str] = (),
        wake: bool = False,
        local: bool = False,
        sender: Sender | None = None,
    ) -> Published:
        """See `State.publish`."""
        message, severity = drafts.check_message(message), drafts.check_severity(severity)
        rules, typed = holds.check(hold), [targets.check(target) for target in to]
        if channel is not None and not channel.strip():
            raise InputError("the channel is blank: name one, or leave it out to need none")
        default_life = None if rules else drafts.DEFAULT_TTLS[severity]
        life = default_life if ttl is None else parse_ttl(ttl)
        draft = Draft(
            message,
            severity=severity,
            channel=drafts.check_channel(channel),
            key=drafts.check_label(key, "key"),
            source=drafts.check_label(source, "source"),
            persistent=severity in drafts.PERSISTENT if persistent is None else persistent,
            holds=rules,
            wake=wake,
            local=local,
        )
        sender = sender or self.sender(message)
        from_agent = sender.kind == "agent"
        if from_agent and not typed:
            typed = [f"project:{sender.project or os.getcwd()}"]
        given = {
            "expires_at": ttl is not None,
            "fixed_at": from_agent or now is not None,
            "persistent": persistent is not None,
            **{name: bool(getattr(draft, name)) for name in ("holds", "key", "source", "wake")},
        }
        self.reap()
        with self.store.write():
            instant = time.time()
            draft = draft.replace(
                sender=sender,
                to=targets.parse(self.store, typed) or ("all",),
                expires_at=life and instant + life,
                fixed_at=instant if (from_agent if now is None else now) else None,
                silent=drafts.is_no_signal(message) and not (from_agent or rules),
            )
            upkeep.prune(self.store, self.settings, instant)
            defaulted = [name for name, is_given in given.items() if not is_given]
            return publishing.publish(
                self.store, self.settings, draft, instant, again=again, defaulted=defaulted
            )

    def retract(self, entry_id: str) -> bool:
        return publishing.retract(self.store, entry_id, self.sender(entry_id), time.time())

    def agents(self, *, ended: bool = False) -> list[Agent]:
        self.reap()
        return (registry.everyone if ended else registry.running)(self.store)

    def receipts(self, entry_id: str) -> list[Receipt]:
        entry = messages.get(self.store, entry_id)
        self.reap()
        self.confirm(entry.id)
        return receipts.of_entry(self.store, entry, time.time())

    def register_teammate(self, address: str) -> None:
        """Name the calling session `NAME@TEAM`, unless it is the lead's."""
        session_id, now = self.roster.session_id(), time.time()
        if session_id is None:
            raise InputError("CLAUDE_CODE_SESSION_ID is not set: run this in a teammate's session")
        with self.store.write():
            if agent := teams.register(self.store, address, session_id, self.roster, now):
                channels = addressing.last_channels(self.store, agent.key)
                host = self.settings.host_name
                arrival.address(self.store, agent, channels, host, self.roster, now)

    def reap(self) -> None:
        liveness.reap(self.store, self.roster, time.time())

    def confirm(self, entry_id: str | None = None) -> None:
        """Look in transcripts for proof of an entry's delivery, or of any to a running agent."""
        for key, client in receipts.unconfirmed(self.store, entry_id):
            confirm.confirm(self.store, key, clients.load(client).transcript_reader())

    def find_agent(self, name: str) -> Agent:
        """The agent with this id, the first eight characters of it, or this NAME@TEAM."""
        if not name.strip():
            raise InputError("the agent's name is blank: see `agentstate agents`")
        (target,) = targets.parse(self.store, [name if "@" in name else f"agent:{name}"])
        host = self.settings.host_name
        named = [agent for agent in self.agents() if target in audience.addresses(agent, host)]
        found = named[-1] if named else registry.get(self.store, target.partition(":")[2])
        if found is None:
            raise InputError(f"no agent is known as {name[:60]!r}: see `agentstate agents`")
        return found

    def preview(self, agent: Agent | None, event: str | None) -> str:
        """What a hook would inject now, to an agent or else to a new session in this directory."""
        settings, client = self.settings, clients.load(agent.client if agent else "claude")
        if agent is None:
            event = event or events.SESSION_START
        else:
            event = event or (events.PROMPT if agent.kind == "main" else client.MID_TURN)
        if event in feed.INLINE_EVENTS:
            feed.catch_up(self.store, settings, time.time())
        self.confirm()
        with self.store.write(commit=False):
            now = time.time()
            if agent is None:
                agent = self._imagine_session(now)
            elif agent.host is None:  # One that resumes is first given what it has missed.
                addressing.readdress(self.store, agent, settings.host_name, now)
            silent = event in (events.STOP, events.SUBAGENT_STOP) or (
                event == events.PRE_TOOL and not repeats_before_tools(settings, client)
            )
            if silent or not settings.broadcasts_enabled:
                return ""
            request = request_for(agent.key, event, budget_of(event, settings, client), settings)
            claim = reserve.reserve(self.store, request, now)
        return claim.text if claim else ""

    def _imagine_session(self, now: float) -> Agent:
        here = os.getcwd()
        agent = Agent(
            "(preview)", project=project_of(here), repository=origin_of(here), running_since=now
        )
        registry.save(self.store, agent)
        channels = audience.configured_channels(self.settings, agent)
        arrival.address(self.store, agent, channels, self.settings.host_name, self.roster, now)
        return agent
