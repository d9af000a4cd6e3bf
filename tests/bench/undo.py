"""How often undo is exact, and how often it refuses: `python -m tests.bench.undo [SEEDS [REPO]]`.

With a repository, the two sides of each of its clean merges are made by two agents in one checkout.
Undoing either must give the other's side byte for byte. The repository is only read.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from itertools import islice
from unittest import mock

from tests.changes.scene import Repository
from tests.journal.scene import tree
from tests.journal.simulation import simulate, undo
from tests.support.sandbox import Sandbox

MOST_FILES = 30


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="as-") as root:
        box = Sandbox(root)
        with mock.patch.dict(os.environ, box.env, clear=True):
            yield box
            assert box.errors() == []
            box.close()


def git(source, *arguments):
    return subprocess.run(["git", "-C", source, *arguments], capture_output=True)


def pairs(source):
    """The base, one side, the merge and the other side, for the files that both sides changed."""
    for row in git(source, "rev-list", "--parents", "--merges", "HEAD").stdout.splitlines():
        merge, *sides = row.decode().split()
        base = git(source, "merge-base", *sides).stdout.decode().strip()
        if len(sides) != 2 or not base:
            continue
        names = ("diff-tree", "-r", "--name-only", "--diff-filter=M", base)
        one, other = (set(git(source, *names, side).stdout.decode().split("\n")) for side in sides)
        if not 0 < len(both := one & other - {""}) <= MOST_FILES:
            continue
        states = [
            {name: git(source, "show", f"{commit}:{name}").stdout for name in both}
            for commit in (base, sides[0], merge, sides[1])
        ]
        if all(_is_clean(*(state[name] for state in states)) for name in both):
            yield states


def _is_clean(base, one, merged, other):
    """Whether git merges them by itself to that result, and the sides have no change in common."""
    with tempfile.TemporaryDirectory() as folder:
        for name, data in (("one", one), ("base", base), ("other", other), ("merged", merged)):
            with open(f"{folder}/{name}", "wb") as file:
                file.write(data)
        done = git(folder, "merge-file", "-p", "one", "base", "other")
        back = git(folder, "merge-file", "-p", "merged", "one", "base")
    is_shared = back.returncode == 0 and back.stdout != other
    return done.returncode == 0 and done.stdout == merged not in (one, other) and not is_shared


def replay(box, base, one, merged, other):
    repo = Repository(box, files=())
    for name, data in base.items():
        box.write(name, data)
    repo.sh("git rm -qf .gitignore --ignore-unmatch" * (".gitignore" not in base) or "true")
    repo.sh("git add -Af; git commit -qm base")
    ann, bob = repo.agent("ann"), repo.agent("bob")
    for name, data in one.items():
        call, _ = ann.begin("Edit", file_path=str(repo.top / name))
        box.write(name, data)
        ann.end(call)
    call, _ = bob.begin("Bash", command="./generate")
    for name, data in merged.items():
        box.write(name, data)
    bob.end(call)
    for name, expected in (("ann", other), ("bob", one)):
        with undo(box, repo, name) as is_undone:
            is_exact = {path: data for path, (data, _) in tree(repo.top).items()} == expected
            yield f"{'first' if name == 'ann' else 'second'} side " + (
                "refused" if not is_undone else "exact" if is_exact else "WRONG"
            )


def main(count="20", source=None):
    counts = Counter()
    for item in islice(pairs(source), int(count)) if source else range(int(count)):
        with scratch() as box:
            counts.update(replay(box, *item) if source else simulate(box, item))
    for outcome, number in sorted(counts.items()):
        print(f"{number:5} {outcome}")
    return any("WRONG" in outcome for outcome in counts)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
