import os
import shutil
import signal
import tempfile
from functools import partial
from unittest import mock

import freezegun
import pytest
from hypothesis import HealthCheck, settings

from tests.support import OUTER_ENVIRONMENT, REPOSITORY, missing, namespace
from tests.support.sandbox import Sandbox

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
freezegun.configure(extend_ignore_list=["_pytest.timing"])  # Or its durations are in decades.

# A run in the background ignores these, and so would every process that a test means to stop.
for _number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
    if signal.getsignal(_number) == signal.SIG_IGN:
        signal.signal(_number, lambda *_: None)


def pytest_collection_modifyitems(items):
    """Outside, a test that needs processes of its own only starts itself where it has them."""
    for test in items:
        if test.get_closest_marker("own_processes") and not namespace.is_inside():
            test.runtest = partial(namespace.run_inside, test)


@pytest.fixture(autouse=True)
def box(monkeypatch):
    """Every test, and every process it starts, gets scratch homes and a bare environment."""
    # Not tmp_path, which is too long for the sockets that tmux and the clients make.
    sandbox = Sandbox(tempfile.mkdtemp(prefix="as-"))
    if OUTER_ENVIRONMENT.get("CURRENT_GIT"):
        _use_current_git(sandbox)
    monkeypatch.chdir(sandbox.project)
    with mock.patch.dict(os.environ, sandbox.env, clear=True):
        yield sandbox
    sandbox.close()
    shutil.rmtree(sandbox.root, ignore_errors=True)


@pytest.fixture
def current_git(box):
    """The git that `.ci/run` installs. With `CURRENT_GIT=1`, every test has it."""
    _use_current_git(box)
    os.environ["PATH"] = box.env["PATH"]


def _use_current_git(sandbox):
    git, directory = REPOSITORY / ".venv-git/bin/git", sandbox.root / "current-git"
    if not git.exists():
        missing("no current git: run `micromamba create -p ./.venv-git -c conda-forge git`")
    if not directory.exists():
        directory.mkdir()
        (directory / "git").symlink_to(git)
        sandbox.env["PATH"] = f"{directory}:{sandbox.env['PATH']}"


@pytest.fixture
def state(box):
    return box.state
