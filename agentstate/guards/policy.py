"""The rules, protected branches and gates in force: the packs, and what users' files add."""

from __future__ import annotations

from agentstate import config
from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.guards.packs import OPT_IN, Packs, of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from agentstate.settings import Settings

DEFAULTS = "the git pack"
DEFAULT_BRANCHES, DEFAULT_REMOTES = ("master", "main"), ("origin", "upstream")
INJECTION, ESCALATION = "injection", "escalation"
_DISABLE = "__disable__"
SECTIONS = ("tiers", "protected", "gates", "rules", "locks", "wrappers")
PUSH_CONDITIONS = {"T2": "pushes-protected-branch", "T3": "forces-protected-branch"}


class TierRule(Record):
    """A record of `[[tiers]]`, from a user's file or from a pack."""

    id: str
    tier: str
    source: str
    pack: str
    """Empty for a user's rule."""
    tools: Sequence[str]
    patterns: Sequence[str]
    written: Sequence[str]
    """The patterns before their `(a|b)` groups were expanded."""
    action: str
    words: Sequence[str]
    sql: Sequence[str]
    paths: Sequence[str]
    directories: Sequence[str]
    when: str
    exceptions: Sequence[str]
    except_words: Sequence[str]
    except_paths: Sequence[str]
    except_directories: Sequence[str]
    description: str
    instead: str

    @property
    def place(self) -> str:
        return f"{self.source} ({self.id})" if self.id else self.source

    @property
    def has_conditions(self) -> bool:
        """Whether it takes more than a command's first words or a tool's name to match."""
        scopes = (self.paths, self.except_paths, self.directories, self.except_directories)
        return any((*scopes, self.words, self.except_words, self.sql, self.when))


class Tier(Record):
    """What `pushes` finds."""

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


_DEFAULT_GATES = (
    Gate("spawn_claude_session", ("prompt",), (INJECTION, ESCALATION)),
    Gate("mcp__spellbook__spawn_claude_session", ("prompt",), (INJECTION, ESCALATION)),
    Gate("mcp__spellbook__workflow_state_save"),
)


class Policy:
    def __init__(self, settings: Settings, project: str | None) -> None:
        self._settings = settings
        self._own_rules: list[TierRule] = []
        self._switched: dict[str, bool] = {}
        """By the name of a pack or a rule."""
        self.gates = list(_DEFAULT_GATES)
        self.branches: dict[str, str] = {}
        """Globs, each with where it comes from."""
        self.remotes = dict.fromkeys(DEFAULT_REMOTES, DEFAULTS)
        self._is_emptied = False
        self.faults: list[str] = []
        own, tiers, project_file = config.files(settings, project)
        self.project_file = project_file.path
        self.faults += (*own.faults_in(*SECTIONS, config.TOP_LEVEL), *tiers.faults_in())
        self.faults += project_file.faults_in(*SECTIONS, config.TOP_LEVEL)
        for file in (project_file, own, tiers):  # The user's word comes last.
            self._switch(file, may_loosen=file is not project_file)
        if self.is_on("git", "git.push") or self.is_on("git", "git.force-push"):
            self.branches.update(dict.fromkeys(DEFAULT_BRANCHES, DEFAULTS))
        self._add(own, may_loosen=True)
        self._add(tiers, may_loosen=True)
        self._add_settings()
        self._add(project_file, may_loosen=False)
        if not self.branches and (named := set(self.remotes.values()) - {DEFAULTS}):
            # Whoever protects a remote and names no branch means the usual ones.
            self.branches = dict.fromkeys(() if self._is_emptied else DEFAULT_BRANCHES, min(named))
        for file in (own, tiers, project_file):
            self._check_switches(file)

    @property
    def packs(self) -> Packs:
        return of(self._settings)

    def is_on(self, pack: str, rule_id: str) -> bool:
        """A rule's own switch beats its pack's."""
        by_default = not pack or (self._settings.guard_defaults and pack not in OPT_IN)
        return self._switched.get(rule_id.lower(), self._switched.get(pack, by_default))

    def rules(self, keys: Iterable[str] | None = None) -> Iterator[TierRule]:
        """The rules in force. Given `keys`, the packs' are only those indexed under them."""
        may_be_on = self._settings.guard_defaults or any(self._switched.values())
        for rule in self.every_rule(keys) if may_be_on else self._own_rules:
            if rule.tier in ("T2", "T3") and self.is_on(rule.pack, rule.id):
                yield rule

    def every_rule(self, keys: Iterable[str] | None = None) -> list[TierRule]:
        return [*self._own_rules, *(TierRule(**fields) for fields in self.packs.rules(keys))]

    def _switch(self, file: config.ConfigFile, *, may_loosen: bool) -> None:
        for record in file.records("rules"):
            self._switched.update(dict.fromkeys(map(str.lower, record["on"]), True))
            if may_loosen:
                self._switched.update(dict.fromkeys(map(str.lower, record["off"]), False))
            elif record["off"]:
                why = "a project cannot loosen a rule"
                self.faults.append(f"{file.path}: `off` under [rules] is ignored, since {why}")

    def _check_switches(self, file: config.ConfigFile) -> None:
        for name in (name for each in file.records("rules") for name in each["on"] + each["off"]):
            known = [*self.packs.names, *self.packs.ids, *(rule.id for rule in self._own_rules)]
            if name.lower() not in map(str.lower, known):
                self.faults.append(
                    f"{file.path}: [rules] names {name[:64]!r}, which is no pack or"
                    " rule here: see `agentstate rules --all`"
                )

    def _add(self, file: config.ConfigFile, *, may_loosen: bool) -> None:
        self._own_rules += (
            TierRule(**record, source=file.path, pack="") for record in file.records("tiers")
        )
        for record in file.records("gates"):
            rules = tuple(record["rules"]) or (INJECTION,)
            self.gates.append(Gate(record["tool"], tuple(record["fields"]), rules, file.path))
        for record in file.records("protected"):
            self._protect(self.branches, record["branches"], file.path, may_loosen=may_loosen)
            self._protect(self.remotes, record["remotes"], file.path, may_loosen=may_loosen)

    def _add_settings(self) -> None:
        """A variable replaces the user's list, unless part of it cannot be read."""
        settings = self._settings
        for key, names, listed in (
            ("branches", self.branches, settings.protected_branches),
            ("remotes", self.remotes, settings.protected_remotes),
        ):
            if listed:
                variable = f"AGENTSTATE_PROTECTED_{key.upper()}"
                given = {key: ",".join(listed)}
                try:
                    record = config.validated(settings.home, "ProtectedTable", given)
                except InputError as error:
                    record = {key: [], "faults": [error]}
                self.faults += (f"{variable}: {fault}" for fault in record["faults"])
                if record[key] and not record["faults"]:
                    names.clear()
                self._protect(names, record[key], variable, may_loosen=True)

    def _protect(
        self, names: dict[str, str], listed: Sequence[str], source: str, *, may_loosen: bool
    ) -> None:
        if list(listed) == [_DISABLE] and may_loosen:
            names.clear()
            self._is_emptied |= names is self.branches
        elif _DISABLE in listed:
            why = "it must stand alone" if may_loosen else "a project cannot loosen a rule"
            self.faults.append(f"{source}: {_DISABLE} is ignored, since {why}")
        names.update((name, source) for name in listed if name != _DISABLE)
