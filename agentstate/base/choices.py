"""Patterns that list choices, such as `*.{sql,py}` and `git push origin (main|master)`."""

from __future__ import annotations

from agentstate.base.errors import InputError

MAX_ALTERNATIVES = 256
_GROUPS = {"}": ("{", ","), ")": ("(", "|")}
"""By the character that closes a group: the one that opens it, and the one between its choices."""


def expand(pattern: str) -> list[str]:
    """Every way of choosing from the pattern's groups, in order."""
    done, pending, steps = [], [pattern], 0
    while pending:
        text = pending.pop()
        if choices := _first_group(text):
            steps += len(choices) - 1
            pending += reversed(choices)
        else:
            done.append(text)
        if steps >= MAX_ALTERNATIVES:
            raise InputError(f"the pattern has more than {MAX_ALTERNATIVES} alternatives")
    return list(dict.fromkeys(done))


def _first_group(text: str) -> list[str]:
    """The text once for each choice of the group that closes first. JSON in it is no group."""
    if "," not in text and "|" not in text:
        return []
    opened: dict[str, list[int]] = {"{": [], "(": []}
    between = {",": -1, "|": -1}
    for at, char in enumerate(text):
        if char in opened:
            opened[char].append(at)
        elif char in between:
            between[char] = at
        elif char == '"':
            opened["{"].clear()
        elif char in _GROUPS and opened[_GROUPS[char][0]]:
            opener, separator = _GROUPS[char]
            if (start := opened[opener].pop()) < between[separator]:
                choices = text[start + 1 : at].split(separator, MAX_ALTERNATIVES)
                trimmed = map(str.strip, choices) if char == "}" else choices
                return [text[:start] + choice + text[at + 1 :] for choice in trimmed]
    return []


def of_command(pattern: str) -> list[str]:
    """A command's pattern may also be written as a client's rule is: `Bash(git push:*)`."""
    pattern = pattern.strip()
    if pattern.startswith("Bash(") and pattern.endswith(")"):
        pattern = pattern[len("Bash(") : -1].strip()
    if pattern.endswith(":*") and not pattern.endswith(" :*"):
        # Scripts are often named so, and `npm run deploy:*` must then cover `deploy:prod` too.
        names_script = pattern.startswith(("npm run ", "pnpm ", "yarn ", "bun "))
        return expand(pattern[:-2]) + (expand(pattern) if names_script else [])
    return expand(pattern.removesuffix(" *"))


def of_path(pattern: str) -> list[str]:
    """The globs in a path's pattern, where `*.sql, *.py` is two. Other dialects are refused."""
    globs = []
    for text in expand(pattern.strip()):
        parts = [part.strip() for part in text.replace("|", ",").split(",")]
        globs += parts if all("*" in part for part in parts) else [text]
    for glob in globs:
        _, dot, extension = glob.rpartition("/")[2].rpartition(".")
        has_class = dot and "[" in extension and "]" in extension and "[..." not in glob
        is_regex = glob[:1] == "^" or glob[-1:] == "$" or ".*\\." in glob
        if glob[:1] == "!" or has_class or is_regex:
            raise InputError(
                f"{pattern[:60]!r} is not a glob: only *, **, ? and {{a,b}} are special"
            )
    return globs
