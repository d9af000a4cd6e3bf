"""State and broadcasts for coding-agent hooks, in one SQLite file.

Only the names in `__all__` are public. They load on first use, since every hook imports this.
"""

# ruff: noqa: F403, F405

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.api.public import *

__all__ = [
    "Agent",
    "AgentKind",
    "AgentStateError",
    "AgentStatus",
    "Breaker",
    "Broadcast",
    "Channel",
    "CheckResult",
    "Claim",
    "Decision",
    "Event",
    "Finding",
    "InputError",
    "Peer",
    "Progress",
    "Published",
    "Reach",
    "Receipt",
    "ReceiptState",
    "RelayStatus",
    "Result",
    "Runner",
    "Severity",
    "Snapshot",
    "SourceStatus",
    "State",
    "Status",
    "StoreError",
    "Teammate",
    "ToolCall",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'agentstate' has no attribute {name!r}")
    if name in ("Event", "InputError", "Result", "Runner"):
        from agentstate.api import runner  # A hook of the user's own need not load `State`.

        return getattr(runner, name)
    from agentstate.api import public

    return getattr(public, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
