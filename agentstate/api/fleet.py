"""`State`: this machine's place in a fleet."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from filelock import Timeout

from agentstate.api.service import Service
from agentstate.base.errors import AgentStateError
from agentstate.relay import handover, membership, outbox, status

_LOCK_WAIT = 1.0
"""A relay waits this long, since `status` takes the lock briefly to see whether one runs."""


class FleetMethods(Service):
    def relay(
        self, url: str | None = None, *, on_log: Callable[[str], None], **access: Any
    ) -> None:
        """Run this machine's relay until it is signalled. `access` has the command's options."""
        handover.require_extra()
        from agentstate.relay import endpoint, service  # Only these need the extra.

        endpoints = endpoint.configured(self._settings, url, **access)
        with self._as_only_relay():
            service.Relay(self._store, self._settings, endpoints, on_log).serve()

    def leave_fleet(self) -> tuple[bool, list[str]]:
        """Returns whether it had joined, and the broadcasts whose end the fleet has not heard."""
        with self._as_only_relay(), self._store.write():
            unsent = outbox.unsent_endings(self._store)
            return membership.leave(self._store, time.time()), unsent

    @contextmanager
    def _as_only_relay(self) -> Iterator[None]:
        self._store.open()  # This makes the home, where the lock is.
        home = self._settings.home
        try:
            with status.lock(home).acquire(timeout=_LOCK_WAIT):
                yield
        except Timeout:
            raise AgentStateError(f"a relay is already running for {home}: stop it first") from None
