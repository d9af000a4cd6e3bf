"""The header of a feed file. It looks like YAML, but feeds write things such as `title: a: b`."""

import re

from agentstate.base.errors import InputError

_KEYS = ("id", "title", "priority", "ttl", "severity", "to")
_FREE_TEXT = ("id", "title")
_CLOSING_LINE = re.compile(r"^[ \t]*(?:-{3,}|\.{3})[ \t]*$", re.MULTILINE)
_CLOSING_ANYWHERE = re.compile(r"---")
_QUOTED = re.compile(r"""(?:"(.*)"|'(.*)'|“(.*)”)(?:\s+#.*)?""")
_FOLDS = ("", ">", "|", ">-", "|-")
_LINE_LIMIT = 4096


def split(text: str) -> tuple[dict[str, str], str]:
    """The fields that are set, and the body."""
    text = text.strip()
    if not text.startswith("---"):
        return {}, text
    rest = text.lstrip("-")
    closing = _CLOSING_LINE.search(rest) or _CLOSING_ANYWHERE.search(rest)
    if closing is None:
        if _fields(rest.lstrip().partition("\n")[0]):
            raise InputError("the frontmatter is never closed: end it with a line of ---")
        return {}, text
    header = rest[: closing.start()]
    if ":" not in header and any(line.strip()[:1] not in "#" for line in header.split("\n")):
        if re.search(rf"^[ \t]*({'|'.join(_KEYS)})[ \t]*=", header, re.MULTILINE | re.IGNORECASE):
            raise InputError("the frontmatter has `key = value`: write `key: value`")
        return {}, text  # Prose between two horizontal rules.
    return _fields(header), rest[closing.end() :].strip()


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
    # In a title, as in "Fix for #12", a hash is part of the text.
    return text if name in _FREE_TEXT else re.split(r"\s#", text)[0].strip()
