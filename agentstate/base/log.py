"""The trace that a failed hook leaves for `doctor`: one JSON object a line, bounded in size."""

from __future__ import annotations

import os
import time

from agentstate.base.hints import Any
from agentstate.base.startup import dump_json, load_json

FILE_NAME = "errors.log"
MAX_BYTES = 256 << 10


def record(home: str, where: str, error: BaseException | str) -> None:
    """Append a line. This is the last resort, so a failure to write is ignored."""
    path = os.path.join(home, FILE_NAME)
    line = {"at": time.time(), "where": where, "error": describe(error)[:1000]}
    try:
        os.makedirs(home, mode=0o700, exist_ok=True)
        with open(path, "ab", buffering=0) as file:
            file.write(dump_json(line).encode() + b"\n")
            full = file.tell() > MAX_BYTES
        if full:
            os.replace(path, path + ".1")
    except OSError:
        pass


def describe(error: BaseException | str) -> str:
    """One line. An error that is not one of ours is a bug, and says where it was raised."""
    if isinstance(error, str) or type(error).__module__.startswith("agentstate."):
        return str(error)
    trace, place = error.__traceback__, ""
    while trace:
        place = f" ({os.path.basename(trace.tb_frame.f_code.co_filename)}:{trace.tb_lineno})"
        trace = trace.tb_next
    return f"{type(error).__name__}: {error}{place}"


def recent(home: str, since: float) -> list[dict[str, Any]]:
    """The lines written after `since`, oldest first, each with `at`, `where` and `error`."""
    lines: list[bytes] = []
    for name in (FILE_NAME + ".1", FILE_NAME):
        try:
            with open(os.path.join(home, name), "rb") as file:
                lines += file
        except OSError:
            continue
    found = []
    for line in lines:
        try:
            if (entry := load_json(line.decode()))["at"] > since:
                found.append(entry)
        except (ValueError, KeyError, TypeError):
            continue  # A line cut short by a full disk.
    return found
