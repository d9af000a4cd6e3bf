"""Fitting broadcasts into one injection. Everything here is a pure function."""

from __future__ import annotations

from agentstate.base.hints import Iterable
from agentstate.base.record import Record
from agentstate.base.text import MARK, Budget, count, first_few, one_line
from agentstate.base.times import until

URGENT = ("nuclear", "critical", "alert")
_SMALLEST_PART = 200
_REMINDER_BYTES = 120
_QUOTE_BYTES = 80
_HOLDS_BYTES = 70


class Item(Record):
    """A stretch of a broadcast that a recipient has yet to read. An empty stretch is a reminder."""

    start: int
    stop: int
    id: str
    text: str
    severity: str
    sender_kind: str
    speaker: str
    source: str | None
    channel: str | None
    expires_at: float | None
    persistent: bool
    question: bool = False
    answered: str | None = None
    """For a reply, the start of what it answers."""
    is_told: bool = False
    """The person told it to this agent alone."""
    holds: str | None = None
    """What it stops, a rule to a line."""

    @property
    def is_reminder(self) -> bool:
        return self.start == self.stop

    @property
    def recurs(self) -> bool:
        return self.persistent and self.sender_kind != "feed"


def pack(
    items: Iterable[Item],
    unseen: int,
    budget: Budget,
    token: str,
    now: float,
    *,
    is_reminded: bool = True,
) -> tuple[str, list[Item]]:
    """The text to inject, and the stretches that it carries.

    Items are taken in order, and only as far as is needed. `unseen` is how many are not reminders.
    One that would fit an empty injection waits for the next; only a larger one is split.
    An agent that gets no reminders is not asked to stop them, which would cost it a call.
    """
    whole = left = budget.after(_footer(token, unseen, wants_ack=True))
    blocks: list[str] = []
    carried: list[Item] = []
    for item in items:
        block = _block(item, now)
        if left.fits(block):
            blocks.append(block)
            carried.append(item)
            left = left.after(block)
            unseen -= not item.is_reminder
            continue
        if not item.is_reminder and not whole.fits(block):
            part = _part(item, left, now)
            if part.stop - part.start >= (_SMALLEST_PART if carried else 1):
                blocks.append(_block(part, now))
                carried.append(part)
        break
    if not carried:
        return "", []
    wants_ack = any(item.is_reminder or (is_reminded and item.recurs) for item in carried)
    return "".join(blocks) + _footer(token, unseen, wants_ack), carried


def _part(item: Item, budget: Budget, now: float) -> Item:
    """As much of the item as fits, ending between words if that wastes little."""
    widest = item.replace(start=len(item.text) - 1, stop=len(item.text))
    body = budget.after(f"{_header(widest, now)}\n\n").take(item.text[item.start : item.stop])
    near_end = len(body) * 9 // 10
    gap = max(body.rfind("\n", near_end), body.rfind(" ", near_end))
    return item.replace(stop=item.start + (gap + 1 or len(body)))


def _block(item: Item, now: float) -> str:
    if item.is_reminder:
        return f"{_header(item, now)} {one_line(item.text, _REMINDER_BYTES)}\n"
    return f"{_header(item, now)}\n{item.text[item.start : item.stop]}\n"


def _header(item: Item, now: float) -> str:
    """How serious it is, who is speaking, and until when."""
    if item.sender_kind == "notice":
        words = "note"
    elif item.is_told:
        words = "message from the user"
    elif item.answered is not None:
        words = f'reply from {_speaker(item)} to "{one_line(item.answered, _QUOTE_BYTES)}"'
    elif item.question:
        how = f"agentstate reply {item.id} 'YOUR ANSWER'"
        words = f"question from {_speaker(item)} (to answer, run: {how})"
    else:
        severity = item.severity.upper() if item.severity in URGENT else item.severity
        # Each sync extends a feed's broadcast, and its readers would not hear of the new time.
        is_fed = item.sender_kind == "feed"
        life = "until it changes" if is_fed else until(item.expires_at, now)
        if item.holds and not item.is_reminder:  # Otherwise the agent learns by being denied.
            rules = first_few([f"`{rule}`" for rule in item.holds.split("\n")], 3)
            life = f"holds {one_line(rules, _HOLDS_BYTES)} {life}"
        words = f"{severity} from {_speaker(item)}, {life}"
    if item.is_reminder:
        words = f"reminder, {words}"
    elif item.stop - item.start < len(item.text):
        words += f", part {item.start + 1}-{item.stop} of {len(item.text)} characters"
    return f"{MARK} {item.id}] {words}:"


def _speaker(item: Item) -> str:
    speaker = one_line(item.speaker, 92)
    if item.source and item.sender_kind != "feed":
        speaker += f" ({one_line(item.source, 24)})"
    if item.channel and item.sender_kind != "feed":
        speaker += f" in #{one_line(item.channel, 20)}"
    return speaker


def _footer(token: str, waiting: int, wants_ack: bool) -> str:
    more = f"{count(waiting, 'more message waits', 'more messages wait')} for your next step."
    end = more if waiting else "End."
    if wants_ack:
        return f"{MARK}] {end} To stop reminders, run: agentstate ack {token}"
    return f"{MARK}] {end} ({token})"
