"""Reading and writing a file that is the user's, and remembering what was added to it."""

import codecs
import errno
import json
import os
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, dataclass, field
from pathlib import PurePath

from filelock import FileLock

from agentstate.base.errors import InputError
from agentstate.base.files import encoding_of, read_bytes, read_text, write_atomically

MAX_BYTES = 8 << 20
LEDGER_NAME = "installed.json"
_NOT_WRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS)


@dataclass
class Additions:
    """What `uninstall` needs to know and cannot tell from the file."""

    place: list[str] = field(default_factory=list)
    """The client, scope and project whose file it is."""
    names: list[str] = field(default_factory=list)
    """Each path by which it was installed. Two settings directories may link to one file."""
    rules: list[str] = field(default_factory=list)
    """The permission rules that were not there before."""
    empty: dict[str, str] = field(default_factory=dict)
    """The white space in each container that was there but empty, by its keys as JSON."""
    declines_worker: bool = False
    """`--no-worker` was given, which a later plain `install` respects."""
    seed: str = ""
    """The object that was added to a file that had none."""
    made: list[str] = field(default_factory=list)
    """The file and the directories above it, as far as they did not exist."""


def read_ledger(home: str) -> dict[str, Additions]:
    """The records by each file's real path. A lost ledger only makes `uninstall` remove less."""
    try:
        records = json.loads(read_text(os.path.join(home, LEDGER_NAME), MAX_BYTES))
        return {path: Additions(**record) for path, record in records.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def record(home: str, path: str, additions: Additions | None) -> None:
    """Keep, or with None drop, one file's record. The caller holds `locked`."""
    ledger = read_ledger(home)
    if ledger.pop(path := os.path.realpath(path), None) or additions:
        ledger |= {path: additions} if additions else {}
        records = {name: asdict(each) for name, each in ledger.items()}
        write_atomically(os.path.join(home, LEDGER_NAME), json.dumps(records, indent=2).encode())


def locked(home: str) -> AbstractContextManager[object]:
    """One install or uninstall at a time. A home that is gone is not made for this."""
    return FileLock(os.path.join(home, "install.lock")) if os.path.isdir(home) else nullcontext()


def read_exactly(path: str) -> tuple[str | None, str]:
    """Text that encodes back to the same bytes, and its encoding. None if there is no file."""
    try:
        data = read_bytes(path, MAX_BYTES)
    except FileNotFoundError:
        return None, "utf-8"
    encoding = encoding_of(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
    try:
        return data.decode(encoding, _errors(encoding)), encoding
    except UnicodeDecodeError:
        raise InputError(f"{path} is not valid {encoding.upper()}; save it as UTF-8") from None


def is_writable(path: str) -> bool:
    """A read-only file is respected, though its directory's permission would let us replace it."""
    nearest = _nearest(path)
    return os.access(nearest, os.W_OK) and bool(os.stat(nearest).st_mode & 0o222)


def check_writable(path: str, remedy: str = "") -> None:
    if not is_writable(path):
        where = "" if _nearest(path) == path else f" ({_nearest(path)})"
        fault = f"{path} is read-only{where}, so it was left alone"
        raise InputError(f"{fault}: {remedy}" if remedy else fault)


def _nearest(path: str) -> str:
    """The file that the path leads to or, if there is none yet, the closest directory above."""
    return next(filter(os.path.exists, lineage(os.path.realpath(path))))


def write(path: str, text: str, encoding: str = "utf-8") -> None:
    """Replace the file atomically or, if it is a hard link or a mount, write it in place."""
    check_writable(path)
    data = text.encode(encoding, _errors(encoding))
    try:
        if not os.path.exists(path) or os.stat(path).st_nlink == 1:
            write_atomically(path, data)
            return
    except OSError as error:
        # A bind mount cannot be replaced, and may be all that is writable in its directory.
        if error.errno not in (errno.EBUSY, errno.EXDEV, *_NOT_WRITABLE):
            raise
    with open(path, "r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        try:  # The file is grown first, so that a full disk fails before any text is lost.
            with open(file.fileno(), "ab", closefd=False) as end:
                end.write(b" " * (len(data) - size))
        except OSError:
            file.truncate(size)
            raise
    with open(path, "r+b") as file:
        file.write(data)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())


def missing(path: str) -> list[str]:
    """The path and the directories above it, as far as they do not exist."""
    return [each for each in lineage(os.path.realpath(path)) if not os.path.exists(each)]


def remove_empty(directories: list[str]) -> None:
    for directory in directories:
        with suppress(OSError):
            os.rmdir(directory)


def lineage(path: str) -> list[str]:
    return [path, *map(str, PurePath(path).parents)]


def _errors(encoding: str) -> str:
    return "surrogateescape" if encoding == "utf-8" else "surrogatepass"
