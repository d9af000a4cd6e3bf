"""Whole-process hook time against a bare interpreter's, from one run. Exits 1 past a limit."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from agentstate.install import launcher
from tests.bench.history import add_history
from tests.bench.scenarios import SCENARIOS, furnish
from tests.support.sandbox import Answer, Sandbox

BARE = [sys.executable, "-I", "-S", "-c", "pass"]
HISTORY_LIMIT = 1.2
MEMORY_LIMIT_MB = 20
# A child's peak memory starts from its parent's, so the parent must be a small process.
WEIGHER = """import os,sys
usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2]
print(usage.ru_maxrss / (2**20 if sys.platform == 'darwin' else 2**10), file=sys.stderr)"""


def run(command, agent, payload):
    data, env = json.dumps(payload).encode(), {**agent.box.env, **agent.env}
    started = time.perf_counter()
    done = subprocess.run(command, input=data, capture_output=True, env=env, cwd=agent.box.project)
    return time.perf_counter() - started, Answer(done.returncode, done.stdout, done.stderr)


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
    bare, _ = run(BARE, agent, payload)
    seconds, answer = run([*prefix, *installed(agent, payload["hook_event_name"])], agent, payload)
    assert scenario.check(answer) and not agent.box.errors(), (scenario.name, answer)
    agent.accept(answer)
    return bare, seconds, answer


def measure(agents, rounds):
    """Every scenario and home takes a turn in each round, so that drift hits them alike."""
    samples = defaultdict(list)
    for _ in range(rounds):
        for scenario in SCENARIOS:
            for home, agent in agents.items():
                bare, seconds, _ = play(scenario, agent)
                samples["bare"].append(bare)
                samples[scenario.name, home].append(seconds)
        for name, _, command in others(agents["new"]):
            seconds, answer = run(command, agents["new"], {})
            assert answer.returncode == 0, answer
            samples[name].append(seconds)
    return {key: statistics.median(values) for key, values in samples.items()}


def report(medians, agent):
    print(f"Python {sys.version.split()[0]}; a bare start takes {medians['bare'] * 1000:.1f} ms.\n")
    print("| Hook call | Time | Limit | With a long history | Memory |\n|---|---|---|---|---|")
    within = True
    for scenario in SCENARIOS:
        ratio = medians[scenario.name, "new"] / medians["bare"]
        slowdown = medians[scenario.name, "old"] / medians[scenario.name, "new"]
        memory = float(play(scenario, agent, [*BARE[:-1], WEIGHER])[2].stderr)
        passed = ratio <= (scenario.limit or ratio) and slowdown <= HISTORY_LIMIT
        passed &= memory < MEMORY_LIMIT_MB
        within &= passed
        limit = f"{scenario.limit}x" if scenario.limit else ""
        figures = f"{ratio:.2f}x | {limit} | {slowdown:.2f} | {memory:.0f} MB"
        print(f"| {scenario.name} | {figures} |{'' if passed else ' OVER A LIMIT'}")
    for name, limit, _ in others(agent):
        within &= (passed := (ratio := medians[name] / medians["bare"]) <= limit)
        print(f"| {name} | {ratio:.2f}x | {limit}x | | |{'' if passed else ' OVER A LIMIT'}")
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
