"""Slow work shows that it is under way, on a terminal alone."""

import shutil
import sys
from contextlib import closing

from agentstate.journal import locking
from tests.changes.scene import Repository
from tests.support import missing
from tests.support.terminal import Terminal


def test_slow_work_shows_how_far_it_is_and_leaves_no_trace(box):
    if not shutil.which("tmux"):
        missing("tmux is not installed")
    Repository(box).sh("echo more >> a.py")
    with closing(Terminal(box.root / "tmux", box.env, box.project)) as terminal:
        with box.store() as store, locking.checkout(store, str(box.project), 1):
            terminal.start(["sh", "-c", f"{sys.executable} -m agentstate changes; read _"])
            terminal.wait("Looking for changes: checkout 1 of 1")
        terminal.wait("a.py")
        assert "Looking" not in terminal.screen()
