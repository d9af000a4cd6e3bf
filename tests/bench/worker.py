"""One worker's memory and speed over 100,000 events. Exits 1 past a limit."""

import argparse
import statistics
import sys
import tempfile
import time

import psutil

from tests.bench.scenarios import SCENARIOS, furnish
from tests.support import wait_for
from tests.support.sandbox import Sandbox
from tests.support.worker import Shim

MEMORY_LIMIT_MB = 30
GROWTH_LIMIT_MB = 1
"""Over the second half. SQLite's page cache fills during the first."""
STEPS = 10
NEWS_EVERY = 500
"""Calls."""


def calls(agent):
    """Each call's three events, with an id and a path that no other call has."""
    usual = [each.payload(agent) for each in SCENARIOS if each.name.startswith(("Bash", "Edit"))]
    for number in range(sys.maxsize):
        call = {**usual[number % len(usual)], "tool_use_id": f"toolu_{number}"}
        if number % 2:
            call.update(tool_name="Bash", tool_input={"command": f"make > out/{number}.txt"})
        if number % NEWS_EVERY == 0:
            agent.box.state.publish(f"News number {number}")
        ended = {key: call[key] for key in ("tool_name", "tool_input", "tool_use_id")}
        yield call
        yield {**call, "hook_event_name": "BeforeToolRun"}
        yield agent.payload("PostToolBatch", tool_calls=[{**ended, "tool_response": "x" * 2000}])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000)
    each_step = parser.parse_args().events // STEPS
    with tempfile.TemporaryDirectory() as root:
        agent = furnish(Sandbox(root))
        events, sizes = calls(agent), []
        agent.tool("Bash", command="git push")  # The rules are cached by now in any real home.
        print("| Events | Memory | Median answer | 99th percentile |\n|---|---|---|---|")
        with Shim(agent.box) as shim:
            process = psutil.Process(shim.process.pid)
            for step in range(1, STEPS + 1):
                times = []
                for _, payload in zip(range(each_step), events, strict=False):
                    started = time.perf_counter()
                    answer = shim.ask(payload)
                    times.append((time.perf_counter() - started) * 1000)
                    agent.accept(answer)
                sizes.append(process.memory_info().rss / 2**20)
                median, high = statistics.median(times), statistics.quantiles(times, n=100)[-1]
                row = f"{sizes[-1]:.1f} MB | {median:.2f} ms | {high:.1f} ms"
                print(f"| {step * each_step:,} | {row} |", flush=True)
            wait_for(lambda: not process.children())  # The last look runs git.
            assert agent.box.errors() == []
        agent.box.close()
    assert agent.everything.count("News number") >= each_step * STEPS // 3 // NEWS_EVERY
    sys.exit(max(sizes) > MEMORY_LIMIT_MB or sizes[-1] - sizes[STEPS // 2] > GROWTH_LIMIT_MB)


main()
