"""`State`: publishing, retracting and channels."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from agentstate.api.service import Service, several, text
from agentstate.base.errors import InputError
from agentstate.base.times import parse_ttl
from agentstate.broadcasts import (
    addressing,
    audience,
    channels,
    drafts,
    holds,
    messages,
    publishing,
    targets,
)
from agentstate.broadcasts.drafts import Draft
from agentstate.broadcasts.messages import Broadcast
from agentstate.broadcasts.publishing import Published
from agentstate.events import Severity
from agentstate.hook import upkeep


@dataclass(frozen=True)
class Channel:
    name: str
    live: int
    """How many live broadcasts are on it."""
    subscribers: int
    """How many running agents get it."""
    subscriptions: tuple[str, ...]
    """The targets that `subscribe` added."""


class BroadcastMethods(Service):
    def publish(
        self,
        message: str,
        *,
        severity: Severity = "info",
        ttl: str | float | None = None,
        channel: str | None = None,
        to: str | Iterable[str] | None = None,
        now: bool | None = None,
        again: bool = False,
        key: str | None = None,
        persistent: bool | None = None,
        source: str | None = None,
        hold: str | Iterable[str] = (),
        wake: bool = False,
        local: bool = False,
    ) -> Published:
        """Broadcast a message. It is on disk when this returns.

        The arguments are the options of `agentstate broadcast`. `ttl` is seconds, a duration such
        as "15m", or "never". None means the default.
        """
        if to is not None and not (to := several(to, "a target")):
            raise InputError("`to` is empty: name a target, or leave it out for the default")
        for what, label in {"the channel": channel, "the key": key, "the source": source}.items():
            text("" if label is None else label, what)
        message, level = (
            drafts.check_message(text(message, "the message")),
            drafts.check_severity(severity),
        )
        rules, typed = (
            holds.check(several(hold, "a hold")),
            [targets.check(each) for each in to or ()],
        )
        if channel is not None and not channel.strip():
            raise InputError("the channel is blank: name one, or leave it out to need none")
        default_life = None if rules else drafts.DEFAULT_TTLS[level]
        life = default_life if ttl is None else parse_ttl(ttl)
        draft = Draft(
            message,
            severity=level,
            channel=drafts.check_channel(channel),
            key=drafts.check_label(key, "key"),
            source=drafts.check_label(source, "source"),
            persistent=level in drafts.PERSISTENT if persistent is None else persistent,
            holds=rules,
            wake=wake,
            local=local,
        )
        sender = self._sender(message)
        from_agent = sender.kind == "agent"
        if from_agent and not typed:
            typed = [f"project:{sender.project or self._settings.cwd}"]
        given = {
            "expires_at": ttl is not None,
            "fixed_at": from_agent or now is not None,
            "persistent": persistent is not None,
            **{name: bool(getattr(draft, name)) for name in ("holds", "key", "source", "wake")},
        }
        self._reap()
        with self._store.write():
            instant = time.time()
            draft = draft.replace(
                sender=sender,
                to=targets.parse(self._store, typed, self._settings) or ("all",),
                expires_at=life and instant + life,
                fixed_at=instant if (from_agent if now is None else now) else None,
                silent=drafts.is_no_signal(message) and not (from_agent or rules),
            )
            upkeep.prune(self._store, self._settings, instant)
            defaulted = [name for name, is_given in given.items() if not is_given]
            return publishing.publish(
                self._store, self._settings, draft, instant, again=again, defaulted=defaulted
            )

    def retract(self, entry_id: str) -> bool:
        """End a broadcast. Returns False if it had already ended."""
        sender = self._sender(text(entry_id, "the id"))
        return publishing.retract(self._store, entry_id, sender, time.time())

    def entries(self, channel: str | None = None) -> list[Broadcast]:
        """The live broadcasts, in the order of delivery."""
        return messages.live(self._store, time.time(), channel)

    def entry(self, entry_id: str) -> Broadcast:
        """One broadcast, live or not."""
        return messages.get(self._store, text(entry_id, "the id"))

    def latest(self) -> Broadcast | None:
        """The last broadcast that was published by anyone but a feed."""
        return messages.latest(self._store)

    def channels(self) -> list[Channel]:
        """Every channel that has a live broadcast or a subscriber, by name."""
        self._reap()
        live = Counter(broadcast.channel for broadcast in self.entries())
        subscriptions = channels.subscriptions(self._store)
        running = [agent.channels for agent in addressing.running(self._store, self._settings)]
        names = set(audience.EVERYONES_CHANNELS).union(
            filter(None, live), dict(subscriptions), *running
        )
        return [
            Channel(
                name,
                live[name],
                sum(name in subscribed or "*" in subscribed for subscribed in running),
                tuple(target for channel, target in subscriptions if channel == name),
            )
            for name in sorted(names)
        ]

    def subscribe(self, channel: str, to: str | Iterable[str] = ()) -> tuple[str, ...]:
        """Subscribe everyone or, for an agent, its session, unless `to` says who. Returns who."""
        who = self._subscribers(to) or ("all",)
        name = text(channel, "the channel")
        channels.subscribe(self._store, self._settings, name, who, time.time())
        return who

    def unsubscribe(self, channel: str, to: str | Iterable[str] = ()) -> int:
        """Undo `subscribe`. Returns how many subscriptions ended."""
        name, who = text(channel, "the channel"), self._subscribers(to)
        return channels.unsubscribe(self._store, self._settings, name, who, time.time())

    def _subscribers(self, to: str | Iterable[str]) -> tuple[str, ...]:
        typed = several(to, "a target")
        if not typed and (session_id := self._sender().session_id):
            typed = [f"session:{session_id}"]
        return targets.parse(self._store, typed, self._settings)
