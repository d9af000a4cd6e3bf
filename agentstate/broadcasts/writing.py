"""The few statements that change the `broadcasts` table. Callers hold the transaction."""

from __future__ import annotations

from agentstate.base.ids import new_id
from agentstate.broadcasts.drafts import Draft, Sender

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from agentstate.store.connection import Store

_AGENTSTATE = Sender("agentstate", "notice", "agentstate")


def insert(store: Store, draft: Draft, now: float, entry_id: str | None = None) -> str:
    """Store an entry, addressed to nobody yet, and return its id."""
    while entry_id is None:
        candidate = new_id()
        if not store.value("SELECT 1 FROM broadcasts WHERE id = ?", candidate):
            entry_id = candidate
    text = draft.text(entry_id)
    columns = {
        **options(draft),
        "id": entry_id,
        "severity": draft.severity,
        "channel": draft.channel,
        "sender": draft.sender.id,
        "sender_kind": draft.sender.kind,
        "content_hash": draft.content_hash,
        "origin": draft.origin,
        "created_at": now,
        "length": len(text),
        "text": text,
        "message": draft.message,
    }
    store.execute(
        f"INSERT INTO broadcasts ({', '.join(columns)}) VALUES (?{', ?' * (len(columns) - 1)})",
        *columns.values(),
    )
    return entry_id


def options(draft: Draft) -> dict[str, object]:
    """The columns that may change while an entry keeps its id."""
    return {
        "audience": "\n".join(draft.to),
        "fixed_at": draft.fixed_at,
        "expires_at": draft.expires_at,
        "persistent": draft.persistent,
        "priority": draft.priority,
        "sender_name": draft.sender.name,
        "source": draft.source,
        "key": draft.key,
        "holds": "\n".join(draft.holds) or None,
        "wake": draft.wake,
        "metered": draft.metered,
        "local": draft.local,
    }


def update(store: Store, entry_id: str, **columns: object) -> None:
    store.execute(
        f"UPDATE broadcasts SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?",
        *(*columns.values(), entry_id),
    )


def withdraw(store: Store, entry_id: str, how: str, now: float) -> None:
    """End an entry as `retracted`, `replaced` or `removed` (from its feed). Nobody is told.

    One that has expired needs this too, or a clock that stepped back would revive it. It keeps the
    end that it had.
    """
    store.execute(
        "UPDATE broadcasts SET withdrawn_at = min(?1, ifnull(expires_at, ?1)), withdrawn_as = ?2"
        " WHERE id = ?3",
        *(now, how, entry_id),
    )


def notify(
    store: Store,
    keys: Sequence[str],
    text: str,
    expires_at: float,
    now: float,
    to: str = "all",
    severity: str = "info",
) -> None:
    """Tell agents something in our own voice, provided that they still answer to `to`.

    A notice travels like any entry, but is not listed.
    """
    if keys:
        draft = Draft(
            text,
            _AGENTSTATE,
            severity,
            to=(to,),
            expires_at=expires_at,
            fixed_at=0,
            priority=1,
            local=True,
        )
        entry_id = insert(store, draft, now)
        store.execute_many(
            "INSERT INTO deliveries (agent, broadcast) VALUES (?, ?)",
            [(key, entry_id) for key in keys],
        )
