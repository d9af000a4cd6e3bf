"""Finding rows in a database's pages when the tree that led to them is gone.

SQLite's own `.recover` does this, but only its shell has it, and many shells are built
without it. So the pages are read here, as sqlite.org/fileformat.html lays them out.
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

StoredRow = tuple[int | None, list[Any]]
"""A rowid, if it has one, and the values as stored."""

_INDEX_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 10, 13
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FLOAT, _FIRST_BLOB = 7, 12


def scan(path: str) -> Iterator[StoredRow]:
    """Every whole row and index entry in the pages that are in use. The WAL is not read."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        pages = _Pages(data)
        free = pages.free()
        for number in range(2, pages.count + 1):
            if number not in free:
                yield from pages.records(number)


class _Pages:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        size = int.from_bytes(data[16:18])
        self._size = 1 << 16 if size == 1 else size
        self._usable = self._size - data[20]
        self.count = -(-len(data) // self._size)

    def _page(self, number: int) -> bytes:
        return self._data[(number - 1) * self._size : number * self._size][: self._usable]

    def free(self) -> set[int]:
        free, trunk = set[int](), int.from_bytes(self._data[32:36])
        with suppress(struct.error):
            while trunk and trunk not in free:
                free.add(trunk)
                page = self._page(trunk)
                trunk, leaves = struct.unpack_from(">II", page)
                free.update(struct.unpack_from(f">{leaves}I", page, 8))
        return free

    def records(self, number: int) -> Iterator[StoredRow]:
        page = self._page(number)
        if page[0] not in (_INDEX_INTERIOR, _INDEX_LEAF, _TABLE_LEAF):
            return
        header, child = (12, 4) if page[0] == _INDEX_INTERIOR else (8, 0)
        with suppress(struct.error):
            for start in struct.unpack_from(f">{int.from_bytes(page[3:5])}H", page, header):
                with suppress(ValueError, IndexError, struct.error):
                    yield self._cell(page, start + child)

    def _cell(self, page: bytes, at: int) -> StoredRow:
        length, at = _varint(page, at)
        rowid, at = _varint(page, at) if page[0] == _TABLE_LEAF else (None, at)
        usable = self._usable
        most = usable - 35 if page[0] == _TABLE_LEAF else (usable - 12) * 64 // 255 - 23
        if length <= most:
            return rowid, _values(page[at : at + length])
        if length > len(self._data):
            raise ValueError("longer than the file")
        least = (usable - 12) * 32 // 255 - 23
        local = least + (length - least) % (usable - 4)
        end = at + (local if local <= most else least)
        payload, (following,) = bytearray(page[at:end]), struct.unpack_from(">I", page, end)
        while len(payload) < length:
            overflow = self._page(following)
            payload += overflow[4:]
            (following,) = struct.unpack_from(">I", overflow)
        return rowid, _values(bytes(payload[:length]))


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    value = 0
    for end in range(at + 1, at + 9):
        value = value << 7 | data[end - 1] & 0x7F
        if data[end - 1] < 0x80:
            return value, end
    return int.from_bytes((value << 8 | data[at + 8]).to_bytes(8), signed=True), at + 9


def _values(payload: bytes) -> list[Any]:
    """Raises ValueError unless the payload is exactly one record."""
    body, at = _varint(payload, 0)
    header_end, values = body, list[Any]()
    while at < header_end:
        kind, at = _varint(payload, at)
        length = (kind - _FIRST_BLOB) // 2 if kind >= _FIRST_BLOB else _INTEGER_BYTES.get(kind, 0)
        field = payload[body : body + (8 if kind == _FLOAT else length)]
        body += 8 if kind == _FLOAT else length
        if kind in _CONSTANTS:
            values.append(_CONSTANTS[kind])
        elif kind in _INTEGER_BYTES:
            values.append(int.from_bytes(field, signed=True))
        elif kind == _FLOAT:
            values.append(struct.unpack(">d", field)[0])
        elif kind >= _FIRST_BLOB:
            values.append(field.decode() if kind % 2 else field)
        else:
            raise ValueError("not a type")
    if body != len(payload):
        raise ValueError("not one record")
    return values
