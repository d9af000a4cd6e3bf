"""Sources on disk: a directory of Markdown files, and the signal's one file."""

import os
import re
from collections.abc import Callable
from itertools import takewhile

from agentstate.base.errors import InputError
from agentstate.base.files import read_text
from agentstate.base.text import printable, size
from agentstate.brain import items
from agentstate.brain.items import Reading
from agentstate.brain.schedule import MAX_ENTRIES, markdown_in

MAX_TOTAL_BYTES = 32 << 20
_KEYS = ("id", "title", "priority", "ttl", "severity", "to")
_FREE_TEXT = ("id", "title")
_NULLS = ("null", "~")
_CLOSING_LINE = re.compile(r"(?m)^(?![ \t]*+[#|]).*?(?P<mark>(?<!-)-{3,}+|^\.{3})[ \t]*+$")
"""A line that ends in dashes, unless it is a comment or a table's rule."""
_CLOSING_MID_LINE = re.compile(r"(?m)^(?![ \t]*+\|).*?(?P<mark>---)")
_BLANK_LINE = re.compile(r"\n[ \t]*+\n")
_STRAY_LINE = re.compile(r"(?m)^[^\s#:-][^:\n]*+$")
"""Neither a key, a comment, an item nor a continuation."""
_ASSIGNMENT = re.compile(rf"(?mi)^[ \t]*+(?:{'|'.join(_KEYS)})[ \t]*+=")
_QUOTED = re.compile(r"""(?:"(.*)"|'(.*)'|“(.*)”)(?:\s+#.*)?""")
_FOLDS = ("", ">", "|", ">-", "|-")
_LINE_LIMIT = 4096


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
        raise InputError(f"{os.path.dirname(path)}: no such directory; check AMYGDALA_SIGNAL_PATH")
    return reading


def _read_file(reading: Reading, path: str, *, is_signal: bool = False) -> int:
    """Returns how many bytes of text it held."""
    name = os.path.basename(path)
    part = printable(name)
    try:
        text = read_text(path)
        if "\0" in text:
            raise InputError("it is not text: save it as UTF-8")
        fields, body = split_frontmatter(text)
    except (OSError, InputError) as error:
        cause = _cause(error)
        reading.refuse(part, cause if cause.startswith(path) else f"{path}: {cause}")
        return 0
    if body:
        stem = name[: -len(".md")]
        given = items.of_signal(fields) if is_signal else {"id": stem, "title": stem, **fields}
        reading.add(part, path, given, body)
    return size(text)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def split_frontmatter(text: str) -> tuple[dict[str, str], str]:
    """The fields that are set, and the body. Prose is never taken for a header and dropped."""
    text = text.strip()
    if not text.startswith("---"):
        return {}, text
    rest = text.lstrip("-")
    closing = _CLOSING_LINE.search(rest) or _CLOSING_MID_LINE.search(rest)
    header = rest[: closing.start("mark")] if closing else rest.lstrip().partition("\n")[0]
    fields = _fields(header)
    if fields and (closing is None or _runs_into_prose(header)):
        raise InputError("the frontmatter is never closed: end it with a line of ---")
    if closing and not fields and _ASSIGNMENT.search(header):
        raise InputError("the frontmatter has `key = value`: write `key: value`")
    if closing is None or (not fields and _is_prose(header)):
        return {}, text
    return fields, rest[closing.end() :].strip()


def _is_prose(text: str) -> bool:
    """Whether this is text between two horizontal rules, and not a header of others' keys."""
    if _BLANK_LINE.match(text):
        return bool(text.strip())
    return ":" not in text and bool(_STRAY_LINE.search(text))


def _runs_into_prose(header: str) -> bool:
    """Whether the header's last paragraphs are the body's first, ended by a horizontal rule."""
    _, *later = _BLANK_LINE.split(header.strip())
    return any(map(_STRAY_LINE.search, takewhile(lambda text: not _fields(text), later[::-1])))


def _fields(header: str) -> dict[str, str]:
    found: dict[str, str] = {}
    unfinished, margin = None, None
    for line in header.split("\n"):
        content = line.strip()[:_LINE_LIMIT]
        if not content or content.startswith("#"):
            continue
        indent = len(line) - len(line.lstrip())
        margin = indent if margin is None else margin
        if unfinished and (indent > margin or content.startswith("- ")):
            if len(found.get(unfinished, "")) > _LINE_LIMIT:
                raise InputError(f"`{unfinished}` is over {_LINE_LIMIT:,} characters: shorten it")
            more = _value(unfinished, content.removeprefix("- "))
            joint = " " if unfinished in _FREE_TEXT else ","
            found[unfinished] = joint.join(filter(None, (found.get(unfinished), more)))
            continue
        name, _, value = (part.strip() for part in content.partition(":"))
        name = name.strip("\"'").lower()
        unfinished = name if value in _FOLDS else None
        if value not in _FOLDS:
            found[name] = _value(name, value)
    return {name: found[name] for name in _KEYS if found.get(name)}


def _value(name: str, text: str) -> str:
    if quoted := _QUOTED.fullmatch(text):
        return quoted[quoted.lastindex or 0]
    if name in _FREE_TEXT:  # As in "Fix for #12", a hash is part of the text.
        return text
    value = re.split(r"\s#", text)[0].strip()
    return "" if value.lower() in _NULLS else value
