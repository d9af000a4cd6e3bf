"""JSON as people type it: with comments and trailing commas."""

from __future__ import annotations

from agentstate.base.hints import Any
from agentstate.base.startup import load_json

MAX_DEPTH = 32
_BLANKS = " \t\n\xa0"


def load(text: str) -> Any:
    """The value, or `{}` if there are only blanks and comments. Raises `ValueError`."""
    strict = _strict(text)
    return load_json(strict) if strict.strip() else {}


def _strict(text: str) -> str:
    """The text with its extras blanked out, so that an error's line and column still hold."""
    out: list[str] = []
    keys: list[set[str]] = []
    at, last = 0, -1
    while at < len(text):
        token = text[at : _end_of_token(text, at)]
        at += len(token)
        if token[0] in _BLANKS or token.startswith(("#", "//", "/*")):
            out.append("\n".join(" " * len(line) for line in token.split("\n")))
            continue
        previous = out[last] if last >= 0 else ""
        if token in ("{", "["):
            keys.append(set())
            if len(keys) > MAX_DEPTH:
                raise ValueError(f"nested more than {MAX_DEPTH} levels deep")
        elif token in ("}", "]") and keys:
            keys.pop()
            out[last] = " " if previous == "," else previous
        elif token == ":" and keys:
            if previous.lower() in keys[-1]:
                raise ValueError(f"the key {previous[:40]} is given twice")
            keys[-1].add(previous.lower())
        last = len(out)
        out.append(token)
    return "".join(out)


def _end_of_token(text: str, at: int) -> int:
    if text[at] == '"':
        end = at + 1
        while (quote := text.find('"', end)) >= 0:
            run, end = text[end:quote], quote + 1
            if (len(run) - len(run.rstrip("\\"))) % 2 == 0:
                return end
        return len(text)
    if text.startswith(("#", "//"), at):
        return text.find("\n", at) + 1 or len(text)
    if text.startswith("/*", at):
        if (end := text.find("*/", at + 2)) < 0:
            raise ValueError("a /* comment is never closed")
        return end + 2
    return at + 1
