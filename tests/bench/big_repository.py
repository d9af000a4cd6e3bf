"""What the hook costs in a repository of 100,000 files: `python -m tests.bench.big_repository`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from unittest import mock

from tests.bench.scenarios import settle
from tests.changes.scene import Repository
from tests.support.sandbox import Sandbox

ROUNDS = 15
BARE = [sys.executable, "-I", "-S", "-c", "pass"]
STATUS = ["git", "--no-optional-locks", "status", "--porcelain", "-uall"]
WHOLE_TREE_LIMIT = 1.5


def build(box, files):
    """Files with one content, so that git has few objects to write."""
    for number in range(files):
        if number % 50 == 0:
            folder = box.project / f"pkg{number // 2500}" / f"mod{number // 50}"
            folder.mkdir(parents=True)
        (folder / f"file{number}.py").write_text("pass\n")
    repo = Repository(box)
    time.sleep(1.1)  # git rereads every file that is as new as its index.
    repo.sh("touch a.py; git status")
    return repo


def timed(action, *arguments, **options):
    started = time.perf_counter()
    return action(*arguments, **options), time.perf_counter() - started


def measure(box, fake, calls):
    """The median seconds of each call's PreToolUse hook, of a bare interpreter and of git."""
    times = {name: [] for name in (*calls, "bare", "status")}
    for _ in range(ROUNDS):
        for name, (tool, tool_input, verdict) in calls.items():
            call = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": uuid.uuid4().hex}
            answer, seconds = timed(box.hook, fake.payload("PreToolUse", **call))
            assert answer.verdict == verdict and "systemMessage" not in answer.output, answer
            times[name].append(seconds)
            fake.batch()
            settle(box)
        for name, command in (("bare", BARE), ("status", STATUS)):
            options = {"cwd": box.project, "capture_output": True, "check": True}
            times[name].append(timed(subprocess.run, command, **options)[1])
    return {name: statistics.median(each) for name, each in times.items()}


def bash(command, verdict=None):
    return "Bash", {"command": command}, verdict


def report(box, repo):
    bob = repo.agent("bob")
    bob.edit("b.py")
    ordinary = {
        "Read": (("Read", {"file_path": "a.py"}, None), 2.2),
        "Edit": (("Edit", {"file_path": "c.py"}, None), 2.6),
        "`pytest -q`": (bash("pytest -q"), 3.0),
    }
    alone = {"`git add -A && git commit`, alone": (bash("git add -A && git commit -m x"), 3.0)}
    whole_alone = {"`git reset --hard`, alone": bash("git reset --hard")}
    whole = {
        "`git stash`, denied": bash("git stash", "deny"),
        "`git add -A && git commit`, denied": bash("git add -A && git commit -m x", "deny"),
        "`git clean -fdx`, passed": bash("git clean -fdx"),
    }
    print("| Call | Time | Ratio | Limit |\n|---|---|---|---|")
    is_over = False
    for cheap, costly in ((alone, whole_alone), (ordinary, whole)):
        calls = {"base": bash("pytest -q"), **{name: call for name, (call, _) in cheap.items()}}
        times = measure(box, bob.fake, calls | costly)
        rows = [
            (name, times[name] / times["bare"], "interpreter", limit)
            for name, (_, limit) in cheap.items()
        ]
        for name in costly:
            rows.append(
                (
                    name,
                    (times[name] - times["base"]) / times["status"],
                    "`git status` more",
                    WHOLE_TREE_LIMIT,
                )
            )
        for name, ratio, unit, limit in rows:
            print(f"| {name} | {times[name] * 1000:.0f} ms | {ratio:.2f}x {unit} | {limit}x |")
            is_over |= ratio > limit
        if cheap is alone:
            ann = repo.agent("ann")
            ann.edit("a.py")
            ann.script("echo x >> src/x.py")
    print(f"\nPython: {times['bare'] * 1000:.1f} ms. git status: {times['status'] * 1000:.0f} ms.")
    return is_over


def main(files=100_000):
    with tempfile.TemporaryDirectory(prefix="as-") as root:
        box = Sandbox(root)
        with mock.patch.dict(os.environ, box.env, clear=True):
            box.cli("install")
            return report(box, build(box, files))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
