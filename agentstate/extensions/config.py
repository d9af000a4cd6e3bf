"""Turning a TOML file's tables into handlers. A fault costs only the record that has it."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from typing import Any

from agentstate import events
from agentstate.base import toml
from agentstate.base.errors import InputError
from agentstate.base.files import decode, read_bytes
from agentstate.extensions import declared
from agentstate.extensions.declared import Declared
from agentstate.extensions.fields import FILE, Fields

MAX_RECORDS = 64
"""Of each table, in one file."""
_TIMEOUT, _EDIT_TIMEOUT = 10, 30
_FILTERS = ("name", "kind", "events", "tools", "files", "agents", "on_error", "max_per_minute")
_PROCESS = ("run", "timeout", "side_effects")
_LISTS = ("deny", "ask", "allow")
_SIGN_OF_GUARDS = r"""(?im)^[ \t]*(\[\[? *(tools|mcp) *\]|kind *= *["']?guard)"""


def read(path: str) -> tuple[str, list[Declared], list[str]]:
    """The file's digest, its handlers and its faults."""
    digest = text = ""
    try:
        data = read_bytes(path)
        digest, text = hashlib.sha256(data).hexdigest(), decode(data, path)
        document = toml.parse(text)
    except (OSError, ValueError) as error:
        fault = toml.explain(path, error)
        stand_in = _refused(os.path.basename(path), path, fault)
        return digest, [stand_in] if re.search(_SIGN_OF_GUARDS, text) else [], [fault]
    handlers: list[Declared] = []
    faults: list[str] = []
    for key, records in document.items():
        if (table := key.lower()) in TABLES:
            _read_table(path, table, records, handlers, faults)
    return digest, handlers, faults


def handler(fields: Fields, source: str, action: str, argument: Any) -> Declared:
    """What a command and a callable have in common."""
    name, kind = fields.name(), fields.choice("kind", declared.KINDS)
    if "on_error" in fields.values and kind != declared.GUARD:
        raise InputError("`on_error` is for guards: any other broken handler is skipped")
    return Declared(
        name,
        kind,
        fields.events(kind),
        source,
        action,
        argument,
        tools=fields.tools(),
        agents=fields.agents(),
        files=fields.files(),
        on_error=fields.choice("on_error", ("ask", "skip"), "ask"),
        max_per_minute=fields.rate(),
    )


def _read_table(
    path: str, table: str, records: Any, handlers: list[Declared], faults: list[str]
) -> None:
    records = records if isinstance(records, list) else [records]
    if len(records) > MAX_RECORDS:
        faults.append(f"{path}: [[{table}]] is refused: it has more than {MAX_RECORDS} records")
        stand_ins = (_stand_in(table, record, path, faults[-1]) for record in records)
        if guard := next(filter(None, stand_ins), None):
            handlers.append(guard.replace(name=table, tools=()))
        return
    for number, record in enumerate(records, 1):
        try:
            found = TABLES[table](Fields(record), path)
            if found.action == declared.COMMAND and any(
                (other.name, other.action) == (found.name, found.action) for other in handlers
            ):
                raise InputError(f"another command is named {found.name!r}: set `name`")
            handlers.append(found)
        except InputError as error:
            faults.append(f"{path}: [[{table}]] record {number} is refused: {error}")
            if guard := _stand_in(table, record, path, faults[-1]):
                handlers.append(guard)


def _command(fields: Fields, path: str) -> Declared:
    fields.only(*_FILTERS, *_PROCESS)
    if FILE in (argv := fields.argv()):
        fields.values["files"] = fields.files() or "*"
    return handler(fields, path, declared.COMMAND, argv).replace(
        timeout=fields.timeout(_TIMEOUT), side_effects=fields.flag("side_effects", True)
    )


def _after_edit(fields: Fields, path: str) -> Declared:
    fields.only("name", "files", "agents", "max_per_minute", *_PROCESS)
    program = os.path.basename(fields.argv()[0])[:64]
    preset = {"name": program, "kind": declared.FEEDBACK, "events": events.POST_TOOL}
    files = fields.files() or "./**"
    return _command(
        Fields({**preset, "timeout": _EDIT_TIMEOUT, **fields.values, "files": files}), path
    )


def _tool_lists(fields: Fields, path: str) -> Declared:
    fields.only(*_LISTS, "agents")
    return Declared(
        "tools",
        declared.GUARD,
        (events.PRE_TOOL,),
        path,
        declared.LISTS,
        tuple(fields.tools(key) for key in _LISTS),
        agents=fields.agents(),
        only_tightens=True,
    )


def _mcp_lists(fields: Fields, path: str) -> Declared:
    def tool(name: str) -> str:
        server, _, rest = name.replace("/", "__").removeprefix("mcp__").partition("__")
        return f"mcp__{server}__{rest or '*'}"

    lists = _tool_lists(fields, path)
    patterns = tuple(tuple(map(tool, names)) for names in lists.argument)
    return lists.replace(name="mcp", tools=("mcp__*",), argument=patterns)


def _tool_defaults(fields: Fields, path: str) -> Declared:
    fields.only("tools", "input", "agents")
    tools, defaults = fields.tools(), fields.values.get("input")
    if not tools or not defaults or not isinstance(defaults, dict):
        raise InputError("it needs `tools` and `input`, such as input = { max_tokens = 4096 }")
    try:
        json.dumps(defaults, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        raise InputError("`input` holds a date, nan or inf, which JSON cannot: quote it") from None
    return Declared(
        "tool_defaults",
        declared.REWRITE,
        (events.PRE_TOOL,),
        path,
        declared.DEFAULTS,
        defaults,
        tools=tools,
        agents=fields.agents(),
    )


def _context_file(fields: Fields, path: str) -> Declared:
    fields.only("path", "events", "agents")
    file, when = fields.text("path"), fields.events(declared.CONTEXT, (events.SESSION_START,))
    name = os.path.basename(file)[:64]
    return Declared(name, declared.CONTEXT, when, path, declared.FILE, file, agents=fields.agents())


TABLES: dict[str, Callable[[Fields, str], Declared]] = {
    "handlers": _command,
    "after_edit": _after_edit,
    "tools": _tool_lists,
    "mcp": _mcp_lists,
    "tool_defaults": _tool_defaults,
    "context_files": _context_file,
}


def _stand_in(table: str, record: Any, path: str, fault: str) -> Declared | None:
    """What asks in place of a refused record that was meant to guard, so a typo opens no door."""
    if table in ("tools", "mcp"):
        return _refused(table, path, fault).replace(tools=("mcp__*",) if table == "mcp" else ())
    if table != "handlers" or not isinstance(record, dict):
        return None
    fields = Fields(record)
    kind, on_error = (str(fields.values.get(key)).strip().lower() for key in ("kind", "on_error"))
    may_guard = kind not in declared.KINDS and events.PRE_TOOL in str(fields.values.get("events"))
    if not (kind == declared.GUARD or may_guard) or on_error == "skip":
        return None
    guard = _refused(table, path, fault).replace(only_tightens=False)
    try:
        return guard.replace(name=fields.name(table), tools=fields.tools())
    except InputError:
        return guard


def _refused(name: str, path: str, fault: str) -> Declared:
    when = (events.PRE_TOOL,)
    return Declared(name, declared.GUARD, when, path, declared.REFUSED, fault, only_tightens=True)
