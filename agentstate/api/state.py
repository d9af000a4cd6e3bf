"""`State`, the one door to a home. A topic's module is loaded when one of its methods is used."""

import os
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

from agentstate.agents import registry
from agentstate.api.service import Service
from agentstate.base.errors import StoreError
from agentstate.base.lazy import load
from agentstate.settings import Settings

TOPICS = {
    "agents:AgentMethods": "agents name jump dismiss forget teammates register_teammate",
    "branches:BranchMethods": "branches landing_order clashes overlaps",
    "broadcasts:BroadcastMethods": (
        "publish retract retract_key entries entry latest only_freeze"
        " channels subscribe unsubscribe"
    ),
    "changes:ChangeMethods": "changes release_changes diff committed plan_undo undo",
    "claims:ClaimMethods": "claim release claims",
    "delivery:DeliveryMethods": "receipts ack unread can_wake",
    "feeds:FeedMethods": "sync sync_feeds feeds",
    "fleet:FleetMethods": "relay leave_fleet",
    "gate:GateMethods": "wait held_calls",
    "guards:GuardMethods": "check decisions allow rules",
    "locks:LockMethods": "lock locks release_lock",
    "log:LogMethods": "log",
    "preview:PreviewMethods": "preview",
    "processes:ProcessMethods": "processes stop_processes",
    "programs:ProgramMethods": "agent",
    "prompts:PromptMethods": "prompts prompt answer tell",
    "questions:QuestionMethods": "ask reply answers inbox",
    "rescue:RescueMethods": "rescue_copies rescue rescue_diff delete_rescue_copies history shred",
    "status:StatusMethods": "status status_line snapshot details revision",
    "transfer:TransferMethods": "export import_files",
    "trust:TrustMethods": "project_file trust revoke_trust trusted_files",
}
"""Each topic's class in this package, with the public methods that it defines."""


class _Unloaded:
    """Stands for a method until its first use, when its topic's members take their places."""

    def __init__(self, topic: str, name: str) -> None:
        self._topic, self._name = topic, name

    def __get__(self, state: Service | None, owner: type) -> Any:
        for topic in reversed(load(f"agentstate.api.{self._topic}").__mro__):
            if topic not in Service.__mro__:
                for name, member in vars(topic).items():
                    if not name.startswith("__"):
                        is_public = callable(member) and not name.startswith("_")
                        setattr(_Topics, name, _screening(member) if is_public else member)
        return vars(_Topics)[self._name].__get__(state, owner)


def _screening(method: Callable[..., Any]) -> Callable[..., Any]:
    """Every public method's result passes here, so that no topic can show an agent too much."""

    @wraps(method)
    def call(state: Service, /, *args: Any, **kwargs: Any) -> Any:
        result = method(state, *args, **kwargs)
        if not result or isinstance(result, (str, int)):
            return result
        try:
            if (session_id := state._own_session()) is None:
                return result
            viewer = registry.get(state._store, session_id)
        except StoreError:  # Only an agent's session is looked up, so this is not the person.
            viewer = None
        return load("agentstate.agents.privacy:screened")(result, viewer and viewer.project)

    return call


if TYPE_CHECKING:
    from agentstate.api.agents import AgentMethods
    from agentstate.api.branches import BranchMethods
    from agentstate.api.broadcasts import BroadcastMethods
    from agentstate.api.changes import ChangeMethods
    from agentstate.api.claims import ClaimMethods
    from agentstate.api.delivery import DeliveryMethods
    from agentstate.api.feeds import FeedMethods
    from agentstate.api.fleet import FleetMethods
    from agentstate.api.gate import GateMethods
    from agentstate.api.guards import GuardMethods
    from agentstate.api.locks import LockMethods
    from agentstate.api.log import LogMethods
    from agentstate.api.preview import PreviewMethods
    from agentstate.api.processes import ProcessMethods
    from agentstate.api.programs import ProgramMethods
    from agentstate.api.prompts import PromptMethods
    from agentstate.api.questions import QuestionMethods
    from agentstate.api.rescue import RescueMethods
    from agentstate.api.status import StatusMethods
    from agentstate.api.transfer import TransferMethods
    from agentstate.api.trust import TrustMethods

    class _Topics(
        PromptMethods,
        QuestionMethods,
        GateMethods,
        PreviewMethods,
        StatusMethods,
        GuardMethods,
        BranchMethods,
        BroadcastMethods,
        ChangeMethods,
        ClaimMethods,
        DeliveryMethods,
        FeedMethods,
        FleetMethods,
        LockMethods,
        LogMethods,
        ProcessMethods,
        ProgramMethods,
        RescueMethods,
        TransferMethods,
        TrustMethods,
        AgentMethods,
    ):
        """Type checkers see every topic as a base."""

else:
    _Topics = type(
        "_Topics",
        (Service,),
        {name: _Unloaded(topic, name) for topic in TOPICS for name in TOPICS[topic].split()},
    )


class State(_Topics):
    """One home's agents, broadcasts and rules. Use one for each thread.

    It acts as the agent that is running this process, if there is one, and else as the operator.
    An agent is given only the outline of any command: its programs and their subcommands.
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
