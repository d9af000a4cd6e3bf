"""Checking a TOML file against the models in `tables`. A fault costs only its own record."""

import hashlib
import os
import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from agentstate.base.errors import InputError
from agentstate.base.files import decode, read_bytes
from agentstate.config import (
    HANDLERS,
    RULE_SECTIONS,
    TIERS_FILE,
    TOP_LEVEL,
    USER_FILE,
    ConfigFile,
    last_good,
    tables,
)
from agentstate.config.tables import TableModel, unknown
from agentstate.settings import PROJECT_FILE

MAX_DEPTH, MAX_SALVAGED = 32, 1000
MAX_FAULTS = 20
"""The most faults that are kept for one section."""
_STILL_IN_FORCE = ". The rules of its last good version stay in force"
_KEY_PART = r"""[ \t]*+(?:[\w-]++|'[^'\n]*+'|"(?:[^"\\\n]|\\.)*+")[ \t]*+"""
_DEEP_KEY = rf"(?m)(?:^|[\[{{,])(?:{_KEY_PART}\.){{{MAX_DEPTH + 1}}}"
_SIGN_OF_GUARDS = r"""(?im)^[ \t]*(\[\[? *(tools|mcp) *\]|kind *= *["']?guard)"""


def read(path: str, home: str | None = None) -> ConfigFile:
    """With a `home`, rules that a fault would switch off are taken from the last good version."""
    try:
        data = read_bytes(path)
    except (OSError, ValueError) as error:
        data, file = b"", ConfigFile(path, "", {}, {}, _describe(path, error))
    else:
        file = _read(path, data)
    spoiled: Sequence[str] = RULE_SECTIONS
    if not file.error and TOP_LEVEL not in file.faults:
        spoiled = tuple(section for section in spoiled if section in file.faults)
    if home and not spoiled:
        last_good.keep(home, path, data)
    elif home and (kept := last_good.read(home, path)):
        return _backed_by(_read(path, kept), file, spoiled)
    return file


def _read(path: str, data: bytes) -> ConfigFile:
    found, text, fault = _Sections(path), "", None
    try:
        text = decode(data, path)
        found.add(_parse(text))
    except ValueError as error:
        fault = _describe(path, error)
        found.add_readable_rules(text)
        if re.search(_SIGN_OF_GUARDS, text):
            found.records[HANDLERS].append(tables.refused_guard(os.path.basename(path), fault))
    digest = hashlib.sha256(data).hexdigest()
    return ConfigFile(path, digest, dict(found.records), dict(found.faults), fault)


def _describe(path: str, error: Exception) -> str:
    cause = getattr(error, "strerror", None) or error
    return str(error) if isinstance(error, InputError) else f"{path}: {cause}"


def _backed_by(good: ConfigFile, file: ConfigFile, spoiled: Sequence[str]) -> ConfigFile:
    """The file, with the last good version's records before its own in the spoiled sections."""
    sections, faults = dict((good if file.error else file).sections), dict(file.faults)
    for section in spoiled:
        own = {repr(record): record for record in file.records(section)}
        lost = [record for record in good.records(section) if repr(record) not in own]
        if lost or own:
            sections[section] = [*lost, *own.values()]
        if lost and not file.error:
            blamed = section if section in faults else TOP_LEVEL
            faults[blamed] = [file.faults[blamed][0] + _STILL_IN_FORCE, *file.faults[blamed][1:]]
    # A list that is refused, or a guard in a text that does not parse, has a handler that asks in
    # its place. That is needed only where the last good version has nothing to put there.
    handlers = [each for each in file.records(HANDLERS) if not _is_covered(each, good, file)]
    if HANDLERS in file.sections:
        sections[HANDLERS] = [*(good.records(HANDLERS) if file.error else ()), *handlers]
    if not file.error:
        return file.replace(sections=sections, faults=faults)
    return good.replace(sections=sections, error=file.error + _STILL_IN_FORCE)


def _is_covered(handler: Mapping[str, Any], good: ConfigFile, file: ConfigFile) -> bool:
    if file.error:
        has_guard = any(each["kind"] == "guard" for each in good.records(HANDLERS))
        return has_guard or bool(good.records("tools") or good.records("mcp"))
    is_for_list = handler["action"] == "refused" and handler["name"] in ("tools", "mcp")
    return is_for_list and bool(good.records(handler["name"]))


def validate(model: type[TableModel], record: Mapping[str, Any]) -> dict[str, Any]:
    """A record as plain data. Raises `InputError`, which names the key."""
    try:
        return model.model_validate(record).plain()
    except ValidationError as failure:
        error = failure.errors()[0]
        if error["type"] == "value_error":
            raise InputError(str(error["ctx"]["error"])) from None
        key = str(error["loc"][0])
        expected = _keys(model)[key]
        wording = "it needs `{}`, as {}" if error["type"] == "missing" else "`{}` must be {}"
        raise InputError(wording.format(key, expected)) from None
    except ValueError as error:
        raise InputError(str(error)) from None


class _Sections:
    def __init__(self, path: str) -> None:
        self.path = path
        self.records: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self.faults: dict[str, list[str]] = defaultdict(list)

    def fault(self, section: str, text: str) -> str:
        line = f"{self.path}{':' * text.startswith('[')} {text}"
        if len(self.faults[section]) < MAX_FAULTS:
            self.faults[section].append(line)
        return line

    def add(self, document: Mapping[str, Any]) -> None:
        known = tables.RULE_TABLES if os.path.basename(self.path) == TIERS_FILE else tables.TABLES
        for key, value in document.items():
            if model := known.get(name := key.lower()):
                self._add_table(name, model, {name: value} if model is tables.Channels else value)
            else:
                self.fault(TOP_LEVEL, f"has an {unknown('key', name, list(known))}")

    def add_readable_rules(self, text: str) -> None:
        """From a text that does not parse, add each table of rules that parses by itself."""
        for table in re.split(r"(?m)^(?=[ \t]*\[\[? *\w+ *\])", text)[:MAX_SALVAGED]:
            with suppress(ValueError):
                document = _lower_keys(_parse(table))
                self.add({name: document[name] for name in RULE_SECTIONS if name in document})

    def _add_table(self, name: str, model: type[TableModel], value: object) -> None:
        section = model.SECTION or name
        if model.IS_USERS_ONLY and os.path.basename(self.path) == PROJECT_FILE:
            self.fault(section, f"[{name}] is refused: only your own {USER_FILE} may have it")
        elif not isinstance(value, list):
            self._add_record(section, model, value, f"[{name}]")
        elif len(value) <= model.MAX_RECORDS:
            for number, record in enumerate(value, 1):
                self._add_record(section, model, record, f"[[{name}]] record {number}")
        else:
            why = f"[[{name}]] is refused: it has more than {model.MAX_RECORDS:,} records"
            fault = self.fault(section, why)
            if any(model.stand_in(_lower_keys(record), fault) for record in value):
                self.records[HANDLERS].append(tables.refused_guard(name, fault))

    def _add_record(self, section: str, model: type[TableModel], value: object, place: str) -> None:
        record, kept = _lower_keys(value), self.records[section]
        try:
            if not isinstance(value, dict):
                raise InputError("it is not a table")
            known = _keys(model)
            for key in [key for key in record if key not in known][:MAX_FAULTS]:
                stranger = unknown("key", key, list(known))
                if not model.SURVIVES_UNKNOWN_KEYS:
                    raise InputError(stranger)
                self.fault(section, f"{place} has an {stranger}")
            valid = validate(model, record)
            for left_out in valid.pop("faults", ()):
                self.fault(section, f"{place}: {left_out}")
            if valid.get("action") == "command" and any(
                (other["name"], other["action"]) == (valid["name"], "command") for other in kept
            ):
                raise InputError(f"another command is named {valid['name']!r}: set `name`")
            kept.append(valid)
        except InputError as error:
            outcome = "ignored" if model.SURVIVES_UNKNOWN_KEYS else "refused"
            if stand_in := model.stand_in(
                record, self.fault(section, f"{place} is {outcome}: {error}")
            ):
                self.records[HANDLERS].append(stand_in)


def _keys(model: type[TableModel]) -> dict[str, str | None]:
    """Each key of a table, with what its value must be."""
    return {field.alias or name: field.description for name, field in model.model_fields.items()}


def _lower_keys(value: object) -> dict[str, Any]:
    return {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _parse(text: str) -> dict[str, Any]:
    try:
        if re.search(_DEEP_KEY, text):  # tomllib's time grows with the square of a key's parts.
            raise RecursionError
        document = tomllib.loads(text)
        _check_depth(document, MAX_DEPTH)
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep") from None
    return document


def _check_depth(value: object, allowed: int) -> None:
    if allowed < 0:
        raise RecursionError
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, allowed - 1)
