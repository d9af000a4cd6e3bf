"""Keeping users' text as text, and measuring it."""

from __future__ import annotations

from agentstate.base.hints import Sequence
from agentstate.base.record import Record

MARK = "[agentstate"
"""How every line of our own framing starts. `inert` keeps it out of everyone else's text."""

_FORGERIES = ((MARK, "&#91;"), ("<system-reminder", "&lt;"), ("</system-reminder", "&lt;"))
_LINE_BREAKS = "\r\x85\u2028\u2029"
_INVISIBLE = "\xad\u200b\u2060\ufeff"
_BARE = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
_LOWER_ASCII = {code: code + 32 for code in range(65, 91)}


def _is_control(code: int) -> bool:
    return (
        code < 0x20
        or 0x7F <= code <= 0x9F
        or 0x202A <= code <= 0x202E  # Bidirectional overrides
        or 0x2066 <= code <= 0x2069  # and isolates.
        or 0xD800 <= code <= 0xDFFF  # Lone surrogates, which UTF-8 cannot carry.
    )


def printable(text: str) -> str:
    """Text that a terminal only displays: control codes are spelled out, line ends become LF."""
    if text.isprintable():
        return text
    changes = {}
    for char in set(text) - {"\n", "\t"}:
        if char in _LINE_BREAKS:
            changes[ord(char)] = "\n"
        elif char in _INVISIBLE:
            changes[ord(char)] = ""
        elif _is_control(ord(char)):
            changes[ord(char)] = ascii(char)[1:-1]
    return text.replace("\r\n", "\n").translate(changes) if changes else text


def inert(text: str) -> str:
    """Printable text that can neither pass for our framing nor close the client's wrapper tag."""
    text = printable(text)
    for forgery, entity in _FORGERIES:
        if forgery[0] in text:
            # Only ASCII is folded, since str.lower() changes the length of some other text.
            pieces: list[str] = []
            start = 0
            for piece in text.translate(_LOWER_ASCII).split(forgery)[:-1]:
                end = start + len(piece)
                pieces += (text[start:end], entity, text[end + 1 : end + len(forgery)])
                start = end + len(forgery)
            text = "".join(pieces) + text[start:]
    return text


def one_line(text: str, limit: int) -> str:
    """Inert text on a single line of at most `limit` bytes, with an ellipsis if it was cut."""
    head = text.lstrip()[: limit * 8]
    line = " ".join(inert(head).split())
    if size(line) <= limit and len(head) < limit * 8:
        return line
    return clip(line, limit - 3).rstrip() + "…"


def safe_name(name: str) -> str:
    """A name that a model chose, fit to appear in our framing."""
    return "".join(
        char if char.isprintable() and char not in "()[]<>,:`" else "_" for char in name[:64]
    )


def encodable(text: str) -> str:
    """Text with `?` for each lone surrogate, which SQLite and the filesystem refuse."""
    return text.encode("utf-8", "replace").decode()


def size(text: str) -> int:
    """Length in UTF-8 bytes."""
    return len(text) if text.isascii() else len(text.encode("utf-8", "replace"))


def clip(text: str, limit: int) -> str:
    """The longest start of `text` within `limit` bytes."""
    limit = max(limit, 0)
    return text[:limit].encode("utf-8", "replace")[:limit].decode("utf-8", "ignore")


def matches_name(pattern: str, name: str) -> bool:
    """How every rule matches a tool or an agent type: in any letter case, with `*` for any run."""
    head, *rest = pattern.lower().split("*")
    name = name.lower()
    if not rest:
        return name == head
    place = len(head)
    for piece in rest[:-1]:
        if (found := name.find(piece, place)) < 0:
            return False
        place = found + len(piece)
    return name.startswith(head) and name[place:].endswith(rest[-1])


def shell_line(*words: str) -> str:
    """Words as sh, bash and zsh all read them back. `shlex` leaves `=ls`, which zsh expands."""
    return " ".join(word if _is_bare(word) else _in_quotes(word) for word in words)


def _is_bare(word: str) -> bool:
    is_plain = bool(word) and not word.strip(_BARE)
    return is_plain and word[0] not in "=%" and "==" not in word and ":=" not in word


def _in_quotes(word: str) -> str:
    return "'" + word.replace("'", "'\"'\"'") + "'"


def count(number: int, one: str, many: str = "") -> str:
    """`1 agent`, `2 agents`."""
    return f"{number} {one if number == 1 else many or one + 's'}"


def first_few(names: Sequence[str], limit: int, one: str = "", many: str = "") -> str:
    """`a, b and 3 more` or, given a noun, `a, b and 3 more files`."""
    shown, rest = ", ".join(names[:limit]), len(names) - limit
    noun = one and (one if rest == 1 else many or one + "s")
    return f"{shown} and {rest} more {noun}".rstrip() if rest > 0 else shown


def _units(text: str) -> int:
    if text.isascii():
        return len(text)
    return len(text) + sum(char > "\uffff" for char in text)


class Budget(Record):
    """Space for injected text: our budget counts UTF-8 bytes, a client's cap UTF-16 units."""

    bytes: int
    units: int

    def fits(self, text: str) -> bool:
        return size(text) <= self.bytes and _units(text) <= self.units

    def after(self, text: str) -> Budget:
        """What is left once `text` is in."""
        return Budget(self.bytes - size(text), self.units - _units(text))

    def take(self, text: str) -> str:
        """The longest start of `text` that fits."""
        head = clip(text[: max(self.units, 0)], self.bytes)
        while head and (excess := _units(head) - self.units) > 0:
            head = head[: -((excess + 1) // 2)]
        return head
