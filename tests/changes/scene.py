"""A real repository, and agents whose calls go through the hook and are then really made."""

import re
import subprocess
import time
import uuid

from agentstate import State

FILES = ("a.py", "b.py", "c.py", "src/x.py", "src/y.py", "docs/guide.md")
REFUSED = "The user doesn't want to proceed with this tool use."
GIT_CONFIG = """
[user]
name = Test
email = test@example.invalid
[init]
defaultBranch = main
[core]
editor = true
[gc]
auto = 0
[maintenance]
auto = false
"""


def tick():
    """File times come from a coarse clock, and no real client moves between calls this fast."""
    time.sleep(0.012)


class Repository:
    def __init__(self, box, files=FILES):
        self.box, self.top = box, box.project
        box.write(box.home / ".gitconfig", GIT_CONFIG)
        box.write(".gitignore", ".env\n*.log\nbuild/\n")
        for name in files:
            box.write(name, f"{name}\n")
        self.sh("git init -q && git add -A && git commit -qm first")

    def sh(self, command, cwd=None, check=True):
        """Run a command as the person would, with no hook."""
        cwd = cwd or self.top
        assert cwd.is_relative_to(self.box.root)
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=cwd,
            env={**self.box.env, "GIT_CEILING_DIRECTORIES": str(self.box.root)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        tick()
        return done.stdout

    def agent(self, name, cwd=None, **options):
        """A session that is in the middle of a turn."""
        fake = self.box.session(inline=True, cwd=cwd, session_title=name, **options)
        fake.prompt()
        return Worker(self, fake, cwd or self.top)

    def owners(self):
        """Each uncommitted file, with its agents' handles and `?` after an inferred one."""
        with State(self.box.state_home) as state:
            changes = state.changes(self.top)
        return {
            change.path.removeprefix(f"{self.top}/"): sorted(
                (author.agent.handle or author.agent.session_handle) + "?" * author.inferred
                for author in change.authors
            )
            for change in changes
        }


class Worker:
    def __init__(self, repository, fake, cwd):
        self.repository, self.fake, self.cwd = repository, fake, cwd

    def subagent(self, kind="Explore"):
        return Worker(self.repository, self.fake.subagent(kind), self.cwd)

    def begin(self, name, **tool_input):
        call = {"tool_name": name, "tool_input": tool_input, "tool_use_id": uuid.uuid4().hex}
        return call, self.fake.event("PreToolUse", **call)

    def end(self, call, *, ran=True, response=""):
        if ran:
            self.fake.event("PostToolUse", **call, tool_response={})
        self.fake.event("PostToolBatch", tool_calls=[{**call, "tool_response": response}])
        tick()

    def edit(self, name, text=None):
        """Add a line to a file with an edit tool."""
        path = self.cwd / name
        call, answer = self.begin("Edit", file_path=str(path))
        if not answer.verdict:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as file:
                file.write(f"{text or uuid.uuid4().hex}\n")
        self.end(call, ran=not answer.verdict)
        return answer

    def run(self, command, *, check=True, does=None):
        """Make the call unless it is stopped. `does` is what a script with that text would do."""
        call, answer = self.begin("Bash", command=command)
        if not answer.verdict:
            self.repository.sh(does or command, self.cwd, check)
        self.end(call, ran=not answer.verdict)
        return answer

    def script(self, does):
        """Run a program whose command line names no file."""
        return self.run("./generate", does=does)

    def ask(self, command):
        """The verdict on a command, which is not run."""
        call, answer = self.begin("Bash", command=command)
        self.end(call, ran=False, response=REFUSED)
        return answer


def verdicts(worker, commands):
    return {command: worker.ask(command).verdict for command in commands.strip().splitlines()}


def assert_denied(worker, commands, cause):
    """Each command is denied, with a reason that has this text in it."""
    answers = {command: worker.ask(command) for command in commands.strip().splitlines()}
    found = {command: (each.verdict, cause in each.reason) for command, each in answers.items()}
    assert found == dict.fromkeys(found, ("deny", True))


def suggestion(answer):
    found = re.search(r"run: `([^`]+)`", answer.reason)
    return found and found[1]
