"""Durations and instants. An instant is seconds since the epoch, and is shown in UTC."""

from __future__ import annotations

import time

from agentstate.base.errors import InputError
from agentstate.base.hints import Any

MINUTE, HOUR, DAY = 60, 3600, 86400
LONGEST_TTL = 3650 * DAY
_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}


def parse_ttl(ttl: str | float, what: str = "TTL") -> float | None:
    """Seconds from `90`, `30s`, `15m`, `2h` or `1d`; None from `never`."""
    text = str(ttl).strip().lower()
    if text == "never":
        return None
    number, unit = (text[:-1], _UNITS[text[-1]]) if text[-1:] in _UNITS else (text, 1)
    digits = number.rstrip().replace(".", "", 1)
    if digits.isascii() and digits.isdigit() and 0 < float(number) * unit <= LONGEST_TTL:
        return float(number) * unit
    raise InputError(
        f"unknown {what} {str(ttl)[:40]!r}: use 30s, 15m, 2h, 1d, a number of seconds"
        " (above 0, up to 3650d) or never"
    )


def iso(instant: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(instant))


def moment(instant: float | None) -> str | None:
    return None if instant is None else iso(instant)


def stamped(record: object) -> dict[str, Any]:
    """A record's fields for JSON. Instants, which are known by their names, become ISO 8601."""
    return {
        name: moment(value) if name.split("_")[-1] in ("at", "until", "since") else value
        for name, value in vars(record).items()
    }


def until(expires_at: float | None, now: float) -> str:
    """`until 18:30 UTC`, with the date when that is not today."""
    if expires_at is None:
        return "until retracted"
    pattern = "%H:%M" if expires_at // DAY == now // DAY else "%Y-%m-%d %H:%M"
    return time.strftime(f"until {pattern} UTC", time.gmtime(expires_at))


def span(seconds: float) -> str:
    """A duration rounded to its largest unit: `45s`, `15m`, `2h`, `3d`."""
    for suffix in "dhm":
        if seconds >= 1.5 * _UNITS[suffix]:
            return f"{round(seconds / _UNITS[suffix])}{suffix}"
    return f"{max(round(seconds), 0)}s"


def parse_iso(stamp: str) -> float:
    """An ISO 8601 time as an instant. `Z` times, which transcripts hold, need no `datetime`."""
    if not stamp.endswith("Z"):
        from datetime import UTC, datetime

        moment = datetime.fromisoformat(stamp)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    year, month, day = map(int, stamp[:10].split("-"))
    hour, minute, second = map(float, stamp[11:-1].split(":"))
    year, month = divmod(year * 12 + month - 3, 12)  # From March, so that leap days come last.
    days = year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day
    return (days - 719469) * DAY + hour * HOUR + minute * MINUTE + second
