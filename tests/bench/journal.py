"""What the journal costs: `python -m tests.bench.journal calls FILES`, or `... day [EDITS]`.

`calls` times the journal's code on the path of each call in a real worker, any wait for a look
included, with a model that takes 1 s to reply. `day` has twelve agents edit copies of Python's own
library modules, and weighs the home.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from pathlib import Path
from unittest import mock

from agentstate.install import launcher
from agentstate.journal import queue
from tests.bench.big_repository import build
from tests.bench.undo import scratch
from tests.changes.scene import Repository
from tests.support.worker import Shim

ROUNDS, THINKING = 9, 1.0
CALL_LIMIT_MS, DAY_LIMIT_MB = 2, 100
TIMERS = """import time
from agentstate.hook import reach
from agentstate.hook.handlers import journal
def timed(real):
    def function(*arguments):
        started, result = time.perf_counter(), real(*arguments)
        seconds = time.perf_counter() - started
        with open({log!r}, "a") as log:
            print(seconds, file=log)
        return result
    return function
reach.located = timed(reach.located)
for name in ("protect", "before_call", "after_event", "show_warnings"):
    setattr(journal, name, timed(getattr(journal, name)))
"""


def worker(box, prelude):
    command, start = list(launcher.argv("worker:claude")), f"{launcher.MARKER}.main()"
    place = command.index("-c") + 1
    command[place] = command[place].replace(start, prelude + start)
    with mock.patch.object(launcher, "argv", return_value=command):
        return Shim(box)


def timed_call(shim, agent, tool, tool_input, act):
    """The milliseconds for which the client waits, before and after the call."""
    call = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": uuid.uuid4().hex}
    waited = 0.0
    for event, fields in (("PreToolUse", call), ("PostToolBatch", {"tool_calls": [call]})):
        started = time.perf_counter()
        assert shim.ask(agent.payload(event, **fields)).verdict is None
        waited += time.perf_counter() - started
        if event == "PreToolUse":
            act()
    return waited * 1000


def calls(box, files="3000"):
    repo = build(box, int(files))
    repo.sh("for n in $(seq 20); do echo dirty >> pkg0/mod0/file$n.py; done")

    def append(name):
        with (repo.top / name).open("a") as file:
            file.write(f"{uuid.uuid4().hex}\n")

    kinds = {
        "A script": ("Bash", {"command": "make generate"}, lambda: append("b.py")),
        "Another script": ("Bash", {"command": "make format"}, lambda: append("c.py")),
        "Edit": ("Edit", {"file_path": str(repo.top / "a.py")}, lambda: append("a.py")),
        "A command that reads": ("Bash", {"command": "git status --short"}, lambda: None),
    }
    times, agent, log = defaultdict(list), box.session(inline=True), box.root / "timers"
    with worker(box, TIMERS.format(log=str(log))) as shim:
        for _ in range(ROUNDS + 1):
            for name, kind in kinds.items():
                log.write_text("")
                queued = queue.pending(str(box.state_home), str(repo.top))
                whole = timed_call(shim, agent, *kind)
                times[name].append((whole, sum(map(float, log.read_text().split())) * 1000))
                if "reads" in name:
                    assert {*queue.pending(str(box.state_home), str(repo.top))} <= {*queued}
                time.sleep(THINKING)
        status = Path(f"/proc/{shim.process.pid}/status")
        memory = int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    print(f"{int(files):,} files. The worker's peak memory is {memory:.0f} MB.\n")
    print("| Call | Both events | Of that, the journal |\n|---|---|---|")
    added = {}
    for name, samples in times.items():
        whole, added[name] = map(statistics.median, zip(*samples[1:], strict=True))
        print(f"| {name} | {whole:.1f} ms | {added[name]:.1f} ms |")
    return max(added.values()) < CALL_LIMIT_MS


def day(box, edits="5000"):
    chance, repo = random.Random(1), Repository(box)
    sources = sorted(Path(os.__file__).parent.glob("*.py"))
    paths = [box.write(each.name, each.read_bytes()) for each in sources]
    repo.sh("git add -A; git commit -qm library")
    agents = [repo.agent(f"agent{number}") for number in range(12)]
    for done in range(0, int(edits), 25):
        agent, path = chance.choice(agents), chance.choice(paths)
        for _ in range(25):
            call, _ = agent.begin("Edit", file_path=str(path))
            lines = path.read_bytes().splitlines(True)
            place = chance.randrange(len(lines))
            lines[place : place + 2] = (f"{uuid.uuid4()}\n".encode() for _ in range(5))
            path.write_bytes(b"".join(lines))
            with mock.patch("agentstate.hook.handlers.looking.look_after_reply"):
                agent.fake.event("PostToolBatch", tool_calls=[call])
        box.state.changes(repo.top)
        if done % 500 == 475:
            repo.sh("git commit -qam work")
    used = int(subprocess.check_output(["du", "-sk", box.state_home]).split()[0]) / 1000
    ((versions, mean),) = box.sql("SELECT count(*), avg(size) FROM versions")
    print(json.dumps({"versions": versions, "mean bytes": round(mean), "home, MB": used}))
    return used < DAY_LIMIT_MB


if __name__ == "__main__":
    with scratch() as sandbox:
        is_within = {"calls": calls, "day": day}[sys.argv[1]](sandbox, *sys.argv[2:])
    sys.exit(not is_within)
