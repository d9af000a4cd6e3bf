"""Imports are most of a hook's cost, so what each kind of call may load is pinned."""

import json
import subprocess

import pytest

from agentstate.install import launcher
from tests.bench.scenarios import SCENARIOS, furnish

FOREIGN = {
    "__future__", "_collections_abc", "_functools", "_json", "_sqlite3", "_blake2", "_stat", "agentstate_hook",
    "errno", "gc", "genericpath", "os", "posixpath", "stat",
}  # fmt: skip
MOST_OF_OURS = {"Nothing due": 32, "Confirming": 32, "Read": 34, "Bash": 58}
"""By how a scenario's name starts. Any other may load 46."""


REPORT = """import os
def leave(status, real=os._exit):
    os.write(2, " ".join(sys.modules).encode()), real(status)
os._exit = leave
"""


def imported(box, agent, code, payload):
    command = list(launcher.argv("claude"))
    command[5] = command[5].replace("agentstate_hook.main()", REPORT + code)
    env, data = {**box.env, **agent.env}, json.dumps(payload)
    return set(
        subprocess.run(command, input=data, env=env, capture_output=True, text=True).stderr.split()
    )


@pytest.fixture
def loads(box):
    """The modules that each of the benchmark's calls loads, beyond a bare interpreter's."""
    agent, hook = furnish(box), "agentstate_hook.main()"
    bare = imported(box, agent, "os._exit(0)", {})
    for _ in range(2):  # The first round fills the caches.
        found = {s.name: imported(box, agent, hook, s.payload(agent)) - bare for s in SCENARIOS}
    return found


def test_hooks_load_few_of_our_modules_and_nothing_slow(loads):
    for name, modules in loads.items():
        foreign = {module for module in modules if module.partition(".")[0] != "agentstate"}
        assert foreign <= FOREIGN, name
        assert any(".shell." in module for module in modules) == name.startswith("Bash"), name
        most = next((n for start, n in MOST_OF_OURS.items() if name.startswith(start)), 46)
        assert len(modules - foreign) <= most, name


def test_only_their_own_commands_load_the_heavy_libraries(box):
    box.cli("install")
    for arguments in (["--help"], ["broadcast", "hello"], ["status"], ["receipts"]):
        report = box.cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
        assert "click" in loaded
        assert not loaded & {
            "textual",
            "mcp",
            "nats",
            "rich",
            "sqlite_utils",
            "pydantic",
            "httpx2",
        }, arguments
