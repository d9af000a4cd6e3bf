"""A real `nats-server -js` on loopback, and real relay processes. Both can be killed and restarted.

with Fleet(root) as fleet:
    a, b = fleet.machine("a"), fleet.machine("b")
    a.state.publish("hello")
    fleet.settle()
    fleet.server.kill(); fleet.server.start(); b.relay.kill(); b.relay.start()
"""

import asyncio
import random
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import nats

from agentstate.relay import status
from agentstate.store.connection import Store
from tests.support import OUTER_ENVIRONMENT, missing, wait_for
from tests.support.sandbox import Sandbox

PATIENCE = 90
_LOCKED_OUT = "database is locked"
eventually = partial(wait_for, timeout=PATIENCE)


def find_server():
    path = f"{OUTER_ENVIRONMENT.get('PATH', '')}:/usr/sbin:/usr/local/sbin"
    return shutil.which("nats-server", path=path) or missing("nats-server is not installed")


def _free_port():
    """From below the range for outgoing connections, so that it is still free at a restart."""
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port := random.SystemRandom().randrange(15000, 32000)))
            except OSError:
                continue
            return port


class Process:
    """A child that says `READY` in its log when it is."""

    READY = ""

    def __init__(self, argv, env, log_path):
        self.argv, self.env, self.log_path = list(map(str, argv)), env, Path(log_path)
        self.process = None

    @property
    def log(self):
        return self.log_path.read_text() if self.log_path.exists() else ""

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def start(self, *, wait=True):
        assert not self.is_running
        earlier = len(self.log)
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.argv, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        if wait:
            eventually(lambda: self.READY in self.log[earlier:] or not self.is_running, self.tail)
            assert self.is_running, self.tail()
        return self

    def kill(self):
        """`kill -9`."""
        if self.is_running:
            self.process.kill()
            self.process.wait()

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def restart(self, **options):
        self.kill()
        return self.start(**options)

    def tail(self):
        return f"{self.log_path}:\n{self.log[-2000:]}"


class Server(Process):
    READY = "Server is ready"

    def __init__(self, root, config="", *, jetstream=True):
        root = Path(root)
        root.mkdir(parents=True, exist_ok=True)
        self.port, self.storage = _free_port(), root / "storage"
        self.url = f"nats://127.0.0.1:{self.port}"
        (root / "nats.conf").write_text(config + "\n")
        argv = [find_server(), "-a", "127.0.0.1", "-p", self.port, "-c", root / "nats.conf"]
        storage = ["-js", "-sd", self.storage] if jetstream else []
        super().__init__([*argv, *storage], {}, root / "server.log")

    def call(self, action):
        """Await `action(jetstream)` on a connection of the test's own."""

        async def connected():
            client = await nats.connect(self.url, allow_reconnect=False, connect_timeout=PATIENCE)
            try:
                return await action(client.jetstream(timeout=PATIENCE))
            finally:
                await client.close()

        return asyncio.run(connected())


class Relay(Process):
    READY = "Connected to"

    def __init__(self, box, url, *options, env=None):
        argv = [sys.executable, "-m", "agentstate", "relay", "--url", url, *options]
        super().__init__(argv, {**box.env, **(env or {})}, box.root / "relay.log")


class Machine(Sandbox):
    """A scratch machine with a name."""

    def __init__(self, root, host):
        super().__init__(root)
        self.host = host
        self.write(self.state_home / ".env", f"AGENTSTATE_HOST={host}\n")

    def status(self):
        with closing(Store(str(self.state_home))) as store:
            return status.read(store, time.time())

    def live(self):
        return sorted(entry.message for entry in self.state.entries())


class RelayedMachine(Machine):
    """One whose hooks share the database with a relay process.

    On a slow disk the relay's commits can outlast a hook's wait for the lock. The hook then leaves
    its mail for the next event, so here that event follows at once.
    """

    relay = None

    def hook(self, payload, **options):
        return self._until_served(super().hook, payload, options)

    def inline_hook(self, payload, **options):
        return self._until_served(super().inline_hook, payload, options)

    def errors(self):
        return [line for line in super().errors() if _LOCKED_OUT not in line]

    def lockouts(self):
        return sum(_LOCKED_OUT in line for line in super().errors())

    def _until_served(self, run, payload, options):
        def served():
            before = self.lockouts()
            answer = run(payload, **options)
            return (answer.context or self.lockouts() == before) and answer

        return eventually(served, "the database stays locked")


class Fleet:
    """A running server, and machines. Leaving the block kills every process."""

    def __init__(self, root, config=""):
        self.root, self.machines = Path(root), []
        self.server = Server(self.root / "nats", config)

    def machine(self, host, *options, url=None, env=None, start=True):
        machine = RelayedMachine(self.root / f"m{len(self.machines)}", host)
        machine.relay = Relay(machine, url or self.server.url, *options, env=env)
        self.machines.append(machine)
        if start:
            machine.relay.start()
        return machine

    def eventually(self, check):
        processes = (self.server, *(machine.relay for machine in self.machines))
        return eventually(check, lambda: "\n".join(process.tail() for process in processes))

    def settle(self):
        """Wait until each running relay has applied all that the others had queued."""
        running = [machine for machine in self.machines if machine.relay.is_running]
        for machine in running:
            self.eventually(lambda m=machine: not m.sql("SELECT 1 FROM relay_outbox LIMIT 1"))
        # A record is stored before it leaves the outbox, so none is later than this.
        last = self.server.call(_last_stored_at)
        for machine in running:
            self.eventually(lambda m=machine: m.sql("SELECT 1 FROM relay WHERE read_to >= ?", last))

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *_):
        for machine in self.machines:
            machine.relay.kill()
            machine.close()
        self.server.kill()


async def _last_stored_at(jetstream):
    message = await jetstream.get_last_msg("AGENTSTATE", "agentstate.v1.>")
    return message.time.timestamp() - 2e-6  # Two parsers round nanoseconds their own ways.
