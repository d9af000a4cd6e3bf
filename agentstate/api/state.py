"""`State`, the one door to a home. Each topic's methods are in the module of that name."""

import os

from agentstate.api.broadcasts import BroadcastMethods
from agentstate.api.changes import ChangeMethods
from agentstate.api.claims import ClaimMethods
from agentstate.api.delivery import DeliveryMethods
from agentstate.api.feeds import FeedMethods
from agentstate.api.guards import GuardMethods
from agentstate.api.locks import LockMethods
from agentstate.api.log import LogMethods
from agentstate.api.programs import ProgramMethods
from agentstate.api.questions import QuestionMethods
from agentstate.api.rescue import RescueMethods
from agentstate.api.status import StatusMethods
from agentstate.settings import Settings


class State(
    ProgramMethods,
    LogMethods,
    QuestionMethods,
    RescueMethods,
    LockMethods,
    ChangeMethods,
    BroadcastMethods,
    ClaimMethods,
    DeliveryMethods,
    FeedMethods,
    StatusMethods,
    GuardMethods,
):
    """One home's agents, broadcasts and rules. Use one for each thread.

    It acts as the agent that is running this process, if there is one, and else as the operator.
    Bad input raises `InputError` and stores nothing. A database that cannot be used raises
    `StoreError`. Both are an `AgentStateError`.
    """

    def __init__(self, home: str | os.PathLike[str] | None = None, *, lazy: bool = False) -> None:
        """`home` defaults to `$AGENTSTATE_HOME`, or else `~/.agentstate`.

        With `lazy`, the database is not opened, or made, until a method needs it.
        """
        super().__init__(Settings.of_process(None if home is None else os.fspath(home)))
        if not lazy:
            self._store.open()
