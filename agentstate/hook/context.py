"""What a handler is given, and what it gives back. Both are immutable."""

from __future__ import annotations

import time

from agentstate.base.hints import TYPE_CHECKING, Any, Mapping
from agentstate.base.record import Record, freeze
from agentstate.events import Agent, Client, Event, Resolution, Roster, ToolCall
from agentstate.settings import Settings
from agentstate.store.connection import Store

if TYPE_CHECKING:
    from agentstate.calls.table import Call
    from agentstate.delivery.reserve import Reservation
    from agentstate.guards.context import CallContext
    from agentstate.guards.findings import Finding


class Contribution(Record):
    """What a handler has to say. It returns None to say nothing."""

    findings: tuple[Finding, ...] = ()
    """Before a tool call: objections to it."""
    judged: tuple[CallContext, ...] = ()
    """Before a tool call: what the guards worked out about it, for later handlers to reuse."""
    updated_input: Mapping[str, Any] | None = None
    """Before a tool call: the input to run it with, which the guards judge too."""
    feedback: str = ""
    """After a tool call: what was wrong with it."""
    notice: str = ""
    """A line of our own for the model, which gets our mark."""
    context: str = ""
    """Other text for the model. It is cut if the event's budget is short."""
    if_cut: str = ""
    """The line that ends a context that was cut, to say where the rest is."""
    reserved: Reservation | None = None
    """Broadcasts that have been reserved, and so must be printed whole."""
    warning: str = ""
    """Text for the person."""
    watch_paths: tuple[str, ...] = ()
    wake: str = ""
    prompt: str = ""
    """The person's own words, for the shim to submit."""
    resolution: Resolution | None = None
    refusal: str = ""
    """On a prompt: why it must start no turn."""


class Standing(Record):
    """How the caller stands once its event has been recorded."""

    is_recipient: bool = False
    """It is stored, and can be sent things."""
    is_new: bool = False
    has_changed: bool = False
    """Its record was written for this event."""
    begins_to_wait: bool = False
    """It needs a person, who has not been told yet."""
    is_deferred: bool = False
    """The write lock was taken, so the event waits in a file to be recorded."""


class Ruling(Record):
    """The verdict on a call, after allowances and locks."""

    findings: tuple[Finding, ...] = ()
    verdict: str | None = None
    """`ask` or `deny`, or None for no objection."""
    reason: str = ""


class Hook(Record):
    """One event, with what the stages so far have made of it. Each stage returns a new one."""

    settings: Settings
    store: Store
    client: Client
    roster: Roster
    event: Event
    reported: set[str]
    """The faults that are in the log already."""
    happened_at: float | None = None
    """Set for an event that is being applied late."""
    can_wake: bool = True
    is_installed: bool = False
    """It runs as `install` set it up, and so has the time to wait at a prompt."""
    is_in_worker: bool = False
    """A shim passes its reply on, and can submit a prompt."""
    is_dry_run: bool = False
    """For `check`: nothing may be written, and nothing with side effects may run."""
    standing: Standing = Standing()
    ended: tuple[Call, ...] = ()
    """The calls that the event ended, or sent to the background."""
    admitted: Call | None = None
    """The call that the event begins, once the guards have read it."""
    said: tuple[Contribution, ...] = ()
    ruling: Ruling = Ruling()

    @classmethod
    def of(
        cls, settings: Settings, store: Store, client: Client, event: Event, pid: int | None = None
    ) -> Hook:
        return cls(settings, store, client, client.roster(settings.environ, pid), event, set())

    def adding(self, contribution: Contribution | None) -> Hook:
        return self.replace(said=(*self.said, contribution)) if contribution else self

    @property
    def now(self) -> float:
        return self.happened_at or time.time()

    @property
    def caller(self) -> Agent:
        assert self.event.caller
        return self.event.caller

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        """The call as the model made it and, if a handler rewrote it, as it would run."""
        if (made := self.event.tool) is None:
            return ()
        for said in reversed(self.said):
            if said.updated_input is not None:
                changed = freeze(said.updated_input)
                return made, self.client.tool_call(made.name, changed, made.id, self.event.cwd)
        return (made,)

    @property
    def judged(self) -> tuple[CallContext, ...]:
        """What the guards worked out about each of `calls`."""
        return tuple(context for said in self.said for context in said.judged)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for said in self.said for finding in said.findings)

    @property
    def is_refused(self) -> bool:
        """Whether the call will not run. In a client that cannot ask, an ask is a refusal."""
        verdict = self.ruling.verdict
        return verdict == "deny" or (verdict == "ask" and not self.client.CAN_ASK)

    @property
    def reserved(self) -> Reservation | None:
        return next((said.reserved for said in self.said if said.reserved), None)

    def whole_command(self, call: Call) -> str:
        """An ended call's command as its client reports it, with no cut or mask. Never store it."""
        reported = (each.call for each in self.event.outcomes if each.call.key == call.id)
        return next((each.command for each in reported if each.command), call.command)

    def report(self, where: str, error: BaseException | str) -> None:
        """Leave a trace for `doctor`, once for each distinct fault."""
        if str(error) not in self.reported and not self.is_dry_run:
            from agentstate.base import log

            self.reported.add(str(error))
            log.record(self.settings.home, f"{self.event.name} {where}", error)
