"""Reading what a person and an agent say to each other. These are pure functions of text."""

from __future__ import annotations

from agentstate.base.masking import mask
from agentstate.base.text import encodable

SAID_CHARACTERS = 1500
_MASKED = 50_000
"""This much of a message's end is masked before the cut, which could otherwise halve a secret."""
_TO_THE_PERSON = "you your you'd you're me shall should want ready thoughts"
_AFTERWORD = 400
"""How many characters of prose may follow a question to the person that still ends the message."""
_REQUESTS = (
    *(f"please {verb}" for verb in ("confirm", "choose", "pick", "provide", "clarify", "paste")),
    *(f"let me know {word}" for word in ("which", "whether", "how you")),
    *(f"{verb} your" for verb in ("i need", "waiting for", "awaiting")),
    *("tell me which", "tell me whether", "reply with", "say the word"),
)
_LONGEST_ANSWER = 5
"""In words, less the filler."""
_FILLER = """
a again ahead all and both carry commit continue cool do done fine for go going good great it just
keep let's lgtm looks me next nice no nope now ok okay on one option perfect please proceed push
resume retry right so sounds sure thank thanks that that's the them then this to try with y yeah
yep yes you
"""


def has_substance(prompt: str, *, is_answer: bool = False) -> bool:
    """Whether a prompt sets a task, unlike "go on", "option 2" or a short answer to a question."""
    start, filler = prompt.lstrip()[:200], _FILLER.split()
    words = [word for word in _words(start) if word not in filler and not word.isdigit()]
    is_unspaced = any(len(word) > 5 and not word.isascii() for word in words)
    return (
        len(words) > (_LONGEST_ANSWER if is_answer else 1) or is_unspaced or start.startswith("/")
    )


def ending(message: str, most: int = SAID_CHARACTERS) -> str | None:
    """The end of a message, with secrets masked. It starts at a line or a word if it can."""
    text = mask(encodable(message[-_MASKED:].replace("\0", ""))).strip()
    if len(text) <= most:
        return text or None
    starts = (text.find(gap, -most, -most // 2) for gap in "\n ")
    return "…" + text[next((at for at in starts if at >= 0), -most) :]


def question(message: str) -> str | None:
    """What a message ends by asking the person, if anything. Options may follow a question."""
    afterword = 0
    for line in reversed(_prose(message[-_MASKED:])):
        bare = _unquoted(line)
        marks = (f"{bare} ".rfind(mark) for mark in ("? ", "?) ", "？", "؟"))
        if (end := max(marks)) >= 0:
            start = _sentence_start(bare, end)
            afterword += len(bare[end + 1 :].strip(" )"))
            is_personal = not set(_words(bare[start:end])).isdisjoint(_TO_THE_PERSON.split())
            if afterword <= _AFTERWORD * is_personal:
                return line[start:]
        elif not afterword and (at := max(map(bare.lower().rfind, _REQUESTS))) >= 0:
            return line[_sentence_start(bare, at) :]
        elif bare.lower().startswith(("want me to:", "would you like me to:", "should i:")):
            return line
        elif not (_is_item(line) or line.endswith(":")):
            afterword += len(line)
        if afterword > _AFTERWORD:
            break
    return None


def gist(message: str) -> str:
    """The one line that best stands for a message: its question, or else its last paragraph."""
    whole = (line for line in reversed(_prose(message)) if not _is_item(line) and line[-1] != ":")
    return question(message) or next(whole, " ".join(message.split()))


def _prose(message: str) -> list[str]:
    """The lines that are the agent's own sentences: no code, table, heading or quotation."""
    lines, is_code = [], False
    for line in map(str.strip, message.replace("**", "").splitlines()):
        if line.startswith(("```", "~~~")):
            is_code = not is_code
        elif line.strip("-=_* ") and not is_code and line[0] not in "|#>":
            lines.append(line)
    return lines


def _unquoted(line: str) -> str:
    """The line with a filler in place of each character of its code spans and quotations."""
    line = line.replace("“", '"').replace("”", '"').replace("*", " ").replace("’", "'")
    for quote in '`"':
        parts = line.split(quote)
        parts[1:-1:2] = ("x" * len(part) for part in parts[1:-1:2])
        line = quote.join(parts)
    return line


def _sentence_start(line: str, at: int) -> int:
    """Several questions in a row count as one."""
    found = max(line.rfind(stop, 0, at) for stop in (". ", "! "))
    return found + 2 if found >= 0 else 0


def _is_item(line: str) -> bool:
    marker = line.partition(" ")[0]
    return marker in ("-", "*", "•") or (marker[-1] in ".)" and len(marker) <= 3)


def _words(text: str) -> list[str]:
    return [word for part in text.lower().split() if (word := part.strip(".,;:!?()-—…"))]
