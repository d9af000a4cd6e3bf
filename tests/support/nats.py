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
from functools import cache, partial
from pathlib import Path

import nats

from agentstate.relay import records, status
from agentstate.store.connection import Store
from tests.support import OUTER_ENVIRONMENT, missing, wait_for
from tests.support.sandbox import Sandbox

PATIENCE = 90
_LOCKED_OUT = "database is locked"
eventually = partial(wait_for, timeout=PATIENCE)


def find_server():
    path = f"{OUTER_ENVIRONMENT.get('PATH', '')}:/usr/sbin:/usr/local/sbin"
    return shutil.which("nats-server", path=path) or missing("nats-server is not installed")


def free_port():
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
        self.port, self.storage = free_port(), root / "storage"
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


class Cluster:
    """Three servers. It stands in for a `Server`, with every URL in `url`."""

    def __init__(self, root):
        ports = [free_port() for _ in range(3)]
        routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports)
        self.nodes = [
            Server(
                Path(root) / f"n{number}",
                f"server_name: n{number}\n"
                f"cluster {{ name: fleet, listen: 127.0.0.1:{port}, routes: [{routes}] }}",
            )
            for number, port in enumerate(ports)
        ]
        self.url = self.urls_from(0)

    def urls_from(self, first):
        return ",".join(node.url for node in (*self.nodes[first:], *self.nodes[:first]))

    def start(self):
        for node in self.nodes:
            node.start()
        eventually(lambda: any("metadata leader" in node.log for node in self.nodes), self.tail)

    def kill(self):
        for node in self.nodes:
            node.kill()

    def tail(self):
        return "\n".join(node.tail() for node in self.nodes)

    def call(self, action):
        return next(node for node in self.nodes if node.is_running).call(action)

    def attempt(self, action):
        """`call`, or None if the cluster does not answer, as during an election."""
        try:
            return self.call(lambda jetstream: asyncio.wait_for(action(jetstream), 2))
        except (nats.errors.Error, TimeoutError):
            return None

    def stream_members(self):
        """The stream's leader and its up-to-date followers. Empty during an election."""
        if not (info := self.attempt(lambda jetstream: jetstream.stream_info("AGENTSTATE"))):
            return []
        group = info.cluster
        followers = [each.name for each in group.replicas or () if each.current]
        return [self.nodes[int(name[1:])] for name in (group.leader, *followers) if group.leader]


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

    def __init__(self, root, config="", *, cluster=False):
        self.root, self.machines = Path(root), []
        self.server = Cluster(self.root / "nats") if cluster else Server(self.root / "nats", config)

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
        last = cache(lambda subject: self.server.call(partial(_last_stored_at, subject)))
        for machine in running:
            self.eventually(lambda m=machine: _has_read(m, last))

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *_):
        for machine in self.machines:
            machine.relay.kill()
            machine.close()
        self.server.kill()


def _has_read(machine, last):
    ((shared, receipts, subject),) = machine.sql(
        "SELECT ifnull(read_to, 0), ifnull(receipts_read_to, 0), receipts FROM relay"
    )
    return subject and shared >= last(records.SHARED) and receipts >= last(subject)


async def _last_stored_at(subject, jetstream):
    try:
        message = await jetstream.get_last_msg("AGENTSTATE", subject)
    except nats.js.errors.NotFoundError:
        return 0
    return message.time.timestamp() - 2e-6  # Two parsers round nanoseconds their own ways.
