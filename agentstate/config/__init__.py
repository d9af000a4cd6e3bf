"""The TOML files that users write, as validated plain data.

Validation needs pydantic, which is far too slow for a hook to import. So it runs only when a file
has changed, and every other call reads its result from the cache.
"""

from __future__ import annotations

import os

from agentstate.base.files import cached
from agentstate.base.hints import Any, Mapping, Sequence
from agentstate.base.record import FrozenDict, Record
from agentstate.settings import PROJECT_FILE, Settings

USER_FILE, TIERS_FILE = "config.toml", "tiers.toml"
HANDLERS = "handlers"
"""The section that gathers every table that declares a handler."""
CALL_RULES = ("tiers", "protected", "gates", "rules", "tools", "mcp")
"""The sections that `guards.policy` compiles."""
RULE_SECTIONS = (*CALL_RULES, "locks", "wrappers")
"""The sections whose loss would let a call through."""
TOP_LEVEL = ""
"""The section of a fault that is in no known table."""
VALIDATORS = ("agentstate.config", "agentstate.events", "agentstate.shell")
"""The code that decides a cached result."""


class ConfigFile(Record):
    """One file. A missing one is empty. One that cannot be parsed has an `error`."""

    path: str
    digest: str = ""
    """The SHA-256 of the bytes that were validated."""
    sections: Mapping[str, Sequence[dict[str, Any]]] = FrozenDict({})
    """The valid records of each table, as its model in `config.tables` dumps them."""
    faults: Mapping[str, Sequence[str]] = FrozenDict({})
    """A line for each fault, by section."""
    error: str | None = None

    def records(self, section: str) -> Sequence[dict[str, Any]]:
        return self.sections.get(section, ())

    def faults_in(self, *sections: str) -> list[str]:
        """The faults in these sections, or in all if none is named."""
        found = [fault for name in sections or self.faults for fault in self.faults.get(name, ())]
        return [self.error] if self.error else found

    def has(self, *sections: str) -> bool:
        """Whether any of these sections has a record or a fault."""
        return bool(self.error) or any(name in self.sections for name in sections)


def load(home: str, path: str) -> ConfigFile:
    def validate(_: str) -> dict[str, Any]:
        from agentstate.config import validation

        return validation.read(path, home).as_dict()

    fields = cached(home, path, validate, uses=VALIDATORS)
    return ConfigFile(**fields) if fields else ConfigFile(path)


def _once(settings: Settings, path: str) -> ConfigFile:
    """Every part of one event sees the same version of a file."""
    if path not in settings.config_files:
        settings.config_files[path] = load(settings.home, path)
    file: ConfigFile = settings.config_files[path]
    return file


def of_user(settings: Settings, name: str = USER_FILE) -> ConfigFile:
    return _once(settings, settings.path(name))


def of_project(settings: Settings, project: str | None) -> ConfigFile:
    """Anyone may have written a project's file, so it must never loosen a rule."""
    return _once(settings, os.path.join(project, PROJECT_FILE)) if project else ConfigFile("")


def files(settings: Settings, project: str | None) -> tuple[ConfigFile, ConfigFile, ConfigFile]:
    """The user's `config.toml` and `tiers.toml`, and the project's file."""
    return of_user(settings), of_user(settings, TIERS_FILE), of_project(settings, project)


def records(settings: Settings, project: str | None, section: str) -> list[dict[str, Any]]:
    """A table's records in all of those files, the user's first."""
    return [record for file in files(settings, project) for record in file.records(section)]


def has_handlers(settings: Settings, project: str | None) -> bool:
    return of_user(settings).has(HANDLERS) or of_project(settings, project).has(HANDLERS)


def channels(settings: Settings, project: str | None) -> list[str]:
    listed = records(settings, project, "channels")
    return [name for record in listed for name in record["channels"]]


def validated(home: str, model: str, given: Mapping[str, object]) -> dict[str, Any]:
    """A record that comes from no file, validated by a model in `tables`. Raises `InputError`."""

    def validate(_: str) -> dict[str, Any]:
        from agentstate.config import tables, validation

        values = {key: value for key, value in given.items() if value is not None}
        return validation.validate(getattr(tables, model), values)

    return cached(home, __file__, validate, ascii((model, given)), VALIDATORS) or validate("")
