"""Requests for looks, which wait in files until a look has met them.

A hook only adds to this queue, which takes no lock and runs no git. A request carries the files
that it is about as they are at that moment, so what a later look finds is never mixed up with them.
"""

from __future__ import annotations

import marshal
import os
import stat
import time

from agentstate.base.files import give_to_owner, is_settled, make_directory, read_bytes
from agentstate.base.hints import Iterable
from agentstate.base.record import Record

MAX_SIGHTED_BYTES = 2 << 20
"""What one request carries at most. Other files are read by the look."""
DISK_RESERVE = 500_000_000
"""Bytes of the disk that are left free, or a twentieth of it if that is less."""
NAMED, WHOLE, NESTED = 0, 1, 2
"""How far a look reaches: some paths, the whole checkout, or the checkouts inside it too."""
_NO_HURRY, _ONLY_COPY = "-before", "-only"


class Sighting(Record):
    """A file as it was at one moment. One that was not there has only a path."""

    path: str
    stamp: str = ""
    mode: int = 0
    size: int = 0
    changed_at: float = 0.0
    data: bytes | None = None
    """None if it has yet to be read."""


class LookRequest(Record):
    file: str
    at: float
    reach: int
    paths: list[str]
    sightings: list[Sighting]
    before_call: str
    """The id of a call that had not begun."""

    @property
    def is_only_copy(self) -> bool:
        """A call was let through to destroy these files, because they are here."""
        return self.file.endswith(_ONLY_COPY)


def folder(home: str, top: str) -> str:
    name = f"{int.from_bytes(os.fsencode(top)) % (2**89 - 1):x}"
    return os.path.join(home, "journal", "queue", name)


def sight(top: str, path: str) -> Sighting:
    """A file's stamp changes whenever it does. A directory or a pipe counts as no file."""
    try:
        status = os.lstat(os.path.join(top, path))
    except (OSError, ValueError):
        return Sighting(path)
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        return Sighting(path)
    stamp = f"{status.st_size} {status.st_ino} {status.st_ctime_ns}"
    return Sighting(path, stamp, status.st_mode, status.st_size, status.st_ctime)


def with_data(top: str, seen: Sighting) -> Sighting:
    """Raises OSError or ValueError if the file cannot be read."""
    path = os.path.join(top, seen.path)
    data = os.fsencode(os.readlink(path)) if stat.S_ISLNK(seen.mode) else read_bytes(path, 1 << 40)
    return seen.replace(data=data, stamp=lasting_stamp(seen))


def lasting_stamp(seen: Sighting) -> str:
    """A file that has only just changed may change again and keep its stamp, so that is marked."""
    return (
        seen.stamp if not seen.stamp or is_settled(int(seen.changed_at * 1e9)) else f"{seen.stamp}?"
    )


def add(
    home: str,
    top: str,
    reach: int,
    sightings: Iterable[Sighting] = (),
    paths: Iterable[str] = (),
    before_call: str = "",
    room: int = MAX_SIGHTED_BYTES,
    is_only_copy: bool = False,
) -> None:
    """Raises OSError if the home cannot be written."""
    at, names, carried = time.time(), list(paths), []
    for seen in sightings:
        names.append(seen.path)
        if seen.size <= room:
            room -= seen.size
            try:
                whole = with_data(top, seen) if seen.stamp else seen
            except (OSError, ValueError):
                continue
            # A file that changed while it was read may be half written.
            if is_only_copy or sight(top, seen.path).stamp == seen.stamp.rstrip("?"):
                carried.append(whole.as_dict())
    make_directory(directory := folder(home, top))
    file = os.path.join(directory, f"{time.time_ns():020}-{os.urandom(4).hex()}")
    file += _NO_HURRY * bool(before_call) + _ONLY_COPY * is_only_copy
    temporary = os.path.join(os.path.dirname(directory), f"new-{os.urandom(8).hex()}")
    with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as out:
        out.write(marshal.dumps((top, at, reach, names, carried, before_call)))
    give_to_owner(temporary)
    os.replace(temporary, file)


def pending(home: str, top: str) -> list[str]:
    """The files of a checkout's requests, oldest first."""
    directory = folder(home, top)
    try:
        return [os.path.join(directory, name) for name in sorted(os.listdir(directory))]
    except OSError:
        return []


def is_due(home: str, top: str) -> bool:
    """Whether a look is pending. What was sighted before a call can wait for that call's end."""
    return any(_NO_HURRY not in os.path.basename(file) for file in pending(home, top))


def read(file: str) -> tuple[str, LookRequest]:
    """A request with its checkout. One that a crash cut short stands for a whole look."""
    try:
        top, at, reach, paths, carried, before_call = marshal.loads(read_bytes(file, 1 << 30))
    except (OSError, EOFError, ValueError, TypeError):
        return "", LookRequest(file, 0, WHOLE, [], [], "")
    return top, LookRequest(
        file, at, reach, paths, [Sighting(**each) for each in carried], before_call
    )


def waiting_checkouts(home: str) -> set[str]:
    root = os.path.dirname(folder(home, ""))
    files = (os.path.join(top, name) for top, _, names in os.walk(root) for name in names[:3])
    return {read(file)[0] for file in files} - {""}
