"""`State`: a program of one's own as an agent."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from agentstate import events
from agentstate.agents import handles, registry
from agentstate.api.claims import ClaimMethods
from agentstate.api.guards import CheckResult, call_to_check
from agentstate.api.locks import LockMethods
from agentstate.api.questions import QuestionMethods
from agentstate.api.service import Service, text
from agentstate.base.errors import InputError
from agentstate.broadcasts import senders
from agentstate.broadcasts.drafts import Sender
from agentstate.broadcasts.publishing import Published
from agentstate.claims.claiming import DEFAULT_TTL
from agentstate.claims.claims import Claim
from agentstate.clients import python
from agentstate.delivery import injections
from agentstate.events import Agent, Event, Outcome, Severity, ToolCall
from agentstate.hook import pipeline
from agentstate.hook.context import Hook
from agentstate.hook.reply import compose
from agentstate.locks.locking import HeldLock
from agentstate.settings import Settings

_STARTED = "ProgramStart"
"""Unlike a session's start it carries no messages, which wait for `receive`."""


class _AsProgram(QuestionMethods, ClaimMethods, LockMethods):
    """The home as one program's agent acts on it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.key = str(uuid.uuid4())

    def _own_session(self) -> str:
        return self.key

    def _sender(self, argument: str = "") -> Sender:
        return senders.of_agent(self._acting_agent())

    def _acting_agent(self, *arguments: str | None) -> Agent:
        self._reap()
        if agent := registry.get(self._store, self.key):
            return agent
        raise InputError("this agent is no longer in the database: start another")

    def play(self, name: str, **fields: Any) -> tuple[Hook, str]:
        """Pass an event through the hook's own stages. Also returns the text for the model."""
        settings = Settings(self._settings.home, self._settings.environ, self._settings.cwd)
        event = Event(name, self.key, settings.cwd, python.NAME, **fields)
        hook = pipeline.answer(Hook.of(settings, self._store, python, event, os.getpid()))
        if hook.reserved:
            with self._store.write():
                injections.mark_sent(self._store, hook.reserved.token)
                injections.settle(self._store, hook.reserved.token, "seen")
        pipeline.finish(hook)
        return hook, compose(hook).context


class ProgramAgent:
    """A program's place among the agents, from `State.agent`. Use it on one thread."""

    def __init__(self, acting: _AsProgram) -> None:
        self._acting = acting
        self._call: ToolCall | None = None
        self._unread = ""

    @property
    def agent(self) -> Agent:
        """Itself as others see it, with its `key` and its `handle`."""
        return self._acting._acting_agent()

    def receive(self) -> str:
        """What is due, once, within the budget of one step. It is "" if nothing is."""
        self._call, earlier, self._unread = None, self._unread, ""
        latest = self._acting.play(events.TOOL_BATCH)[1]
        return "\n".join(filter(None, (earlier, latest)))

    def check(
        self,
        command: str | None = None,
        *,
        tool: str | None = None,
        input: Mapping[str, Any] | None = None,
    ) -> CheckResult:
        """Put a shell command, or a tool with its input, to the guards before running it.

        Unlike `State.check` this counts: a stop is logged, and an allowed call is taken to be
        running until the next `check` or `receive`.
        """
        name, arguments = call_to_check(command, tool, input)
        call = python.tool_call(name, arguments, uuid.uuid4().hex, self._acting._settings.cwd)
        if self._call:
            ended = {"tool": self._call, "outcomes": (Outcome(self._call),)}
            self._unread += self._acting.play(events.POST_TOOL, **ended)[1]
        self._call = call
        hook, _ = self._acting.play(events.PRE_TOOL, tool=call)
        return CheckResult.of(hook, hook.ruling.findings)

    def send(
        self,
        message: str,
        *,
        to: str | Iterable[str] | None = None,
        severity: Severity = "info",
        ttl: str | float | None = None,
        wake: bool = False,
    ) -> Published:
        """Tell the agents that are running in its project, unless `to` says who."""
        return self._acting.publish(message, to=to, severity=severity, ttl=ttl, wake=wake)

    def reply(self, broadcast_id: str, message: str) -> Published:
        """Answer a message, to its sender alone."""
        return self._acting.reply(broadcast_id, message)

    def claim(
        self,
        patterns: str | Iterable[str],
        *,
        ttl: str | float = DEFAULT_TTL,
        reason: str | None = None,
    ) -> list[Claim]:
        """As `State.claim`. Its claims end with it."""
        return self._acting.claim(patterns, ttl=ttl, reason=reason)

    def release(self, patterns: str | Iterable[str] = ()) -> list[Claim]:
        return self._acting.release(patterns)

    def lock(
        self, name: str, *, wait: bool = False, timeout: str | float | None = None
    ) -> AbstractContextManager[HeldLock]:
        """As `State.lock`."""
        return self._acting.lock(name, wait=wait, timeout=timeout)


class ProgramMethods(Service):
    @contextmanager
    def agent(self, name: str) -> Iterator[ProgramAgent]:
        """Be an agent with this handle, until the block ends or the process does."""
        if not handles.from_name(text(name, "the name")):
            raise InputError(f"{name[:60]!r} has no letter or digit, so it cannot be a handle")
        with _AsProgram(self._settings) as acting:
            acting.play(_STARTED, title=name)
            try:
                yield ProgramAgent(acting)
            finally:
                acting.play(events.SESSION_END)
