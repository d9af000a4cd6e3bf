"""The tiers, protected branches and gates in force: the defaults and what rule files add.

A fault costs only the record that has it. Everything else in the file still applies.
"""

from __future__ import annotations

from agentstate.base.record import Record
from agentstate.guards.context import rule_files
from agentstate.shell import prefixes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agentstate.settings import Settings

DEFAULTS = "the default tiers"
DEFAULT_BRANCHES, DEFAULT_REMOTES = ("master", "main"), ("origin", "upstream")
MAX_ALTERNATIVES = 256
INJECTION, ESCALATION = "injection", "escalation"
_DISABLE = "__disable__"
_TABLES = ("tiers", "protected", "gates")


class Tier(Record):
    tier: str
    tool: str
    pattern: str
    description: str
    source: str = DEFAULTS


class Gate(Record):
    tool: str
    fields: tuple[str, ...] = ()
    """Empty for every field."""
    rules: tuple[str, ...] = (INJECTION,)
    source: str = "the default gates"


# T0 and T1 raise no objection, so they need no records. Pushes and `rm -rf /` take more than a
# prefix to recognise, and are in `pushes` and `tiers`.
_DEFAULT_TIERS = (
    Tier("T3", "Bash", "DROP TABLE", "Dropping a table cannot be undone"),
    Tier("T3", "mcp__atlassian__delete_*", "*", "Deleting from Atlassian cannot be undone"),
    Tier("T3", "mcp__github__delete_*", "*", "Deleting from GitHub cannot be undone"),
    Tier("T2", "Bash", "gh pr merge", "Merging changes a shared branch"),
    Tier("T2", "mcp__atlassian__transition_issue", "*", "Others see a ticket's new status"),
    Tier("T2", "mcp__atlassian__edit_issue", "*", "Others see an edit to a ticket"),
)
_DEFAULT_GATES = (
    Gate("spawn_claude_session", ("prompt",), (INJECTION, ESCALATION)),
    Gate("mcp__spellbook__spawn_claude_session", ("prompt",), (INJECTION, ESCALATION)),
    Gate("mcp__spellbook__workflow_state_save"),
)


class Policy:
    def __init__(self, settings: Settings, project: str | None) -> None:
        defaults = settings.guard_defaults
        self.tiers = list(_DEFAULT_TIERS if defaults else ())
        self.gates = list(_DEFAULT_GATES)
        self.branches = dict.fromkeys(DEFAULT_BRANCHES if defaults else (), DEFAULTS)
        """Globs, each with where it comes from."""
        self.remotes = dict.fromkeys(DEFAULT_REMOTES, DEFAULTS)
        self.faults: list[str] = []
        config, tiers, project_file = rule_files(settings, project)
        self.faults += (file.error for file in (config, tiers, project_file) if file.error)
        self._check_keys(_folded(tiers.data), _TABLES, tiers.path)
        self._add(config.path, config.data, may_loosen=True)
        self._add(tiers.path, tiers.data, may_loosen=True)
        for names, listed, variable in (
            (self.branches, settings.protected_branches, "SPELLBOOK_PROTECTED_BRANCHES"),
            (self.remotes, settings.protected_remotes, "SPELLBOOK_PROTECTED_REMOTES"),
        ):
            if listed:
                names.clear()
                self._protect(names, list(listed), variable, may_loosen=True)
        self._add(project_file.path, project_file.data, may_loosen=False)

    @property
    def _protected(self) -> dict[str, dict[str, str]]:
        return {"branches": self.branches, "remotes": self.remotes}

    def _add(self, path: str, data: dict[str, Any], *, may_loosen: bool) -> None:
        data = _folded(data)
        for table, add in (("tiers", self._add_tier), ("gates", self._add_gate)):
            records = data.get(table, [])
            for number, record in enumerate(records if isinstance(records, list) else [records], 1):
                place = f"{path}: [[{table}]] record {number}"
                try:
                    add(_table(record), path, place)
                except ValueError as error:
                    self.faults.append(f"{place} is ignored: {error}")
        try:
            protected = _table(data.get("protected", {}))
            self._check_keys(protected, tuple(self._protected), f"{path}: [protected]")
            for key, names in self._protected.items():
                self._protect(names, _names(protected, key), path, may_loosen=may_loosen)
        except ValueError as error:
            self.faults.append(f"{path}: [protected] is ignored: {error}")

    def _add_tier(self, record: dict[str, Any], path: str, place: str) -> None:
        self._check_keys(record, ("tool", "pattern", "tier", "description", "mcp_qualifier"), place)
        tool, tier = _tool(record), _text(record, "tier").upper()
        if tier not in ("T0", "T1", "T2", "T3"):
            raise ValueError(f"the tier {tier[:20]!r} is not T0, T1, T2 or T3")
        description = str(record.get("description", "")).strip()
        if tool.lower() == "bash":
            patterns = _alternatives(_text(record, "pattern"))
            self.tiers += (Tier(tier, "Bash", pattern, description, path) for pattern in patterns)
        else:
            self.tiers.append(Tier(tier, tool, "*", description, path))

    def _add_gate(self, record: dict[str, Any], path: str, place: str) -> None:
        self._check_keys(record, ("tool", "fields", "rules"), place)
        rules = tuple(name.lower() for name in _names(record, "rules")) or (INJECTION,)
        if not set(rules) <= {INJECTION, ESCALATION}:
            raise ValueError(f"`rules` may hold only {INJECTION} and {ESCALATION}")
        self.gates.append(Gate(_tool(record), tuple(_names(record, "fields")), rules, path))

    def _protect(
        self, names: dict[str, str], listed: list[str], source: str, *, may_loosen: bool
    ) -> None:
        if listed == [_DISABLE] and may_loosen:
            names.clear()
        elif _DISABLE in listed:
            why = "it must stand alone" if may_loosen else "a project cannot loosen a rule"
            self.faults.append(f"{source}: {_DISABLE} is ignored, since {why}")
        names.update((name, source) for name in listed if name != _DISABLE)

    def _check_keys(self, table: dict[str, Any], known: tuple[str, ...], place: str) -> None:
        self.faults += (
            f"{place} has the unknown key {key[:40]!r}; use {', '.join(known)}"
            for key in table
            if key not in known
        )


def _folded(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("it is not a table")
    return _folded(value)


def _text(record: dict[str, Any], key: str) -> str:
    value = record.get(key)
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"it needs `{key}`, as text")
    return value.strip()


def _tool(record: dict[str, Any]) -> str:
    """A name that no tool can have would leave the record matching nothing, unnoticed."""
    name = _text(record, "tool")
    if not (name.isascii() and (name[-1].isalnum() or name[-1] in "*_") and " " not in name):
        raise ValueError(f"{name[:40]!r} is not a tool's name, such as Bash or mcp__db__*")
    return name


def _names(record: dict[str, Any], key: str) -> list[str]:
    value = record.get(key, [])
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"`{key}` must be a list of names")
    return [name.strip() for name in names if name.strip()]


def _alternatives(pattern: str) -> list[str]:
    """Every way of choosing from the pattern's `(a|b)` groups."""
    escapes_letter = any(piece[:1].isalpha() for piece in pattern.split("\\")[1:])
    if escapes_letter or ".*" in pattern or "[" in pattern or pattern[-1] in "+*?":
        raise ValueError("a pattern is a command's first words, not a regular expression or glob")
    head, *groups = pattern.split("(")
    found = [head]
    for group in groups:
        choices, closed, tail = group.partition(")")
        if not closed or "|" not in choices:
            raise ValueError("parentheses may only list choices, as in (main|master)")
        if len(found) * (choices.count("|") + 1) > MAX_ALTERNATIVES:
            raise ValueError(f"the pattern has more than {MAX_ALTERNATIVES} alternatives")
        found = [start + choice + tail for start in found for choice in choices.split("|")]
    if ")" in found[0] or {"|", "&&", "||", ";"} & set(prefixes.split(found[0])):
        raise ValueError("a pattern is matched against one command, so it cannot hold | ; && or )")
    return found
