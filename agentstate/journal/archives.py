"""Reading the rescue copies that release 0.2.0 made, each of which is one tar file."""

import os
import stat
import tarfile
import time
from collections.abc import Mapping
from io import BytesIO
from typing import Any, BinaryIO, cast

from agentstate.base.errors import InputError
from agentstate.base.startup import load_json
from agentstate.git.run import Git, GitError, fields
from agentstate.git.status import STAGED, status
from agentstate.journal import contents, losses, queue
from agentstate.journal.losses import LostFile, RescueCopy
from agentstate.store.connection import Store


def files_of(store: Store, copy: RescueCopy, environ: Mapping[str, str]) -> list[LostFile]:
    """Its files, with their contents put in the store until it is next tidied."""
    archive = losses.archive_of(store, copy.id)
    checkouts = load_json(store.value("SELECT checkouts FROM rescue_copies WHERE id = ?", copy.id))
    adder = contents.Adder(store.home, contents.free_on_disk(store.home))
    try:
        with tarfile.open(archive, "r:") as tar:
            members = {f"/{member.name}": member for member in tar}
            if not members.keys() >= set(copy.paths):
                raise tarfile.ReadError("it is cut short")
            files = [_file(tar, members, path, checkouts, adder) for path in copy.paths]
    except (OSError, tarfile.TarError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"rescue copy {copy.id} cannot be put back: {archive}: {cause}") from None
    adder.save(store, time.time())
    older = {
        os.path.join(top, name)
        for top, then in checkouts.items()
        for name in _left_by_git(Git(top, environ), then, files)
    }
    return [_over_present(file) if file.location in older else file for file in files]


def _file(
    tar: tarfile.TarFile,
    members: dict[str, tarfile.TarInfo],
    path: str,
    tops: Mapping[str, Any],
    adder: contents.Adder,
) -> LostFile:
    member = members[path]
    top = max((top for top in tops if path.startswith(f"{top}/")), default=os.path.dirname(path))
    link = os.fsencode(member.linkname)
    source, size = (BytesIO(link), len(link)) if link else (tar.extractfile(member), member.size)
    if (content := adder.add_file(cast(BinaryIO, source), size)) is None:
        raise tarfile.ReadError("there is no room on the disk to unpack it")
    names = os.path.relpath(path, top).split("/")
    folders = (members.get("/".join((top, *names[:end]))) for end in range(1, len(names)))
    modes = " ".join(f"{folder.mode:o}" if folder else "777" for folder in folders)
    mode = member.mode | (stat.S_IFLNK if link else stat.S_IFREG)
    return LostFile(top, "/".join(names), content, mode, size, modes)


def _left_by_git(git: Git, then: dict[str, Any], files: list[LostFile]) -> set[str]:
    """The files that hold only what git had when the copy was made."""
    names = {file.path for file in files if file.checkout == git.top}
    known = "".join(f"^{commit}\n" for commit in then["commits"]).encode()
    log = ("log", "-z", "--name-only", "--no-renames", "--format=", "--ignore-missing", "HEAD")
    try:
        entries = (line.partition("\t") for line in fields(git.run("ls-files", "--stage", "-z")))
        tracked = {name: entry for entry, _, name in entries if name in names}
        states = {file.path: file.states for file in status(git, names)}
        committed = {name.lstrip("\n") for name in fields(git.run(*log, "--stdin", stdin=known))}
    except GitError:  # Whatever cannot be shown to be older counts as newer.
        return set()
    return {
        name
        for name, entry in tracked.items()
        if (name not in states and name not in committed)
        or (states.get(name) == STAGED and then["staged"].get(name) == entry)
    }


def _over_present(file: LostFile) -> LostFile:
    seen = queue.sight(file.checkout, file.path)
    data = queue.with_data(file.checkout, seen).data if seen.stamp else None
    return file if data is None else file.replace(left_behind=contents.id_of(data))
