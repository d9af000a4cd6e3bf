"""Rules of the source that no linter checks."""

import ast
import re
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from agentstate import cli
from agentstate.api.state import TOPICS
from tests.release.building import run
from tests.support import REPOSITORY

PACKAGE = REPOSITORY / "agentstate"
WRITE = re.compile(r"\b(?:INSERT(?: OR \w+)? INTO|REPLACE INTO|UPDATE|DELETE FROM) ([a-z_]+)\b")


@pytest.fixture(scope="module")
def nodes():
    """Every node of the source, with its module."""
    return [
        (str(path.relative_to(PACKAGE)), node)
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
    ]


def shared(pairs):
    modules = defaultdict(set)
    for name, module in pairs:
        modules[name].add(module)
    assert len(modules) > 10
    return {name: places for name, places in modules.items() if len(places) > 1}


def test_one_module_writes_each_table(nodes):
    texts = ((module, str(node.value)) for module, node in nodes if isinstance(node, ast.Constant))
    writes = {(table, module) for module, text in texts for table in WRITE.findall(text)}
    writes.remove(("broadcasts", "broadcasts/hold_copy.py"))  # That is the copy's own table.
    assert shared(writes) == {}


def test_no_two_classes_share_a_name(nodes):
    assert (
        shared((node.name, module) for module, node in nodes if isinstance(node, ast.ClassDef))
        == {}
    )


def test_only_the_lazy_loader_imports_by_a_string(nodes):
    calls = (
        (module, ast.unparse(node.func)) for module, node in nodes if isinstance(node, ast.Call)
    )
    assert [module for module, name in calls if name.endswith(("__import__", "import_module"))] == [
        "base/lazy.py"
    ]


def test_few_imports_are_inside_functions(nodes):
    """Each hides a dependency from the reader. What loads lazily belongs in a table."""
    functions = (
        node for _, node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    )
    inner = {each for function in functions for each in ast.walk(function)}
    assert 0 < sum(isinstance(each, ast.Import | ast.ImportFrom) for each in inner) < 250


def test_every_command_that_is_defined_can_be_run():
    source = "".join(path.read_text() for path in PACKAGE.glob("cli/[!_]*.py"))
    names = sorted(re.findall(r"(?m)^def (\w+)_command\(", source))
    assert cli.cli.list_commands(None) == names
    assert [cli.cli.get_command(None, name).name for name in names] == names


def test_the_table_of_topics_has_every_public_method_that_type_checkers_see(nodes):
    classes = [(module, node) for module, node in nodes if isinstance(node, ast.ClassDef)]
    (typed,) = (node for _, node in classes if node.name == "_Topics")
    defined = {
        f"{Path(module).stem}:{node.name}": {
            each.name for each in node.body if getattr(each, "name", "_")[0] != "_"
        }
        for module, node in classes
        if node.name in [base.id for base in typed.bases]
    }
    assert {topic: set(names.split()) for topic, names in TOPICS.items()} == defined


def test_a_state_loads_only_the_topics_that_are_used():
    program = (
        "import sys, agentstate; agentstate.State().agents();"
        "print(*(name for name in sys.modules if name.startswith('agentstate.api.')))"
    )
    loaded = {name.rpartition(".")[2] for name in run(sys.executable, "-c", program).split()}
    assert loaded == {"agents", "service", "state"}
