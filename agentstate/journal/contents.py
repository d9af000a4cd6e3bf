"""The store of contents. This is the only module that writes the table `contents`.

Each content is kept once, as a loose git object, so git can read the store with no help from us.
"""

import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

from agentstate.base.errors import AgentStateError, InputError
from agentstate.base.files import give_to_owner, make_directory, size_of
from agentstate.base.startup import sha1
from agentstate.journal.queue import DISK_RESERVE
from agentstate.journal.tables import NOT_KEPT, SHREDDED
from agentstate.store.connection import Store

_CHUNK = 1 << 20
_BLOCK = 4096


class MissingError(InputError):
    """A content has expired, was shredded or is damaged."""


def directory(home: str) -> str:
    return os.path.join(home, "journal", "objects")


def is_kept(content: str) -> bool:
    return content[:1] not in ("", NOT_KEPT, SHREDDED)


def _path(home: str, content: str) -> str:
    return os.path.join(directory(home), content[:2], content[2:])


def exists(home: str, content: str) -> bool:
    return is_kept(content) and size_of(_path(home, content)) > 0


def id_of(data: bytes) -> str:
    return str(sha1(b"blob %d\0%b" % (len(data), data)).hexdigest())


def chunks(home: str, content: str) -> Iterator[bytes]:
    """A content in pieces. One that is not whole raises MissingError, at the latest at its end."""
    digest, inflater, in_header = sha1(), zlib.decompressobj(), True
    try:
        with open(_path(home, content), "rb") as file:
            while not inflater.eof and (packed := inflater.unconsumed_tail or file.read(_CHUNK)):
                digest.update(data := inflater.decompress(packed, _CHUNK))
                yield data.partition(b"\0")[2] if in_header else data
                in_header = False
    except (FileNotFoundError, IsADirectoryError):
        raise MissingError("its content is no longer kept") from None
    except zlib.error:
        pass
    if digest.hexdigest() != content:
        raise MissingError(f"its copy is damaged: {_path(home, content)}")


def read(home: str, content: str, limit: int | None = None) -> bytes:
    """With `limit`, reading stops soon after that many bytes. No file has the content ""."""
    data = bytearray()
    for chunk in chunks(home, content) if content else ():
        data += chunk
        if limit is not None and len(data) > limit:
            break
    return bytes(data)


def used(store: Store) -> int:
    return store.value("SELECT size FROM contents_total WHERE only = 1") or 0


def free_on_disk(home: str) -> int:
    disk = shutil.disk_usage(home)
    return disk.free - min(DISK_RESERVE, disk.total // 20)


class Adder:
    """Adds contents within an allowance of bytes. `save` lists them in the caller's transaction."""

    def __init__(self, home: str, room: int) -> None:
        self._home, self.room = home, room
        self._sizes: dict[str, int] = {}

    def add(self, data: bytes, must_keep: bool = False) -> str | None:
        """With `must_keep` the allowance does not count, and a failure raises AgentStateError."""
        if exists(self._home, content := id_of(data)):
            return self._listed(content)
        if not must_keep:
            return self.add_file(BytesIO(data), len(data))
        if not self._write(BytesIO(data), len(data)):
            raise AgentStateError("the disk is too full to store the files that a call discarded")
        return content

    def add_file(self, source: BinaryIO, size: int) -> str | None:
        """The id of the first `size` bytes. None if they do not fit, or if there are fewer."""
        return self._write(source, size) if size <= self.room else None

    def _write(self, source: BinaryIO, size: int) -> str | None:
        temporary = os.path.join(directory(self._home), f"new-{os.urandom(8).hex()}")
        try:
            make_directory(directory(self._home))
            with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as to:
                content = _pack(source, size, to)
            if content and not exists(self._home, content):
                make_directory(os.path.dirname(_path(self._home, content)))
                give_to_owner(temporary)
                os.replace(temporary, _path(self._home, content))
                self.room -= size
            return content and self._listed(content)
        except OSError:
            return None
        finally:
            with suppress(OSError):
                os.unlink(temporary)

    def _listed(self, content: str) -> str:
        self._sizes[content] = -(-size_of(_path(self._home, content)) // _BLOCK) * _BLOCK
        return content

    def save(self, store: Store, now: float) -> None:
        rows = [(content, size, now) for content, size in self._sizes.items()]
        store.execute_many(
            "INSERT INTO contents VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET kept_at = ?3",
            rows,
        )


def _pack(source: BinaryIO, size: int, target: BinaryIO) -> str | None:
    header = b"blob %d\0" % size
    digest = sha1(header)
    deflater = zlib.compressobj(1 if size > _CHUNK else zlib.Z_DEFAULT_COMPRESSION)
    target.write(deflater.compress(header))
    while size and (data := source.read(min(size, _CHUNK))):
        digest.update(data)
        target.write(deflater.compress(data))
        size -= len(data)
    target.write(deflater.flush())
    return None if size else digest.hexdigest()


def delete(store: Store, ids: Iterable[str]) -> None:
    """The files go first, because on a full disk that is what lets the rows go."""
    rows = [(content,) for content in ids if is_kept(content)]
    for (content,) in rows:
        with suppress(FileNotFoundError):
            os.unlink(_path(store.home, content))
    store.execute_many("DELETE FROM contents WHERE id = ?", rows)


def sweep(store: Store) -> None:
    """Delete what killed looks left unlisted. No look may be running."""
    listed = set(store.column("SELECT id FROM contents"))
    for folder, _, names in os.walk(directory(store.home)):
        for name in names:
            if os.path.basename(folder) + name not in listed:
                os.unlink(os.path.join(folder, name))
