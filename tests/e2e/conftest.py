import shutil

import pytest

from tests.e2e.claude import Claude, find_client, install_worker
from tests.support import OUTER_ENVIRONMENT, missing


@pytest.fixture
def bare_claude(box):
    """The real client, with nothing installed in it."""
    if not find_client():
        missing("Claude Code is not in tests/e2e/node_modules: install Node, then run `make test`")
    if not shutil.which("tmux"):
        missing("tmux is not installed")
    client = Claude(box)
    yield client
    client.close()


def pytest_generate_tests(metafunc):
    """A test that is marked `both_modes` runs with the worker too.

    That is for a telling few, to save time. ALL_MODES=1 does it for every test of Claude Code.
    """
    if "claude" in metafunc.fixturenames and "mode_of_hooks" in metafunc.fixturenames:
        marks = {mark.name for mark in metafunc.definition.iter_markers()}
        if "worker_only" in marks:
            metafunc.parametrize("mode_of_hooks", ["worker"])
        elif "both_modes" in marks or (
            OUTER_ENVIRONMENT.get("ALL_MODES") and "scripts_only" not in marks
        ):
            metafunc.parametrize("mode_of_hooks", ["scripts", "worker"])


@pytest.fixture
def mode_of_hooks():
    return "scripts"


@pytest.fixture
def claude(box, bare_claude, mode_of_hooks):
    """The real client, after a real `agentstate install`."""
    if mode_of_hooks == "worker":
        install_worker(box)
    else:
        box.cli("install")
    return bare_claude
