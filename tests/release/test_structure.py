"""Rules of the source that no linter checks."""

import ast
import re
from collections import defaultdict

import pytest

from agentstate import cli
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
    assert shared((table, module) for module, text in texts for table in WRITE.findall(text)) == {}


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


def test_every_command_module_can_be_run():
    names = cli.cli.list_commands(None)
    assert [cli.cli.get_command(None, name).name for name in names] == names
