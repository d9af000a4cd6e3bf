"""Reading one declaration's keys. Each fault raises an `InputError` that names the key."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from agentstate import events
from agentstate.base.errors import InputError
from agentstate.base.text import printable
from agentstate.extensions import declared

FILE = "{file}"
MAX_NAMES, MAX_CHARACTERS, MAX_TIMEOUT = 500, 4096, 600

_TOOL_EVENTS = (events.PRE_TOOL, events.POST_TOOL, events.TOOL_FAILURE)
_HEARD = (
    events.SESSION_START,
    events.SUBAGENT_START,
    events.PROMPT,
    *_TOOL_EVENTS,
    events.TOOL_BATCH,
)
_UNHEARD = (
    events.STOP,
    events.STOP_FAILURE,
    events.SUBAGENT_STOP,
    events.TEAMMATE_IDLE,
    events.SESSION_END,
    "PreCompact",
)
EVENTS = {
    declared.REWRITE: (events.PRE_TOOL,),
    declared.GUARD: (events.PRE_TOOL,),
    declared.FEEDBACK: (events.POST_TOOL,),
    declared.CONTEXT: _HEARD,
    declared.OBSERVER: (*_HEARD, *_UNHEARD),
}
"""The events at which each kind of handler can have its effect."""
_ROLES = ("all", "main", "subagents", "teammates")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish")


def unknown(what: str, word: str, known: Sequence[str]) -> str:
    close = get_close_matches(word, known, 1, 0.7)
    advice = f"did you mean {close[0]}?" if close else f"use {', '.join(known)}"
    return f"unknown {what} {word[:40]!r}: {advice}"


class Fields:
    def __init__(self, record: object) -> None:
        if not isinstance(record, Mapping):
            raise InputError("it is not a table")
        self.values: dict[str, Any] = {
            key.lower(): value for key, value in record.items() if value is not None
        }

    def only(self, *known: str) -> None:
        for key in self.values:
            if key not in known:
                raise InputError(unknown("key", key, known))

    def text(self, key: str, default: str = "") -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str) or not value.strip():
            raise InputError(f"it needs `{key}`, as text")
        return _bounded(key, value.strip())

    def name(self, default: str = "") -> str:
        name = self.text("name", default)
        if len(name) > 64 or "\n" in name or printable(name) != name:
            raise InputError("`name` must be one line of at most 64 characters")
        return name

    def choice(self, key: str, choices: Sequence[str], default: str = "") -> str:
        if key not in self.values and not default:
            raise InputError(f"it needs `{key}`: one of {', '.join(choices)}")
        return _chosen(key, self.text(key, default), choices)

    def flag(self, key: str, default: bool) -> bool:
        value = self.values.get(key, default)
        if not isinstance(value, bool):
            raise InputError(f"`{key}` must be true or false, without quotes")
        return value

    def timeout(self, default: float) -> float:
        value = self.values.get("timeout", default)
        if type(value) not in (int, float) or not 0 < value <= MAX_TIMEOUT:
            raise InputError(f"`timeout` must be a number of seconds above 0, up to {MAX_TIMEOUT}")
        return float(value)

    def rate(self) -> int:
        value = self.values.get("max_per_minute", 0)
        if type(value) is not int or value < 0:
            raise InputError("`max_per_minute` must be a whole number, or 0 for no limit")
        return value

    def names(self, key: str) -> tuple[str, ...]:
        """A list, in which `a|b` and `a, b` are two names each. One name needs no brackets."""
        parts = (part.strip() for item in self._strings(key) for part in re.split("[|,]", item))
        return tuple(dict.fromkeys(filter(None, parts)))

    def events(self, kind: str, default: tuple[str, ...] = ()) -> tuple[str, ...]:
        known, allowed = EVENTS[declared.OBSERVER], EVENTS[kind]
        chosen = tuple(_chosen("event", name, known) for name in self.names("events")) or default
        if not chosen:
            raise InputError(f"it needs `events`, from {', '.join(allowed)}")
        for name in chosen:
            if name not in allowed:
                raise InputError(
                    f"the kind {kind} has no effect at {name}: use {', '.join(allowed)}"
                )
            if name not in _TOOL_EVENTS and (keys := {"tools", "files"} & self.values.keys()):
                raise InputError(f"`{min(keys)}` cannot match at {name}, which has no tool call")
        return chosen

    def tools(self, key: str = "tools") -> tuple[str, ...]:
        names = self.names(key)
        for name in names:
            if not re.fullmatch(r"[\w*./:-]+", name) or ".*" in name:
                raise InputError(
                    f"{name[:60]!r} in `{key}` is not a tool's name: only * is special, and"
                    " commands are matched by [[tiers]]"
                )
        return names

    def agents(self) -> tuple[str, ...]:
        names = self.names("agents")
        for name in names:
            if not re.fullmatch(r"(?i)type:\S.*", name):
                _chosen("agent", name, (*_ROLES, "type:NAME"))
        return names

    def files(self) -> tuple[str, ...]:
        patterns = tuple(filter(None, map(str.strip, self._strings("files"))))
        for pattern in patterns:
            if re.search(r"\{.*,.*\}|^!|[,|] ?\*|\.\w*\[[\w-]+\]\w*$", pattern):
                raise InputError(
                    f"{pattern[:60]!r} in `files` must be one pattern: only *, ** and ? are special"
                )
        return patterns

    def argv(self) -> tuple[str, ...]:
        run = self.values.get("run")
        argv = _split(self.text("run")) if isinstance(run, str) else self._strings("run")
        if not argv or not argv[0].strip() or argv[0] == FILE:
            raise InputError('it needs `run`, such as ["ruff", "check", "{file}"]')
        in_shell = os.path.basename(argv[0]) in _SHELLS
        for before, word in zip(("", *argv), argv, strict=False):
            is_script = in_shell and re.fullmatch("-[a-z]*c", before)
            if FILE in word and (word != FILE or is_script):
                raise InputError(
                    "{file} must be an argument of its own. For a shell, write"
                    ' ["sh", "-c", \'lint "$1"\', "sh", "{file}"]'
                )
        return tuple(argv)

    def _strings(self, key: str) -> list[str]:
        value = self.values.get(key, [])
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, (list, tuple)) or not all(isinstance(i, str) for i in items):
            raise InputError(f"`{key}` must be a list of text in quotes")
        if len(items) > MAX_NAMES:
            raise InputError(f"`{key}` has more than the limit of {MAX_NAMES} items")
        return [_bounded(key, item) for item in items]


def _bounded(key: str, text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"`{key}` is longer than the limit of {MAX_CHARACTERS:,} characters")
    if "\0" in text:
        raise InputError(f"`{key}` holds a NUL character")
    return text


def _chosen(what: str, word: str, choices: Sequence[str]) -> str:
    for choice in choices:
        if choice.lower() == word.lower():
            return choice
    raise InputError(unknown(what, word, choices))


def _split(line: str) -> list[str]:
    unquoted = re.sub(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", "", line)
    if re.search(r"[|&;<>`$\n]|^\w+=", unquoted):
        raise InputError('`run` is not given to a shell: for one, write ["sh", "-c", "..."]')
    try:
        return shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
    except ValueError:
        raise InputError("`run` has a quote that is never closed") from None
