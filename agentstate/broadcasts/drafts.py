"""Checking what a publisher asks for, before anything is stored."""

from __future__ import annotations

from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.base.startup import sha256
from agentstate.base.text import clip, encodable, inert, size
from agentstate.base.times import HOUR, LONGEST_TTL, MINUTE, parse_ttl
from agentstate.broadcasts.columns import EXCEPT
from agentstate.settings import SEVERITIES

MAX_BODY_BYTES = 1 << 20
MAX_INJECTED_BYTES = 32 << 10
CUT = "\n(Cut here. For all of it, run: agentstate show {})"
MAX_LABEL = 200
MAX_CHANNEL = 64
DEFAULT_TTLS = {
    "nuclear": 30 * MINUTE,
    "critical": 30 * MINUTE,
    "alert": HOUR,
    "warning": HOUR,
    "info": 4 * HOUR,
    "resolved": 30 * MINUTE,
}
PERSISTENT = ("nuclear", "critical", "alert", "warning")
_NO_SIGNAL = ("", "no active signals.", "no inject blocks.", "no data.", "none.")


class Sender(Record):
    id: str
    """Who may replace and retract: `operator`, `feed:NAME`, `agent:KEY` or `session:ID`."""
    kind: str
    name: str
    project: str | None = None
    session_id: str | None = None


OPERATOR = Sender("operator", "operator", "the operator")


class Draft(Record):
    """A broadcast that is ready to store."""

    message: str
    sender: Sender = OPERATOR
    severity: str = "info"
    channel: str | None = None
    to: tuple[str, ...] = ("all",)
    expires_at: float | None = None
    fixed_at: float | None = None
    """If set, the audience is only those who were running then."""
    persistent: bool = False
    priority: int = 0
    key: str | None = None
    source: str | None = None
    holds: tuple[str, ...] = ()
    wake: bool = False
    metered: bool = False
    """Whether it counts toward each agent's feed allowance."""
    silent: bool = False
    """Stored and listed, but never injected."""
    local: bool = False
    origin: str | None = None
    excepted: tuple[str, ...] = ()
    starts_at: float | None = None
    grace: float | None = None
    """If set, it lasts at most this many seconds once it has been read."""
    question: bool = False
    reply_to: str | None = None
    implicit: bool = False
    """A reply that is only the last message of a turn."""

    @property
    def audience(self) -> str:
        return "\n".join((*self.to, *(EXCEPT + target for target in self.excepted)))

    @property
    def content_hash(self) -> str:
        content = f"{self.channel or ''}|{self.severity}|{self.message}"
        return sha256(content.encode())[:16]

    def text(self, broadcast_id: str) -> str:
        """What recipients read."""
        if self.silent:
            return ""
        text = inert(self.message)
        if size(text) <= MAX_INJECTED_BYTES:
            return text
        return clip(text, MAX_INJECTED_BYTES) + CUT.format(broadcast_id)


def is_cut(message: str) -> bool:
    """Whether recipients read only the start of it."""
    return size(inert(message)) > MAX_INJECTED_BYTES


def is_no_signal(message: str) -> bool:
    """Whether a body, less any `[Title]` line, only says that there is nothing to say."""
    first, newline, rest = message.strip().partition("\n")
    titled = newline and first.startswith("[") and first.rstrip().endswith("]")
    return (rest if titled else message).strip().lower() in _NO_SIGNAL


def check_message(message: str) -> str:
    if len(message) > MAX_BODY_BYTES or size(message) > MAX_BODY_BYTES:
        raise InputError("the message is over 1 MiB: put it in a file and broadcast the path")
    if encodable(message) != message:
        raise InputError("the message is not valid Unicode: pass it as UTF-8")
    message = message.strip()
    if not inert(message).strip():
        raise InputError("the message is blank: give some text")
    return message


def check_severity(severity: str) -> str:
    if not isinstance(severity, str) or severity.strip().lower() not in SEVERITIES:
        raise InputError(
            f"unknown severity {str(severity)[:40]!r}: use one of {', '.join(SEVERITIES)}"
        )
    return severity.strip().lower()


def check_start(when: str | float, now: float) -> float:
    """An instant from `02:00`, `+30m`, ISO 8601 or a number. A time with no zone is local."""
    from datetime import datetime, time, timedelta

    text = str(when).strip()
    try:
        if isinstance(when, (int, float)):
            start = float(when)
        elif text.startswith("+"):
            start = now + (parse_ttl(text[1:]) or float("inf"))
        elif ":" in text[1:3]:
            clock = time.fromisoformat(text if text[2] == ":" else f"0{text}")
            moment = datetime.combine(datetime.fromtimestamp(now, clock.tzinfo), clock)
            start = (moment + timedelta(days=moment.timestamp() <= now)).timestamp()
        else:
            start = datetime.fromisoformat(text.upper()).timestamp()
    except (ValueError, IndexError, OverflowError):
        raise InputError(
            f"unknown time {text[:40]!r}: use 02:00, +30m or ISO 8601, such as 2031-01-31T02:00Z"
        ) from None
    if start <= now:
        raise InputError(f"the time {text[:40]!r} has passed: give a later one, or leave out --at")
    if not start <= now + LONGEST_TTL:
        raise InputError(f"the time {text[:40]!r} is over 3650 days away: give an earlier one")
    return start


def check_channel(channel: str | None) -> str | None:
    name = (channel or "").strip()
    if len(name) > MAX_CHANNEL or not all(char.isalnum() or char in "._-/:" for char in name):
        raise InputError(
            f"bad channel name {name[:80]!r}: use up to {MAX_CHANNEL} letters, digits and ._-/:"
        )
    return name or None


def check_label(label: str | None, what: str) -> str | None:
    text = (label or "").strip()
    if len(text) > MAX_LABEL or not text.isprintable():
        raise InputError(f"bad {what} {text[:40]!r}: use one line of up to {MAX_LABEL} characters")
    return text or None
