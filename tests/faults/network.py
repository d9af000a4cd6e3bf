"""What joins the soak's machines: a NATS server, and a relay on each that is kept running."""

import contextlib
import threading
import time

from tests.support.nats import Fleet, Relay


class Network(Fleet):
    _relays = threading.RLock()

    def join(self, machine):
        machine.relay = Relay(machine.box, self.server.url)
        machine.relay.argv = machine.argv("relay", "--url", self.server.url)
        self.machines.append(machine)
        machine.relay.start()
        machine.stop_relay = lambda: self._without_relay(machine)

    @contextlib.contextmanager
    def _without_relay(self, machine):
        with self._relays:
            machine.relay.kill()
            yield
            self.revive()

    def revive(self):
        """As a service manager would."""
        with self._relays:
            for machine in self.machines:
                if not machine.relay.is_running:
                    machine.relay.start(wait=False)

    @contextlib.contextmanager
    def killed_server(self, _):
        self.server.kill()
        yield
        self.server.start()

    @contextlib.contextmanager
    def killed_relay(self, random):
        with self._relays:
            random.choice(self.machines).relay.kill()
        yield

    def sabotage(self, random, done, tally):
        for fault in (self.killed_server, self.killed_relay, self.killed_relay):
            with fault(random):
                time.sleep(random.uniform(0.3, 3.0))
            tally[fault.__name__.replace("_", " ")] += 1
            self.revive()
            if done.wait(random.uniform(4.0, 16.0)):
                return

    def settle(self):
        self.revive()
        super().settle()
