import shutil

import pytest

from tests.e2e.claude import Claude, find_client
from tests.support import missing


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


@pytest.fixture
def claude(box, bare_claude):
    """The real client, after a real `agentstate install`."""
    box.cli("install")
    return bare_claude
