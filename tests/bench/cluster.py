"""A fleet under strain: a server's death, a flood of receipts, its traffic, and a 0.1.0 relay.

Real servers and relays run on loopback. The last two parts take release 0.1.0 from the git history.
Exits 1 past a limit.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tests.release.building import COMMITS, check_out
from tests.support.nats import PATIENCE, Fleet

FAILOVER_LIMIT = 10.0
FLOOD_LIMIT = 1.0
TRAFFIC_LIMIT = 1 / 5
ROOT = Path(__file__).parents[2]
ENVIRONMENT = dict(os.environ)


def seconds_until(check, started):
    while not check():
        assert time.monotonic() - started < PATIENCE, "it never happened"
        time.sleep(0.005)
    return time.monotonic() - started


def freeze(sender, receivers, text):
    """Publish a hold. Returns the seconds until every receiver's file has it."""
    started = time.monotonic()
    held = sender.state.publish(text, severity="critical", hold="git push")
    query = "SELECT 1 FROM live_broadcasts WHERE id = ?"
    return seconds_until(lambda: all(each.sql(query, held.id) for each in receivers), started)


def have_read_stream(machines, since):
    query = "SELECT 1 FROM relay WHERE read_to > ? AND error IS NULL"
    return all(machine.sql(query, since) for machine in machines)


def node_deaths(root, options):
    """Each server is killed in turn, and then the stream's leader hangs with its sockets open."""
    print("| Server | Freeze arrives | Stored | All relays in step |\n|---|---|---|---|")
    with Fleet(root, cluster=True) as fleet:
        cluster, worst = fleet.server, 0.0
        machines = [fleet.machine(name, url=cluster.urls_from(n)) for n, name in enumerate("abc")]
        for turn in range(4):
            members = fleet.eventually(
                lambda: len(found := cluster.stream_members()) == 3 and found
            )
            node = cluster.nodes[turn] if turn < 3 else members[0]
            for place, machine in enumerate(machines):  # So that each server has one relay.
                if machine.status().server != cluster.nodes[place].url:
                    machine.relay.restart()
            fleet.eventually(lambda: all(each.status().connected for each in machines))
            sender, started = machines[turn % 3], time.monotonic()
            killed_at = time.time()
            node.process.send_signal(signal.SIGKILL if turn < 3 else signal.SIGSTOP)
            arrived = freeze(sender, machines, f"Freeze {turn}")
            stored = seconds_until(lambda s=sender: not s.status().outbox, started)
            in_step = seconds_until(partial(have_read_stream, machines, killed_at), started)
            role = "leader" if node is members[0] else "follower"
            fate = "killed" if turn < 3 else "hung"
            print(f"| {role}, {fate} | {arrived:.2f} s | {stored:.1f} s | {in_step:.1f} s |")
            worst = max(worst, arrived)
            node.restart()
    return worst < FAILOVER_LIMIT


def flood(root, options):
    """Holds go each way while one machine reports its agents' receipts to the other."""
    with Fleet(root) as fleet:
        a, b = fleet.machine("a"), fleet.machine("b")
        for _ in range(100):
            b.session(inline=True)
        b.relay.stop()
        for number in range(options.receipts // 100):
            b.state.publish(f"Notice {number}")
        b.relay.start()
        fleet.eventually(lambda: a.sql("SELECT 1 FROM receipts LIMIT 1"))
        times = []
        while len(times) < 10 and (waiting := b.status().outbox) > options.receipts / 10:
            times += (freeze(a, [b], f"In {waiting}"), freeze(b, [a], f"Out {waiting}"))
    assert times, "the flood was over too soon: raise --receipts"
    print(
        f"The slowest of {len(times)} holds, in {options.receipts:,} receipts: {max(times):.2f} s"
    )
    return max(times) < FLOOD_LIMIT


@contextmanager
def old_release():
    with tempfile.TemporaryDirectory(prefix="as-") as root:
        yield check_out(COMMITS["0.1.0"], Path(root, "tree"))


def traffic(root, options):
    def measure(tree):
        command = [sys.executable, ROOT / "tests/bench/traffic.py", str(options.machines)]
        environment = {**ENVIRONMENT, "PYTHONPATH": str(tree)}
        return int(subprocess.check_output(command, cwd=tree, env=environment))

    with old_release() as tree:
        old, new = measure(tree), measure(ROOT)
    print(
        f"{options.machines} machines x 10 agents x 10 broadcasts: {new / 1e6:.1f} MB,"
        f" {new / old:.2f} of 0.1.0's {old / 1e6:.1f} MB"
    )
    return new / old <= TRAFFIC_LIMIT


def old_relay(root, options):
    """A relay that meets one of release 0.1.0 says so."""
    with old_release() as tree, Fleet(root) as fleet:
        new, old = fleet.machine("new"), fleet.machine("old", start=False)
        old.relay.env = {**old.relay.env, "PYTHONPATH": str(tree)}
        old.relay.argv.insert(1, "-P")
        old.relay.start()
        fleet.eventually(lambda: "old runs an older agentstate" in new.relay.log)
    print("The relay named the machine that runs 0.1.0.")
    return True


PARTS = {"deaths": node_deaths, "flood": flood, "traffic": traffic, "old-relay": old_relay}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.cluster", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    parser.add_argument("--receipts", type=int, default=20_000, help="the size of the flood")
    parser.add_argument("--machines", type=int, default=20, help="for the traffic")
    options, missed = parser.parse_args(), []
    os.environ.clear()  # Or a benchmark that an agent runs would publish as that agent.
    for name in options.only or PARTS:
        with tempfile.TemporaryDirectory(prefix="as-") as root:
            if not PARTS[name](root, options):
                missed.append(name)
        print(flush=True)
    if missed:
        sys.exit(f"Past the limit: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
