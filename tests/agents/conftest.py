import subprocess
import time
from contextlib import ExitStack

import pytest


def git(directory, *arguments):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    subprocess.run(["git", *identity, *arguments], cwd=directory, check=True, capture_output=True)


@pytest.fixture
def worktree(box):
    """Makes the project a repository on `main`, and gives a function that adds a worktree."""
    git(box.project, "init", "-b", "main")
    git(box.project, "commit", "--allow-empty", "-m", "first")

    def add(name, branch=None):
        git(box.project, "worktree", "add", "-b", branch or name, str(box.home / name))
        return box.home / name

    return add


class Terminal:
    """A live process that plays Claude Code's, with the session file that it would keep."""

    def __init__(self, box, process, **options):
        self.box, self.process = box, process
        self.env = {"CLAUDE_PID": str(process.pid), **options.pop("env", {})}
        self.options = {"inline": True, "env": self.env, **options}
        self.session = box.session(**self.options)

    @property
    def agent(self):
        return next(a for a in self.box.state.agents(ended=True) if a.key == self.session.key)

    def shows(self, status, *, ago=0.0, **fields):
        at = (time.time() - ago) * 1000
        facts = {"sessionId": self.session.key, "status": status, "statusUpdatedAt": at, **fields}
        self.box.write(self.box.config / "sessions" / f"{self.process.pid}.json", facts)

    def clear(self):
        self.session.end("clear")
        self.session = self.box.session(start=False, **self.options)
        self.session.start("clear")

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def terminal(box):
    with ExitStack() as stack:

        def open_one(**options):
            process = stack.enter_context(subprocess.Popen(["sleep", "600"]))
            stack.callback(process.kill)
            return Terminal(box, process, **options)

        yield open_one
    assert box.errors() == []
