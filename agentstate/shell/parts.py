"""The pieces of a command that `quoting` sets aside, and the references left in their place."""

from __future__ import annotations

from agentstate.shell.limits import MAX_STEPS, LimitError

PART = "\x01"
"""Starts a reference. The next character is the part's number."""
LITERAL, QUOTED, PARAMETER, ARRAY = "literal", "quoted", "parameter", "array"
COMMAND, PROCESS = "command", "process"
OPAQUE = "opaque"
"""Arithmetic or an extended glob. Its value is unknown, but substitutions in it run."""
INPUT = "input"
"""A heredoc's body, or the start of a here-string."""
UNCLOSED = "unclosed"
"""The rest of the text, after a quote or bracket that never ends."""

_FIRST = 0x10000


class Parts:
    """Each part is a kind and a text, which may hold further references."""

    def __init__(self) -> None:
        self._parts: list[tuple[str, str]] = []
        self._references: dict[tuple[str, str], str] = {}

    def __getitem__(self, number: str) -> tuple[str, str]:
        return self._parts[ord(number) - _FIRST]

    def __setitem__(self, number: str, part: tuple[str, str]) -> None:
        self._parts[ord(number) - _FIRST] = part

    def reserve(self, kind: str, text: str = "") -> str:
        """A reference to a part of its own, which can be filled in later."""
        if len(self._parts) >= MAX_STEPS:
            raise LimitError(f"it has more than {MAX_STEPS:,} quoted strings and expansions")
        self._parts.append((kind, text))
        return PART + chr(_FIRST + len(self._parts) - 1)

    def add(self, kind: str, text: str) -> str:
        if (kind, text) not in self._references:
            self._references[kind, text] = self.reserve(kind, text)
        return self._references[kind, text]

    def flatten(self, text: str) -> str:
        """The text with its parts put back, less their quotes and brackets."""
        head, *rest = text.split(PART)
        return head + "".join(
            self.flatten(self[piece[0]][1]) + piece[1:] for piece in rest if piece
        )
