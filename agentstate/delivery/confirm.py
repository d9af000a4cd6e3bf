"""Finding out whether printed text reached the agent, since a client may drop it."""

from __future__ import annotations

import os
import time

from agentstate import events
from agentstate.delivery import injections

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from agentstate.events import Line, Transcripts
    from agentstate.store.connection import Store

RESERVATION_TIMEOUT = 5.0
_AT_ONCE = 16


def outcome(lines: Iterable[Line], token: str, event: str, reserved_at: float) -> str | None:
    """`seen`, `dropped`, or None if the transcript does not say yet.

    The model's next turn proves a drop. But a prompt typed mid-turn is logged only after the
    current turn's next step, so for a prompt that turn must come after the prompt itself.
    """
    is_prompt = event == events.PROMPT
    armed, dropped = not is_prompt, False
    for line in lines:
        if line.kind == "context" and token in line.text:
            return "seen"
        if line.kind == "prompt":
            armed = True
        elif line.at > reserved_at:
            dropped |= (line.kind == "assistant" and armed) or (
                line.kind == "blocked" and is_prompt
            )
    return "dropped" if dropped else None


def confirm(store: Store, key: str, transcripts: Transcripts) -> None:
    """Settle an agent's open injections where possible. Files are read with no lock held."""
    changes = []
    for token, state, event, claimed_at, tick, path, offset in store.rows(
        "SELECT token, state, event, claimed_at, claimed_tick, transcript, offset FROM injections"
        f" WHERE agent = ? AND open = 1 ORDER BY state, claimed_at DESC LIMIT {_AT_ONCE}",
        key,
    ):
        printed = state == "sent" or os.path.exists(injections.sent_marker(store, token))
        if not printed and abs(time.monotonic() - tick) <= RESERVATION_TIMEOUT:
            continue
        lines = transcripts.lines(path, offset) if path else ()
        found = outcome(lines, token, event, claimed_at)
        new_state = (found or "sent") if printed or found == "seen" else "abandoned"
        if new_state != state:
            changes.append((token, state, new_state, new_state != "sent" or path is None))
    if not changes:
        return
    with store.write():
        for token, state, new_state, final in changes:
            if store.value("SELECT state FROM injections WHERE token = ?", token) == state:
                injections.settle(store, token, new_state, final=final)
    for token, state, _, _ in changes:
        if state == "claimed":
            try:
                os.unlink(injections.sent_marker(store, token))
            except FileNotFoundError:
                pass
