"""Reading files as people save them, and remembering what was read."""

from __future__ import annotations

import marshal
import os
import stat
import sys
import time

from agentstate.base.errors import InputError
from agentstate.base.hints import TYPE_CHECKING, Any, Callable, Mapping

if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")


PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
HOLDS_COPY = "holds.db"
"""The file in the home that has the live holds, apart from the database."""
DEFERRED = "deferred"
"""The directory in the home where events wait for the write lock."""
MAX_FILE_BYTES = 1 << 20
_SETTLE_NS = 20_000_000


def shipped(name: str) -> str:
    """`hooks` or `migrations`: inside the package in a wheel, and beside it in a checkout."""
    inside = os.path.join(PACKAGE, name)
    return inside if os.path.isdir(inside) else os.path.join(os.path.dirname(PACKAGE), name)


def expand_user(path: str, environ: Mapping[str, str]) -> str:
    """`os.path.expanduser`, with the home that this environment names."""
    home = environ.get("USERPROFILE" if os.name == "nt" else "HOME")
    if home and path[:2] in ("~", "~/", f"~{os.sep}"):
        return home.rstrip("/") + path[1:] or "/"
    return os.path.expanduser(path)


def spelled_on_disk(path: str, listings: dict[str, dict[str, str]]) -> str:
    """An absolute path, in the letter case of the files that it leads through.

    That differs only on a disk that ignores case, as macOS does. `listings` is a cache.
    """
    found, *names = path.split(os.sep)
    for name in names:
        found += os.sep
        if name != name.swapcase() and os.path.lexists(found + name.swapcase()):
            name = _stored_name(found, name, listings)
        found += name
    return found


def _stored_name(directory: str, name: str, listings: dict[str, dict[str, str]]) -> str:
    try:
        if directory not in listings:
            names = os.listdir(directory)
            listings[directory] = {each.lower(): each for each in names} | {n: n for n in names}
        os.lstat(directory + name)  # Where case counts, only the other spelling may be there.
    except OSError:
        return name
    return listings[directory].get(name) or listings[directory].get(name.lower(), name)


def encoding_of(data: bytes) -> str:
    """The Unicode encoding that a byte-order mark, or the place of a zero byte, gives away."""
    if data[:2].isascii() and 0 not in data[:2]:
        return "utf-8"
    from json import detect_encoding  # Few files get this far, and a hook would pay for `re`.

    return detect_encoding(data)


def decode(data: bytes, name: str) -> str:
    """Text with LF line ends and no byte-order mark. Legacy code pages are refused, not guessed."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}: line {line} is not valid Unicode; save it as UTF-8") from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: str, limit: int = MAX_FILE_BYTES) -> bytes:
    """A regular file of at most `limit` bytes. A pipe or a device is refused, never waited on."""
    flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
    descriptor = os.open(path, flags)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is not a regular file")
        if status.st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit:,} bytes")
        with open(descriptor, "rb", buffering=0, closefd=False) as file:
            return file.readall()
    finally:
        os.close(descriptor)


def read_text(path: str, limit: int = MAX_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def text_if_any(path: str) -> str:
    """A file that is missing or cannot be read has none."""
    try:
        return read_text(path)
    except (OSError, ValueError):
        return ""


def status_of(path: str) -> os.stat_result | None:
    """None for a file that is missing or out of reach."""
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None


def write_atomically(path: str, data: bytes, *, durable: bool = True) -> None:
    """Replace a file whole or not at all. A symlink is written through, and the mode is kept."""
    path = os.path.realpath(path)
    make_directory(os.path.dirname(path))
    temporary = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        if os.path.exists(path):
            os.chmod(temporary, stat.S_IMODE(os.stat(path).st_mode))
        give_to_owner(temporary)
        os.replace(temporary, path)
    finally:
        remove(temporary)


def remove(path: str) -> None:
    """Delete a file, unless it has gone already."""
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass


def make_directory(path: str) -> None:
    """A directory that is private to the user, with any that are missing above it."""
    if not os.path.isdir(path):
        make_directory(os.path.dirname(path))
        os.makedirs(path, mode=0o700, exist_ok=True)
        give_to_owner(path)


def give_to_owner(path: str) -> None:
    """Run as root in a user's directory, hand them what root made there, and all below it.

    One command under `sudo` would otherwise leave files that the user's hooks cannot open.
    """
    if not hasattr(os, "geteuid") or os.geteuid():
        return
    try:
        status = os.lstat(path)
        owner = status if status.st_uid else os.stat(os.path.dirname(path))
        is_directory = stat.S_ISDIR(status.st_mode)
        # A second link could be the user's way to get at one of root's own files.
        if owner.st_uid and not status.st_uid and (is_directory or status.st_nlink == 1):
            os.lchown(path, owner.st_uid, owner.st_gid)
        for name in os.listdir(path) if owner.st_uid and is_directory else ():
            give_to_owner(os.path.join(path, name))
    except OSError:
        pass  # It has gone, or its filesystem has no owners.


def stand_ins(home: str) -> str:
    """The directory that comes first on an agent's PATH."""
    return os.path.join(home, "path")


def names_in(directory: str) -> list[str]:
    """None in a directory that is missing."""
    return os.listdir(directory) if os.path.isdir(directory) else []


def size_of(path: str) -> int:
    """In bytes. A file that is missing has none."""
    return status.st_size if (status := status_of(path)) else 0


def is_settled(changed_ns: int) -> bool:
    """A file written within the clock's last tick could change again and keep its times."""
    return abs(time.time_ns() - changed_ns) > _SETTLE_NS


def cached(
    home: str, path: str, parse: Callable[[str], T], key: str = "", uses: tuple[str, ...] = ()
) -> T | None:
    """`parse(path)`, run again only when the file or the code changes. None if there is no file.

    This is how a hook avoids importing a parser. The result must be plain data, and is kept in a
    file and not the database, so that rules still load when the database does not.
    The code is the parser's module, this package, and the modules or packages named in `uses`.
    """
    if (status := status_of(path)) is None:
        return None
    name = f"{parse.__module__}.{parse.__name__} {key} {path}"
    stamp = (PACKAGE, name, status.st_ino, status.st_size, status.st_ctime_ns)
    slot = os.path.join(home, "cache", f"{int.from_bytes(os.fsencode(name)) % (2**61 - 1):x}")
    result: T
    known_stamp, result = _read_before.get(slot, (None, None))
    if known_stamp == stamp:
        return result
    try:
        with open(slot, "rb", buffering=0) as file:
            stored, code, result = marshal.loads(file.readall())
        if stored == stamp and all(_code_stamp(source) == known for source, known in code):
            _read_before[slot] = stamp, result
            return result
    except (OSError, EOFError, ValueError, TypeError):
        pass
    settled = is_settled(status.st_ctime_ns)
    result = parse(path)
    if settled and os.path.isdir(home):
        used = (parse.__module__, "agentstate.base", *uses)
        ours = [each for name, each in sys.modules.copy().items() if name.startswith(used)]
        sources = [module.__file__ for module in ours if module.__file__]
        plain: Any = (stamp, [(source, _code_stamp(source)) for source in sources], result)
        try:
            write_atomically(slot, marshal.dumps(plain), durable=False)
        except OSError:
            pass
    return result


_read_before: dict[str, tuple[object, Any]] = {}
"""What `cached` last found in each slot, for a process that lives long. No caller changes it."""
_code_stamps: dict[str, int | None] = {}


def _code_stamp(source: str) -> int | None:
    """When one of our modules last changed. It is asked once, as the module is loaded once."""
    if source not in _code_stamps:
        _code_stamps[source] = status.st_ctime_ns if (status := status_of(source)) else None
    return _code_stamps[source]
