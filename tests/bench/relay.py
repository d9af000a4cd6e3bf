"""From a publish on one machine to the file on another, and the relays' memory under load.

Three homes, each with a relay and three agents, share one server on loopback. Exits 1 past a limit.
"""

import argparse
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing

from tests.support.nats import PATIENCE, Fleet

LATENCY_LIMIT_MS = 250
MEMORY_LIMIT_MB = 80
GROWTH_LIMIT_MB = 3
"""Over the second half of the run. In the first, SQLite's page cache is still filling."""
AGENTS = 3
CHECKPOINTS = 8
BODY = "The schema has changed, so run the migrations before the tests. " * 3


def latencies(sender, receiver, samples):
    """In milliseconds, from before the call to `publish` until the receiver's file has the row."""
    chance, found = random.Random(0), []
    with closing(sqlite3.connect(receiver.database, timeout=PATIENCE)) as database:
        for number in range(samples):
            time.sleep(chance.uniform(0, 0.05))  # Out of step with the relay's own polling.
            started = time.perf_counter()
            entry = sender.state.publish(f"{BODY}{number}", ttl=30)
            while not database.execute(
                "SELECT 1 FROM broadcasts WHERE id = ?", (entry.id,)
            ).fetchall():
                assert time.perf_counter() - started < PATIENCE, sender.relay.tail()
                time.sleep(0.001)
            found.append((time.perf_counter() - started) * 1000)
    return found


def resident_mb(machine):
    command = ["ps", "-o", "rss=", "-p", str(machine.relay.process.pid)]
    return int(subprocess.check_output(command)) / 1024


def memory_under_load(fleet, agents, total):
    """Yields the broadcasts so far and each relay's memory, while every machine publishes."""
    yield 0, [resident_mb(machine) for machine in fleet.machines]
    for number in range(1, total + 1):
        fleet.machines[number % 3].state.publish(f"{number} {BODY}", ttl=30)
        if number % 5 == 0:
            agents[number // 5 % len(agents)].prompt()
        if number % (total // CHECKPOINTS) == 0:
            fleet.settle()
            yield number, [resident_mb(machine) for machine in fleet.machines]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.relay", description=__doc__)
    parser.add_argument("--samples", type=int, default=1000, help="broadcasts to time")
    parser.add_argument("--load", type=int, default=4000, help="broadcasts to weigh memory over")
    options = parser.parse_args()
    if options.samples < 2 or options.load < CHECKPOINTS:
        parser.error(f"--samples must be 2 or more, and --load {CHECKPOINTS} or more")

    with tempfile.TemporaryDirectory(prefix="as-") as root, Fleet(root) as fleet:
        os.environ.clear()  # Or a benchmark that an agent runs would publish as that agent.
        a, b, _ = (fleet.machine(name) for name in "abc")
        agents = [each.session(inline=True) for each in fleet.machines for _ in range(AGENTS)]
        fleet.settle()

        times = latencies(a, b, options.samples)
        cuts = statistics.quantiles(times, n=100, method="inclusive")
        print(
            f"Publish to remote file, {len(times)} broadcasts, limit {LATENCY_LIMIT_MS} ms at p99:"
        )
        print("\n| p50 | p90 | p99 | Worst |\n|---|---|---|---|")
        print("|", *(f"{ms:.0f} ms |" for ms in (cuts[49], cuts[89], cuts[98], max(times))))

        print(f"\nResident memory, limit {MEMORY_LIMIT_MB} MB:")
        print("\n| Broadcasts | Seconds | Relay a | Relay b | Relay c |\n|---|---|---|---|---|")
        started, peaks = time.monotonic(), []
        for number, sizes in memory_under_load(fleet, agents, options.load):
            cells = (f"{size:.1f} MB |" for size in sizes)
            print(f"| {number} | {time.monotonic() - started:.0f} |", *cells, flush=True)
            peaks.append(max(sizes))

    limits = {
        "latency": cuts[98] < LATENCY_LIMIT_MS,
        "memory": max(peaks) < MEMORY_LIMIT_MB,
        "memory growth": peaks[-1] - peaks[len(peaks) // 2] < GROWTH_LIMIT_MB,
    }
    if missed := [name for name, is_met in limits.items() if not is_met]:
        sys.exit(f"Past the limit: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
