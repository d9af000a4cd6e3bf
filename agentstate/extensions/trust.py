"""Which project files the user has approved, and with what content.

This is a file and not a table, so that a trusted guard still runs when the database fails.
"""

import os

from agentstate.base.files import read_text, write_atomically
from agentstate.base.startup import dump_json, load_json

FILE_NAME = "trusted.json"


def everything(home: str) -> dict[str, str]:
    """The SHA-256 of each approved file, by its path. A damaged list approves nothing."""
    try:
        found = load_json(read_text(os.path.join(home, FILE_NAME)))
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def digest_of(home: str, path: str) -> str | None:
    return everything(home).get(path)


def record(home: str, path: str, digest: str | None) -> bool:
    """Trust this content of a file or, with None, no content. Returns whether any was trusted."""
    from filelock import FileLock

    target = os.path.join(home, FILE_NAME)
    os.makedirs(home, mode=0o700, exist_ok=True)
    with FileLock(f"{target}.lock"):
        approved = everything(home)
        previous = approved.pop(path, None)
        if digest:
            approved[path] = digest
        write_atomically(target, f"{dump_json(approved)}\n".encode())
    return previous is not None
