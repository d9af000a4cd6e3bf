"""The bytes that a server moves while each agent of a fleet reads ten broadcasts.

It prints one number. `tests.bench.cluster` runs it in this tree and in one of release 0.1.0, so it
uses only the test support that both have.
"""

import json
import os
import socket
import sys
import tempfile
from http.client import HTTPConnection

from tests.support.nats import Fleet, eventually

AGENTS = BROADCASTS = 10


def bytes_moved(port):
    """Payloads in and out, by the server's own count."""
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/varz")
    counters = json.load(connection.getresponse())
    return counters["in_bytes"] + counters["out_bytes"]


def main(size):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        tempfile.TemporaryDirectory(prefix="as-") as root,
        Fleet(root, f"http: 127.0.0.1:{port}") as fleet,
    ):
        os.environ.clear()  # Or a benchmark that an agent runs would publish as that agent.
        machines = [fleet.machine(f"m{number}", start=False) for number in range(size)]
        for machine in machines:
            machine.relay.start(wait=False)
        eventually(lambda: all(machine.relay.READY in machine.relay.log for machine in machines))
        before = bytes_moved(port)
        agents = [machine.session(inline=True) for machine in machines for _ in range(AGENTS)]
        fleet.settle()
        for number in range(BROADCASTS):
            machines[0].state.publish(f"Notice {number}: the schema has changed, so migrate.")
        fleet.settle()
        for agent in agents:
            assert agent.prompt().count("Notice") == BROADCASTS
        seen = "SELECT count(*) FROM receipts WHERE state = 'seen'"
        fleet.eventually(lambda: machines[0].sql(seen) == [(len(agents) * BROADCASTS,)])
        fleet.settle()
        print(bytes_moved(port) - before)


if __name__ == "__main__":
    main(int(sys.argv[1]))
