"""A hook's time while the brain's server is unwell, and a sync's time as the feed grows."""

import os
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from agentstate.brain import syncing
from agentstate.settings import Settings
from agentstate.store.connection import Store
from tests.brain.support import Feed, Server, hang
from tests.support import wait_for
from tests.support.sandbox import Sandbox

ROUNDS, PROMPTS = 5, 20
SIZES = (100, 1000, 10_000)


def prompt_times(box):
    """By the server's state. Each round starts with the feed due, so a fetch runs meanwhile."""
    samples = defaultdict(list)
    with closing(Server()) as server:
        routes = {
            "answers": server.routes["/feed"],
            "fails": lambda request: request.answer(b"", 500),
            "hangs": hang,
        }
        Feed(box).configure(BRAIN_URL=server.url, BRAIN_HTTP_TIMEOUT=1)
        box.cli("install")
        box.cli("brain", "sync")
        agent = box.session()
        for state in [*routes] * ROUNDS:
            server.routes["/feed"], fetches = routes[state], len(server.requests)
            box.sql("UPDATE feed_sources SET attempted_at = 0")
            for _ in range(PROMPTS):
                started = time.perf_counter()
                assert agent.prompt() == ""
                samples[state].append(time.perf_counter() - started)
            wait_for(lambda before=fetches: len(server.requests) > before)
            with FileLock(box.state_home / "brain.lock"):
                assert len(server.requests) == fetches + 1
    return {state: statistics.median(times) for state, times in samples.items()}


def first_sync_time(box, files):
    for number in range(files):
        Feed(box).write(number, f"Something worth knowing, number {number}.", priority=number % 9)
    box.cli("install")
    with closing(Store(str(box.state_home))) as store:
        started = time.perf_counter()
        outcome = syncing.sync_all(store, Settings(None, box.env, os.getcwd()))
        seconds = time.perf_counter() - started
    assert outcome.as_dict()["added"] == files
    return seconds


def main():
    with tempfile.TemporaryDirectory(prefix="as-bench-") as root:
        times = prompt_times(Sandbox(Path(root, "server")))
        for state, seconds in times.items():
            print(f"A prompt's hook while the server {state}: {seconds / times['answers']:.2f}x")
        samples = defaultdict(list)
        for turn, files in enumerate(SIZES * 3):
            samples[files].append(first_sync_time(Sandbox(Path(root, str(turn))), files) / files)
        costs = {files: statistics.median(each) for files, each in samples.items()}
        for files, cost in costs.items():
            ratio = cost / costs[SIZES[0]]
            print(f"A first sync of {files} files: {cost * 1000:.2f} ms a file, {ratio:.2f}x")


main()
