"""The header of a feed file.

Valid YAML is read as YAML. People and programs also write things such as `title: a: b`, and those
are read a line at a time. Text between two horizontal rules is never taken for a header and lost.
"""

import re
from itertools import takewhile

import yaml

from agentstate.base.errors import InputError

Fields = dict[str, str | list[str]]

_KEYS = ("id", "title", "priority", "ttl", "severity", "to", "starts", "expires")
_FREE_TEXT = ("id", "title")
_NULLS = ("null", "~")
_OPENING = re.compile(rf"(?i)-{{3,}}+[ \t]*+(?:yaml)?(?=\n|#|(?:{'|'.join(_KEYS)}):)")
_CLOSING = re.compile(r"(?m)^(?P<mark>-{3,}+|\.{3})[ \t]*+$")
_CLOSING_LINE = re.compile(r"(?m)^(?![ \t]*+[#|]).*?(?P<mark>(?<!-)-{3,}+|^\.{3})[ \t]*+$")
"""A line that ends in dashes, unless it is a comment or a table's rule."""
_CLOSING_MID_LINE = re.compile(r"(?m)^(?![ \t]*+\|).*?(?P<mark>---)")
_BLANK_LINE = re.compile(r"\n[ \t]*+\n")
_STRAY_LINE = re.compile(r"(?m)^[^\s#:-][^:\n]*+$")
"""Neither a key, a comment, an item nor a continuation."""
_KEY_LINE = re.compile(r"""[ \t]*+["']?(?P<key>\w[\w .-]{0,40}?)["']?:(?:[ \t]++(?P<value>.*))?""")
_ASSIGNMENT = re.compile(rf"(?mi)^[ \t]*+(?:{'|'.join(_KEYS)})[ \t]*+=")
_QUOTED = re.compile(r"""(?:"(.*)"|'(.*)'|“(.*)”)(?:\s+#.*)?""")
_FOLDS = ("", ">", "|", ">-", "|-")
_LINE_LIMIT = 4096
_YAML_LIMIT = 64 << 10


def split(text: str) -> tuple[Fields, str]:
    """The fields that are set, and the body."""
    text = text.strip()
    opening = _OPENING.match(text)
    first_line = text.partition("\n")[0].rstrip()
    is_banner = first_line.endswith("--") and first_line.strip("- ")  # `--- DO NOT DEPLOY ---`
    if opening is None or is_banner:
        return {}, text
    rest = text[opening.end() :]
    closing = _CLOSING.search(rest)
    fields = _as_yaml(header := rest[: closing.start()]) if closing else None
    if fields is None:
        closing = _CLOSING_LINE.search(rest) or _CLOSING_MID_LINE.search(rest)
        header = rest[: closing.start("mark")] if closing else rest.lstrip().partition("\n")[0]
        fields = _by_line(header)
        if fields and (closing is None or _runs_into_prose(header)):
            raise InputError("the frontmatter is never closed: end it with a line of ---")
        if closing and not fields and _ASSIGNMENT.search(header):
            raise InputError("the frontmatter has `key = value`: write `key: value`")
    if closing is None or (not fields and _is_prose(header)):
        return {}, text
    return fields, rest[closing.end() :].strip()


def _as_yaml(header: str) -> Fields | None:
    """None unless it is a YAML mapping. Values stay as written, as in `id: 007` or `title: No`."""
    if len(header) > _YAML_LIMIT:
        return None
    # The C parser is ten times as fast, but deep nesting would overflow its stack.
    is_short = len(header) <= _LINE_LIMIT and yaml.__with_libyaml__
    try:
        root = yaml.compose(header, yaml.CBaseLoader if is_short else yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError):
        return None
    if not isinstance(root, yaml.MappingNode):
        return None
    found: Fields = {}
    for key, node in root.value:
        if isinstance(key.value, str) and (name := key.value.lower()) in _KEYS:
            found[name] = _from_node(name, node, header)
    return {name: value for name, value in found.items() if value}


def _from_node(name: str, node: yaml.Node, header: str) -> str | list[str]:
    source = header[node.start_mark.index : node.end_mark.index]
    if name == "to" and isinstance(node, yaml.SequenceNode):
        return [str(_from_node("target", each, header)).strip() for each in node.value]
    if not isinstance(node, yaml.ScalarNode) or source.startswith("!"):
        return source  # As in `title: [WIP]`.
    if node.style:
        return str(node.value)
    after = header[node.end_mark.index :].partition("\n")[0]
    if name in _FREE_TEXT and re.match(r"\s*#\S", after):  # As in "Fix for #12".
        return f"{node.value}{after}".strip()
    if quoted := _QUOTED.fullmatch(node.value):  # An editor's curly quotes.
        return quoted[quoted.lastindex or 0]
    return "" if node.value.lower() in _NULLS else str(node.value)


def _is_prose(text: str) -> bool:
    """Whether this is text between two horizontal rules, and not a header of others' keys."""
    lines = [line for line in text.split("\n") if line.strip()]
    first = next((line for line in lines if not line.lstrip().startswith("#")), "")
    if not (entry := _KEY_LINE.fullmatch(first[:_LINE_LIMIT])):
        return bool(lines)
    if entry["key"] == entry["key"].lower() or entry["key"][0].islower():
        return len(entry["key"].split()) > 2
    # A capital may start a key or a sentence, as in "Warning: never deploy on a Friday."
    entries = [found for line in lines if (found := _KEY_LINE.fullmatch(line[:_LINE_LIMIT]))]
    is_sentence = (entry["value"] or "").rstrip().endswith((".", "!", "?"))
    return is_sentence or len(entries) == 1 or bool(_STRAY_LINE.search(text))


def _runs_into_prose(header: str) -> bool:
    """Whether the header's last paragraphs are the body's first, ended by a horizontal rule."""
    _, *later = _BLANK_LINE.split(header.strip())
    return any(map(_STRAY_LINE.search, takewhile(lambda text: not _by_line(text), later[::-1])))


def _by_line(header: str) -> Fields:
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
