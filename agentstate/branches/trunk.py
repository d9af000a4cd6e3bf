"""The default branch, and where a commit stands with it."""

import os
from typing import NamedTuple, Self

from agentstate.base.startup import sha256
from agentstate.branches.scratch import Scratch
from agentstate.git.run import Git, GitError, fields

_USUAL_NAMES = ("main", "master", "trunk", "develop")
_MOST_PATHS = 200
_MOST_SQUASHES = 20
"""The commits that are tried as the one that squashed a branch."""


class Trunk(NamedTuple):
    name: str | None
    tips: dict[str, str]
    """The commit of the local branch and then of its remote-tracking ref, by short name."""
    remotes: str
    """A digest of every remote-tracking ref, or nothing if there is none."""

    @classmethod
    def read(cls, git: Git, fallback: str | None) -> Self:
        """The remote's default branch, or else one with a usual name, or else `fallback`."""
        layout = "--format=%(refname) %(objectname) %(symref) %(upstream)"
        output = os.fsdecode(git.run("for-each-ref", layout, "refs/heads", "refs/remotes"))
        refs = {name: rest for name, *rest in (line.split(" ") for line in output.split("\n")[:-1])}
        remote = {name: each for name, each in refs.items() if name.startswith("refs/remotes/")}
        digest = sha256(ascii(remote).encode())[:16] if remote else ""
        heads = sorted(remote, key=lambda name: name != "refs/remotes/origin/HEAD")
        named = [(target.split("/", 3)[-1], target) for ref in heads if (target := refs[ref][1])]
        usual = filter(None, (*_USUAL_NAMES, git.settings.get("init.defaultbranch"), fallback))
        for name, tracking in (*named, *((name, f"refs/remotes/origin/{name}") for name in usual)):
            local = f"refs/heads/{name}"
            upstream = refs[local][2] if local in refs else ""
            found = (local, upstream if upstream in remote else tracking)
            if tips := {ref.split("/", 2)[2]: refs[ref][0] for ref in found if ref in refs}:
                return cls(name, tips, digest)
        return cls(None, {}, digest)

    def has(self, scratch: Scratch, head: str) -> bool:
        """Whether it has a commit's changes, be it by a merge, a rebase or a squash."""
        try:
            return any(_is_merged(scratch, head, tip) for tip in set(self.tips.values()))
        except GitError:  # The merge with the default branch reports the cause.
            return False


def _is_merged(scratch: Scratch, head: str, tip: str) -> bool:
    fork = scratch.fork(head, tip)
    if fork is None or fork in (head, tip):
        return fork == head
    listing = ("-r", "-z", "--name-only", "--no-renames")
    waiting = set(fields(scratch.git.run("diff-tree", *listing, fork, head)))
    if not waiting:
        return False
    paths = sorted(waiting)[:_MOST_PATHS]
    waiting = set(paths)
    log = ("log", "--reverse", "--first-parent", "--format=/%H %T", *listing, f"{fork}..{tip}")
    # Later commits may have changed the same lines again, so the squash itself must be found. It
    # is no earlier than the commit by which the default branch had touched all of the files.
    candidates: dict[str, str] = {}
    commit = tree = ""
    for item in fields(scratch.git.run(*log, "--", *paths)):
        if item.startswith("/"):
            commit, tree = item[1:].split()
            continue
        waiting.discard(item.removeprefix("\n"))
        if not waiting:
            candidates[commit] = tree
    found = list(candidates.items())
    tried = dict(found[-1:] + found[:_MOST_SQUASHES])
    return any(_adds_nothing(scratch, commit, tree, head) for commit, tree in tried.items())


def _adds_nothing(scratch: Scratch, commit: str, tree: str, head: str) -> bool:
    output = scratch.git.run("merge-tree", "--write-tree", commit, head, statuses=(0, 1))
    return output.decode(errors="replace").split() == [tree]
