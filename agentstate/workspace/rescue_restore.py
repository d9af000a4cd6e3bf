"""Putting a rescue copy back, without overwriting work that was done since."""

import os
import shutil
import stat
import tarfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from agentstate.base.errors import InputError
from agentstate.base.ids import new_id
from agentstate.base.record import Record
from agentstate.git.run import Git, GitError, fields
from agentstate.git.status import STAGED, status
from agentstate.store.connection import Store
from agentstate.workspace import rescue
from agentstate.workspace.rescue import RescueCopy
from agentstate.workspace.rescue_archive import staged_blobs

_CHUNK = 1 << 20


class Restored(Record):
    """What putting a copy back did with each of its files. Paths are absolute."""

    restored: tuple[str, ...]
    unchanged: tuple[str, ...]
    """They were already as the copy has them."""
    newer: tuple[str, ...]
    """Left alone, because they hold work from after the copy. Forcing overwrites them."""
    failed: dict[str, str]
    """Each file that could not be written, with the reason."""
    replaced_in: str | None = None
    """The id of a new copy, of the newer files that were overwritten by force."""


def restore(
    store: Store,
    copy: RescueCopy,
    environ: Mapping[str, str],
    keep_newer: Callable[[list[str]], str] | None,
) -> Restored:
    """Newer files are overwritten only if `keep_newer` is given, after it has copied them."""
    archive = rescue.archive_of(store, copy.id)
    try:
        with tarfile.open(archive, "r:") as tar:
            members = {f"/{member.name}": member for member in tar}
            if not members.keys() >= set(copy.paths):
                raise tarfile.ReadError("it is cut short")
            failed = {path: why for path in copy.paths if (why := _in_the_way(path))}
            writable = [path for path in copy.paths if path not in failed]
            unchanged = {path for path in writable if _is_same(tar, members[path], path)}
            blockers = {path: _blockers(path) for path in writable if path not in unchanged}
            occupied = set().union(*blockers.values())
            for top, then in rescue.checkouts_of(store, copy).items():
                occupied -= _left_by_git(top, then, occupied, environ)
            replaced_in = keep_newer(sorted(occupied)) if keep_newer and occupied else None
            newer = {path for path in blockers if blockers[path] & occupied and not keep_newer}
            wanted = [path for path in blockers if path not in newer]
            failed |= _put_back(tar, members, wanted)
    except (OSError, tarfile.TarError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"rescue copy {copy.id} cannot be put back: {archive}: {cause}") from None
    restored = tuple(path for path in wanted if path not in failed)
    return Restored(restored, tuple(sorted(unchanged)), tuple(sorted(newer)), failed, replaced_in)


def _in_the_way(path: str) -> str | None:
    parent = os.path.dirname(path)
    if os.path.realpath(parent) != parent:
        return "its directory is now behind a symlink, which leads elsewhere"
    if _is_directory(path) and any(".git" in (*dirs, *files) for _, dirs, files in os.walk(path)):
        return "a repository is there now"
    return None


def _is_directory(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _blockers(path: str) -> set[str]:
    """The files that must go: the one there, those in a directory there, or one at a parent."""
    if _is_directory(path):
        entries = (
            os.path.join(top, name)
            for top, dirs, files in os.walk(path)
            for name in (*dirs, *files)
        )
        return {entry for entry in entries if not _is_directory(entry)}
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return set() if _is_directory(path) else {path}


def _is_same(tar: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> bool:
    try:
        if member.issym():
            return os.readlink(path) == member.linkname
        found = os.lstat(path)
        if (found.st_mode, found.st_size) != (stat.S_IFREG | member.mode, member.size):
            return False
        kept = tar.extractfile(member)
        assert kept
        with open(path, "rb") as file:
            return all(chunk == kept.read(_CHUNK) for chunk in iter(lambda: file.read(_CHUNK), b""))
    except OSError:
        return False


def _left_by_git(
    top: str, then: dict[str, Any], paths: set[str], environ: Mapping[str, str]
) -> set[str]:
    """The files that hold only what git had when the copy was made.

    Times cannot tell, since the call that discarded a file also wrote it, after the copy.
    """
    prefix = os.path.join(top, "")
    names = {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}
    if not names:
        return set()
    git = Git(top, environ, timeout=60)
    known = "".join(f"^{commit}\n" for commit in then["commits"]).encode()
    log = ("log", "-z", "--name-only", "--no-renames", "--format=", "--ignore-missing", "HEAD")
    try:
        blobs = staged_blobs(git, names)
        states = {file.path: file.states for file in status(git, names)}
        committed = {name.lstrip("\n") for name in fields(git.run(*log, "--stdin", stdin=known))}
    except GitError:  # Whatever cannot be shown to be older counts as newer.
        return set()
    return {
        prefix + name
        for name, blob in blobs.items()
        if (name not in states and name not in committed)
        or (states.get(name) == frozenset([STAGED]) and then["staged"].get(name) == blob)
    }


def _put_back(
    tar: tarfile.TarFile, members: dict[str, tarfile.TarInfo], paths: list[str]
) -> dict[str, str]:
    """Returns the failures. Each file is replaced whole or not at all, and gets today's time."""
    failed = {}
    missing = [path for path, each in members.items() if each.isdir() and not os.path.isdir(path)]
    for path in paths:
        member = members[path]
        temporary = os.path.join(os.path.dirname(path), f".agentstate-{new_id()}")
        try:
            if not os.path.lexists(path):
                for parent in _blockers(path):
                    os.unlink(parent)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if member.issym():
                os.symlink(member.linkname, temporary)
            else:
                kept = tar.extractfile(member)
                assert kept
                descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                with open(descriptor, "wb") as file:
                    shutil.copyfileobj(kept, file)
                os.chmod(temporary, member.mode)
            if _is_directory(path):
                shutil.rmtree(path)
            os.replace(temporary, path)
        except OSError as error:
            failed[path] = error.strerror or str(error)
        finally:
            with suppress(OSError):
                os.unlink(temporary)
    for directory in sorted(missing, reverse=True):
        if os.path.realpath(directory) == directory:
            with suppress(OSError):
                os.chmod(directory, members[directory].mode)
    return failed
