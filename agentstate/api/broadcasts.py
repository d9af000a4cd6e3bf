"""`State`: publishing, retracting and channels."""

import os
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from agentstate.api.service import Service, several, text
from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.base.text import one_line
from agentstate.base.times import DAY, HOUR, parse_ttl
from agentstate.broadcasts import (
    addressing,
    audience,
    channels,
    direct,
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
from agentstate.extensions import notify
from agentstate.hook import upkeep
from agentstate.relay import handover

_HAND_OFF_LIFE = 7 * DAY
"""How long a message to a worktree waits for its first reader."""


class Channel(Record):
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
        exclude: str | Iterable[str] = (),
        at: str | float | None = None,
    ) -> Published:
        """Broadcast a message. It is on disk when this returns.

        The arguments are the options of `agentstate broadcast`. `ttl` is seconds, a duration such
        as "15m", or "never". `exclude` is `--except`. `at` also takes seconds since the epoch. None
        means the default.
        """
        for what, label in {"the channel": channel, "the key": key, "the source": source}.items():
            text("" if label is None else label, what)
        if channel is not None and not channel.strip():
            raise InputError("the channel is blank: name one, or leave it out to need none")
        if at is not None and wake:
            raise InputError("a scheduled broadcast can wake nobody: leave out --wake or --at")
        level = drafts.check_severity(severity)
        draft = Draft(
            drafts.check_message(text(message, "the message")),
            severity=level,
            channel=drafts.check_channel(channel),
            key=drafts.check_label(key, "key"),
            source=drafts.check_label(source, "source"),
            persistent=level in drafts.PERSISTENT if persistent is None else bool(persistent),
            holds=holds.check(several(hold, "a hold")),
            wake=bool(wake),
            local=bool(local),
            starts_at=None if at is None else drafts.check_start(at, time.time()),
        )
        unset = [name for name in ("holds", "key", "source", "wake") if not getattr(draft, name)]
        unset += ["persistent"] if persistent is None else []
        return self._send(draft, to, exclude, ttl, now, again=again, defaulted=unset)

    def _send(
        self,
        draft: Draft,
        to: str | Iterable[str] | None,
        exclude: str | Iterable[str],
        ttl: str | float | None,
        is_fixed: bool | None,
        *,
        again: bool = False,
        defaulted: Iterable[str] = (),
    ) -> Published:
        """Give a draft its sender, audience and life, and publish it."""
        if to is not None and not (to := several(to, "a target")):
            raise InputError("`to` is empty: name a target, or leave it out for the default")
        typed = [targets.check(each) for each in to or ()]
        left_out = [targets.check(each) for each in several(exclude, "a target")]
        default_life = None if draft.holds else drafts.DEFAULT_TTLS[draft.severity]
        life = default_life if ttl is None else parse_ttl(ttl)
        cautions = targets.cautions([*typed, *left_out], self._settings)
        sender = self._sender(draft.message)
        from_agent = sender.kind == "agent"
        if from_agent and not typed:
            typed = [f"project:{sender.project or self._settings.cwd}"]
        unset = {*defaulted, *(("expires_at", "grace") if ttl is None else ())}
        is_note = not is_fixed and any(each.startswith("worktree:") for each in typed)
        if is_fixed is None:
            is_fixed = from_agent and not is_note
            unset.update(() if from_agent else ("fixed_at",))
        if is_note and life and ttl is None:
            draft, life = draft.replace(grace=life), _HAND_OFF_LIFE
        self._reap()
        store = self._store
        addressing.refresh(store, self._settings.host_name)
        with store.write():
            now = time.time()
            start = draft.starts_at or now
            draft = draft.replace(
                sender=sender,
                to=targets.parse(store, typed, self._settings) or ("all",),
                excepted=targets.parse(store, left_out, self._settings),
                expires_at=life and start + life,
                fixed_at=start if is_fixed else None,
                silent=drafts.is_no_signal(draft.message)
                and not (from_agent or draft.holds or draft.wake),
            )
            if life and ttl is None:
                draft = direct.waiting(store, draft, life, self._settings.host_name)
            self._prune_if_due(now)
            sent = publishing.publish(
                store, self._settings, draft, now, again=again, defaulted=unset
            )
            has_audience = sent.recipients or "operator" in sent.to
            if draft.question and not (has_audience or handover.is_needed(store, self._settings)):
                raise InputError(
                    "no running agent matches, so nobody can answer: see `agentstate agents`"
                )
        return self._pass_on(sent.replace(cautions=cautions))

    def _prune_if_due(self, now: float) -> None:
        """Take a step of retention. After one that finds nothing, the next can wait an hour."""
        marker, database = self._settings.path("pruned"), self._store.open()
        if os.path.exists(marker) and 0 <= now - os.path.getmtime(marker) < HOUR:
            return
        before = database.total_changes
        upkeep.prune(self._store, self._settings, now)
        if database.total_changes == before:
            with suppress(OSError), open(marker, "w"):  # Without it, we only prune more often.
                os.utime(marker, (now, now))

    def _pass_on(self, sent: Published) -> Published:
        """No local hook reaches the person or other machines, so notify and hand over here."""
        notify.of_messages(self._settings, [] if sent.duplicate else [sent])
        return sent.replace(handed_over=handover.publish(self._store, self._settings, sent.id))

    def only_freeze(self) -> Broadcast:
        """The one live broadcast that holds something. The error lists them if there are more."""
        freezes = [each for each in self.entries() if each.holds]
        if len(freezes) == 1:
            return freezes[0]
        if not freezes:
            raise InputError("no freeze is live: give a broadcast's id from `agentstate list`")
        listed = ", ".join(f"{each.id} ({one_line(each.message, 60)})" for each in freezes)
        raise InputError(f"{len(freezes)} freezes are live, so give an id: {listed}")

    def retract(self, entry_id: str, *, wake: bool = False) -> bool:
        """End a broadcast. Returns False if it had already ended.

        With `wake`, idle sessions that had read it are woken to be told.
        """
        sender, store = self._sender(text(entry_id, "the id")), self._store
        try:
            whole_id = messages.get(store, entry_id).id
        except InputError:
            # A home with no relay, as in CI, may never have heard of it.
            if entry_id.strip() and handover.retract(
                store, self._settings, sender, entry_id, wake=wake
            ):
                return True
            raise
        ended = publishing.retract(store, whole_id, sender, time.time(), wake=wake)
        return bool(handover.retract(store, self._settings, sender, whole_id, wake=wake)) or ended

    def retract_key(self, key: str, *, wake: bool = False) -> list[str]:
        """End your live and scheduled broadcasts with this key. Returns their ids."""
        name = drafts.check_label(text(key, "the key"), "key")
        if name is None:
            raise InputError("the key is blank: see `agentstate list --json` for those in use")
        sender, store, now = self._sender(key), self._store, time.time()
        with store.write():
            keyed = messages.select(store, "live_until > ? AND key = ?", now, name)
            ended = [each.id for each in keyed if publishing.is_from(store, each.id, sender)]
            for broadcast_id in ended:
                publishing.retract(store, broadcast_id, sender, now, wake=wake)
        ended += handover.retract(store, self._settings, sender, key=name, wake=wake)
        if not ended:
            other = f", but {keyed[0].id} from {keyed[0].speaker} has" if keyed else ""
            raise InputError(
                f"no live broadcast of yours has the key {name[:40]!r}{other}:"
                " see `agentstate list`"
            )
        return list(dict.fromkeys(ended))

    def entries(self, channel: str | None = None, *, ended: bool = False) -> list[Broadcast]:
        """The live and scheduled broadcasts, in the order of delivery.

        With `ended`, the others on record follow, latest first.
        """
        store, now = self._store, time.time()
        past = "live_until <= ?1 AND (?2 IS NULL OR channel = ?2) ORDER BY created_at DESC"
        return messages.live(store, now, channel) + (
            messages.select(store, past, now, channel) if ended else []
        )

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
        with self._store.write(commit=False):
            book = addressing.address_book(self._store, self._settings)
        running = [inbox.channels for inbox in book.inboxes.values()]
        names = set(audience.EVERYONES_CHANNELS).union(
            filter(None, live), dict(subscriptions), *running
        )
        return [
            Channel(
                name,
                live[name],
                len(book.subscribers(name)),
                tuple(target for channel, target in subscriptions if channel == name),
            )
            for name in sorted(names)
        ]

    def subscribe(self, channel: str, to: str | Iterable[str] = ()) -> tuple[str, ...]:
        """Subscribe everyone or, for an agent, its session, unless `to` says who. Returns who."""
        who = self._subscribers(to) or ("all",)
        name = text(channel, "the channel")
        channels.subscribe(self._store, name, who, time.time())
        return who

    def unsubscribe(self, channel: str, to: str | Iterable[str] = ()) -> int:
        """Undo `subscribe`. Returns how many subscriptions ended."""
        name, who = text(channel, "the channel"), self._subscribers(to)
        return channels.unsubscribe(self._store, name, who)

    def _subscribers(self, to: str | Iterable[str]) -> tuple[str, ...]:
        typed = several(to, "a target")
        if not typed and (session_id := self._sender().session_id):
            typed = [f"session:{session_id}"]
        return targets.parse(self._store, typed, self._settings)
