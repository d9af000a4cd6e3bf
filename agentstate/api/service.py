"""What every part of `State` shares: one home, and who is acting on it."""

import os
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from agentstate.agents import registry, surroundings
from agentstate.base.errors import InputError, StoreBusyError
from agentstate.broadcasts import senders
from agentstate.broadcasts.drafts import OPERATOR, Sender
from agentstate.calls import makers
from agentstate.events import Agent
from agentstate.hook import upkeep
from agentstate.settings import Settings
from agentstate.store.connection import Store

ACTING: ContextVar[Sender | None] = ContextVar("acting", default=None)
"""The agent whose command is being run outside its sandbox."""
ON_COPY: ContextVar[bool] = ContextVar("on_copy", default=False)
"""For a command that only reports, where the home cannot be written."""
_READERS_PATIENCE = 0.05


class Service:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connection = Store(settings.home)
        if ON_COPY.get():
            with self._connection as real:
                self._connection = real.copy()

    @property
    def _store(self) -> Store:
        """The database that hooks use now, even if the file was replaced since the last call."""
        self._connection.follow()
        self._settings.config_files.clear()
        return self._connection

    @property
    def _directory(self) -> str:
        return os.path.realpath(self._settings.cwd)

    def _own_session(self) -> str | None:
        """The session that is running this process. None for the operator."""
        if sender := ACTING.get():
            return sender.session_id
        return surroundings.roster(self._settings.environ, self._store).session_id

    def _refuse_agents(self, refusal: str) -> None:
        if self._own_session() is not None:
            raise InputError(refusal)

    def _sender(self, argument: str = "") -> Sender:
        """Who is running this process. One of its arguments tells parallel agents apart."""
        if sender := ACTING.get():
            return sender
        if (session_id := self._own_session()) is None:
            return OPERATOR
        suspects = makers.suspects(self._store, session_id, argument, time.time())
        return senders.of_command(self._store, session_id, suspects)

    def _acting_agent(self, *arguments: str | None) -> Agent | None:
        """None for the operator. It never guesses, for uses where the wrong agent would do harm."""
        for argument in list(filter(None, arguments)) or [""]:
            sender = self._sender(argument)
            if sender.kind == "operator":
                return None
            kind, _, key = sender.id.partition(":")
            if kind == "agent":
                if agent := registry.get(self._store, key):
                    return agent
                raise InputError("the hooks have not seen this session: run `agentstate doctor`")
        raise InputError(
            "several agents in this session are running this command, and it cannot tell which you"
            " are: run it again, and when claiming give a --reason of your own"
        )

    def _reap(self) -> None:
        upkeep.reap(self._store, self._settings)

    def refresh(self) -> None:
        """Notice agents that were killed and messages that have arrived. Most methods do this."""
        self._reap()
        upkeep.confirm(self._store)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


S = TypeVar("S", bound=Service)
P = ParamSpec("P")
T = TypeVar("T")


def reader(method: Callable[Concatenate[S, P], T]) -> Callable[Concatenate[S, P], T]:
    """For a method that only reports. It counts the events that hooks had to defer: while another
    process has the write lock, it runs on a copy in memory to which they have been applied."""

    @wraps(method)
    def read(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        real = self._store
        try:
            upkeep.catch_up(real, _READERS_PATIENCE)
        except StoreBusyError:
            self._connection = real.copy()
            upkeep.catch_up(self._connection)
        try:
            return method(self, *args, **kwargs)
        finally:
            if self._connection is not real:
                self._connection.close()
            self._connection = real

    return read


def several(value: object, what: str) -> list[str]:
    """An argument that takes one text or a collection of them."""
    try:
        items = [value] if isinstance(value, str) else list(value)  # type: ignore[call-overload]
    except TypeError:
        items = [value]
    return [text(item, what) for item in items]


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{what} must be text, not {type(value).__name__}")
    return value
