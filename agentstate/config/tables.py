"""A model for each table that a user may write. To add a table, add its model to `TABLES`.

A field's `description` completes the sentence "`key` must be ...".
"""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from agentstate import events
from agentstate.base import choices
from agentstate.base.text import printable
from agentstate.config import HANDLERS

MAX_ITEMS, MAX_CHARACTERS, MAX_TIMEOUT = 500, 4096, 600
CONDITIONS = (
    "pushes-protected-branch",
    "forces-protected-branch",
    "loses-stash",
    "loses-commits",
    "loses-uncommitted-work",
    "loses-reflog",
    "loses-objects",
)
_VERDICTS = {"ask": "ask", "deny": "deny", "T2": "ask", "T3": "deny", "T0": "", "T1": ""}
"""Each tier's verdict. The numbered ones are spellbook's, whose lowest two raise no objection."""
_FILE = "{file}"
_GIT_NAME = r"""[^\s,;|"']+"""
_NOT_A_BRANCH = r"[~^:\\(){}]|\.\.|^[!.-]|/\.|\$$|\.\+"
"""What git allows in no branch's name, and the signs of a regular expression."""
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish")
_TOOL_EVENTS = (events.PRE_TOOL, events.POST_TOOL, events.TOOL_FAILURE)
_STARTS = (events.SESSION_START, events.SUBAGENT_START, events.PROMPT)
_STOPS = (events.STOP, events.STOP_FAILURE, events.SUBAGENT_STOP, events.TEAMMATE_IDLE)
_WITH_CONTEXT = (*_STARTS, *_TOOL_EVENTS, events.TOOL_BATCH)
_EVENTS_OF_KIND = {
    "rewrite": (events.PRE_TOOL,),
    "guard": (events.PRE_TOOL,),
    "feedback": (events.POST_TOOL,),
    "context": _WITH_CONTEXT,
    "observer": (*_WITH_CONTEXT, *_STOPS, events.SESSION_END, "PreCompact"),
}
_GUARD: dict[str, Any] = {"kind": "guard", "events": [events.PRE_TOOL], "only_tightens": True}


def unknown(what: str, word: str, known: Sequence[str]) -> str:
    close = get_close_matches(word, known, 1, 0.7)
    advice = f"did you mean {close[0]}?" if close else f"use {', '.join(known)}"
    return f"unknown {what} {word[:40]!r}: {advice}"


def _choose(what: str, word: str, known: Sequence[str]) -> str:
    for choice in known:
        if choice.lower() == word.lower():
            return choice
    raise ValueError(unknown(what, word, known))


def one_of(what: str, *known: str) -> AfterValidator:
    return AfterValidator(lambda word: _choose(what, word, known))


def _bounded(text: str, info: ValidationInfo) -> str:
    if len(text) > MAX_CHARACTERS:
        limit = f"the limit of {MAX_CHARACTERS:,} characters"
        raise ValueError(f"`{info.field_name}` is longer than {limit}")
    if "\0" in text:
        raise ValueError(f"`{info.field_name}` holds a NUL character")
    return text


def _as_list(value: object, info: ValidationInfo) -> object:
    """One item needs no brackets."""
    items = list(value) if isinstance(value, (list, tuple)) else [value]
    if len(items) > MAX_ITEMS:
        raise ValueError(f"`{info.field_name}` has more than the limit of {MAX_ITEMS} items")
    return items


def _split_names(value: object, info: ValidationInfo) -> object:
    """`a|b` and `a, b` are two names each."""
    items = _as_list(value, info)
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return items
    parts = (part.strip() for item in items for part in re.split("[|,]", item))
    return list(dict.fromkeys(filter(None, parts)))


def _name(name: str) -> str:
    if len(name) > 64 or "\n" in name or printable(name) != name:
        raise ValueError("`name` must be one line of at most 64 characters")
    return name


def _tool(name: str) -> str:
    """A name that no tool can have would leave its record matching nothing, unnoticed."""
    if not re.fullmatch(r"(?a)[\w*./:-]*[\w*/]", name) or ".*" in name:
        raise ValueError(
            f"{name[:60]!r} is not a tool's name, such as Bash or mcp__db__*: only * is special,"
            " and commands are matched by [[tiers]]"
        )
    return name


def _agent(name: str) -> str:
    roles = ("all", "main", "subagents", "teammates", "type:NAME")
    return name if re.fullmatch(r"(?i)type:\S.*", name) else _choose("agent", name, roles)


def _globs(patterns: list[str]) -> list[str]:
    return [glob for pattern in patterns for glob in choices.of_path(pattern) if glob]


def _split_command(line: object, info: ValidationInfo) -> object:
    if not isinstance(line, str):
        return line
    unquoted = re.sub(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", "", _bounded(line, info).strip())
    if re.search(r"[|&;<>`$\n]|^\w+=", unquoted):
        raise ValueError('a command is not given to a shell: for one, write ["sh", "-c", "..."]')
    try:
        return shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
    except ValueError:
        raise ValueError("the command has a quote that is never closed") from None


def _argv(argv: list[str], info: ValidationInfo) -> list[str]:
    if not argv or not argv[0].strip() or argv[0] == _FILE:
        raise ValueError(f'it needs `{info.field_name}`, such as ["ruff", "check", "{_FILE}"]')
    in_shell = os.path.basename(argv[0]) in _SHELLS
    for before, word in pairwise(("", *argv)):
        is_script = in_shell and re.fullmatch("-[a-z]*c", before)
        if _FILE in word and (word != _FILE or is_script):
            raise ValueError(
                "{file} must be an argument of its own. For a shell, write"
                ' ["sh", "-c", \'lint "$1"\', "sh", "{file}"]'
            )
    return argv


def _commands(pattern: str) -> list[str]:
    """Every command that a pattern names."""
    found = choices.of_command(pattern)
    if not all(map(str.strip, found)):
        raise ValueError("a pattern is blank")
    if any(re.search(r"\\[A-Za-z]|\.\*|\[|[+?]$|^\^", each) for each in found):
        raise ValueError("a pattern is a command's first words, not a regular expression")
    if any("(" in each or ")" in each for each in found):
        raise ValueError("parentheses may only list choices, as in (main|master)")
    if {"|", "&&", "||", ";"} & set(re.sub(r"'[^']*'|\"[^\"]*\"", "", found[0]).split()):
        raise ValueError("a pattern is matched against one command, so it cannot hold | ; or &&")
    return found


def _expanded(patterns: Sequence[str]) -> list[str]:
    return [each for pattern in patterns for each in _commands(pattern)]


def _git_names(texts: Sequence[str]) -> list[str]:
    """git allows no space in a name, so `main develop` is two, as is `["main", "develop"]`."""
    expanded = (each for text in texts for each in choices.expand(text))
    listed = (re.sub(r"^\s*\[(.*)\]\s*$", r"\1", each) for each in expanded)
    return list(dict.fromkeys(name for each in listed for name in re.findall(_GIT_NAME, each)))


def _branch(name: str) -> str:
    """`refs/heads/release/` as `release/*`. A remote's name before it stays."""
    short = re.sub(r"^(refs/)?(heads|remotes)/|^/", "", name)
    return f"{short}*" if short.endswith("/") else short


def _in_shell(command: object) -> object:
    return ["sh", "-c", command] if isinstance(command, str) and command.strip() else command or []


_LIST = Field(description="a list of text in quotes")
Raw = Annotated[str, AfterValidator(_bounded)]
Text = Annotated[Raw, Field(pattern=r"\S", description="text"), AfterValidator(str.strip)]
Texts = Annotated[list[Raw], BeforeValidator(_as_list), _LIST]
Flag = Annotated[bool, Field(description="true or false, without quotes")]
Name = Annotated[Text, AfterValidator(_name)]
Tool = Annotated[Text, AfterValidator(_tool)]
Event = Annotated[str, one_of("event", *_EVENTS_OF_KIND["observer"])]
Globs = Annotated[Texts, AfterValidator(_globs)]
Argv = Annotated[Texts, BeforeValidator(_split_command), AfterValidator(_argv)]
Seconds = Annotated[
    float,
    Field(gt=0, le=MAX_TIMEOUT, description=f"a number of seconds above 0, up to {MAX_TIMEOUT}"),
]
Rate = Annotated[int, Field(ge=0, description="a whole number, or 0 for no limit")]
_SPLIT, _NAMES = BeforeValidator(_split_names), Field(description="a list of names")
Names = Annotated[list[Raw], _SPLIT, _NAMES]
Tools = Annotated[list[Tool], _SPLIT, _NAMES]
Events = Annotated[list[Event], _SPLIT, _NAMES]
Agents = Annotated[list[Annotated[Raw, AfterValidator(_agent)]], _SPLIT, _NAMES]
TextRules = Annotated[
    list[Annotated[str, one_of("rule", "injection", "escalation")]], _SPLIT, _NAMES
]


class TableModel(BaseModel):
    """One record of a table."""

    model_config = ConfigDict(strict=True, defer_build=True)
    SECTION: ClassVar[str] = ""
    """The section that keeps its records, if that is not the table's name."""
    MAX_RECORDS: ClassVar[int] = 64
    SURVIVES_UNKNOWN_KEYS: ClassVar[bool] = False
    """A rule is still applied, since dropping it would let through what it was meant to stop."""

    IS_USERS_ONLY: ClassVar[bool] = False
    """A project's file may not have it."""

    def plain(self) -> dict[str, Any]:
        """The record as a hook is given it."""
        return self.model_dump()

    @classmethod
    def stand_in(cls, record: Mapping[str, Any], fault: str) -> dict[str, Any] | None:
        """A handler that asks in place of a record that was refused, if it needs one."""
        return None


class Channels(TableModel):
    """The top-level list, read as a table with that one key."""

    channels: Names


class RuleTable(TableModel):
    MAX_RECORDS = 10_000
    SURVIVES_UNKNOWN_KEYS = True


class TierTable(RuleTable):
    """`plain` gives the fields of `guards.rules.Rule`."""

    tier: Annotated[Text, one_of("tier", *_VERDICTS)]
    id: Name = ""
    tool: Tools = []
    pattern: Texts = []
    action: Annotated[Text, one_of("action", "delete", "read", "write")] = ""
    words: Texts = []
    sql: Texts = []
    paths: Globs = []
    directories: Globs = []
    when: Annotated[Text, one_of("condition", *CONDITIONS)] = ""
    exceptions: Annotated[Texts, Field(alias="except")] = []
    except_words: Texts = []
    except_paths: Globs = []
    except_directories: Globs = []
    description: Annotated[str, BeforeValidator(str), AfterValidator(str.strip)] = ""
    instead: Text = ""
    mcp_qualifier: Any = None
    """Accepted, since spellbook's files have it, and not used."""

    def plain(self) -> dict[str, Any]:
        tools = [name for name in self.tool if name.lower() != "bash"]
        is_shell = len(tools) < len(self.tool) or not tools
        if self.action and (self.pattern or self.tool):
            raise ValueError(
                "`action` takes the place of `tool` and `pattern`: give one or the other"
            )
        if is_shell and not self.pattern and not self.action:
            raise ValueError("it needs `pattern`" if self.tool else "it needs `tool` or `pattern`")
        patterns = _expanded(self.pattern) if is_shell else []
        if self.when and not (patterns and all(each.startswith("git ") for each in patterns)):
            raise ValueError("`when` is for a `pattern` that names a git command")
        fields = self.model_dump(exclude={"tier", "tool", "pattern", "mcp_qualifier"})
        return fields | {
            "verdict": _VERDICTS[self.tier],
            "tools": tools,
            "patterns": patterns,
            "written": self.pattern if is_shell else [],
            "exceptions": _expanded(self.exceptions),
        }


class SwitchTable(RuleTable):
    on: Names = []
    off: Names = []


class ProtectedTable(RuleTable):
    branches: Annotated[Texts, _NAMES, AfterValidator(_git_names)] = []
    remotes: Annotated[Texts, _NAMES, AfterValidator(_git_names)] = []

    def plain(self) -> dict[str, Any]:
        """A name that could match nothing is left out, and costs no other."""
        branches = [name for name in self.branches if not re.search(_NOT_A_BRANCH, name)]
        remotes = [name for name in self.remotes if not re.match(r"(origin|upstream)/", name)]
        faults = [
            f"{name[:60]!r} is not the name of a {what}, or a glob such as {example}"
            for what, example, given, kept in (
                ("branch", "release/*", self.branches, branches),
                ("remote", "prod-*", self.remotes, remotes),
            )
            for name in given
            if name not in kept
        ]
        return {"branches": list(map(_branch, branches)), "remotes": remotes, "faults": faults}


class GateTable(RuleTable):
    tool: Tool
    fields: Names = []
    rules: TextRules = []


class LockTable(RuleTable):
    name: Annotated[
        str,
        Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:/-]{0,63}$"),
        Field(description="up to 64 letters, digits and ._-:/, starting with a letter or digit"),
    ]
    commands: Annotated[Texts, Field(min_length=1)]

    def plain(self) -> dict[str, Any]:
        return {"name": self.name, "commands": _expanded(self.commands)}


class OverlapsTable(TableModel):
    skip: Globs = []


class JournalTable(TableModel):
    exclude: Globs = []


class WrapperTable(RuleTable):
    command: Text
    options: Names = []
    skip: Annotated[int, Field(ge=0, le=16, description="a whole number, up to 16")] = 0

    def plain(self) -> dict[str, Any]:
        return self.model_dump() | {"command": self.command.split()}


class NotifyTable(TableModel):
    IS_USERS_ONLY = True
    command: Annotated[Texts, BeforeValidator(_in_shell), Field(min_length=1)]


def refused_guard(name: str, fault: str, **more: Any) -> dict[str, Any]:
    """A handler that asks in place of a guard that could not be loaded."""
    return {**_GUARD, "name": name, "action": "refused", "argument": fault, **more}


def _check_events(kind: str, chosen: Sequence[str], filters: set[str]) -> None:
    allowed = _EVENTS_OF_KIND[kind]
    if not chosen:
        raise ValueError(f"it needs `events`, from {', '.join(allowed)}")
    for name in chosen:
        if name not in allowed:
            raise ValueError(f"the kind {kind} has no effect at {name}: use {', '.join(allowed)}")
        if name not in _TOOL_EVENTS and filters:
            raise ValueError(f"`{min(filters)}` cannot match at {name}, which has no tool call")


class HandlerTable(TableModel):
    """`plain` gives the fields of `extensions.declared.Declared`."""

    SECTION = HANDLERS
    agents: Agents = []


class FunctionOptions(HandlerTable):
    """What `Runner.register` and `[[handlers]]` have in common."""

    name: Name
    kind: Annotated[Text, one_of("kind", *_EVENTS_OF_KIND)]
    events: Events = []
    tools: Tools = []
    files: Globs = []
    on_error: Annotated[Text, one_of("on_error", "ask", "skip")] = "ask"
    max_per_minute: Rate = 0

    @model_validator(mode="after")
    def _can_have_effect(self) -> Self:
        if "on_error" in self.model_fields_set and self.kind != "guard":
            raise ValueError("`on_error` is for guards: any other broken handler is skipped")
        _check_events(self.kind, self.events, {"tools", "files"} & self.model_fields_set)
        return self


class CommandTable(FunctionOptions):
    run: Argv
    timeout: Seconds = 10.0
    side_effects: Flag = True

    def plain(self) -> dict[str, Any]:
        files = self.files or ["*"] * (_FILE in self.run)
        fields = self.model_dump(exclude={"run"})
        return {**fields, "files": files, "action": "command", "argument": self.run}

    @classmethod
    def stand_in(cls, record: Mapping[str, Any], fault: str) -> dict[str, Any] | None:
        kind, on_error = (str(record.get(key)).strip().lower() for key in ("kind", "on_error"))
        may_guard = kind not in _EVENTS_OF_KIND and events.PRE_TOOL in str(record.get("events"))
        if not (kind == "guard" or may_guard) or on_error == "skip":
            return None
        given = {"name": record.get("name", HANDLERS), "tools": record.get("tools", [])}
        try:
            valid = FunctionOptions(**given, kind="guard", events=[events.PRE_TOOL])
        except ValueError:
            return refused_guard(HANDLERS, fault, only_tightens=False)
        return refused_guard(valid.name, fault, tools=valid.tools, only_tightens=False)


class AfterEditTable(HandlerTable):
    run: Argv
    name: Name = ""
    files: Globs = []
    timeout: Seconds = 30.0
    max_per_minute: Rate = 0
    side_effects: Flag = True

    def plain(self) -> dict[str, Any]:
        return self.model_dump(exclude={"run"}) | {
            "name": self.name or _name(os.path.basename(self.run[0])[:64]),
            "kind": "feedback",
            "events": [events.POST_TOOL],
            "files": self.files or ["./**"],
            "action": "command",
            "argument": self.run,
        }


class ToolsTable(TableModel):
    agents: Agents = []
    deny: Tools = []
    ask: Tools = []
    allow: Tools = []

    @classmethod
    def stand_in(cls, record: Mapping[str, Any], fault: str) -> dict[str, Any]:
        return refused_guard("tools", fault)


class McpTable(ToolsTable):
    def plain(self) -> dict[str, Any]:
        def tool(name: str) -> str:
            server, _, rest = name.replace("/", "__").removeprefix("mcp__").partition("__")
            return f"mcp__{server}__{rest or '*'}"

        lists = {key: list(map(tool, getattr(self, key))) for key in ("deny", "ask", "allow")}
        return self.model_dump() | lists

    @classmethod
    def stand_in(cls, record: Mapping[str, Any], fault: str) -> dict[str, Any]:
        return refused_guard("mcp", fault, tools=["mcp__*"])


class ToolDefaultsTable(HandlerTable):
    tools: Tools = []
    input: Annotated[dict[str, Any], Field(description="a table, such as { limit = 10 }")] = {}

    def plain(self) -> dict[str, Any]:
        if not self.tools or not self.input:
            raise ValueError("it needs `tools` and `input`, such as input = { max_tokens = 4096 }")
        try:
            json.dumps(self.input, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("JSON cannot hold the date, nan or inf in `input`: quote it") from None
        rewrite = {"name": "tool_defaults", "kind": "rewrite", "events": [events.PRE_TOOL]}
        fields = self.model_dump(exclude={"input"})
        return {**fields, **rewrite, "action": "defaults", "argument": self.input}


class ContextFileTable(HandlerTable):
    path: Text
    events: Events = []

    def plain(self) -> dict[str, Any]:
        when = self.events or [events.SESSION_START]
        _check_events("context", when, set())
        context = {"name": os.path.basename(self.path)[:64], "kind": "context", "events": when}
        return {**context, "agents": self.agents, "action": "file", "argument": self.path}


RULE_TABLES: dict[str, type[TableModel]] = {
    "tiers": TierTable,
    "protected": ProtectedTable,
    "gates": GateTable,
    "rules": SwitchTable,
}
"""All that `tiers.toml` may hold."""
TABLES: dict[str, type[TableModel]] = {
    "channels": Channels,
    **RULE_TABLES,
    "locks": LockTable,
    "overlaps": OverlapsTable,
    "journal": JournalTable,
    "wrappers": WrapperTable,
    "notify": NotifyTable,
    "handlers": CommandTable,
    "after_edit": AfterEditTable,
    "tools": ToolsTable,
    "mcp": McpTable,
    "tool_defaults": ToolDefaultsTable,
    "context_files": ContextFileTable,
}
