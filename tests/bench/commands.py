"""Everyday commands and the MCP server against a bare interpreter's start, in CPU time.

Run `python -m tests.bench.commands [ROUNDS]`. The status is 1 if a limit is passed.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from tests.agents.conftest import Terminal
from tests.bench.scenarios import furnish
from tests.calls.test_answers import ATTENDED, Open
from tests.support.sandbox import Sandbox

BARE = [sys.executable, "-I", "-S", "-c", "pass"]
AGENTSTATE = str(Path(sys.executable).with_name("agentstate"))
LIMIT = 6.0
# A child's peak memory starts from its parent's, so the parent must be a small process.
METER = """import os,sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == 'darwin' else 2**10)
print(usage.ru_utime + usage.ru_stime, megabytes, status, file=sys.stderr)"""
CLIENT = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}
HANDSHAKE = (
    {
        "id": 1,
        "method": "initialize",
        "params": CLIENT,
    },
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
)


def cost(command, box, env, messages=()):
    """Seconds and megabytes. Each message that is a request is answered before the next."""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    metered = [*BARE[:-1], METER, *command]
    with subprocess.Popen(metered, env=env, cwd=box.project, text=True, **streams) as process:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
            assert "id" not in message or "result" in json.loads(process.stdout.readline())
        errors = process.communicate()[1]
    seconds, megabytes, status = map(float, errors.split()[-3:])
    assert status == 0, errors
    return seconds, megabytes


def cases(box, agent, waiting, number):
    """Each case's name, command and environment. An agent runs `ack` and `reply`."""
    question = box.state.ask(f"Is step {number} done?")
    box.state.publish(f"Warning {number}", severity="warning")
    token = agent.batch().split()[-1]
    as_agent = {**box.env, "CLAUDE_CODE_SESSION_ID": agent.session_id}
    yield from (
        ("`--help`", [AGENTSTATE, "--help"], box.env),
        ("`agents`", [AGENTSTATE, "agents"], box.env),
        ("`log`", [AGENTSTATE, "log"], box.env),
        ("`broadcast`", [AGENTSTATE, "broadcast", f"News {number}"], box.env),
        ("`ack`", [AGENTSTATE, "ack", token], as_agent),
        ("`reply`", [AGENTSTATE, "reply", question.id, f"Step {number} is"], as_agent),
        ("`tell`", [AGENTSTATE, "tell", "@billing", f"Do step {number}"], box.env),
        ("Importing click, which every command does", [BARE[0], "-c", "import click"], box.env),
    )
    prompt = Open(waiting, waiting.session, "Bash", {"command": "make"}).listening()
    yield "`answer`", [AGENTSTATE, "answer", "@billing", "--yes"], box.env
    assert prompt.decision()["behavior"] == "allow"
    waiting.shows("busy")
    waiting.session.batch()


def main(rounds=20):
    samples, bare = defaultdict(list), []

    def measure(name, *what):
        """Against a bare start just before it, so that a busy moment slows both."""
        bare.append(cost(BARE, box, box.env)[0])
        seconds, megabytes = cost(*what)
        samples[name].append((seconds / bare[-1], megabytes))

    with (
        tempfile.TemporaryDirectory(prefix="as-bench-") as root,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as client,
    ):
        box = Sandbox(Path(root))
        agent = furnish(box)
        waiting = Terminal(box, client, session_title="billing", env=ATTENDED)
        for number in range(rounds):
            for name, command, env in cases(box, agent, waiting, number):
                measure(name, command, box, env)
            if number % 4 == 0:
                name = "The MCP server, until it has listed its tools"
                measure(name, [AGENTSTATE, "mcp"], box, box.env, HANDSHAKE)
    medians = {
        name: list(map(statistics.median, zip(*each, strict=True)))
        for name, each in samples.items()
    }
    print(f"A bare start takes {statistics.median(bare) * 1000:.1f} ms.\n")
    print("| | Time | Memory |\n|---|---|---|")
    within = True
    for name, (ratio, megabytes) in medians.items():
        within &= (passed := ratio <= LIMIT or not name.startswith("`"))
        print(f"| {name} | {ratio:.1f}x | {megabytes:.0f} MB |{'' if passed else ' OVER'}")
    sys.exit(0 if within else 1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
