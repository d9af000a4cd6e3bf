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
    name = f"agentstate-{user}-{_file_name(session_id)}"
    parents = (environ.get("CLAUDE_TMPDIR"), temporary, f"{temporary}/claude-{user}", "/tmp")
    return [os.path.join(parent, name) for parent in dict.fromkeys(parents) if parent]


def _open(path: str) -> int | None:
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


def make(environ: Mapping[str, str], session_id: str) -> str | None:
    """The first of the session's places that can be written, if any can."""
    for path in places(environ, session_id):
        try:
            os.mkdir(path, 0o700)
        except OSError:
            pass  # It may be there already.
        if (box := _open(path)) is not None:
            os.close(box)
            if os.access(path, os.W_OK):
                return path
    return None


def files(environ: Mapping[str, str], session_id: str, *suffixes: str) -> Iterator[tuple[int, str]]:
    """The files whose names end so, oldest first, each as its box's descriptor and its name."""
    for path in places(environ, session_id):
        if (box := _open(path)) is not None:
            try:
                with os.scandir(box) as entries:
                    names = [each.name for each in entries if each.is_file(follow_symlinks=False)]
                yield from ((box, name) for name in sorted(names) if name.endswith(suffixes))
            finally:
                os.close(box)


def requests(environ: Mapping[str, str], session_id: str) -> Iterator[tuple[int, str]]:
    """The requests that are not done with."""
    return files(environ, session_id, WAITING, TAKEN)


def exists(environ: Mapping[str, str], session_id: str) -> bool:
    """Whether a command of the session has found itself in a sandbox."""
    return any(map(os.path.lexists, places(environ, session_id)))


def courier_file(home: str, session_id: str) -> str:
    """The session's courier keeps this locked, and ends when it is deleted."""
    return os.path.join(home, "couriers", _file_name(session_id))


def _file_name(session_id: str) -> str:
    return "".join(filter(str.isalnum, session_id))[:64]
