"""The handlers that keep a session guarded, by the worker's mod or else by script hooks.

Editing a client's settings belongs to `install`, which lies above the hook and is loaded by name.
"""

import time
from contextlib import suppress

from agentstate.agents import registry
from agentstate.base import detached
from agentstate.base.errors import InputError, StoreError
from agentstate.base.lazy import load
from agentstate.hook.context import Contribution, Hook

_PATIENCE = 10.0


def fall_back(hook: Hook) -> Contribution | None:
    """Give a session that has no mod its script hooks back, and hold it until it has read them."""
    mark(hook, is_unguarded=True)
    try:
        load("agentstate.install.worker:bring_scripts_back")(hook.settings)
    except (InputError, OSError) as error:
        return Contribution(
            warning="agentstate: this session's tool calls are not guarded. It has not loaded the"
            f" worker's mod, and its script hooks could not be put back: {error}. Type"
            " /reload-plugins, or mend that and run `agentstate install --no-worker`"
        )
    deadline = time.monotonic() + _PATIENCE
    while hook.roster.lacks_shim() and time.monotonic() < deadline:
        time.sleep(0.1)
    mark(hook, is_unguarded=hook.roster.lacks_shim())
    return None


def mark(hook: Hook, *, is_unguarded: bool = False) -> None:
    with suppress(StoreError):  # A database that cannot be written must not hold the scripts back.
        registry.update(hook.store, hook.caller.session_id, unguarded=is_unguarded)


def drop_scripts(hook: Hook) -> None:
    target = "agentstate.install.worker:finish_joining"
    detached.call(target, hook.settings.home, hook.settings.environ, hook.roster.pid)
