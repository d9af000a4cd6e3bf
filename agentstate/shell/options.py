"""Telling a program's options from its operands, the way getopt does."""

from __future__ import annotations

from agentstate.base.hints import Sequence

# fmt: off
_WHOLE = frozenset(("--all", "--allow-empty", "--delete", "--exclude", "--expire", "--ff", "--file",
    "--force", "--keep", "--mode", "--no-ff", "--no-verify", "--output", "--patch", "--preserve",
    "--set-upstream", "--strategy", "--verify"))
"""Options in their own right that are also the start of another, as of `--force-with-lease`."""
# fmt: on


def stands_for(given: str, option: str) -> bool:
    """Whether a program that accepts abbreviations would take one option for the other.

    It refuses a start that several options share, so taking that for any of them does no harm.
    """
    is_abbreviation = len(given) > 2 and given.startswith("--") and given not in _WHOLE
    return option.startswith(given) if is_abbreviation else given == option


class Options:
    """Parsed arguments. Lists of option names are strings, such as `"-o --output"`.

    `valued` options take a value. `glued` ones take the rest of their word and never the next, as
    in `sed -i.bak`. With `in_order`, the first operand ends the options. Without `bundles`, one
    dash starts one long option, as in `go build -race`. With `abbreviates`, as in git and GNU's
    tools, the start of a long option stands for all of it.
    """

    def __init__(
        self,
        words: Sequence[str],
        valued: str = "",
        glued: str = "",
        *,
        in_order: bool = False,
        bundles: bool = True,
        abbreviates: bool = False,
    ) -> None:
        self._bundles, self._abbreviates = bundles, abbreviates
        self.given: list[tuple[str, str]] = []
        self.operands: list[str] = []
        self.dashes: int | None = None
        """How many operands came before `--`."""
        self._valued, self._glued = valued.split(), glued.split()
        rest = list(reversed(words))
        while rest:
            word = rest.pop()
            if word == "--":
                self.dashes = len(self.operands)
                break
            if word.startswith("-") and word != "-":
                self._read(word, rest)
                continue
            self.operands.append(word)
            if in_order:
                break
        self.operands += reversed(rest)

    def _read(self, word: str, rest: list[str]) -> None:
        name, equals, value = word.partition("=")
        if self._is_long(name, bool(equals)):
            takes_next = self._is_among(name, self._valued) and not equals and rest
            self.given.append((name, rest.pop() if takes_next else value))
            return
        for end, letter in enumerate(word[1:], 2):
            name = "-" + letter
            if name in self._valued or name in self._glued:
                takes_next = name in self._valued and end == len(word) and rest
                self.given.append((name, rest.pop() if takes_next else word[end:]))
                return
            self.given.append((name, ""))

    def _is_long(self, name: str, has_value: bool) -> bool:
        known = self._valued + self._glued
        if name.startswith("--") or (len(name) > 2 and name in known):
            return True
        if not self._bundles:
            return name[:2] not in self._glued
        return has_value and len(name) > 3 and name[:2] not in known

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.given if self._is_among(name, wanted)]

    def _is_among(self, name: str, names: list[str]) -> bool:
        if self._abbreviates:
            return any(stands_for(name, each) for each in names)
        return name in names
