"""`State`: named locks."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agentstate.api.service import Service, reader, text
from agentstate.base.times import parse_ttl
from agentstate.locks import locking, locks
from agentstate.locks.locking import HeldLock
from agentstate.locks.locks import Lock


class LockMethods(Service):
    @contextmanager
    def lock(
        self,
        name: str,
        *,
        wait: bool = False,
        timeout: str | float | None = None,
        command: str = "",
        on_wait: Callable[[Lock], object] | None = None,
    ) -> Iterator[HeldLock]:
        """Hold a machine-wide lock for a `with` block, or until this process dies.

        A taken lock raises `InputError`, naming its holder. `wait` queues for it instead, and
        `timeout` queues for at most that long. `command` tells others what it is held for.
        `on_wait` is called once if there is a wait, with the request that is in the way.
        """
        patience = None if wait else 0.0
        if timeout is not None:
            patience = 0.0 if timeout in (0, "0", "0s") else parse_ttl(timeout, "timeout")
        store, environ = self._store, self._settings.environ
        name, command = text(name, "a lock's name"), text(command, "the command")
        command = command if self._settings.records_activity else ""
        wanted = locking.request(store, name, command, self._own_session(), time.time())
        with locking.holding(store, wanted, environ, patience, on_wait) as held:
            yield held

    @reader
    def locks(self) -> list[Lock]:
        """Each lock's holder, and then its queue."""
        locks.sweep(self._store, time.time())
        return locks.current(self._store)

    def release_lock(self, name: str) -> list[Lock]:
        """Take a lock from its holder, whose command goes on. Only the operator may."""
        self._refuse_agents("only the operator may release a lock: wait for it, or ask the user")
        return locking.release(self._store, text(name, "a lock's name"), time.time())
