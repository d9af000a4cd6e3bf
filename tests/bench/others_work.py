"""Counts losses and needless denials over random calls: `python -m tests.bench.others_work`."""

import os
import sys
import tempfile
from collections import Counter
from unittest import mock

from tests.changes.simulation import Simulation
from tests.support.sandbox import Sandbox

STEPS = 100


def main(seeds=5, first=1):
    counts, losses = Counter(), 0
    for seed in range(first, first + seeds):
        with tempfile.TemporaryDirectory(prefix="as-") as root:
            box = Sandbox(root)
            with mock.patch.dict(os.environ, box.env, clear=True):
                played = Simulation(box, seed).play(STEPS)
            for line in (*played.losses, *played.needless, *box.errors()):
                print(f"seed {seed}: {line}")
            counts += played.counts
            losses += len(played.losses) + len(box.errors())
    print(f"\n{seeds * STEPS} steps, and {losses} calls that took another agent's work\n")
    print("| Calls | Passed | Denied | Asked | Stopped, but would have taken nothing |")
    print("|---|---|---|---|---|")
    for kind, name in (
        ("taking", "Discards, stashes, deletes, others"),
        ("staging", "Blanket staging"),
    ):
        cells = (counts[kind, each] for each in ("passed", "deny", "ask", "needless"))
        print(f"| {name} | {' | '.join(map(str, cells))} |")
    print(
        f"\nSuggested commands that passed: {counts['suggested', 'passed']}"
        f" of {counts['suggested', 'tried']}"
    )
    return bool(losses)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
