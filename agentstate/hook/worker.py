"""A hook that stays: one process answers all of a session's events, a line of JSON each.

The shim that started it writes, in any order and without waiting:

    {"id": 7, "payload": {...}, "env": {...}}   An event. `env` adds to the worker's environment.
    {"received": "TOKEN"}                       The answer that carried this token has arrived.

The worker writes:

    {"id": 7, "reply": {...}, "wake": "TEXT", "token": "TOKEN"}
                  `reply` is what the script would print. The other two are there when needed.
    {"id": 7}     Declined, with nothing done. The shim runs the script for this event.
    (empty line)  Each second, while an event is slow. Silence means that the worker has hung.

A worker that is out of date, or has grown, declines and exits once it has no event in hand. The
shim's way of surviving a crash is then all that an upgrade needs. It also exits when its stdin is
closed. An installed shim outlives upgrades, so these lines may gain keys but never lose one.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO, NoReturn

from agentstate import clients
from agentstate.base import log
from agentstate.base.errors import StoreError
from agentstate.base.files import PACKAGE, status_of
from agentstate.base.startup import dump_json, load_json
from agentstate.delivery import injections
from agentstate.hook.handle import Invocation, handle
from agentstate.settings import Settings
from agentstate.store.connection import Store

_HEARTBEAT_SECONDS = 1.0
_HEAVY = frozenset(("pydantic", "sqlite_utils", "httpx2"))
"""Loaded to read a changed file or to upgrade the database. Only an exit gives the memory back."""


class Worker:
    def __init__(self, client: str, settings: Settings, answers: BinaryIO) -> None:
        self._client, self._settings, self._answers = client, settings, answers
        self._environ, self._client_pid = dict(settings.environ), os.getppid()
        self._version = _version(settings)
        self._warm = Store(settings.home, for_hook=True)
        """The connection that stays open. While one event has it, the others open their own."""
        self._warm_in_use = threading.Lock()
        self._in_hand = 0
        self._is_retiring = False
        self._lock = threading.Lock()

    def listen(self, requests: BinaryIO) -> NoReturn:
        """Each line gets a thread, so that one agent's slow event holds up no other's."""
        threading.Thread(target=self._beat).start()
        for line in requests:
            with self._lock:
                self._in_hand += 1
            threading.Thread(target=self._attend, args=(line,)).start()
        self._retire()
        while True:
            time.sleep(_HEARTBEAT_SECONDS)  # The last event in hand ends the process.

    def _attend(self, line: bytes) -> None:
        try:
            if request := self._parse(line):
                with self._store() as store:
                    self._act(request, store)
        except BaseException as error:  # noqa: BLE001 - only an exit tells the shim not to wait.
            log.record(self._settings.home, "worker", error)
            os._exit(1)
        with self._lock:
            self._in_hand -= 1
            if self._is_retiring and not self._in_hand:
                os._exit(0)

    def _parse(self, line: bytes) -> Mapping[str, Any] | None:
        """A bad line costs only its own event, which the shim gives to the script."""
        try:
            request = load_json(line.decode("utf-8", "replace")) if line.strip() else None
            if request is None or _is_request(request):
                return request
            fault = "it is neither an event nor a receipt"
            if isinstance(request, dict) and "id" in request:
                self._write(dump_json({"id": request["id"]}))
        except ValueError as error:
            fault = str(error)
        log.record(self._settings.home, "worker", f"a line from the shim was skipped: {fault}")
        return None

    def _act(self, request: Mapping[str, Any], store: Store) -> None:
        if "received" in request:
            self._mark_sent(store, request["received"])
        elif self._is_retiring or self._has_grown:
            self._is_retiring = True
            self._write(dump_json({"id": request["id"]}))
        else:
            self._answer(request, store)
        store.bound_wal()

    @property
    def _has_grown(self) -> bool:
        return any(name in sys.modules for name in _HEAVY)

    def _answer(self, request: Mapping[str, Any], store: Store) -> None:
        environ = {**self._environ, **request.get("env", {})}
        where = (self._settings.cwd, self._client, self._client_pid, self._settings.home)
        response = handle(
            Invocation(request["payload"], environ, *where, is_in_worker=True), store=store
        )
        extras = {"wake": response.wake, "token": response.token}
        head = dump_json({"id": request["id"], **{k: v for k, v in extras.items() if v}})
        self._write(f'{head[:-1]},"reply":{response.text or "{}"}}}')
        response.finish(is_sent=False)

    def _mark_sent(self, store: Store, token: str) -> None:
        try:
            injections.mark_sent(store, token)
        except StoreError as error:
            log.record(self._settings.home, "worker", error)

    @contextmanager
    def _store(self) -> Iterator[Store]:
        is_warm = self._warm_in_use.acquire(blocking=False)
        store = self._warm if is_warm else Store(self._settings.home, for_hook=True)
        store.renew()
        # A process's connections share one WAL index, so only a new process is sure of a new file.
        is_outdated = store.follow() if is_warm else not store.join(self._warm)
        if is_outdated or _version(self._settings) != self._version:
            self._is_retiring = True
        yield store
        if is_warm:
            self._warm_in_use.release()
        else:
            store.close()

    def _retire(self) -> None:
        with self._lock:
            self._is_retiring = True
            if not self._in_hand:
                os._exit(0)

    def _beat(self) -> None:
        while True:
            time.sleep(_HEARTBEAT_SECONDS)
            if self._in_hand:
                self._write("")

    def _write(self, line: str) -> None:
        with self._lock:
            self._answers.write(f"{line}\n".encode())
            self._answers.flush()


def _is_request(value: object) -> bool:
    match value:
        case {"received": str()}:
            return True
        case {"id": int(), "payload": dict(), **rest} if "received" not in rest:
            env = rest.get("env", {})
            return isinstance(env, dict) and all(isinstance(text, str) for text in env.values())
    return False


def _version(settings: Settings) -> list[object]:
    """An upgrade replaces every file of the package. `install` points the script at another."""
    paths = (os.path.join(PACKAGE, "__init__.py"), settings.path("agentstate_hook.sh"))
    return [each and (each.st_ino, each.st_ctime_ns) for each in map(status_of, paths)]


def serve(client: str) -> NoReturn:
    """Be the worker. The pipes are moved out of reach of prints and of child processes."""
    clients.load(client)
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as answers:
        os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
        os.dup2(2, 1)
        Worker(client, Settings.of_process(), answers).listen(requests)
