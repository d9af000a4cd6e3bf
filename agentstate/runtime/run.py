"""What a handler is given, and what it gives back."""

from __future__ import annotations

import time

from agentstate import events
from agentstate.base.errors import StoreError
from agentstate.base.record import Record
from agentstate.base.text import Room

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from agentstate.events import Agent, Client, Event, ToolCall
    from agentstate.guards.findings import Finding
    from agentstate.runtime.home import Home
    from agentstate.settings import Settings
    from agentstate.store.connection import Store

START_BUDGET = 8192
MID_TURN_BUDGET = 4096


class Result(Record):
    """What a handler has to say. It returns None to say nothing."""

    findings: tuple[Finding, ...] = ()
    """Before a tool call: objections to it."""
    updated_input: Mapping[str, Any] | None = None
    """Before a tool call: the input to run it with, which the guards judge too."""
    feedback: str = ""
    """After a tool call: what was wrong with it."""
    context: str = ""
    """Text for the model. It is cut if the event's budget is short."""
    if_cut: str = ""
    """The line that ends a context that was cut, to say where the rest is."""
    warning: str = ""
    """Text for the person."""


class Run:
    """One event on its way through the handlers."""

    def __init__(self, home: Home, client: Client, event: Event) -> None:
        self.home, self.client, self.event = home, client, event
        self.settings: Settings = home.settings
        self.roster = client.roster(self.settings.environ)
        self.is_recipient = False
        """The caller is stored, and can be sent things."""
        self.is_new = False
        """This is the first we have heard of it."""
        self.has_changed = False
        """Its record was written in this run."""
        self.results: list[Result] = []
        self.calls: tuple[ToolCall, ...] = (event.tool,) if event.tool else ()
        """The call as the model made it and, if a handler rewrote it, as it would run."""
        self.messages = ""
        """Broadcasts that have been claimed, and so must be printed whole."""
        self.watch_paths: tuple[str, ...] = ()
        self.wake = ""
        self.after_reply: list[Callable[[], object]] = []
        self._reported: set[str] = set()

    @property
    def now(self) -> float:
        return time.time()

    @property
    def store(self) -> Store:
        return self.home.store

    @property
    def caller(self) -> Agent:
        assert self.event.caller
        return self.event.caller

    @property
    def budget(self) -> Room:
        return budget_of(self.event.name, self.settings, self.client)

    def caller_for_rules(self) -> Agent:
        """The caller, even on a client too old to name subagents in tool events.

        It may read the end of a transcript, so ask only when a rule depends on the answer.
        """
        from agentstate.identity.caller import behind_call

        try:
            return behind_call(self.store, self.event, self.roster) or self.caller
        except StoreError:
            return self.caller

    def report(self, where: str, error: BaseException | str) -> None:
        """Leave a trace for `doctor`, once for each distinct fault."""
        if str(error) not in self._reported:
            from agentstate.base import log

            self._reported.add(str(error))
            log.record(self.settings.home, f"{self.event.name} {where}", error)


def budget_of(event: str, settings: Settings, client: Client) -> Room:
    """The room for everything that one event injects."""
    if event == events.PROMPT:
        limit = settings.prompt_budget
    elif event == events.PRE_TOOL:
        limit = settings.pretool_budget
    elif event in (events.SESSION_START, events.SUBAGENT_START):
        limit = START_BUDGET
    else:
        limit = MID_TURN_BUDGET
    return Room(min(limit or client.CAP.bytes, client.CAP.bytes), client.CAP.units)
