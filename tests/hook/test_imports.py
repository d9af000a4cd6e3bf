"""Imports are most of a hook's cost, so what each kind of call may load is pinned."""

import pytest

from tests.bench.scenarios import SCENARIOS, furnish

FOREIGN = {
    "__future__", "_blake2", "_collections_abc", "_functools", "_json", "_sqlite3", "_stat",
    "agentstate_hook", "errno", "gc", "genericpath", "os", "os.path", "posixpath", "stat",
}  # fmt: skip
MOST_OF_OURS = {"Nothing due": 32, "Confirming": 32, "Read": 34, "Bash": 58}
"""By how a scenario's name starts. Any other may load 46."""


@pytest.fixture
def loads(box):
    """The modules that each of the benchmark's calls loads, beyond a bare interpreter's."""
    agent = furnish(box)
    for _ in range(2):  # The first round fills the caches.
        found = {s.name: box.modules_loaded(s.payload(agent), agent.env) for s in SCENARIOS}
    return found


def test_hooks_load_few_of_our_modules_and_nothing_slow(loads):
    for name, modules in loads.items():
        foreign = {module for module in modules if module.partition(".")[0] != "agentstate"}
        assert foreign <= FOREIGN, name
        assert any(".shell" in module for module in modules) == name.startswith("Bash"), name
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
