"""The header of a feed file. It looks like YAML, but feeds write things such as `title: a: b`."""

import re
from itertools import takewhile

from agentstate.base.errors import InputError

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


def split(text: str) -> tuple[dict[str, str], str]:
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
