"""The handler that frees the locks of calls that have ended, and tells those who wait."""

from agentstate.hook.context import Hook
from agentstate.locks import locks


def free(hook: Hook) -> None:
    locks.sweep(hook.store, hook.now)
