"""Whole-process hook time against a bare interpreter's, from one run. Exits 1 past a limit.

The limits apply to CPU time, since a busy host interrupts a long process more than a short one.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from operator import sub, truediv
from pathlib import Path

from agentstate.install import launcher
from tests.bench.history import add_history
from tests.bench.scenarios import SCENARIOS, furnish, settle
from tests.support.sandbox import Answer, Sandbox

BARE = [sys.executable, "-I", "-S", "-c", "pass"]
HISTORY_LIMIT = 1.2
MEMORY_LIMIT_MB = 20
# A child's peak memory starts from its parent's, so the parent must be a small process.
WEIGHER = """import os,sys
usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2]
print(usage.ru_maxrss / (2**20 if sys.platform == 'darwin' else 2**10), file=sys.stderr)"""


def clocks():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime, time.perf_counter()


def run(command, agent, payload):
    """The seconds of CPU and on the wall, and the answer."""
    data, env = json.dumps(payload).encode(), {**agent.box.env, **agent.env}
    started = clocks()
    done = subprocess.run(command, input=data, capture_output=True, env=env, cwd=agent.box.project)
    return list(map(sub, clocks(), started)), Answer(done.returncode, done.stdout, done.stderr)


def installed(agent, event):
    """The command that the client would run, the shell and our launcher included."""
    groups = json.loads((agent.box.config / "settings.json").read_bytes())["hooks"][event]
    return launcher.command_of(groups[0]["hooks"][0])


def others(agent):
    """What is timed beside the hooks: each one's name, limit and command."""
    command = str(Path(sys.executable).with_name("agentstate"))
    disabled = installed(agent, "PreToolUse")
    disabled[-1] = f"AGENTSTATE_DISABLE=1; {disabled[-1]}"
    return [
        ("`status --line`", 6.0, [command, "status", "--line"]),
        ("Switched off", 1.1, disabled),
    ]


def play(scenario, agent, prefix=()):
    """Returns the bare interpreter's time, the hook's, and the hook's answer."""
    payload = scenario.payload(agent)
    settle(agent.box)
    bare, _ = run(BARE, agent, payload)
    seconds, answer = run([*prefix, *installed(agent, payload["hook_event_name"])], agent, payload)
    assert scenario.check(answer) and not agent.box.errors(), (scenario.name, answer)
    agent.accept(answer)
    settle(agent.box)
    return bare, seconds, answer


def measure(agents, rounds):
    """Each time is divided by that of the bare start just before it, so load hits both alike."""
    samples = defaultdict(list)
    for _ in range(rounds):
        for scenario in SCENARIOS:
            for home, agent in agents.items():
                bare, seconds, _ = play(scenario, agent)
                samples["bare"].append(bare)
                samples[scenario.name, home].append(map(truediv, seconds, bare))
        for name, _, command in others(agents["new"]):
            bare, _ = run(BARE, agents["new"], {})
            seconds, answer = run(command, agents["new"], {})
            assert answer.returncode == 0, answer
            samples[name].append(map(truediv, seconds, bare))
    return {
        key: [*map(statistics.median, zip(*each, strict=True))] for key, each in samples.items()
    }


def report(medians, agent):
    bare = medians["bare"][0] * 1000
    print(f"Python {sys.version.split()[0]}; a bare start takes {bare:.1f} ms of CPU.\n")
    print(
        "| Hook call | CPU | Limit | Elapsed | With a long history | Memory |",
        "|---" * 6 + "|",
        sep="\n",
    )
    within = True
    for scenario in SCENARIOS:
        ratio, elapsed = medians[scenario.name, "new"]
        slowdown = medians[scenario.name, "old"][0] / ratio
        memory = float(play(scenario, agent, [*BARE[:-1], WEIGHER])[2].stderr)
        passed = ratio <= (scenario.limit or ratio) and slowdown <= HISTORY_LIMIT
        passed &= memory < MEMORY_LIMIT_MB
        within &= passed
        limit = f"{scenario.limit}x" if scenario.limit else ""
        figures = f"{ratio:.2f}x | {limit} | {elapsed:.2f}x | {slowdown:.2f} | {memory:.0f} MB"
        print(f"| {scenario.name} | {figures} |{'' if passed else ' OVER A LIMIT'}")
    for name, limit, _ in others(agent):
        ratio, elapsed = medians[name]
        within &= (passed := ratio <= limit)
        figures = f"{ratio:.2f}x | {limit}x | {elapsed:.2f}x | |"
        print(f"| {name} | {figures} |{'' if passed else ' OVER A LIMIT'}")
    return within


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--history", type=float, default=1.0, help="scale of the long history")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="as-bench-") as root:
        agents = {home: furnish(Sandbox(Path(root, home))) for home in ("new", "old")}
        add_history(agents["old"].box, agents["old"], options.history)
        measure(agents, 2)
        sys.exit(0 if report(measure(agents, options.rounds), agents["old"]) else 1)


main()
