"""Prompts that wait for the person, and how an answer reaches one.

The hook that a prompt fired stays, and listens on a socket in the home. The whole request is only
ever in that process's memory, so it can be shown with no mask and is never stored. A prompt that
nobody listens for can be answered only in its own terminal.
"""

from __future__ import annotations

import json
import os
import socket
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.base.startup import dump_json, load_json
from agentstate.base.text import count
from agentstate.calls.observing import PROMPTS
from agentstate.events import Agent, Question

PATIENCE = 30.0
"""Seconds for the listener to reply. Before it approves a call, it has every guard judge it."""


class Prompt(Record):
    """A permission prompt or a question that is open in an agent's terminal."""

    id: str
    agent: Agent
    tool: str
    cwd: str
    summary: str
    since: float
    request: str = ""
    """All that the call would do, with nothing cut or masked. Empty for a question."""
    questions: tuple[Question, ...] = ()
    objection: str = ""
    """Why a guard asked, if one did."""
    is_answerable: bool = False
    """Otherwise only its own terminal can answer it, and `request` is what is on record."""


def as_text(tool_input: Mapping[str, Any]) -> str:
    """Every field of a call's input, with each character that a terminal would hide spelled out."""
    lines = []
    for key, value in tool_input.items():
        text = value if isinstance(value, str) else json.dumps(value, default=dict)
        shown = "".join(
            char if char.isprintable() or char == "\n" else ascii(char)[1:-1]
            for char in f"{key}: {text}"
        )
        lines.append(shown.replace("\n", "\n  "))
    return "\n".join(lines)


def choices(questions: Sequence[Question], words: Sequence[str]) -> list[list[str]]:
    """What the person picked for each question: options, by label or number, or free text."""
    if len(questions) == 1:
        words = [" ".join(words)]
    if len(words) != len(questions):
        raise InputError(
            f"the question has {count(len(questions), 'part')}: give one answer for each, in order"
        )
    return [
        _picked(question, word.strip()) for question, word in zip(questions, words, strict=True)
    ]


def _picked(question: Question, answer: str) -> list[str]:
    if not answer:
        raise InputError(f"the answer to {question.text[:60]!r} is blank")
    if whole := _option(question, answer):
        return [whole]
    several = [_option(question, part.strip()) for part in answer.split(",")]
    if not all(several):
        return [answer]
    if not question.takes_several:
        raise InputError(f"{question.text[:60]!r} takes only one option")
    return list(dict.fromkeys(filter(None, several)))


def _option(question: Question, word: str) -> str | None:
    """A label comes before a number, since a label may be one."""
    for label in question.options:
        if label.casefold() == word.casefold():
            return label
    if not (word.isascii() and word.isdigit() and question.options):
        return None
    if len(word) > 3 or not 1 <= int(word) <= len(question.options):
        raise InputError(f"there is no option {word[:20]}: give 1 to {len(question.options)}")
    return question.options[int(word) - 1]


def send(home: str, prompt_id: str, message: Mapping[str, Any]) -> dict[str, Any] | None:
    """The reply of the hook that waits at a prompt, or None if none does."""
    try:
        with _address(home, prompt_id) as address, socket.socket(socket.AF_UNIX) as line:
            line.settimeout(PATIENCE)
            line.connect(address)
            write(line, message)
            return read(line)
    except (OSError, ValueError):
        return None


@contextmanager
def listening(home: str, prompt_id: str) -> Iterator[socket.socket]:
    """Raises OSError if another hook is listening already."""
    os.makedirs(os.path.join(home, PROMPTS), mode=0o700, exist_ok=True)
    with _address(home, prompt_id) as address, socket.socket(socket.AF_UNIX) as server:
        server.bind(address)
        try:
            server.listen()
            yield server
        finally:
            with suppress(FileNotFoundError):
                os.unlink(address)


def write(line: socket.socket, message: Mapping[str, Any]) -> None:
    line.sendall(f"{dump_json(message)}\n".encode())


def read(line: socket.socket) -> dict[str, Any]:
    with line.makefile("rb") as lines:
        return dict(load_json(lines.readline().decode()))


@contextmanager
def _address(home: str, prompt_id: str) -> Iterator[str]:
    """A socket's path may have about 100 bytes. On Linux, a descriptor stands in for the home's."""
    directory = os.path.join(home, PROMPTS)
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        short = f"/proc/self/fd/{descriptor}" if sys.platform == "linux" else directory
        yield os.path.join(short, prompt_id)
    finally:
        os.close(descriptor)
