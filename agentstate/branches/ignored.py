"""The ignored files that `git worktree remove` would delete without a word, and that are work."""

import filecmp
import os
from itertools import islice

from agentstate.git.run import Git
from agentstate.journal.survey import Survey
from agentstate.journal.tables import IGNORED

_MOST_NAMED = 20
_LARGEST_COMPARED = 20 << 20


def only_in(git: Git, main: str, home: str) -> list[str]:
    """The first few that are no cache or build output, and that the main checkout lacks.

    The journal's record will not do, since it passes over a large ignored directory.
    """
    found = Survey(git, {""}, is_whole=True, is_thorough=True)
    found.read(but_for=os.path.realpath(home))
    paths = sorted(path for path, entry in found.entries.items() if entry.status == IGNORED)
    return list(islice((path for path in paths if _is_only_copy(git.top, main, path)), _MOST_NAMED))


def _is_only_copy(top: str, main: str, path: str) -> bool:
    """A link holds nothing, and one in the main checkout may lead back here."""
    file, other = os.path.join(top, path), os.path.realpath(os.path.join(main, path))
    if os.path.islink(file) or not os.path.isfile(file):
        return False
    try:
        is_comparable = other != file and os.path.getsize(file) <= _LARGEST_COMPARED
        return not (is_comparable and filecmp.cmp(file, other, shallow=False))
    except OSError:
        return True
