"""Putting folded words and operators back together, in the forms that the grammar reads well."""

from __future__ import annotations

from agentstate.shell.parts import LITERAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.shell.parts import Parts

LINE_END = "\x04"
"""A `;` to the grammar, which at a bare line break can run two commands together."""
_OPENERS = frozenset(("if", "then", "elif", "else", "while", "until", "do", "{", "!"))
_CLOSERS = frozenset(("fi", "done", "esac", "}"))


class Outline:
    """The text of one list of commands, and as much of its state as folding needs."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._out: list[str] = []
        self._command: list[str] = []
        """The words since a command could last start."""
        self._brackets = self._cases = 0
        self._timed = False
        self.in_test = False
        """Inside `[[ ]]`, where `<` and `&&` are only words."""

    @property
    def is_balanced(self) -> bool:
        """Whether a `)` here would close something outside."""
        return not self._brackets and not self._cases

    def text(self) -> str:
        return "".join(self._out)

    def blank(self, text: str) -> None:
        self._out.append(text)

    def word(self, word: str) -> None:
        command = self._command
        if len(command) == 2 and command[0] in ("for", "select") and word == "do":
            self.operator(LINE_END)
        elif len(command) == 1 and command[0] in _CLOSERS:
            command.clear()
        if command:
            word = self._parts.add(LITERAL, word) if word == "esac" else word
            self.in_test &= word != "]]"
        elif word == "time" or (word == "-p" and self._timed):
            self._timed = True  # Left out: the grammar does not know that it can precede a loop.
            return
        elif self._timed and word.startswith("-"):
            self._timed = False  # With other options it is the program, and not the keyword.
            self._out.append("time ")
        else:
            self._timed = False
            self._cases += (word == "case") - (word == "esac" and self._cases > 0)
            self.in_test = word == "[["
        self._out.append(word)
        if command or word not in _OPENERS:
            command.append(word)
        if command and (command[0], len(command)) in (("case", 3), ("function", 2)):
            command.clear()

    def operator(self, text: str) -> None:
        ends_line = text == "\n" and self._command and self._command[0] != "case"
        self._out.append(LINE_END + text if ends_line else text)
        self._brackets += (text == "(") - (text == ")" and self._brackets > 0)
        if text[0] in "<>":
            self._command.append(text)
        elif text != "\n" or ends_line:
            self._command.clear()
