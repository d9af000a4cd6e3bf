"""What owners and stand-ins cost among 2,000 processes. Exits 1 past a limit.

Kills are only judged. Run it as `python -m tests.bench.processes [ROUNDS]`.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import closing

from tests.processes.machine import Machine
from tests.support.sandbox import Sandbox

PROCESSES = 2000
KILL_LIMIT_MS, STAND_IN_LIMIT_MS = 200, 5


def childrens_time():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(samples, name, function, *arguments, **options):
    started = childrens_time()
    result = function(*arguments, **options)
    samples[name].append(1000 * (childrens_time() - started))
    return result


def measure(machine, rounds):
    box, samples = machine.box, defaultdict(list)
    billing, search = machine.agent("billing"), machine.agent("search")
    pid, port = billing.serve("web")
    crowd = f"for each in $(seq {PROCESSES // 2}); do {machine.pause} >/dev/null & done"
    billing.run(crowd)
    machine.start(["sh", "-c", crowd]).wait()
    kills = {
        "`ls`, for comparison": "ls",
        "`kill PID`": f"kill {pid}",
        "`pkill -f NAME`": f"pkill -f {machine.program}",
        "`lsof -ti:PORT \\| xargs kill`": f"lsof -ti:{port} | xargs kill",
        "`ps aux \\| grep NAME`, into `kill`": (
            f"ps aux | grep {machine.program} | awk '{{print $2}}' | xargs kill"
        ),
        "`pkill -f` of all 2,000": f"pkill -f '{machine.pause}'",
    }
    box.state.publish("Deploy freeze", hold=["git push"])
    paths = {"plain": box.env["PATH"], "held": f"{box.state_home}/path:{box.env['PATH']}"}
    for _ in range(rounds):
        for name, command in kills.items():
            call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "t"}
            data = json.dumps(search.hooks.payload("PreToolUse", **call)).encode()
            answer = timed(samples, name, box.hook, data, env=search.hooks.env)
            assert answer.verdict == (None if command == "ls" else "deny"), answer
        timed(samples, "`agentstate processes`", box.cli, "processes")
        for name, path in [*paths.items()] * 10:
            options = {"env": {**box.env, "PATH": path}, "cwd": box.project, "check": True}
            timed(samples, name, subprocess.run, ["git", "status", "-s"], **options)
    return {name: statistics.median(values) for name, values in samples.items()}


def main(rounds=9):
    with tempfile.TemporaryDirectory(prefix="as-bench-") as root:
        box = Sandbox(root)
        os.environ.clear(), os.environ.update(box.env)
        with closing(Machine(box)) as machine:
            medians = measure(machine, rounds)
    added, listing = medians.pop("held") - medians.pop("plain"), "`agentstate processes`"
    print("| | CPU time | Limit |\n|---|---|---|")
    for name, value in medians.items():
        print(f"| {name} | {value:.0f} ms | {f'{KILL_LIMIT_MS} ms' * ('kill' in name)} |")
    print(f"| Added to `git status` by its stand-in | {added:.1f} ms | {STAND_IN_LIMIT_MS} ms |")
    del medians[listing]
    return int(max(medians.values()) > KILL_LIMIT_MS or added > STAND_IN_LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
