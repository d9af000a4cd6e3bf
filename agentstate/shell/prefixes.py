"""Matching the start of a command on whole words, for tiers, holds and locks."""

from __future__ import annotations

from agentstate.base.hints import Iterable, Iterator, Sequence
from agentstate.base.text import matches_name
from agentstate.shell.options import stands_for
from agentstate.shell.program_names import ABBREVIATING
from agentstate.shell.programs import bare_name, unversioned
from agentstate.shell.script import Command

_MAX_BUNDLE = 3
_MANAGERS = ("npm", "pnpm", "yarn", "yarnpkg", "bun", "deno", "node")
_INTERPRETERS = ("python", "node", "ruby", "sh", "bash", "zsh", "source", ".")
_PLAIN_FLAGS = ("-u", "-B", "-O", "-I", "-x", "-eu", "-ex", "-eux")
"""An interpreter's options that take no value and leave the next word a script."""
_TURNED_OFF = ("=false", "=none")

_FORCE, _RECURSIVE = "-f --force", "-r -R --recursive"
_API = "-X --method, -f --raw-field, -F --field"
_SYNONYMS = {
    **dict.fromkeys(("rm", "cp", "git rm"), f"{_FORCE}, {_RECURSIVE}"),
    **dict.fromkeys(("chmod", "chown", "chgrp"), "-R --recursive"),
    **dict.fromkeys(("mv", "ln", "git add", "git checkout", "git worktree"), _FORCE),
    **dict.fromkeys(("gh api", "glab api"), _API),
    **dict.fromkeys(("kubectl", "oc", "helm"), "-n --namespace, -A --all-namespaces"),
    "rsync": "-r --recursive, -a --archive, -n --dry-run",
    "curl": "-X --request, -d --data, -k --insecure",
    "docker": f"{_FORCE}, -a --all",
    "npm": "-g --global, -f --force",
    "git push": f"{_FORCE}, -d --delete, -n --dry-run, -u --set-upstream",
    "git branch": f"{_FORCE}, -d --delete, -m --move",
    "git tag": f"{_FORCE}, -d --delete",
    "git clean": f"{_FORCE}, -n --dry-run",
    "git commit": "-n --no-verify, -a --all",
    "git switch": f"{_FORCE}, -C --force-create",
}
"""By program or subcommand: groups of options that mean the same."""


class Commands:
    """A call's commands, to be looked up by prefix."""

    def __init__(self, commands: Iterable[Command]) -> None:
        self._by_program: dict[str, list[tuple[Sequence[str], Command]]] = {}
        for command in (each for each in commands if not _only_shows_help(each.words)):
            spellings = _spellings(command.words)
            for words in filter(None, (*spellings, _as_script(spellings[0]))):
                self._by_program.setdefault(words[0], []).append((words, command))

    def starting_with(self, pattern: str, *, as_spelled: bool = False) -> Iterator[Command]:
        """A pattern for a package's script matches under any manager, unless `as_spelled`."""
        if self._by_program and (given := split(pattern)):
            found = self._starting_with(_spellings(given)[-1])
            if not as_spelled and (script := script_of(pattern)):
                found += self._starting_with(script)
            yield from {id(command): command for command in found}.values()

    def _starting_with(self, prefix: Sequence[str]) -> list[Command]:
        programs = self._by_program if "*" in prefix[0] else prefix[:1]
        return [
            command
            for program in programs
            if _is_operand(program, prefix[0])
            for words, command in self._by_program.get(program, ())
            if _starts(words, prefix)
        ]


def program_and_operands(pattern: str) -> list[str]:
    return [word for word in _spellings(split(pattern))[-1] if not _is_option(word)]


def is_push(pattern: str) -> bool:
    return split(pattern)[:2] == ["git", "push"]


def script_of(pattern: str) -> tuple[str, ...] | None:
    """The package's script that a pattern names, in the spelling that all managers share."""
    return _as_script(_spellings(split(pattern))[0])


def programs_of(pattern: str) -> Sequence[str]:
    """Every program whose commands a pattern can match."""
    return _MANAGERS if script_of(pattern) else program_and_operands(pattern)[:1]


def _as_script(words: Sequence[str]) -> tuple[str, ...] | None:
    if words[0] not in _MANAGERS:
        return None
    from agentstate.shell.package_scripts import plain_spelling

    return plain_spelling(words)


def has_options(command: Command, pattern: str) -> bool:
    """Whether the command has all of a pattern's options, whatever its program."""
    return all(_has_option(command.words, word) for word in split(pattern))


def _only_shows_help(words: Sequence[str]) -> bool:
    return len(words) > 1 and words[-1] == "--help" and not _is_option(words[-2])


def _spellings(words: Sequence[str]) -> list[Sequence[str]]:
    """`python3 tools/deploy.py now` is `python tools/deploy.py now`, and also `deploy.py now`."""
    name = bare_name(words[0])
    program, *arguments = unversioned(name.partition("@")[0] or name), *words[1:]
    found: list[Sequence[str]] = [(program, *arguments)]
    if program in _INTERPRETERS:
        for place, word in enumerate(arguments):
            if not word.startswith("-"):
                found.append((bare_name(word), *arguments[place + 1 :]))
            if word not in _PLAIN_FLAGS:
                break
    return found


def split(pattern: str) -> list[str]:
    """A pattern's words. Quotes group, as in a shell."""
    if "'" not in pattern and '"' not in pattern:
        return pattern.split()
    words, quote = [""], ""
    for char in pattern:
        if char == quote or (not quote and char in "'\""):
            quote = "" if quote else char
        elif char.isspace() and not quote:
            words.append("")
        else:
            words[-1] += char
    return [word for word in words if word]


def _starts(words: Sequence[str], prefix: Sequence[str]) -> bool:
    """Whether a command has the prefix's operands first, and its options anywhere."""
    wanted = [word for word in prefix[1:] if not _is_option(word)]
    options = (word for word in prefix[1:] if _is_option(word))
    if not all(_has_option(words, option, "".join(wanted[:1])) for option in options):
        return False
    pairs = list(zip(words, words[1:], strict=False))  # noqa: RUF007
    if words[0] == "make":  # Its targets and variables come in any order.
        targets = [word for before, word in pairs if before not in ("-C", "-f") or before in prefix]
        return all(any(_is_operand(word, each) for word in targets) for each in wanted)
    # A word after an option may be its value or an operand, so both readings are followed.
    matched = {0}
    for before, word in pairs:
        if len(wanted) in matched or not matched:
            break
        if not _is_option(word):
            may_be_a_value = _is_option(before) and "=" not in before and before[:5] != "--no-"
            advanced = {count + 1 for count in matched if _is_operand(word, wanted[count])}
            matched = matched | advanced if may_be_a_value else advanced
    return len(wanted) in matched


def _is_operand(word: str, wanted: str) -> bool:
    if "*" in wanted:
        return matches_name(wanted, word)
    return word == wanted or (wanted.endswith("=") and word.startswith(wanted))


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _has_option(words: Sequence[str], wanted: str, subcommand: str = "") -> bool:
    """`-rf` is also `-fr`, `-r -f` and, for `rm`, `-R --force`."""
    table = _SYNONYMS.get(f"{words[0]} {subcommand}") or _SYNONYMS.get(words[0], "")
    groups = [group.split() for group in table.split(",")]
    name, _, value = wanted.partition("=")
    if words[0] in ABBREVIATING and (subcommand or words[0] != "git"):
        known = [name, *(option for group in groups for option in group)]
        words = [_unabbreviated(word, known) for word in words]

    def is_given(option: str) -> bool:
        spellings = next((group for group in groups if option in group), [option])
        return any(_is_spelled(words, each, value) for each in spellings)

    is_bundle = name[1:].isalpha() and 2 < len(wanted) <= 1 + _MAX_BUNDLE
    return is_given(name) or (is_bundle and all(is_given(f"-{letter}") for letter in name[1:]))


def _unabbreviated(word: str, known: Sequence[str]) -> str:
    """git and GNU's tools take the start of a long option, as in `--har`, for all of it."""
    start, equals, value = word.partition("=")
    if start in known:
        return word
    return next((each + equals + value for each in known if stands_for(start, each)), word)


def _is_spelled(words: Sequence[str], option: str, value: str) -> bool:
    """With a value, `-X=PUT` is also `-X PUT` and `-XPUT`."""
    is_short = len(option) == 2
    for word, following in zip(words[1:], (*words[2:], ""), strict=False):
        if value and word.startswith(option):
            rest = word[len(option) :]
            given = rest.removeprefix("=") if is_short or rest[:1] == "=" else None
            if matches_name(value, (given if rest else following) or ""):
                return True
        elif not value and _is_option(word):
            if word.partition("=")[0] == option and not word.endswith(_TURNED_OFF):
                return True
            if is_short and word[1:].isalpha() and option[1] in word:
                return True
    return False
