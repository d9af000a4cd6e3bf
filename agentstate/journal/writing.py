"""Putting contents back on disk. Each file is replaced whole or not at all."""

import os
import pathlib
import shutil
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress

from agentstate.base.ids import new_id
from agentstate.journal import contents
from agentstate.journal.losses import LostFile


def obstacle(path: str, going: Collection[str] = ()) -> str | None:
    """Why nothing may be written there, even by force, once the files in `going` are deleted."""
    if link := _link_above(path):
        why = "its directory is now behind a symlink, which leads elsewhere"
        return None if link in going else why
    if _is_directory(path) and any(".git" in (*dirs, *files) for _, dirs, files in os.walk(path)):
        return "a repository is there now"
    return None


def _link_above(path: str) -> str | None:
    return next(filter(os.path.islink, map(str, reversed(pathlib.Path(path).parents))), None)


def _is_directory(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def in_the_way(path: str) -> set[str]:
    """The files that must go: the one there, those in a directory there, or one at a parent."""
    if link := _link_above(path):
        return {link}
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


def put_back(home: str, files: Iterable[LostFile]) -> dict[str, str]:
    """Returns the failures, each with its reason. A file with no content is deleted."""
    failed = {}
    for file in sorted(files, key=lambda file: bool(file.content)):
        temporary = os.path.join(os.path.dirname(file.location), f".agentstate-{new_id()}")
        try:
            if why := obstacle(file.location):
                failed[file.location] = why
            elif file.content:
                _make_folders(file)
                _write(home, file, temporary)
                if _is_directory(file.location):
                    shutil.rmtree(file.location)
                os.replace(temporary, file.location)
            else:
                _delete(file)
        except (OSError, contents.MissingError) as error:
            failed[file.location] = getattr(error, "strerror", None) or str(error)
        finally:
            with suppress(OSError):
                os.unlink(temporary)
    return failed


def _make_folders(file: LostFile) -> None:
    if not os.path.lexists(file.location):
        for blocker in in_the_way(file.location):
            os.unlink(blocker)
    os.makedirs(folder := file.checkout, exist_ok=True)
    modes = iter(file.folders.split())
    for name in file.path.split("/")[:-1]:
        mode = int(next(modes, "777"), 8)
        if not os.path.isdir(folder := os.path.join(folder, name)):
            os.mkdir(folder, mode | stat.S_IRWXU)


def _write(home: str, file: LostFile, temporary: str) -> None:
    if stat.S_ISLNK(file.mode):
        os.symlink(os.fsdecode(contents.read(home, file.content)), temporary)
        return
    with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as out:
        out.writelines(contents.chunks(home, file.content))
    os.chmod(temporary, stat.S_IMODE(file.mode))


def _delete(file: LostFile) -> None:
    """The directories that this empties go too, as they do when git deletes a file."""
    os.unlink(path := file.location)
    with suppress(OSError):
        while (path := os.path.dirname(path)) != file.checkout:
            os.rmdir(path)
