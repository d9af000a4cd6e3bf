"""Many agents and many live broadcasts: the write lock, the file's size, and how costs grow.

Run `python -m tests.bench.scale [AGENTS BROADCASTS]`. The status is 1 if a limit is passed.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from agentstate.agents import registry
from agentstate.broadcasts import addressing, messages
from agentstate.broadcasts.drafts import Draft
from agentstate.events import Agent
from agentstate.store.connection import Store
from tests.support.sandbox import Sandbox

LOCK_MS, CRITICAL_MS, FILE_MB, TENFOLD = 250, 1000, 100, 11
READERS = 50
"""How many agents read their whole allowance of the feed, through the real hook."""


@contextmanager
def home(agents):
    """A sandbox with that many running sessions, which is also this process's environment."""
    with tempfile.TemporaryDirectory() as root, closing(Sandbox(root)) as box:
        os.environ.clear()
        os.environ.update(box.env)
        with box.store() as store, store.write():
            for number in range(agents):
                place, now = f"{box.project}/{number % 20}", time.time()
                agent = Agent(str(uuid.uuid4()), running_since=now, last_seen_at=now)
                registry.save(store, agent.replace(handle=f"s{number}", project=place))
            addressing.address_book(store, box.settings)
        yield box


@contextmanager
def lock_times():
    """The milliseconds for which each transaction of this process holds the write lock."""
    found, began, begin, end = [], {}, Store._begin, Store._end

    def timed_begin(store, *arguments, **options):
        begin(store, *arguments, **options)
        began[id(store)] = time.perf_counter()

    def timed_end(store, *arguments, **options):
        if (started := began.pop(id(store), None)) is not None:
            # The first action after a commit runs just as the lock has been let go.
            first = {None: lambda: found.append((time.perf_counter() - started) * 1e3)}
            store._after_commit = first | store._after_commit
        end(store, *arguments, **options)

    Store._begin, Store._end = timed_begin, timed_end
    try:
        yield found
    finally:
        Store._begin, Store._end = begin, end


def feed(size, edition):
    return [{"id": f"n{n}", "content": f"Note {n}, edition {edition}. " * 8} for n in range(size)]


def ms(work, clock=time.perf_counter):
    started = clock()
    work()
    return (clock() - started) * 1000


def costs(*sizes):
    """The least CPU time of each job, for each count of agents and broadcasts. They take turns."""
    best = [defaultdict(lambda: math.inf) for _ in sizes]
    with ExitStack() as stack:
        states = [stack.enter_context(home(agents)).state for agents, _ in sizes]
        for edition in range(3):
            for state, (_, broadcasts), found in zip(states, sizes, best, strict=True):
                jobs = {
                    "sync": partial(state.sync, "brain", feed(broadcasts, edition)),
                    "agents": lambda state=state: (state.agents(), state.unread()),
                    "watch": state.snapshot,
                }
                for name, job in jobs.items():
                    found[name] = min(found[name], ms(job, time.process_time))
    return best


def longest_locks(box, broadcasts):
    state = box.state
    jobs = {
        "first sync": lambda: state.sync("brain", feed(broadcasts, 0)),
        "unchanged sync": lambda: state.sync("brain", feed(broadcasts, 0)),
        "sync of a rewritten feed": lambda: state.sync("brain", feed(broadcasts, 1)),
        "freeze": lambda: state.publish("Freeze", severity="critical", hold="git push", wake=True),
        "freeze --again": lambda: state.publish("Freeze", severity="critical", again=True),
        "a session's start": lambda: box.session(inline=True),
        "subscribe": lambda: state.subscribe("ops"),
        "unsubscribe": lambda: state.unsubscribe("ops"),
        "retract": lambda: state.retract(state.latest().id),
    }
    for name, job in jobs.items():
        with lock_times() as held:
            job()
        yield f"Write lock, {name}", max(held), LOCK_MS, "ms"


def critical_during_sync(box, broadcasts):
    """The slowest of the publishes that overlap a real `brain sync` of that many files."""
    for item in feed(broadcasts, 2):
        box.write(box.state_home / "brain-feed" / f"{item['id']}.md", item["content"])
    command = [sys.executable, "-m", "agentstate", "brain", "sync"]
    times = []
    with subprocess.Popen(command, env=box.env, stdout=subprocess.DEVNULL) as sync:
        while sync.poll() is None:
            times.append(ms(lambda: box.state.publish("Stop", severity="critical")))
    assert sync.returncode == 0
    return max(times)


def megabytes(box):
    ((pages,),), ((size,),) = box.sql("PRAGMA page_count"), box.sql("PRAGMA page_size")
    return pages * size / 1e6


def file_sizes(agents, broadcasts):
    with home(agents) as box:
        box.state.sync("brain", feed(broadcasts, 0))
        before = megabytes(box)
        assert sum(box.state.unread().values()) == agents * broadcasts
        for _ in range(READERS):
            agent = box.session(inline=True)
            while agent.prompt():
                pass
        growth = (megabytes(box) - before) / READERS
    yield "File, with a feed unread", before, FILE_MB, "MB"
    yield f"File, with it read (from {READERS} agents)", before + growth * agents, FILE_MB, "MB"
    with home(agents) as box, box.store() as store:
        with store.write():
            book, now = addressing.address_book(store, box.settings), time.time()
            for number in range(broadcasts):
                draft = Draft(f"Message {number}", fixed_at=now if number % 2 else None)
                addressing.spread(store, messages.insert(store, draft, now), book, now)
        assert sum(box.state.unread().values()) == agents * broadcasts
        yield "File, with the operator's unread", megabytes(box), FILE_MB, "MB"


def measurements(agents, broadcasts):
    with home(agents) as box:
        yield from longest_locks(box, broadcasts)
    with home(agents) as box:
        slowest = critical_during_sync(box, broadcasts)
        yield "Critical broadcast during a sync", slowest, CRITICAL_MS, "ms"
    yield from file_sizes(agents, broadcasts)
    full, *tenths = costs(
        (agents, broadcasts), (agents // 10, broadcasts), (agents, broadcasts // 10)
    )
    for what, tenth in zip(("agents", "broadcasts"), tenths, strict=True):
        for name, cost in full.items():
            yield f"{name} ({cost:.0f} ms), for 10x the {what}", cost / tenth[name], TENFOLD, "x"


def main(agents=2000, broadcasts=1000):
    print(f"{agents} agents, {broadcasts} live broadcasts")
    over = False
    for name, value, limit, unit in measurements(agents, broadcasts):
        over |= value > limit
        mark = "  OVER" if value > limit else ""
        print(f"{name:48}{value:8.1f} {unit:3} limit {limit}{mark}", flush=True)
    return int(over)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
