"""Sources on disk: a directory of Markdown files, and the signal's one file."""

import os
from collections.abc import Callable

from agentstate.base.errors import InputError
from agentstate.base.files import read_text
from agentstate.base.text import printable, size
from agentstate.brain import frontmatter, items
from agentstate.brain.items import Reading
from agentstate.brain.schedule import MAX_ENTRIES, markdown_in

MAX_TOTAL_BYTES = 32 << 20


def read_feed(directory: str, check_time: Callable[[], None]) -> Reading:
    try:
        names = sorted(markdown_in(directory))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{directory}: {_cause(error)}; check AGENTSTATE_BRAIN_SOURCE_PATH"
        ) from None
    if len(names) > MAX_ENTRIES:
        raise InputError(f"{directory} has more than {MAX_ENTRIES:,} Markdown files: remove some")
    reading, total = Reading(), 0
    for name in names:
        check_time()
        total += _read_file(reading, os.path.join(directory, name))
        if total > MAX_TOTAL_BYTES:
            raise InputError(f"{directory} holds over {MAX_TOTAL_BYTES >> 20} MiB: remove some")
    return reading


def read_signal(path: str) -> Reading:
    """Deleting the file is how a signal ends. A missing directory proves nothing."""
    reading = Reading()
    if os.path.lexists(path):
        _read_file(reading, path, is_signal=True)
    elif not os.path.isdir(os.path.dirname(path)):
        raise InputError(
            f"{os.path.dirname(path)}: no such directory; check AGENTSTATE_AMYGDALA_SIGNAL_PATH"
        )
    return reading


def _read_file(reading: Reading, path: str, *, is_signal: bool = False) -> int:
    """Returns how many bytes of text it held."""
    name = os.path.basename(path)
    part = printable(name)
    try:
        text, saved_at = read_text(path), os.path.getmtime(path)
        if "\0" in text:
            raise InputError("it is not text: save it as UTF-8")
        fields, body = frontmatter.split(text)
    except (OSError, InputError) as error:
        cause = _cause(error)
        reading.refuse(part, cause if cause.startswith(path) else f"{path}: {cause}")
        return 0
    if body:
        stem = name[: -len(".md")]
        given = items.of_signal(fields) if is_signal else {"id": stem, "title": stem, **fields}
        reading.add(part, path, given, body, saved_at)
    return size(text)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
