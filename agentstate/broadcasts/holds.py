"""The rules that a broadcast enforces while it is live. `guards` matches them against calls."""

from __future__ import annotations

from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.broadcasts import audience
from agentstate.broadcasts.messages import lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from agentstate.events import Agent
    from agentstate.settings import Settings
    from agentstate.store.connection import Store

MAX_RULES = 100
MAX_LENGTH = 1000
_ADDRESSED = "SELECT 1 FROM deliveries WHERE agent = ? AND broadcast = ?"


class Hold(Record):
    """One rule of one live broadcast."""

    kind: str
    """`command`, `path` or `tool`."""
    pattern: str
    entry_id: str
    sender: str
    """As recipients are told it."""
    message: str
    """Already inert."""
    expires_at: float | None


def split(rule: str) -> tuple[str, str]:
    """A rule's kind and pattern."""
    kind, colon, pattern = rule.partition(":")
    if colon and kind.strip().lower() in ("path", "tool"):
        return kind.strip().lower(), pattern.strip()
    return "command", rule.strip()


def check(rules: Iterable[str]) -> tuple[str, ...]:

    checked = []
    for rule in rules:
        kind, pattern = split(rule)
        if not pattern or not pattern.isprintable() or len(pattern) > MAX_LENGTH:
            raise InputError(
                f"bad hold {rule[:60]!r}: use a command prefix such as 'git push', path:GLOB or"
                f" tool:NAME, on one line of up to {MAX_LENGTH} characters"
            )
        checked.append(pattern if kind == "command" else f"{kind}:{pattern}")
    if len(checked) > MAX_RULES:
        raise InputError(f"more than {MAX_RULES} holds: use a glob or a shorter prefix")
    return tuple(dict.fromkeys(checked))


def binding(
    store: Store, settings: Settings, caller: Agent, identify: Callable[[], Agent], now: float
) -> list[Hold]:
    """The live holds whose audience includes the caller. No write lock is taken.

    `identify` finds the subagent behind an older client's call. That may read a transcript, so it
    is called only when a hold exempts somebody.
    """
    rows = store.rows(
        "SELECT holds, id, sender_name || ifnull(' on ' || origin, ''), text, expires_at,"
        f" fixed_at IS NULL, {audience.COLUMNS} FROM broadcasts"
        " WHERE holds NOT NULL AND live_until > ?",
        now,
    )
    if not rows:
        return []
    if not all(row[5] and audience.names_everyone(*row[6:]) for row in rows):
        caller = identify()
    channels = audience.configured_channels(settings, caller)
    (recipient,) = audience.recipients(store, [(caller, channels)], settings.host_name)
    if caller.acts_as_main:
        recipient = recipient.replace(addresses=recipient.addresses | {"main"})
    return [
        Hold(*split(rule), *row[1:5])
        for row in rows
        if recipient.is_named_by(*row[6:])
        and (row[5] or store.value(_ADDRESSED, caller.key, row[1]))
        for rule in lines(row[0])
    ]
