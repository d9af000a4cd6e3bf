import os
import shutil
import tempfile
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from tests.support.sandbox import Sandbox

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def box(monkeypatch):
    """Every test, and every process it starts, gets scratch homes and a bare environment."""
    # Not tmp_path, which is too long for the sockets that tmux and the clients make.
    sandbox = Sandbox(tempfile.mkdtemp(prefix="as-"))
    monkeypatch.chdir(sandbox.project)
    with mock.patch.dict(os.environ, sandbox.env, clear=True):
        yield sandbox
    sandbox.close()
    shutil.rmtree(sandbox.root, ignore_errors=True)


@pytest.fixture
def state(box):
    return box.state
