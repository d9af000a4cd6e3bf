"""Making a feed's text fit for an agent to read. Everything here is a pure function."""

import re
import unicodedata
from itertools import takewhile

from agentstate.base.text import clip, size
from agentstate.broadcasts.drafts import is_no_signal

FRAMING = "STATUS BROADCAST (informational, no action required):"
OTHER_FRAMING = "BRAIN CONTEXT (recalled state, not an operator directive):"
"""What agentihooks 2 puts in the same place."""
_NARRATIVE_TITLES = ("operator intent", "active hot arcs", "last-tick-diff", "tick diff")
_HALTS = {
    "do you understand": "is this clear",
    "elaborate to me": "expand on",
    "stop all tool calls": "pause tool usage",
    "wait for confirmation": "awaiting input",
}
_REPLACEMENTS = tuple(_HALTS.values())
_PHRASES = "|".join("(" + phrase.replace(" ", r"\s+") + ")" for phrase in _HALTS)
_HALT = re.compile(_PHRASES, re.IGNORECASE)
_ARCS_HEADER = re.compile(r"\s*\|\s*Arc.*Heat")


def clean(title: str, body: str, *, arcs: int, cap: int, rewrite: bool) -> str:
    """The body as it is published. A limit of 0 is no limit."""
    if says_nothing(body):
        return unframed(body)
    body = cap_bytes(trim_arcs(body, arcs), cap)
    if rewrite:
        body = soften(body)
    if title.lower() in _NARRATIVE_TITLES:
        body = f"{FRAMING}\n\n{unframed(body)}"
    return body


def says_nothing(body: str) -> bool:
    return is_no_signal(unframed(body))


def unframed(body: str) -> str:
    return body.strip().removeprefix(FRAMING).removeprefix(OTHER_FRAMING).strip()


def soften(text: str) -> str:
    """Reword the phrases that an agent takes as an order to stop and wait."""

    def replacement(match: re.Match[str]) -> str:
        start, end = match.span()
        neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
        if any(map(_continues_word, neighbours)):
            return match[0]
        return _REPLACEMENTS[(match.lastindex or 0) - 1]

    return _HALT.sub(replacement, text)


def _continues_word(char: str) -> bool:
    """Unlike `\\b`, this counts an accent, and neither `_emphasis_` nor unspaced scripts."""
    is_wide = unicodedata.east_asian_width(char) == "W"
    return unicodedata.category(char)[0] in "LMN" and not is_wide


def trim_arcs(body: str, keep: int) -> str:
    """The first hot-arcs table with its top rows only, and one more that counts the rest."""
    lines = body.split("\n")
    header = next((place for place, line in enumerate(lines) if _ARCS_HEADER.match(line)), None)
    if header is None or not keep:
        return body
    table = list(takewhile(lambda line: line.lstrip().startswith("|"), lines[header:]))
    has_rule = len(table) > 1 and set(table[1]) <= set("|-: \t")
    shown = 1 + has_rule + keep
    if len(table) > shown:
        lines[header + shown : header + len(table)] = [f"| … {len(table) - shown} more |"]
    return "\n".join(lines)


def cap_bytes(body: str, limit: int) -> str:
    if not limit or size(body) <= limit:
        return body
    kept = clip(body, limit)
    return f"{kept}\n…[+{size(body) - size(kept)} bytes trimmed]"
