"""Checking a TOML file against the models in `tables`. A fault costs only its own record."""

import hashlib
import os
import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from agentstate.base.errors import InputError
from agentstate.base.files import decode, read_bytes
from agentstate.config import HANDLERS, TIERS_FILE, TOP_LEVEL, USER_FILE, tables
from agentstate.config.tables import TableModel, unknown
from agentstate.settings import PROJECT_FILE

MAX_DEPTH = 32
MAX_FAULTS = 20
"""Kept of each section."""
_KEY_PART = r"""[ \t]*+(?:[\w-]++|'[^'\n]*+'|"(?:[^"\\\n]|\\.)*+")[ \t]*+"""
_DEEP_KEY = rf"(?m)(?:^|[\[{{,])(?:{_KEY_PART}\.){{{MAX_DEPTH + 1}}}"
_SIGN_OF_GUARDS = r"""(?im)^[ \t]*(\[\[? *(tools|mcp) *\]|kind *= *["']?guard)"""


def read(path: str) -> tuple[Any, ...]:
    """The fields of a `ConfigFile` that follow its path."""
    digest = text = ""
    try:
        data = read_bytes(path)
        digest, text = hashlib.sha256(data).hexdigest(), decode(data, path)
        document = _parse(text)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        fault = str(error) if isinstance(error, InputError) else f"{path}: {cause}"
        guards = [tables.refused_guard(os.path.basename(path), fault)]
        return digest, {HANDLERS: guards} if re.search(_SIGN_OF_GUARDS, text) else {}, {}, fault
    known = tables.RULE_TABLES if os.path.basename(path) == TIERS_FILE else tables.TABLES
    found = _Sections(path)
    for key, value in document.items():
        if model := known.get(name := key.lower()):
            found.add_table(name, model, {name: value} if model is tables.Channels else value)
        else:
            found.fault(TOP_LEVEL, f"has an {unknown('key', name, list(known))}")
    return digest, dict(found.records), dict(found.faults), None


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

    def add_table(self, name: str, model: type[TableModel], value: object) -> None:
        section = model.SECTION or name
        kept = self.records[section]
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
                kept.append(tables.refused_guard(name, fault))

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
                kept.append(stand_in)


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
