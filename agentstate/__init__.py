"""State and broadcasts for coding-agent hooks, in one SQLite file.

Only the names in `__all__` are public. They load on first use, since every hook imports this.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.api.runner import Runner
    from agentstate.api.state import State
    from agentstate.base.errors import AgentStateError, InputError, StoreError
    from agentstate.events import Event
    from agentstate.extensions.result import Result

__all__ = ["AgentStateError", "Event", "InputError", "Result", "Runner", "State", "StoreError"]

_MODULES = {
    "AgentStateError": "base.errors",
    "Event": "events",
    "InputError": "base.errors",
    "Result": "extensions.result",
    "Runner": "api.runner",
    "State": "api.state",
    "StoreError": "base.errors",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'agentstate' has no attribute {name!r}")
    return getattr(__import__(f"agentstate.{_MODULES[name]}", fromlist=[name]), name)
