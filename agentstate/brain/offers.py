"""Turning what a source holds into drafts that are fit for an agent to read."""

import re
import unicodedata
from itertools import takewhile

from agentstate.base.record import Record
from agentstate.base.text import clip, inert, size
from agentstate.brain.items import FeedItem
from agentstate.brain.schedule import AMYGDALA, BRAIN
from agentstate.broadcasts import targets
from agentstate.broadcasts.drafts import CUT, MAX_INJECTED_BYTES, Draft, Sender, is_no_signal
from agentstate.delivery.allowance import FRAMING_BYTES
from agentstate.delivery.render import URGENT
from agentstate.settings import Settings
from agentstate.store.connection import Store

FRAMING = "STATUS BROADCAST (informational, no action required):"
OTHER_FRAMING = "BRAIN CONTEXT (recalled state, not an operator directive):"
"""This is the label that agentihooks 2 puts in the same place."""
_NARRATIVE_TITLES = ("operator intent", "active hot arcs", "last-tick-diff", "tick diff")
_HALTS = {
    "do you understand": "is this clear",
    "elaborate to me": "expand on",
    "stop all tool calls": "pause tool usage",
    "wait for confirmation": "awaiting input",
}
_PHRASES = "|".join("(" + phrase.replace(" ", r"\s+") + ")" for phrase in _HALTS)
_HALT = re.compile(_PHRASES, re.IGNORECASE)
_ARCS_HEADER = re.compile(r"\s*\|\s*Arc.*Heat")
_LONGEST_BODY = MAX_INJECTED_BYTES - 1024
_SPEAKERS = {BRAIN: "the brain feed", AMYGDALA: "the emergency signal"}


class Offer(Record):
    """A draft, and the life that each sync gives it."""

    draft: Draft
    ttl: float | None
    part: str | None = None
    notices: tuple[str, ...] = ()


class _CutDraft(Draft):
    """Agents are sent the start of its message, and told the command that prints all of it."""

    shown: int = 0
    """How many characters of the message they are sent."""

    @property
    def content_hash(self) -> str:
        """It depends on the cut too, so that a higher limit sends the rest."""
        marked = f"{self.message}|{self.shown}"
        return Draft(marked, self.sender, self.severity, self.channel).content_hash

    def text(self, broadcast_id: str) -> str:
        return inert(self.message[: self.shown]) + CUT.format(broadcast_id)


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
    """Raises InputError for a target that names nobody."""
    notices: list[str] = []
    if source == AMYGDALA:
        head, body, cap = f"[{item.title}]\n\n", item.body, _LONGEST_BODY
    else:
        head, body = _clean(settings, item, notices)
        cap = min(settings.brain_payload_bytes or _LONGEST_BODY, _LONGEST_BODY)
    draft = draft_for(source, channel, f"{head}{body}".strip(), item.severity)
    if not draft.silent and (kept := first_lines(body, cap)) != body:
        draft = _CutDraft(**draft.as_dict(), shown=len(head + kept))
        remedy = ", or raise AGENTSTATE_BRAIN_PAYLOAD_MAX_BYTES" if cap < _LONGEST_BODY else ""
        notices.append(
            f"cut to {size(kept):,} of {size(body):,} bytes; shorten or split it{remedy}"
        )
    if _never_fits(draft, settings.feed_allowance):
        notices.append(
            "it is larger than an agent's whole allowance, so agents are only told how to read it;"
            " split it, or raise AGENTSTATE_FEED_MAX_BYTES"
        )
    draft = draft.replace(
        key=item.id,
        priority=item.priority,
        to=targets.parse(store, item.to, settings) or draft.to,
        starts_at=item.starts_at,
        expires_at=item.expires_at,
    )
    return Offer(draft, item.ttl, item.part, tuple(f"{item.where}: {each}" for each in notices))


def _never_fits(draft: Draft, allowance: int) -> bool:
    is_weighed = draft.metered and draft.severity not in URGENT
    return is_weighed and 0 < allowance < size(draft.text("")) + FRAMING_BYTES


def _clean(settings: Settings, item: FeedItem, notices: list[str]) -> tuple[str, str]:
    """The lines that we put first, and the body. The user must ask for any change to it."""
    head = f"[{item.title}]\n"
    if is_no_signal(unframed(item.body)):
        return head, unframed(item.body) or "No data."
    body = trim_arcs(item.body, settings.brain_hot_arcs)
    if body != item.body:
        rows = settings.brain_hot_arcs
        notices.append(
            f"its table of arcs is cut to {rows} rows; see AGENTSTATE_BRAIN_HOT_ARCS_TOP_N"
        )
    if settings.brain_rewrite:
        halts = filter(_stands_alone, _HALT.finditer(body))
        for phrase, wording in dict.fromkeys(map(_rewording, halts)):
            notices.append(
                f'"{phrase}" is reworded as "{wording}", since agents halt at it;'
                " AGENTSTATE_BRAIN_REWRITE=false keeps it"
            )
        body = soften(body)
        if item.title.lower() in _NARRATIVE_TITLES:
            return f"{head}{FRAMING}\n\n", unframed(body)
    return head, body


def unframed(body: str) -> str:
    return body.strip().removeprefix(FRAMING).removeprefix(OTHER_FRAMING).strip()


def soften(text: str) -> str:
    """Reword the phrases that an agent takes as an order to stop and wait."""
    return _HALT.sub(lambda match: _rewording(match)[1] if _stands_alone(match) else match[0], text)


def _rewording(match: re.Match[str]) -> tuple[str, str]:
    return list(_HALTS.items())[(match.lastindex or 0) - 1]


def _stands_alone(match: re.Match[str]) -> bool:
    text, (start, end) = match.string, match.span()
    return not any(map(_continues_word, text[max(start - 1, 0) : start] + text[end : end + 1]))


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


def first_lines(body: str, limit: int) -> str:
    """The whole lines that fit in `limit` bytes. Of a longer first line, the whole words."""
    kept = clip(body, limit)
    if kept != body:
        reach = body[: len(kept) + 1]
        return reach.rpartition("\n")[0].rstrip() or reach.rpartition(" ")[0].rstrip() or kept
    return body
