"""Finding out whether printed text reached the agent, since a client may drop it."""

from __future__ import annotations

import os
import time

from agentstate import events
from agentstate.base.files import remove, size_of
from agentstate.base.record import Record
from agentstate.delivery import injections
from agentstate.events import Line, Transcripts
from agentstate.store.connection import Store

RESERVATION_TIMEOUT = 5.0
_AT_ONCE = 16
_WORTH_SAVING = 64 << 10
"""How far a search must get for its place to be stored, which takes the write lock."""
_REWRITTEN_BYTES = 16 << 20
"""How much of the end of a rewritten transcript is searched."""


class _Open(Record):
    """A row of `injections` whose state may still change."""

    token: str
    state: str
    event: str
    claimed_at: float
    claimed_tick: float
    transcript: str | None
    offset: int
    anchor: str | None
    prompted: bool
    rewritten: bool


class _Search:
    """Reads a transcript's lines for the fate of one injection.

    The model's next turn proves a drop. But a prompt typed mid-turn is logged only after the
    current turn's next step, so for a prompt that turn must come after the prompt itself. A
    transcript that was rewritten may have lost the proof, so it never proves a drop.
    """

    def __init__(self, row: _Open, is_printed: bool) -> None:
        self.row, self.is_printed = row, is_printed
        self.offset, self.prompted, self.rewritten = row.offset, row.prompted, row.rewritten
        self.is_seen = self.is_overtaken = False
        size = size_of(row.transcript or "")
        if size < row.offset or row.anchor not in (
            None,
            injections.anchor(row.transcript, row.offset),
        ):
            self.offset, self.rewritten = max(size - _REWRITTEN_BYTES, 0), True

    def read(self, line: Line) -> None:
        is_prompt = self.row.event == events.PROMPT
        if line.kind == "context" and self.row.token in line.text:
            self.is_seen = True
        elif line.kind == "prompt":
            self.prompted = True
        elif line.at > self.row.claimed_at:
            is_turn = line.kind == "assistant" and (self.prompted or not is_prompt)
            self.is_overtaken |= is_turn or (line.kind == "blocked" and is_prompt)
        self.offset = line.end

    @property
    def state(self) -> str:
        if self.is_seen:
            return "seen"
        if not self.is_printed:
            return "abandoned"
        return "dropped" if self.is_overtaken and not self.rewritten else "sent"

    @property
    def is_final(self) -> bool:
        return self.state != "sent" or self.is_overtaken or self.row.transcript is None

    @property
    def has_news(self) -> bool:
        has_moved = not 0 <= self.offset - self.row.offset < _WORTH_SAVING
        has_changed = (self.state, self.rewritten) != (self.row.state, self.row.rewritten)
        return self.is_final or has_moved or has_changed


def confirm(store: Store, key: str, transcripts: Transcripts) -> None:
    """Settle an agent's open injections where possible. Files are read with no lock held."""
    searches = []
    for values in store.rows(
        f"SELECT {', '.join(_Open._fields)} FROM injections"
        f" WHERE agent = ? AND open = 1 ORDER BY state, claimed_at DESC LIMIT {_AT_ONCE}",
        key,
    ):
        row = _Open(*values)
        is_printed = row.state == "sent" or os.path.exists(injections.sent_marker(store, row.token))
        if is_printed or abs(time.monotonic() - row.claimed_tick) > RESERVATION_TIMEOUT:
            searches.append(_Search(row, is_printed))
    for path in filter(None, {search.row.transcript for search in searches}):
        _scan(transcripts, path, [each for each in searches if each.row.transcript == path])
    if changed := [search for search in searches if search.has_news]:
        _save(store, changed)


def _scan(transcripts: Transcripts, path: str, searches: list[_Search]) -> None:
    """Read each line once, for all the searches that start before it."""
    while searches:
        reached = min(search.offset for search in searches)
        for line in transcripts.lines(path, reached):
            reached = line.end
            for search in searches:
                if search.offset < line.end:
                    search.read(line)
            if all(search.is_seen for search in searches):
                return
        # One reading goes only so far, and may have ended before a later injection.
        searches = [search for search in searches if search.offset > reached]


def _save(store: Store, searches: list[_Search]) -> None:
    with store.write():
        for search in searches:
            row = search.row
            if store.value("SELECT state FROM injections WHERE token = ?", row.token) != row.state:
                continue
            if search.is_final or search.state != row.state:
                injections.settle(store, row.token, search.state, final=search.is_final)
            if row.transcript and not search.is_final:
                injections.save_place(
                    store,
                    row.token,
                    row.transcript,
                    search.offset,
                    prompted=search.prompted,
                    rewritten=search.rewritten,
                )
    for search in searches:
        if search.row.state == "claimed":
            remove(injections.sent_marker(store, search.row.token))
