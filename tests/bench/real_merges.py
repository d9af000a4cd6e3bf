"""Replay repositories' merges as two agents: `python -m tests.bench.real_merges COUNT PATH...`.

One side starts with the Write tool, shared files first. The other uses the shell. Every other time
they commit. What the agents read is compared with `git merge`. Each repository is only read.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import chdir
from fnmatch import fnmatch
from itertools import islice
from unittest import mock

from agentstate.branches.notices import SKIPPED
from tests.branches.scene import Scene
from tests.support.sandbox import Sandbox

MOST_FILES, MOST_WRITES = 60, 3
NAME_LIMIT = 0.03


def git(top, *arguments, check=True):
    return subprocess.run(["git", *arguments], cwd=top, capture_output=True, check=check).stdout


def changes(top, base, side):
    """Each changed path, with its new mode."""
    items = os.fsdecode(git(top, "diff-tree", "-r", "-z", "--no-renames", base, side)).split("\0")
    return {
        path: details.split()[1] for details, path in zip(items[:-1:2], items[1::2], strict=True)
    }


def merges(top):
    """Newest first, those with one merge base whose sides changed a file in common."""
    listed = git(top, "rev-list", "--parents", "--merges", "--max-parents=2", "source")
    for merge, *sides in map(str.split, listed.decode().splitlines()):
        bases = git(top, "merge-base", "--all", *sides, check=False).decode().split()
        if len(bases) == 1 and bases[0] not in sides:
            one, other = (changes(top, bases[0], side) for side in sides)
            has_submodule = "160000" in (*one.values(), *other.values())
            if one.keys() & other and max(len(one), len(other)) <= MOST_FILES and not has_submodule:
                yield merge, bases[0], sides


def truth(top, sides):
    """The paths that a real merge leaves unmerged."""
    git(top, "checkout", "-qf", "--detach", sides[0])
    git(top, "merge", "--no-commit", sides[1], check=False)
    unmerged = os.fsdecode(git(top, "diff", "--name-only", "-z", "--diff-filter=U")).split("\0")
    git(top, "reset", "-q", "--hard")
    return unmerged[:-1]


def play(scene, base, sides, commits):
    """Returns what each of the two agents read."""
    for branch in ("main", "one", "other"):
        scene.sh(branch, f"git checkout -qf -B {branch} {base}", "git clean -fdxq")
    scene.board()
    tools, shell = scene.agent("one"), scene.agent("other")
    files = [path for path, mode in changes(tools.top, base, sides[0]).items() if mode == "100644"]
    theirs = changes(tools.top, base, sides[1])
    for path in sorted(files, key=lambda path: path not in theirs)[:MOST_WRITES]:
        if not os.path.isdir(tools.top / path):
            tools.only_write(path, git(tools.top, "cat-file", "blob", f"{sides[0]}:{path}"))
    tools.only_run(f"git restore --source {sides[0]} --staged --worktree .")  # The rest.
    if commits:
        tools.only_run("git commit -qm work")
    apply = f"git diff --binary {base} {sides[1]} | git apply --index"
    shell.only_run(f"{apply}; git commit -qm work" if commits else apply)
    for agent in (tools, shell):
        agent.fake.batch()
        agent.fake.end()
    return tools.fake.everything, shell.fake.everything


def replay(scene, count):
    counts = Counter()
    referee = scene.box.root / "referee"
    git(scene.box.root, "clone", "-qsn", scene.top("main"), referee)
    for number, (merge, base, sides) in enumerate(islice(merges(scene.top("main")), count)):
        unmerged = truth(referee, sides)
        names = [os.path.basename(path).lower() for path in unmerged]
        is_due = any(not any(fnmatch(name, glob) for glob in SKIPPED) for name in names)
        read = play(scene, base, sides, commits=number % 2)
        told = ["Your work conflicts with" in text for text in read]
        row = next(row for row in scene.box.state.branches(stored=True) if row.branch == "one")
        is_right = told == [is_due] * 2 and bool(row.conflicts) == bool(unmerged) and not row.error
        counts.update(merges=1, conflicts=bool(unmerged), told=all(told), wrong=not is_right)
        counts.update({each["kind"] for each in row.breaks})
        if number % 10 == 9:
            print(f"So far: {dict(counts)}", file=sys.stderr)
        if not is_right:
            print(f"WRONG {merge}: git leaves {unmerged}; the board says {row.merges}; read {read}")
        for found in re.findall(r"(?:would break:|Also,) (.*?)\. To see", read[0]):
            print(f"{merge[:10]}: {found}")
    return counts


def replay_in_scratch(path, count):
    with tempfile.TemporaryDirectory(prefix="as-") as root:
        box = Sandbox(root)
        with mock.patch.dict(os.environ, box.env, clear=True), chdir(box.project):
            scene = Scene(box, {})
            scene.sh("main", "git config gc.auto 0")
            objects = git(path, "rev-parse", "--path-format=absolute", "--git-path", "objects")
            box.write(".git/objects/info/alternates", objects)
            git(box.project, "branch", "source", git(path, "rev-parse", "HEAD").strip())
            counts = replay(scene, count)
            assert box.errors() == []
            return counts


def main(count, *paths):
    counts = sum(
        (replay_in_scratch(os.path.abspath(each), int(count)) for each in paths), Counter()
    )
    print(dict(counts))
    return bool(counts["wrong"]) or counts["name"] > NAME_LIMIT * counts["merges"]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
