"""The tiers, protected branches and gates in force: the defaults and what rule files add."""

from __future__ import annotations

from agentstate import config
from agentstate.base.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from agentstate.settings import Settings

DEFAULTS = "the default tiers"
DEFAULT_BRANCHES, DEFAULT_REMOTES = ("master", "main"), ("origin", "upstream")
INJECTION, ESCALATION = "injection", "escalation"
_DISABLE = "__disable__"
SECTIONS = ("tiers", "protected", "gates")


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
        own, tiers, project_file = config.files(settings, project)
        self.faults += (*own.faults_in(*SECTIONS), *tiers.faults_in())
        self.faults += project_file.faults_in(*SECTIONS)
        self._add(own, may_loosen=True)
        self._add(tiers, may_loosen=True)
        for names, listed, variable in (
            (self.branches, settings.protected_branches, "SPELLBOOK_PROTECTED_BRANCHES"),
            (self.remotes, settings.protected_remotes, "SPELLBOOK_PROTECTED_REMOTES"),
        ):
            if listed:
                names.clear()
                self._protect(names, listed, variable, may_loosen=True)
        self._add(project_file, may_loosen=False)

    def _add(self, file: config.ConfigFile, *, may_loosen: bool) -> None:
        self.tiers += (
            Tier(record["tier"], record["tool"], pattern, record["description"], file.path)
            for record in file.records("tiers")
            for pattern in record["patterns"]
        )
        for record in file.records("gates"):
            rules = tuple(record["rules"]) or (INJECTION,)
            self.gates.append(Gate(record["tool"], tuple(record["fields"]), rules, file.path))
        for record in file.records("protected"):
            self._protect(self.branches, record["branches"], file.path, may_loosen=may_loosen)
            self._protect(self.remotes, record["remotes"], file.path, may_loosen=may_loosen)

    def _protect(
        self, names: dict[str, str], listed: Sequence[str], source: str, *, may_loosen: bool
    ) -> None:
        if list(listed) == [_DISABLE] and may_loosen:
            names.clear()
        elif _DISABLE in listed:
            why = "it must stand alone" if may_loosen else "a project cannot loosen a rule"
            self.faults.append(f"{source}: {_DISABLE} is ignored, since {why}")
        names.update((name, source) for name in listed if name != _DISABLE)
