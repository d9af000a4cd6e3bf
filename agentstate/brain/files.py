"""Sources on disk: a directory of Markdown files, and the signal's one file."""

import os
from collections.abc import Callable, Mapping

from agentstate.base.errors import InputError
from agentstate.base.files import read_text
from agentstate.base.text import printable, size
from agentstate.brain import frontmatter
from agentstate.brain.items import SIGNAL_DEFAULTS, Reading
from agentstate.brain.schedule import MAX_ENTRIES, markdown_in

MAX_TOTAL_BYTES = 32 << 20


def read_feed(directory: str, check_time: Callable[[], None]) -> Reading:
    try:
        names = sorted(markdown_in(directory))
    except (OSError, ValueError) as error:
        raise InputError(f"{directory}: {_cause(error)}; check BRAIN_SOURCE_PATH") from None
    if len(names) > MAX_ENTRIES:
        raise InputError(f"{directory} has more than {MAX_ENTRIES:,} Markdown files: remove some")
    reading, total = Reading(), 0
    for name in names:
        check_time()
        defaults = dict.fromkeys(("id", "title"), name[: -len(".md")])
        total += _read_file(reading, os.path.join(directory, name), defaults)
        if total > MAX_TOTAL_BYTES:
            raise InputError(f"{directory} holds over {MAX_TOTAL_BYTES >> 20} MiB: remove some")
    return reading


def read_signal(path: str) -> Reading:
    """Deleting the file is how a signal ends. A missing directory proves nothing."""
    reading = Reading()
    if os.path.lexists(path):
        _read_file(reading, path, SIGNAL_DEFAULTS)
    elif not os.path.isdir(os.path.dirname(path)):
        raise InputError(f"{os.path.dirname(path)}: no such directory; check AMYGDALA_SIGNAL_PATH")
    return reading


def _read_file(reading: Reading, path: str, defaults: Mapping[str, object]) -> int:
    """Returns how many bytes of text it held."""
    part = printable(os.path.basename(path))
    try:
        text = read_text(path)
        if "\0" in text:
            raise InputError("it is not text: save it as UTF-8")
        fields, body = frontmatter.split(text)
    except (OSError, InputError) as error:
        cause = _cause(error)
        reading.refuse(part, cause if cause.startswith(path) else f"{path}: {cause}")
        return 0
    if body:
        reading.add(part, path, {**defaults, **fields}, body)
    return size(text)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
