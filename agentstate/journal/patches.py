"""Writing a patch that `git apply` takes. git does the writing, in a scratch repository."""

import os
import stat
import tempfile
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agentstate.git.run import Git

_TIME_LIMIT = 120.0


class Side(NamedTuple):
    data: bytes
    mode: int


class Difference(NamedTuple):
    """One file before and after. None stands for no file."""

    path: str
    before: Side | None
    after: Side | None


def patch(differences: Sequence[Difference], environ: Mapping[str, str], as_stat: bool) -> bytes:
    if not differences:
        return b""
    stream = _commit("before", [(each.path, each.before) for each in differences])
    stream += _commit("after", [(each.path, each.after) for each in differences])
    form = ("--stat", "--stat-width=100") if as_stat else ("--patch", "--binary")
    with tempfile.TemporaryDirectory() as scratch:
        git = Git(scratch, environ, _TIME_LIMIT, variables={"GIT_DIR": scratch})
        git.run("init", "--quiet", "--bare", "--template=")
        git.run("fast-import", "--quiet", stdin=stream)
        return git.run("-c", "core.quotePath=false", "diff-tree", "-r", *form, "before", "after")


def _commit(name: str, files: Sequence[tuple[str, Side | None]]) -> bytes:
    parts = [b"commit refs/heads/%b\ncommitter <> 0 +0000\ndata 0\n" % name.encode()]
    for path, side in files:
        if side:
            quoted = b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
            head = b'M %o inline "%b"\ndata %d\n' % (_git_mode(side.mode), quoted, len(side.data))
            parts += (head, side.data, b"\n")
    return b"".join(parts)


def _git_mode(mode: int) -> int:
    return stat.S_IFLNK if stat.S_ISLNK(mode) else 0o100755 if mode & stat.S_IXUSR else 0o100644
