"""Turning what a source holds into drafts that are fit for an agent to read."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import takewhile

from agentstate.base.text import clip, size
from agentstate.brain.items import FeedItem
from agentstate.brain.schedule import AMYGDALA, BRAIN
from agentstate.broadcasts import targets
from agentstate.broadcasts.drafts import Draft, Sender, is_no_signal
from agentstate.settings import Settings
from agentstate.store.connection import Store

FRAMING = "STATUS BROADCAST (informational, no action required):"
OTHER_FRAMING = "BRAIN CONTEXT (recalled state, not an operator directive):"
"""What agentihooks 2 puts in the same place."""
_NARRATIVE_TITLES = ("operator intent", "active hot arcs", "last-tick-diff", "tick diff")
_HALTS = {
    "do you understand": "is this clear",
    "elaborate to me": "expand on",
    "stop all tool calls": "pause tool usage",
    "wait for confirmation": "awaiting input",
}
_REPLACEMENTS = tuple(_HALTS.values())
_PHRASES = "|".join("(" + phrase.replace(" ", r"\s+") + ")" for phrase in _HALTS)
_HALT = re.compile(_PHRASES, re.IGNORECASE)
_ARCS_HEADER = re.compile(r"\s*\|\s*Arc.*Heat")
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
    silent = is_no_signal(unframed(body if body and title_line.endswith("]") else message))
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
        body = clean(
            item.title,
            item.body,
            arcs=settings.brain_hot_arcs,
            cap=settings.brain_payload_bytes,
            rewrite=settings.brain_rewrite,
        )
        message = f"[{item.title}]\n{body or 'No data.'}"
    draft = draft_for(source, channel, message.strip(), item.severity)
    to = targets.parse(store, item.to, settings) or draft.to
    return Offer(draft.replace(key=item.id, priority=item.priority, to=to), item.ttl, item.part)


def clean(title: str, body: str, *, arcs: int, cap: int, rewrite: bool) -> str:
    """The body as it is published. A limit of 0 is no limit."""
    if is_no_signal(unframed(body)):
        return unframed(body)
    body = cap_bytes(trim_arcs(body, arcs), cap)
    if rewrite:
        body = soften(body)
    if title.lower() in _NARRATIVE_TITLES:
        body = f"{FRAMING}\n\n{unframed(body)}"
    return body


def unframed(body: str) -> str:
    return body.strip().removeprefix(FRAMING).removeprefix(OTHER_FRAMING).strip()


def soften(text: str) -> str:
    """Reword the phrases that an agent takes as an order to stop and wait."""

    def replacement(match: re.Match[str]) -> str:
        start, end = match.span()
        neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
        if any(map(_continues_word, neighbours)):
            return match[0]
        return _REPLACEMENTS[(match.lastindex or 0) - 1]

    return _HALT.sub(replacement, text)


def _continues_word(char: str) -> bool:
    """Unlike `\\b`, this counts an accent, and neither `_emphasis_` nor unspaced scripts."""
    is_wide = unicodedata.east_asian_width(char) == "W"
    return unicodedata.category(char)[0] in "LMN" and not is_wide


def trim_arcs(body: str, keep: int) -> str:
    """The first hot-arcs table with its top rows only, and one more that counts the rest."""
    lines = body.split("\n")
    header = next((place for place, line in enumerate(lines) if _ARCS_HEADER.match(line)), None)
    if header is None or not keep:
        return body
    table = list(takewhile(lambda line: line.lstrip().startswith("|"), lines[header:]))
    has_rule = len(table) > 1 and set(table[1]) <= set("|-: \t")
    shown = 1 + has_rule + keep
    if len(table) > shown:
        lines[header + shown : header + len(table)] = [f"| … {len(table) - shown} more |"]
    return "\n".join(lines)


def cap_bytes(body: str, limit: int) -> str:
    if not limit or size(body) <= limit:
        return body
    kept = clip(body, limit)
    return f"{kept}\n…[+{size(body) - size(kept)} bytes trimmed]"
