"""Editing JSON as text, so that all else in it stays as it was typed."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Keys = Sequence[str | int]
"""The way from the top of a document to one of its values."""

_STRING_OR_COMMENT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|//[^\r\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_SIGNIFICANT = re.compile(r"[^ \t\r\n]")
_BLANKS = " \t\r\n"
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


class JsonText:
    """`remove` undoes `append` exactly. Raises ValueError for text that is not JSON."""

    def __init__(self, text: str, *, allows_comments: bool = False) -> None:
        self._allows_comments = allows_comments
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._set(text)
        indented = re.search(r'^([ \t]+)"', self._plain, re.MULTILINE)
        self._indent = indented[1] if indented else "  "
        self._is_one_line = bool(self.data) and "\n" not in self._plain.strip()

    def append(self, keys: Keys, key: str | None, value: Any) -> None:
        """Add an item at the end of the object, or with no key the list, that `keys` lead to."""
        opening, items, closing = self._container(keys)
        end = len(self.text[:closing].rstrip(_BLANKS))  # This is past any final comment.
        margin = self._margin(opening)
        inner = self._margin(items[-1].start) if items else margin + self._indent
        is_inline = "\n" not in self.text[opening:closing] if items else self._is_one_line
        label = "" if key is None else f"{json.dumps(key, ensure_ascii=False)}: "
        if self._ends_in_comment(end):
            is_inline, end = False, self._line_end(end)
        if is_inline:
            addition = " " * bool(items) + label + self._dump(value, None)
        else:
            addition = self._newline + inner + label + self._dump(value, inner)
        if items:
            comma = items[-1].end
            self._splice(comma, end, f",{self.text[comma:end]}{addition}")
        else:
            self._splice(end, closing, addition + ("" if is_inline else self._newline + margin))

    def replace(self, keys: Keys, value: Any) -> None:
        _, items, _ = self._container(keys[:-1])
        item = items[_index(items, keys[-1])]
        margin = self._margin(item.start) if "\n" in self.text[item.start : item.end] else None
        self._splice(item.value_start, item.end, self._dump(value, margin))

    def remove(self, keys: Keys, padding: str = "") -> None:
        """`padding` goes before the closing bracket if this was the last item."""
        _, items, closing = self._container(keys[:-1])
        item = items[index := _index(items, keys[-1])]
        start = len(self.text[: item.start].rstrip(_BLANKS))
        if in_comment := self._ends_in_comment(start):
            start = self._line_end(start)
        if items[index + 1 :]:
            comma = self._skip(item.end)
            before, after = self.text[:start], self.text[item.end : comma] + self.text[comma + 1 :]
        elif index:
            comma = self._skip(items[index - 1].end)
            before, after = self.text[:comma] + self.text[comma + 1 : start], self.text[item.end :]
        else:
            comments = self.text[item.end : closing]
            before = self.text[:start]
            after = (comments if comments.strip(_BLANKS) else padding) + self.text[closing:]
        if in_comment and not after.startswith(("\r", "\n")):
            after = self._newline + after
        self._set(before + after)

    def padding(self, keys: Keys) -> str:
        """The white space before a container's closing bracket."""
        closing = self._container(keys)[2]
        end = len(self.text[:closing].rstrip(_BLANKS))
        return self.text[self._line_end(end) if self._ends_in_comment(end) else end : closing]

    def is_bare(self, keys: Keys) -> bool:
        """Whether a container holds nothing, not even a comment."""
        opening, _, closing = self._container(keys)
        return not self.text[opening + 1 : closing].strip(_BLANKS)

    def _set(self, text: str) -> None:
        self.text = text
        self._plain = without_comments(text) if self._allows_comments else text
        self.data: Any = json.loads(self._plain)

    def _splice(self, start: int, end: int, text: str) -> None:
        self._set(self.text[:start] + text + self.text[end:])

    def _skip(self, at: int) -> int:
        found = _SIGNIFICANT.search(self._plain, at)
        return found.start() if found else len(self._plain)

    def _line_end(self, at: int) -> int:
        while self.text[at] not in "\r\n":
            at += 1
        return at

    def _ends_in_comment(self, end: int) -> bool:
        """Whether anything put here would be inside a `//` comment."""
        return self._allows_comments and without_comments(f"{self.text[:end]}x")[-1] != "x"

    def _margin(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _dump(self, value: Any, margin: str | None) -> str:
        indent = None if margin is None else self._indent
        text = json.dumps(value, indent=indent, ensure_ascii=False)
        # A lone surrogate, from a path that is not UTF-8, is valid JSON in its backslash form.
        text = text.encode("utf-8", "backslashreplace").decode()
        return text.replace("\n", self._newline + (margin or ""))

    def _container(self, keys: Keys) -> tuple[int, list[_Item], int]:
        """Where it opens, its items, and where it closes."""
        opening = self._skip(0)
        items, closing = self._items(opening)
        for key in keys:
            opening = items[_index(items, key)].value_start
            items, closing = self._items(opening)
        return opening, items, closing

    def _items(self, opening: int) -> tuple[list[_Item], int]:
        items: list[_Item] = []
        at = self._skip(opening + 1)
        while self._plain[at] not in "]}":
            key, start = len(items), at
            if self._plain[opening] == "{":
                key, at = _DECODER.raw_decode(self._plain, at)
                at = self._skip(self._skip(at) + 1)
            items.append(_Item(key, start, at, _DECODER.raw_decode(self._plain, at)[1]))
            at = self._skip(items[-1].end)
            at = self._skip(at + 1) if self._plain[at] == "," else at
        return items, at


def without_comments(text: str) -> str:
    """Each comment becomes spaces, so that every position, line and column still holds."""
    return _STRING_OR_COMMENT.sub(
        lambda found: found[0] if found[0][0] == '"' else re.sub(r"[^\n]", " ", found[0]), text
    )


def _index(items: list[_Item], key: str | int) -> int:
    """When a key is given twice, the last one counts, as it does for the clients."""
    return max(index for index, item in enumerate(items) if item.key == key)
