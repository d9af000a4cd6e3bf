"""A copy of each rule file as it last was without a fault, so that a typo switches nothing off.

The copies are not in `cache/`, since deleting that must change no verdict.
"""

import hashlib
import os
from contextlib import suppress

from agentstate.base.files import read_bytes, write_atomically

DIRECTORY = "last-good"


def read(home: str, path: str) -> bytes | None:
    try:
        return read_bytes(_place(home, path))
    except (OSError, ValueError):
        return None


def keep(home: str, path: str, data: bytes) -> None:
    """A blank file is not kept, since an editor may empty one just before it writes it."""
    if data.strip() and os.path.isdir(home) and data != read(home, path):
        with suppress(OSError):  # A sandboxed command cannot write the home.
            write_atomically(_place(home, path), data)


def _place(home: str, path: str) -> str:
    directory, name = os.path.split(path)
    # The user's own files are known by name alone, so that the home can be moved.
    where = "home" if directory == home else os.path.realpath(directory)
    return os.path.join(home, DIRECTORY, f"{hashlib.sha256(os.fsencode(where)).hexdigest()}-{name}")
