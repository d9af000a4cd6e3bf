"""The directory where a session's sandboxed commands leave requests.

Whatever is in it was written inside the sandbox. So no link is followed, and nothing in it is run.
"""

from __future__ import annotations

import os

from agentstate.base.hints import Iterator, Mapping

WAITING, TAKEN = ".request", ".taken"


def places(environ: Mapping[str, str], session_id: str) -> list[str]:
    """Where a session's sandboxed commands may leave requests, best first."""
    user, temporary = getattr(os, "getuid", int)(), environ.get("TMPDIR") or "/tmp"
    name = f"agentstate-{user}-{''.join(filter(str.isalnum, session_id))[:64]}"
    parents = (environ.get("CLAUDE_TMPDIR"), temporary, f"{temporary}/claude-{user}", "/tmp")
    return [os.path.join(parent, name) for parent in dict.fromkeys(parents) if parent]


def open_box(path: str) -> int | None:
    """A descriptor, or None unless it is a real directory that only this user can write."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        return None
    status = os.fstat(descriptor)
    if status.st_uid == os.getuid() and status.st_mode & 0o722 == 0o700:
        return descriptor
    os.close(descriptor)
    return None


def requests(environ: Mapping[str, str], session_id: str) -> Iterator[tuple[int, str]]:
    """Each request that is not done with, oldest first, as its box's descriptor and its name."""
    for path in places(environ, session_id):
        if (box := open_box(path)) is not None:
            try:
                with os.scandir(box) as entries:
                    names = [each.name for each in entries if each.is_file(follow_symlinks=False)]
                yield from (
                    (box, name) for name in sorted(names) if name.endswith((WAITING, TAKEN))
                )
            finally:
                os.close(box)


def exists(environ: Mapping[str, str], session_id: str) -> bool:
    """Whether a command of the session has found itself in a sandbox."""
    return any(map(os.path.lexists, places(environ, session_id)))


def courier_file(home: str, session_id: str) -> str:
    """The session's courier keeps this locked, and ends when it is deleted."""
    return os.path.join(home, "couriers", "".join(filter(str.isalnum, session_id))[:64])
