"""The rules that a broadcast enforces while it is live. `guards` matches them against calls."""

from __future__ import annotations

from agentstate.base.errors import InputError
from agentstate.base.hints import TYPE_CHECKING, Iterable
from agentstate.base.record import Record
from agentstate.broadcasts.columns import MEANING, SPEAKER, STARTED, lines, names_everyone
from agentstate.events import Agent
from agentstate.settings import Settings
from agentstate.store.connection import Store

if TYPE_CHECKING:
    from agentstate.broadcasts.audience import AddressBook


MAX_RULES = 100
MAX_LENGTH = 1000
SINCE = "(max(serial / 1e6, ifnull(starts_at, 0)) + 5)"
"""The time by which a hold was surely in force. Its serial is a time just before its commit."""
_HAS_DELIVERY = "SELECT 1 FROM deliveries WHERE agent = ? AND broadcast = ?"
Held = tuple[str, str]
"""A broadcast's id, and one of its holds as it is stored."""


class Hold(Record):
    """One rule of one live broadcast."""

    kind: str
    """`command`, `path` or `tool`."""
    pattern: str
    broadcast_id: str
    sender: str
    """The sender's name, as recipients see it."""
    message: str
    """The broadcast's text, which is already inert."""
    expires_at: float | None


def split(rule: str) -> tuple[str, str]:
    """A rule's kind and pattern."""
    kind, colon, pattern = rule.partition(":")
    if colon and kind.strip().lower() in ("path", "tool"):
        return kind.strip().lower(), pattern.strip()
    return "command", rule.strip()


def check(rules: Iterable[str]) -> tuple[str, ...]:
    """The rules as they are stored, with one for each choice that a pattern lists."""
    from agentstate.base import choices

    checked: list[str] = []
    for rule in rules:
        kind, pattern = split(rule)
        if not pattern or not pattern.isprintable() or len(pattern) > MAX_LENGTH:
            raise InputError(
                f"bad hold {rule[:60]!r}: use a command prefix such as 'git push', path:GLOB or"
                f" tool:NAME, on one line of up to {MAX_LENGTH} characters"
            )
        if kind == "command":
            checked += choices.of_command(pattern) if set("({") & set(pattern) else [pattern]
        else:
            expand = choices.of_path if kind == "path" else choices.expand
            checked += (f"{kind}:{each}" for each in expand(pattern))
    if len(checked) > MAX_RULES:
        raise InputError(f"more than {MAX_RULES} holds: use a glob or a shorter prefix")
    return tuple(dict.fromkeys(checked))


def in_force(
    store: Store, settings: Settings, caller: Agent, now: float, visiting: bool = False
) -> list[Held]:
    """The holds that bind the caller. No write lock is taken.

    A caller that is `visiting` another project is bound by that project's holds, though it was
    not there when their audience was fixed.
    """
    rows = store.rows(
        f"SELECT id, holds, fixed_at IS NULL, {MEANING} FROM broadcasts"
        f" INDEXED BY broadcasts_holding WHERE holds NOT NULL AND live_until > ? AND {STARTED}",
        now,
        now,
    )
    if not all(row[2] and names_everyone(*row[5:]) for row in rows):
        book = _book_of(store, settings, caller, now)
        rows = [
            row
            for row in rows
            if book.named_by(*row[5:])
            and (
                row[2]
                or (visiting and ("project:" in row[5] or "repository:" in row[5]))
                or book.meant_by(*row[3:])
                or store.value(_HAS_DELIVERY, caller.key, row[0])
            )
        ]
    return [(row[0], rule) for row in rows for rule in row[1].split("\n")]


def _book_of(store: Store, settings: Settings, agent: Agent, now: float) -> AddressBook:
    """The agent as it is at this call. A hold on its terminal or session binds its subagents."""
    from agentstate.broadcasts import audience, inbox

    query = "SELECT inherited, opened_at, opened_after, closed_after FROM inboxes WHERE agent = ?"
    own = store.row(query, agent.key)
    session = store.row(query, agent.session_id) if agent.agent_id else own
    inherited = lines(session and session[0])
    names = [each for each in inherited if not agent.agent_id or each.startswith("session:")]
    names += [f"terminal:{agent.terminal}", *(["main"] if agent.acts_as_main else [])]
    span = own[1:] if own and own[1] is not None else (now, 1 << 62, None)
    own_inbox = audience.Inbox(
        agent.key,
        inbox.addresses(agent, settings.host_name, names),
        inbox.configured_channels(settings, agent),
        *span,
    )
    return audience.AddressBook(store, [own_inbox])


def get(store: Store, broadcast_id: str, rule: str) -> Hold:
    query = f"SELECT {SPEAKER}, text, expires_at FROM broadcasts WHERE id = ?"
    return Hold(*split(rule), broadcast_id, *store.row(query, broadcast_id))
