"""Turning what a source holds into drafts, under that source's name."""

from dataclasses import dataclass

from agentstate.brain import cleanup
from agentstate.brain.items import FeedItem
from agentstate.brain.schedule import AMYGDALA, BRAIN
from agentstate.broadcasts import targets
from agentstate.broadcasts.drafts import Draft, Sender
from agentstate.settings import Settings
from agentstate.store.connection import Store

_SPEAKERS = {BRAIN: "the brain feed", AMYGDALA: "the emergency signal"}


@dataclass(frozen=True)
class Offer:
    """A draft, and the life that each sync gives it."""

    draft: Draft
    ttl: float | None
    part: str | None = None


def draft_for(source: str, channel: str | None, message: str, severity: str) -> Draft:
    """Each machine reads the feed for itself. An emergency is for every agent everywhere."""
    is_signal = source == AMYGDALA
    title_line, _, body = message.partition("\n")
    silent = cleanup.says_nothing(body if body and title_line.endswith("]") else message)
    return Draft(
        message,
        Sender(f"feed:{source}", "feed", _SPEAKERS.get(source, f"the {channel} feed")),
        severity="info" if silent else severity,
        channel=channel,
        to=("all",) if is_signal else ("main", "teammates"),
        persistent=True,
        metered=not is_signal,
        silent=silent,
        local=not is_signal,
    )


def offer(
    store: Store, settings: Settings, source: str, channel: str | None, item: FeedItem
) -> Offer:
    if source == AMYGDALA:
        message = f"[{item.title}]\n\n{item.body}"
    else:
        body = cleanup.clean(
            item.title,
            item.body,
            arcs=settings.brain_hot_arcs,
            cap=settings.brain_payload_bytes,
            rewrite=settings.brain_rewrite,
        )
        message = f"[{item.title}]\n{body or 'No data.'}"
    draft = draft_for(source, channel, message.strip(), item.severity)
    to = targets.parse(store, item.to) or draft.to
    return Offer(draft.replace(key=item.id, priority=item.priority, to=to), item.ttl, item.part)
