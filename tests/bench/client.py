"""The time that hooks add to a tool call in the real interactive client. Exits 1 past the limit.

Every variant has a session open, and they take short turns in a shuffled order. A call is timed
from the model's reply to its next request.
"""

import argparse
import itertools
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

from tests.bench.scenarios import furnish
from tests.e2e.claude import Claude, install_worker
from tests.e2e.model import bash, tool
from tests.support import wait_for
from tests.support.sandbox import Sandbox

LIMIT = 0.75
"""For the worker's median, over what two hooks that do nothing add. hcom adds twice this."""
EACH_TURN = 6
"""Calls of each kind."""
THINKING = 0.1
UNFINISHED = "journal/queue/*/*"
"""A reply waits that many seconds, and for these looks. A real model takes longer."""
NONE, FLOOR, SCRIPTS, WORKER = "no hooks", "two /bin/true hooks", "script hooks", "the worker"
RULES = """
[[locks]]
name = "devdb"
commands = ["make migrate"]

[[tiers]]
id = "prod-apply"
pattern = "terraform (apply|import)"
tier = "T3"
description = "Production changes go through CI"
"""
CALLS = {
    "`echo 1`": lambda box, number: bash("echo 1"),
    "A pipeline into a file": lambda box, number: bash("ls src 2>&1 | tail -5 > out.txt"),
    "Write": lambda box, number: tool(
        "Write", file_path=str(box.project / "src" / f"{number}.py"), content="pass"
    ),
}


class Variant:
    def __init__(self, name, root):
        self.box = box = Sandbox(root)
        self.claude, self._numbers = Claude(box), itertools.count()
        subprocess.run(["git", "init", "-q"], cwd=box.project, env=box.env, check=True)
        box.write("src/app.py", "")
        if name == FLOOR:
            self.claude.configure(hooks={"PreToolUse": "/bin/true", "PostToolBatch": "/bin/true"})
        elif name != NONE:
            self._turn_everything_on()
        if name == WORKER:
            install_worker(box)
        self._terminal = self.claude.open("--allowedTools", "Bash,Write")

    def _turn_everything_on(self):
        """Feeds, guards, rules, a hold, a lock, and another agent with a claim and an edit."""
        self.box.write(self.box.state_home / "config.toml", RULES)
        other = furnish(self.box)
        other.run("claim", "docs/**")
        edit = {"tool_name": "Write", "tool_input": {"file_path": "src/app.py"}}
        other.event("PreToolUse", **edit, tool_use_id="toolu_1")
        self.box.write("src/app.py", "pass")
        other.event("PostToolBatch", tool_calls=[{**edit, "tool_use_id": "toolu_1"}])

    def turn(self, calls):
        """The milliseconds that each call took. One more goes first, while the prompt settles."""
        model, last_word = self.claude.model, f"finished {next(self._numbers)}."
        model.requests.clear()
        replied = []

        def think(call, _):
            time.sleep(THINKING)
            wait_for(lambda: not any(self.box.state_home.glob(UNFINISHED)))
            replied.append(time.time())
            return call

        model.scripts["main"] = [bash("echo 0"), *(partial(think, c) for c in calls), last_word]
        self._terminal.type(f"go {next(self._numbers)}.")
        wait_for(lambda: not model.scripts["main"])
        self._terminal.wait(last_word)
        wait_for(lambda: "esc to interrupt" not in self._terminal.screen())
        return [(then.at - at) * 1000 for at, then in zip(replied, model.to()[2:], strict=True)]

    def times(self, kinds):
        calls = [CALLS[kind](self.box, next(self._numbers)) for kind in kinds]
        return zip(kinds, self.turn(calls), strict=True)

    def check(self, name, writes):
        """The calls ran, and agentstate was watching if it was there."""
        assert len(list(self.box.project.glob("src/[0-9]*.py"))) == writes, name
        self.turn([bash("echo 1 || terraform apply")])
        is_held = "HOLD: Infrastructure freeze" in self.claude.model.seen()
        assert (is_held, self.box.errors()) == (name in (SCRIPTS, WORKER), []), name


def measure(rounds):
    """The times of each kind of call and variant. A first round warms them up."""
    with ExitStack() as stack:
        variants = {}
        for name in (NONE, FLOOR, SCRIPTS, WORKER):
            root = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            variants[name] = Variant(name, root)
            stack.callback(variants[name].claude.close)
        samples = defaultdict(list)
        for _ in range(1 + rounds):
            kinds = random.sample(list(CALLS) * EACH_TURN, len(CALLS) * EACH_TURN)
            for name in random.sample(list(variants), len(variants)):
                for kind, milliseconds in variants[name].times(kinds):
                    samples[kind, name].append(milliseconds)
        for name, variant in variants.items():
            variant.check(name, (1 + rounds) * EACH_TURN)
    return {key: values[EACH_TURN:] for key, values in samples.items()}


def report(samples, percentile):
    """Returns the worker's worst ratio."""
    times = {
        key: statistics.quantiles(each, n=100)[percentile - 1] for key, each in samples.items()
    }
    print(f"| Percentile {percentile} | {NONE} | {FLOOR} | {SCRIPTS} | {WORKER} |\n{'|---' * 5}|")
    worst = 0
    for call in CALLS:
        bare = times[call, NONE]
        added = {name: times[call, name] - bare for name in (FLOOR, SCRIPTS, WORKER)}
        cells = (f"+{ms:.1f} ms ({ms / added[FLOOR]:.2f}x)" for ms in added.values())
        print(f"| {call} | {bare:.1f} ms | {' | '.join(cells)} |")
        worst = max(worst, added[WORKER] / added[FLOOR])
    return worst


def main():
    """The tenth percentile shows the calls that a busy host left alone."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    samples = measure(parser.parse_args().rounds)
    worst = report(samples, 50)
    report(samples, 10)
    sys.exit(worst > LIMIT)


main()
