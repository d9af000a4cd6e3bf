"""One thing that a feed says, checked, whichever kind of source it came from."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.base.text import printable
from agentstate.base.times import HOUR, LONGEST_TTL, parse_ttl
from agentstate.brain.schedule import MAX_ENTRIES
from agentstate.broadcasts import drafts, targets

Fields = Mapping[str, Any]

DEFAULT_PRIORITY = 5
_SIGNAL_DEFAULTS = {"id": "signal", "title": "AMYGDALA ALERT", "severity": "critical", "ttl": 0}
_MAX_PRIORITY = 10**9
_PRIORITIES = {
    **dict.fromkeys(("lowest", "p4"), 1),
    **dict.fromkeys(("low", "p3"), 3),
    **dict.fromkeys(("normal", "medium", "default", "p2"), DEFAULT_PRIORITY),
    **dict.fromkeys(("high", "p1"), 8),
    **dict.fromkeys(("highest", "urgent", "critical", "p0"), 10),
}


class FeedItem(Record):
    part: str
    """The file, or the id in a list, that it came from."""
    id: str
    title: str
    body: str
    severity: str
    priority: int
    ttl: float | None
    to: tuple[str, ...]
    """Empty for the source's usual audience."""
    where: str
    """What names it to the person: a path, or an address and an id."""
    starts_at: float | None
    expires_at: float | None


@dataclass
class Reading:
    """Everything that a source holds."""

    items: list[FeedItem] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """Where agents do not read what the author wrote."""
    unreadable: set[str] = field(default_factory=set)
    """The parts that keep their last good entry."""

    def add(
        self, part: str, where: str, fields: Fields, body: str, saved_at: float | None = None
    ) -> None:
        """Take an item, or note why not. `where` names it in a fault."""
        try:
            drafts.check_severity(_text(fields, "severity") or "info")
        except InputError as error:
            # As in agentihooks: a feed that says "high" is better heard than dropped.
            self.faults.append(f"{where}: {error}; it is published as an alert")
            fields = {**fields, "severity": "alert"}
        try:
            priority_of(fields)
        except InputError as error:
            self.notices.append(f"{where}: {error}; it has the default")
            fields = {**fields, "priority": None}
        try:
            self.items.append(build(part, where, fields, body, saved_at))
        except InputError as error:
            self.refuse(part, f"{where}: {error}")

    def refuse(self, part: str, fault: str) -> None:
        self.unreadable.add(part)
        self.faults.append(fault)


def build(
    part: str, where: str, fields: Fields, body: str, saved_at: float | None = None
) -> FeedItem:
    name = name_of(fields)
    severity = drafts.check_severity(_text(fields, "severity") or "info")
    starts_at = _instant(fields, "starts", saved_at)
    expires_at = _instant(fields, "expires", saved_at and (starts_at or saved_at))
    if starts_at and expires_at and expires_at <= starts_at:
        raise InputError("`expires` is not after `starts`: change one")
    return FeedItem(
        part,
        name,
        _text(fields, "title") or name,
        body and drafts.check_message(body),
        severity,
        priority_of(fields),
        ttl_of(fields, severity),
        _audience(fields.get("to")),
        where,
        starts_at,
        expires_at,
    )


def from_mappings(entries: Iterable[Fields]) -> Reading:
    """Read a program's entries. A program can be told of a mistake, so any mistake is refused."""
    found: dict[str, FeedItem] = {}
    for number, fields in enumerate(entries, 1):
        if number > MAX_ENTRIES:
            raise InputError(f"there are more than {MAX_ENTRIES:,} entries: send fewer")
        try:
            if not isinstance(fields, Mapping) or not isinstance(fields.get("content"), str):
                raise InputError('use a mapping with an "id" or a "title", and text as "content"')
            if not (name := name_of(fields)):
                raise InputError('it has neither an "id" nor a "title": give one')
            if name in found:
                raise InputError(f"the id {name!r} is repeated: give each its own")
            found[name] = build(name, repr(name), fields, fields["content"].strip())
        except InputError as error:
            raise InputError(f"entry {number}: {error}") from None
    return Reading([item for item in found.values() if item.body])


def of_signal(fields: Fields) -> dict[str, Any]:
    """Only these two keys are read, so that no other can narrow an emergency or spoil it."""
    given = {name: fields[name] for name in ("title", "severity") if fields.get(name)}
    return {**_SIGNAL_DEFAULTS, **given}


def name_of(fields: Fields) -> str:
    return _text(fields, "id") or _text(fields, "title")


def priority_of(fields: Fields) -> int:
    text = _text(fields, "priority") or str(DEFAULT_PRIORITY)
    if text.lower() in _PRIORITIES:
        return _PRIORITIES[text.lower()]
    if not re.fullmatch(r"[+-]?[0-9]+(\.[0-9]*)?", text):
        raise InputError(f"unknown priority {text[:40]!r}: use a number, or low, normal or high")
    return max(-_MAX_PRIORITY, min(int(text.partition(".")[0]), _MAX_PRIORITY))


def ttl_of(fields: Fields, severity: str = "info") -> float | None:
    text = _text(fields, "ttl") or str(HOUR)
    if not re.fullmatch(r"[+-]?[0-9]+(\.0*)?", text):
        return parse_ttl(text)
    seconds = float(text)
    return min(seconds, LONGEST_TTL) if seconds > 0 else drafts.DEFAULT_TTLS[severity]


def _instant(fields: Fields, name: str, since: float | None) -> float | None:
    """`02:00` and `+30m` count from `since`. Only a file has one that stays put between syncs."""
    text = _text(fields, name)
    if text.lower() in ("", "never", "false", "no"):
        return None
    try:
        if since and (text.startswith("+") or ":" in text[1:3]):
            return drafts.check_start(text, since)
        return datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$", "Z", text.upper())).timestamp()
    except (ValueError, OverflowError):
        forms = "02:00, +30m or ISO 8601" if since else "ISO 8601"
        raise InputError(
            f"`{name}` has the unknown time {text[:40]!r}: use {forms}, such as 2031-01-31T02:00Z"
        ) from None


def _text(fields: Fields, name: str) -> str:
    """A field as one short line."""
    value = fields.get(name)
    text = "" if value is None else str(value).strip()[: drafts.MAX_LABEL]
    return " ".join(printable(text).split())


def _audience(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        value = [name.strip(" \"'") for name in value.strip("[]").split(",")]
    if not isinstance(value, list | tuple | None):
        raise InputError("`to` is neither a target nor a list of targets: use one such as main")
    found = tuple(targets.check(str(name)) for name in value or () if name != "")
    if len(found) > targets.MAX_TARGETS:
        raise InputError(f"more than {targets.MAX_TARGETS} targets: use a team or a type")
    for kind, _, path in (target.partition(":") for target in found):
        is_in_home = path.partition("/")[0] == "~"  # Filled in later, from the settings.
        if kind == "project" and not (is_in_home or os.path.isabs(os.path.expanduser(path))):
            raise InputError(f"project:{path} is relative, and a feed has no directory: use /…")
    return found
