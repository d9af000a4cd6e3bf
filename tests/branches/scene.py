"""A real repository with worktrees, and agents that work in them through their hooks."""

import os
import subprocess
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from freezegun import freeze_time

IDENTITY = "[user]\nname = t\nemail = t@example.invalid\n"
NUMBERED = "".join(f"line {number}\n" for number in range(1, 41))
USERS = "import os\n\n\ndef get_user(key):\n    found = key\n    return found\n"


@contextmanager
def after(seconds):
    later = time.time() + seconds
    with freeze_time("2100-01-01", tick=True) as clock:
        clock.tick(later - time.time())
        yield


def line(number, text, path="a.txt"):
    """A command that rewrites one line of a numbered file."""
    return f"sed 's/^line {number}$/{text}/' {path} > .new; mv .new {path}"


class Scene:
    def __init__(self, box, files=None, init=""):
        self.box = box
        box.write(box.home / ".gitconfig", IDENTITY)
        if files is None:
            files = {"a.txt": NUMBERED, "lib/b.txt": NUMBERED.upper(), "users.py": USERS}
        for path, content in files.items():
            box.write(path, content)
        self.sh("main", f"git init -qb main {init}; git add -A; git commit -q --allow-empty -m one")

    def top(self, branch):
        """The branch's worktree, which is made on first use."""
        top = self.box.project if branch == "main" else self.box.home / "trees" / branch
        if not top.exists():
            self.sh("main", f"git worktree add -qb {branch} {top}")
        return top

    def sh(self, branch, *commands):
        """Run as a person would, with no hook."""
        argv = ["sh", "-ec", "\n".join(commands)]
        done = subprocess.run(argv, cwd=self.top(branch), capture_output=True, env=os.environ)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="replace")

    def commit(self, branch, *commands):
        self.sh(branch, *commands, "git add -A", f"git commit -qm 'Work on {branch}'")

    def write(self, branch, files):
        for path, content in files.items():
            self.box.write(self.top(branch) / path, content)

    def board(self):
        return {row.name: row for row in self.box.state.branches()}

    def conflicts(self, branch):
        return {each["with"]: each["paths"] for each in self.board()[branch].conflicts}

    def agent(self, branch, handle=None, **options):
        options = {"inline": True, "session_title": handle or branch, **options}
        return Worker(self, self.box.session(cwd=self.top(branch), **options))


class Worker:
    """Each method returns what the agent reads at its next step, once the board is up to date."""

    def __init__(self, scene, fake):
        self.scene, self.fake, self.top = scene, fake, Path(fake.base["cwd"])

    def call(self, tool, tool_input, action):
        call = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": uuid.uuid4().hex}
        answer = self.fake.event("PreToolUse", **call)
        assert answer.verdict is None, answer.reason
        action()
        return self.fake.event("PostToolBatch", tool_calls=[{**call, "tool_response": ""}]).context

    def only_run(self, command):
        def action():
            subprocess.run(["sh", "-ec", command], cwd=self.top, check=True, capture_output=True)

        return self.call("Bash", {"command": command}, action)

    def only_write(self, path, content):
        text = content if isinstance(content, str) else content.decode(errors="replace")
        tool_input = {"file_path": str(self.top / path), "content": text}
        return self.call(
            "Write", tool_input, lambda: self.scene.box.write(self.top / path, content)
        )

    def run(self, *commands):
        return self.only_run("; ".join(commands)) + self.step()

    def write(self, path, content):
        return self.only_write(path, content) + self.step()

    def step(self):
        self.scene.board()
        return self.fake.batch()
