"""The time that hooks add to a tool call in the real interactive client. Exits 1 past the limit.

Every variant has a session open, and the model lets one of them make one call at a time. A call is
timed from the model's answer to the client's next request.
"""

import argparse
import queue
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing

from tests.bench.scenarios import furnish
from tests.e2e.claude import Claude, install_worker
from tests.e2e.model import bash, tool
from tests.support.sandbox import Sandbox

LIMIT = 1.2
"""For the worker, as a multiple of what two hooks that do nothing add."""
WARM_UP = 5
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
        self.claude, self._asked, self._answers = Claude(box), queue.Queue(), queue.Queue()
        subprocess.run(["git", "init", "-q"], cwd=box.project, env=box.env, check=True)
        box.write("src/app.py", "")
        if name == FLOOR:
            self.claude.configure(hooks={"PreToolUse": "/bin/true", "PostToolBatch": "/bin/true"})
        elif name != NONE:
            self._turn_everything_on()
        if name == WORKER:
            install_worker(box)

    def _turn_everything_on(self):
        """Feeds, guards, rules, a hold, a lock, and another agent with a claim and an edit."""
        self.box.write(self.box.state_home / "config.toml", RULES)
        other = furnish(self.box)
        other.run("claim", "docs/**")
        edit = {"tool_name": "Write", "tool_input": {"file_path": "src/app.py"}}
        other.event("PreToolUse", **edit, tool_use_id="toolu_1")
        self.box.write("src/app.py", "pass")
        other.event("PostToolBatch", tool_calls=[{**edit, "tool_use_id": "toolu_1"}])

    def start(self, turns):
        def turn(_):
            self._asked.put(time.perf_counter())
            return self._answers.get()

        self.claude.open("--allowedTools", "Bash,Write", main=[turn] * (turns + 1)).type("go")
        self._asked.get(timeout=60)

    def time(self, call):
        time.sleep(0.03)  # The last session to move is still drawing its screen.
        started = time.perf_counter()
        self._answers.put(call)
        return (self._asked.get(timeout=60) - started) * 1000

    def check(self, name, rounds):
        """The calls ran, and were seen by agentstate if it was there."""
        assert len(list(self.box.project.glob("src/*.py"))) == rounds + 1, name
        assert self.box.errors() == []
        if name in (SCRIPTS, WORKER):
            self.time(bash("echo 1 || terraform apply"))
            assert "HOLD: Infrastructure freeze" in self.claude.model.seen(), name

    def close(self):
        self._answers.put("done")
        self.claude.close()


def measure(rounds):
    with ExitStack() as stack:
        variants = {}
        for name in (NONE, FLOOR, SCRIPTS, WORKER):
            root = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            variants[name] = stack.enter_context(closing(Variant(name, root)))
            variants[name].start(rounds * len(CALLS) + 1)
        times = {(call, name): [] for call in CALLS for name in variants}
        for number in range(rounds):
            for call, name in random.sample(list(times), len(times)):
                variant = variants[name]
                times[call, name].append(variant.time(CALLS[call](variant.box, number)))
        for name, variant in variants.items():
            variant.check(name, rounds)
    return {key: statistics.median(values[WARM_UP:]) for key, values in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    medians = measure(parser.parse_args().rounds + WARM_UP)
    print(f"| Call | {NONE} | {FLOOR} | {SCRIPTS} | {WORKER} |\n|---|---|---|---|---|")
    worst = 0
    for call in CALLS:
        bare = medians[call, NONE]
        added = {name: medians[call, name] - bare for name in (FLOOR, SCRIPTS, WORKER)}
        cells = (f"+{ms:.1f} ms ({ms / added[FLOOR]:.2f}x)" for ms in added.values())
        print(f"| {call} | {bare:.1f} ms | {' | '.join(cells)} |")
        worst = max(worst, added[WORKER] / added[FLOOR])
    sys.exit(worst > LIMIT)


main()
