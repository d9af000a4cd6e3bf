"""The soak. Prints its figures and whatever the checker found, and exits 1 if that is anything."""

import argparse
import os
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from tests.faults.machine import Machine
from tests.faults.network import Network
from tests.faults.soak import Soak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=100_000, help="hook runs while faults last")
    parser.add_argument("--recipients", type=int, default=200)
    parser.add_argument("--machines", type=int, default=2, help="more than one need a relay each")
    parser.add_argument("--launched", type=float, default=0.01, help="the share that are not forks")
    parser.add_argument(
        "--weaken",
        choices=("reserve", "gate", "processes"),
        help="reserve with no transaction, or have commands overlook deferred events or processes",
    )
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.unshared:
        again = [sys.executable, "-m", __package__, *sys.argv[1:], "--unshared"]
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", *again])

    started = time.monotonic()
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="as-soak-")))
        machines = [
            stack.enter_context(
                closing(
                    Machine(root, f"m{number}", weaken=options.weaken, launched=options.launched)
                )
            )
            for number in range(options.machines)
        ]
        network = stack.enter_context(Network(root)) if len(machines) > 1 else None
        for machine in machines if network else ():
            network.join(machine)
        soak = Soak(machines, network, options.seed, options.runs, options.recipients)
        soak.run(sabotage=options.weaken not in ("reserve", "processes"))  # Those need no fault.
        soak.drain()
        problems, figures = list(soak.problems()), soak.figures()
    figures["seconds"] = round(time.monotonic() - started)
    for name, number in figures.items():
        print(f"{name}: {number}")
    print(*problems[:30], f"violations: {len(problems)}", sep="\n")
    sys.exit(bool(problems))


main()
