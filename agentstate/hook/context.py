"""What a handler is given, and what it gives back."""

from __future__ import annotations

import time

from agentstate import events
from agentstate.base.errors import StoreError
from agentstate.base.files import give_to_owner
from agentstate.base.record import Record, freeze
from agentstate.base.text import Budget

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from agentstate.events import Agent, Client, Event, ToolCall
    from agentstate.guards.context import CallContext
    from agentstate.guards.findings import Finding
    from agentstate.hook.pipeline import Handler
    from agentstate.settings import Settings
    from agentstate.store.connection import Store

START_BUDGET = 8192
MID_TURN_BUDGET = 4096


class Contribution(Record):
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


class HookContext:
    """One event on its way through the handlers."""

    def __init__(
        self, settings: Settings, store: Store, client: Client, event: Event, pid: int | None = None
    ) -> None:
        self.settings: Settings = settings
        self.store, self.client, self.event = store, client, event
        self.roster = client.roster(settings.environ, pid)
        self.pid = pid
        self.happened_at: float | None = None
        """Set for an event that is being applied late."""
        self.is_deferred = False
        """The write lock was taken, so the event waits in a file to be recorded."""
        self.is_dry_run = False
        """For `check`: nothing may be written, and nothing with side effects may run."""
        self.can_wake = True
        self.is_recipient = False
        """The caller is stored, and can be sent things."""
        self.is_new = False
        """This is the first we have heard of it."""
        self.has_changed = False
        """Its record was written in this run."""
        self.contributions: list[Contribution] = []
        self.calls: tuple[ToolCall, ...] = (event.tool,) if event.tool else ()
        """The call as the model made it and, if a handler rewrote it, as it would run."""
        self.ended_calls: tuple[Any, ...] = ()
        """The caller's tool calls that this event ended."""
        self.finished_calls: tuple[Any, ...] = ()
        """Those of them that ran to their end, and the background calls that have now done so."""
        self.judged: list[CallContext] = []
        """What the guards worked out about each of `calls`."""
        self.messages = ""
        """Broadcasts that have been reserved, and so must be printed whole."""
        self.token = ""
        """Of their reservation."""
        self.watch_paths: tuple[str, ...] = ()
        self.wake = ""
        self.refusal = ""
        """Why the prompt is refused, if it should start no turn."""
        self.after_reply: list[Callable[[], object]] = []
        self._reported: set[str] = set()

    @property
    def now(self) -> float:
        return self.happened_at or time.time()

    @property
    def caller(self) -> Agent:
        assert self.event.caller
        return self.event.caller

    @property
    def budget(self) -> Budget:
        return budget_of(self.event.name, self.settings, self.client)

    def caller_for_rules(self) -> Agent:
        """The caller, even on a client too old to name subagents in tool events.

        It may read the end of a transcript, so ask only when a rule depends on the answer.
        """
        from agentstate.agents.caller import behind_call

        try:
            return behind_call(self.store, self.event, self.roster) or self.caller
        except StoreError:
            return self.caller

    def attempt(self, handler: Handler) -> None:
        """Run a handler. Whatever it raises harms neither the others nor the reply."""
        try:
            if (said := handler.call(self)) is not None:
                self._accept(said)
        except (Exception, SystemExit) as error:  # noqa: BLE001
            self.report(handler.name, error)
            if handler.guards and self.event.name == events.PRE_TOOL:
                from agentstate.guards.findings import crashed

                self.contributions.append(Contribution((crashed(handler.name, error),)))

    def _accept(self, said: Contribution) -> None:
        if said.updated_input is not None and self.event.name == events.PRE_TOOL and self.calls:
            made, changed = self.calls[0], freeze(said.updated_input)
            self.calls = (made, self.client.tool_call(made.name, changed, made.id, self.event.cwd))
        self.contributions.append(said)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for said in self.contributions for finding in said.findings)

    @property
    def is_denied(self) -> bool:
        return any(finding.severity != "LOW" and not finding.ask for finding in self.findings)

    def finish(self) -> None:
        """Do the work that must wait until the client has the reply."""
        if self.token:
            from agentstate.delivery.injections import mark_sent

            self.after_reply.insert(0, lambda: mark_sent(self.store, self.token))
        self.run_chores()
        self.store.bound_wal()

    def run_chores(self) -> None:
        while self.after_reply:
            try:
                self.after_reply.pop(0)()
            except Exception as error:  # noqa: BLE001 - the reply is out, and the rest must run.
                self.report("after the reply", error)
        give_to_owner(self.settings.home)

    def report(self, where: str, error: BaseException | str) -> None:
        """Leave a trace for `doctor`, once for each distinct fault."""
        if str(error) not in self._reported and not self.is_dry_run:
            from agentstate.base import log

            self._reported.add(str(error))
            log.record(self.settings.home, f"{self.event.name} {where}", error)


def budget_of(event: str, settings: Settings, client: Client) -> Budget:
    """The budget for everything that one event injects."""
    limits = {events.PROMPT: settings.prompt_budget, events.PRE_TOOL: settings.pretool_budget}
    is_start = event in (events.SESSION_START, events.SUBAGENT_START)
    limit = limits.get(event, START_BUDGET if is_start else MID_TURN_BUDGET)
    return Budget(min(limit or client.CAP.bytes, client.CAP.bytes), client.CAP.units)
