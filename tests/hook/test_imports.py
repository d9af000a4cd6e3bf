"""Imports are most of a hook's cost, so it loads no slow library."""

import runpy
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import pytest

from tests.bench.scenarios import SCENARIOS, furnish
from tests.support import REPOSITORY

FOREIGN = {
    "_blake2", "_functools", "_json", "_sqlite3", "_stat", "agentstate_hook", "errno", "gc",
    "genericpath", "os", "os.path", "posixpath", "stat", "abc", "_abc", "itertools",
}  # fmt: skip


@pytest.fixture
def loads(box):
    """The modules that each of the benchmark's calls loads, beyond a bare interpreter's."""
    agent = furnish(box)
    for _ in range(2):  # The first round fills the caches.
        found = {}
        for each in SCENARIOS:
            box.state.rescue_copies()  # A call that finds a look still pending would make it.
            found[each.name] = box.modules_loaded(each.payload(agent), agent.env, reader=agent)
    return found


def test_hooks_load_nothing_slow(loads):
    for name, modules in loads.items():
        foreign = {module for module in modules if module.partition(".")[0] != "agentstate"}
        assert foreign <= FOREIGN, name
        assert name.startswith("Bash") or "agentstate.shell.reader" not in modules, name


def test_each_bundle_names_modules_that_exist_and_none_is_in_two():
    bundles = runpy.run_path(str(REPOSITORY / "hooks" / "agentstate_hook.py"))["BUNDLES"]
    names = " ".join(bundles.values()).split()
    assert len(names) == len(set(names))
    assert [name for name in names if not find_spec(f"agentstate.{name}")] == []


def test_no_package_defines_a_name_that_one_of_its_modules_has():
    """The quick importer would give the module."""
    for file in (REPOSITORY / "agentstate").rglob("__init__.py"):
        package = import_module(".".join(file.parent.relative_to(REPOSITORY).parts))
        own = {name for name, each in vars(package).items() if not isinstance(each, ModuleType)}
        own |= set(getattr(package, "_TARGETS", ()))
        assert not own & {each.stem for each in file.parent.iterdir()}, file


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
