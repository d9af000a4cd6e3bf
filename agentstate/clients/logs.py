"""Reading a log of JSON lines that a client is still writing. A missing log is an empty one."""

from __future__ import annotations

import os

from agentstate.base.hints import Any, Callable, Iterable, Iterator
from agentstate.base.startup import load_json
from agentstate.events import Line

MAX_SCAN_BYTES = 32 << 20
MAX_LINE_BYTES = 1 << 20


def lines_from(
    path: str, offset: int, longest: int = MAX_LINE_BYTES
) -> Iterator[tuple[bytes, int]]:
    """The whole lines from a byte offset on, for a bounded distance, each with its end."""
    if not os.path.isfile(path):
        return
    try:
        with open(path, "rb") as file:
            file.seek(offset)
            while file.tell() - offset < MAX_SCAN_BYTES and (raw := file.readline(longest)):
                if raw.endswith(b"\n"):
                    yield raw, file.tell()
                elif len(raw) == longest:
                    yield b"", file.tell()  # Part of a line that is too long to matter.
    except OSError:
        return


def classified(
    path: str,
    offset: int,
    classify: Callable[[bytes], Iterable[Line]],
    longest: int = MAX_LINE_BYTES,
) -> Iterator[Line]:
    """What `events.Transcripts.lines` returns, for a client that reads one line in this way."""
    end = offset
    for raw, end in lines_from(path, offset, longest):
        found = list(classify(raw))
        # A reader skips whatever ends where it already is, so the parts of one line end in turn.
        for place, line in enumerate(found, 1):
            yield line.replace(end=end - len(found) + place)
    yield Line("end", end=end)


def tail(path: str, size: int = MAX_LINE_BYTES) -> bytes:
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
            return file.read(size)
    except OSError:
        return b""


def last_lines(path: str) -> list[bytes]:
    """The lines in a log's last few pages, newest first."""
    return tail(path, 16 << 10).splitlines()[::-1]


def newest_first(data: bytes, mark: bytes) -> Iterator[dict[str, Any]]:
    """The entries whose text holds `mark`. No other line is decoded."""
    end = len(data)
    while (found := data.rfind(mark, 0, end)) >= 0:
        end = data.rfind(b"\n", 0, found) + 1
        stop = data.find(b"\n", found)
        yield entry(data[end:stop] if stop >= 0 else data[end:])


def entry(raw: bytes) -> dict[str, Any]:
    """Empty for part of a line, or for a line that is not an object."""
    try:
        value = load_json(raw.decode("utf-8", "replace"))
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def time_of(entry: dict[str, Any]) -> float:
    """0 if the entry does not say, which is earlier than anything that it could disprove."""
    from agentstate.base.times import parse_iso

    try:
        return parse_iso(str(entry.get("timestamp")))
    except ValueError:
        return 0.0
