"""Making a rescue copy: one tar file, which can be read without agentstate too."""

import os
import stat
import tarfile
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, BinaryIO, NamedTuple

from agentstate.base.ids import new_id
from agentstate.git.checkout import top_of
from agentstate.git.run import Git, GitError, fields
from agentstate.store.connection import Store
from agentstate.workspace import rescue
from agentstate.workspace.rescue import RescueCopy

TIME_LIMIT = 8.0
"""Seconds of copying. A client abandons a slow hook and runs the call, with nothing listed."""
_MAX_COMMITS = 200


class Kept(NamedTuple):
    copy: RescueCopy | None
    left_out: dict[str, str]
    """The files that were not kept, each with the reason."""


class Occasion(NamedTuple):
    """The call that a copy is made for."""

    agent: str | None
    caller: str
    command: str
    now: float


def keep(
    store: Store,
    paths: Sequence[str],
    occasion: Occasion,
    max_bytes: int,
    checkouts: dict[str, Any],
) -> Kept:
    """Copy files and links, smallest first. Raises `OSError` if the home cannot be written."""
    copy_id = new_id()
    archive = rescue.archive_of(store, copy_id)
    os.makedirs(os.path.dirname(archive), mode=0o700, exist_ok=True)
    with open(archive, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        sizes, left_out = _write(file, paths, max_bytes, checkouts)
    if not sizes:
        os.unlink(archive)
        return Kept(None, left_out)
    agent, caller, command, now = occasion
    size, kept = sum(sizes.values()), tuple(sorted(sizes))
    copy = RescueCopy(copy_id, now, agent, caller, command, size, len(left_out), kept)
    rescue.add(store, copy, checkouts)
    return Kept(copy, left_out)


def _write(
    file: BinaryIO, paths: Sequence[str], max_bytes: int, tops: Collection[str]
) -> tuple[dict[str, int], dict[str, str]]:
    """Returns the size of each file that was kept, and why each other one was not."""
    deadline = time.monotonic() + TIME_LIMIT
    sizes: dict[str, int] = {}
    left_out: dict[str, str] = {}
    found = []
    for path in paths:
        try:
            found.append((os.lstat(path), path))
        except FileNotFoundError:
            pass
        except OSError as error:
            left_out[path] = error.strerror or "unreadable"
    with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for status, path in sorted(found, key=lambda each: each[0].st_size):
            if status.st_size > max_bytes:
                left_out[path] = "past AGENTSTATE_RESCUE_MAX_BYTES"
            elif time.monotonic() > deadline:
                left_out[path] = "out of time"
            elif failure := _add(tar, file, path, status):
                left_out[path] = failure
            else:
                sizes[path] = status.st_size
                max_bytes -= status.st_size
        for directory in _parents(sizes, tops):
            if os.path.isdir(directory):
                _add(tar, file, directory, os.stat(directory))
    return sizes, left_out


def _add(tar: tarfile.TarFile, file: BinaryIO, path: str, status: os.stat_result) -> str | None:
    """Why the file could not be added, if so. The archive is then as it was."""
    member, start = tarfile.TarInfo(path.lstrip("/")), tar.offset
    member.mode, member.mtime = stat.S_IMODE(status.st_mode), int(status.st_mtime)
    member.uid, member.gid = status.st_uid, status.st_gid
    try:
        if stat.S_ISLNK(status.st_mode):
            member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)
            tar.addfile(member)
        elif stat.S_ISDIR(status.st_mode):
            member.type = tarfile.DIRTYPE
            tar.addfile(member)
        else:
            member.size = status.st_size
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as source:
                tar.addfile(member, source)
    except OSError as error:
        tar.offset = file.seek(start)
        file.truncate()
        return error.strerror or "it changed while it was read"
    return None


def _parents(paths: Iterable[str], tops: Collection[str]) -> set[str]:
    """The directories that hold these files, up to their checkouts. Their modes are kept too."""
    found: set[str] = set()
    for path in paths:
        while path not in tops and (path := os.path.dirname(path)) not in found:
            found.add(path)
    return found


def survey(
    paths: Iterable[str], partly_staged: Collection[str], git_of: Callable[[str], Git]
) -> dict[str, Any]:
    """What git holds now. A file that is later found to be only that is not newer work.

    `partly_staged` has the files whose staged version `git restore` would leave in their place.
    """
    checkouts = {}
    for top in set(filter(None, map(top_of, set(map(os.path.dirname, paths))))):
        git, prefix = git_of(top), os.path.join(top, "")
        names = [path.removeprefix(prefix) for path in partly_staged if path.startswith(prefix)]
        try:
            tips = git.run(
                "rev-list", "--no-walk", "--ignore-missing", "--branches", "--remotes", "HEAD"
            )
            checkouts[top] = {
                "commits": tips.decode().split()[:_MAX_COMMITS],
                "staged": staged_blobs(git, names),
            }
        except GitError:  # The copy is still good. Restoring it over a file will need --force.
            checkouts[top] = {"commits": [], "staged": {}}
    return checkouts


def staged_blobs(git: Git, names: Collection[str]) -> dict[str, str]:
    """The index's entry for each of these files that it has."""
    if not names:
        return {}
    wanted = set(names)
    output = git.run("ls-files", "--stage", "-z", "--", *(wanted if len(wanted) <= 200 else ()))
    entries = (line.partition("\t") for line in fields(output))
    return {name: entry for entry, _, name in entries if name in wanted}
