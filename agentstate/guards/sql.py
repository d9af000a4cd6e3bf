"""Finding the statements in what a database client is given."""

from __future__ import annotations

from agentstate.base.hints import Iterator, Sequence
from agentstate.base.text import matches_name
from agentstate.shell.script import filled

_OPTION = r"^(--?[a-z-]+=|-[ceqQ](?=\w))"
_QUOTED = r"'(?:[^'\\]|\\.)*+(?:'|\Z)" r'|"[^"]*+(?:"|\Z)' r"|`[^`]*+(?:`|\Z)"
_COMMENT = r"--[^\n]*+|/\*(?!!).*?(?:\*/|\Z)|^[ \t]*+\#[^\n]*+"
_CLIENT_COMMAND = r"^[ \t]*+(?:[\\.][a-z][^\n;]*+|go[ \t]*+$)"
_BOUNDARY = r";|\$\w*+\$|\b(?:begin|then|else|loop)\b"


def first_match(patterns: Sequence[str], texts: Sequence[str]) -> str | None:
    """The first statement that starts with one of the patterns and goes on."""
    heads = {pattern.partition("*")[0].lower().partition(" ")[0] for pattern in patterns}
    for text in texts:
        if any(head in text.lower() for head in heads):
            # A backslash escapes a quote in MySQL, and is an ordinary character in PostgreSQL.
            readings = dict.fromkeys((text, text.replace("\\'", "_'")))
            for statement in (each for one in readings for each in _statements(filled(one, "_"))):
                if any(matches_name(f"{pattern} *", statement) for pattern in patterns):
                    return statement
    return None


def _statements(text: str) -> Iterator[str]:
    """The statements, less their comments and any quoted text that could pass for a keyword."""
    import re

    def blanked(found: re.Match[str]) -> str:
        if found["quoted"]:
            name = found["quoted"][1:-1]
            is_plain = name.isidentifier() and not re.fullmatch(_BOUNDARY, name, re.I)
            return f' "{name}"' if is_plain else " _"
        return ";" if found["client"] else " "

    pieces = f"(?P<quoted>{_QUOTED})|(?P<client>{_CLIENT_COMMAND})|{_COMMENT}"
    plain = re.sub(pieces, blanked, re.sub(_OPTION, "", text), flags=re.I | re.M | re.S)
    return (" ".join(each.split()) for each in re.split(_BOUNDARY, plain, flags=re.I))
