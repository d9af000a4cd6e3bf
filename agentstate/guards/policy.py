"""Compiling the packs, users' files and settings into one list of rules."""

from __future__ import annotations

from agentstate import config
from agentstate.base.errors import InputError
from agentstate.base.hints import Any, Iterable, Iterator, Mapping, Sequence
from agentstate.guards import packs
from agentstate.guards.findings import ASK, DENY
from agentstate.guards.rules import (
    DEFAULT_BRANCHES,
    DEFAULT_REMOTES,
    ESCALATION,
    FORCES,
    INJECTION,
    PUSHES,
    Rule,
)
from agentstate.settings import Settings

_GIT_PACK, _PARANOID = "the git pack", "paranoid mode"
_DISABLE = "__disable__"
_CANNOT_LOOSEN = "a project cannot loosen a rule"
_DEFAULT_GATES = (
    ("spawn_claude_session", ("prompt",), (INJECTION, ESCALATION)),
    ("mcp__spellbook__spawn_claude_session", ("prompt",), (INJECTION, ESCALATION)),
    ("mcp__spellbook__workflow_state_save", (), ()),
)
_PROTECTING = (
    (DENY, FORCES, "It would rewrite a protected branch; push to another and open a pull request"),
    (ASK, PUSHES, "The branch is protected"),
)
_PARANOID_SEARCHES = {
    "forms": "shell forms that can hide what runs",
    "commands": "destructive, privileged and network commands",
    "secrets": "paths that may hold secrets",
}


class Policy:
    def __init__(self, settings: Settings, project: str | None) -> None:
        self._settings = settings
        self._files = own, tiers, of_project = config.files(settings, project)
        self.project_file = of_project.path
        sections = (*config.RULE_SECTIONS, config.TOP_LEVEL)
        self.faults = [fault for file in self._files for fault in file.faults_in(*sections)]
        self._switched: dict[str, bool] = {}
        """Whether a pack or a rule is on, by its name."""
        for file in (of_project, own, tiers):  # The user's word comes last.
            self._switch(file)
        guards_pushes = self._is_on("git", "git.push") or self._is_on("git", "git.force-push")
        self._remotes = self._protected("remotes", dict.fromkeys(DEFAULT_REMOTES, _GIT_PACK))
        # Whoever protects a remote and names no branch means the usual ones.
        named = [source for source in self._remotes.values() if source != _GIT_PACK]
        names_branches = settings.protected_branches or any(
            record["branches"] for record in config.records(settings, project, "protected")
        )
        source = _GIT_PACK if guards_pushes else named and not names_branches and named[0]
        usual = dict.fromkeys(DEFAULT_BRANCHES, source) if source else {}
        self._branches = self._protected("branches", usual)

    def rules(self, keys: Iterable[str] | None = None) -> list[Rule]:
        """Every rule, on or off. Given `keys`, the packs' are only those indexed under them."""
        tiers = [
            Rule(**record, source=file.path)
            for file in self._files
            for record in file.records("tiers")
        ]
        tiers += self._of_protected_branches()
        if keys is None or self._settings.guard_defaults or any(self._switched.values()):
            tiers += (Rule(**fields) for fields in packs.of(self._settings).rules(keys))
        switched = (self._completed(rule) for rule in tiers if rule.verdict in (ASK, DENY))
        return [*switched, *self._of_tool_lists(), *self._of_gates(), *self._of_strict_modes()]

    def _completed(self, rule: Rule) -> Rule:
        """The rule with its switch applied and, if it asks about a push, what is protected."""
        if not (self._settings.guard_tiers and self._is_on(rule.pack, rule.id)):
            return rule.replace(enabled=False)
        if not rule.is_about_pushes or rule.branches:
            return rule
        branches, remotes = list(self._branches), list(self._remotes)
        if rule.pack and rule.when == FORCES:  # No list can make a forced push to `main` pass.
            branches, remotes = list(DEFAULT_BRANCHES), [*DEFAULT_REMOTES, *remotes]
        elif rule.pack:
            branches = [glob for glob, source in self._branches.items() if source == _GIT_PACK]
        return rule.replace(branches=branches, remotes=remotes)

    def _of_protected_branches(self) -> Iterator[Rule]:
        """Branches that the user protects are guarded whether or not the git pack is on."""
        for glob, source in self._branches.items():
            for verdict, when, why in _PROTECTING if source != _GIT_PACK else ():
                rule = Rule(verdict, source, patterns=("git push",), when=when, description=why)
                yield rule.replace(branches=(glob,), remotes=list(self._remotes), group="git")

    def _of_tool_lists(self) -> Iterator[Rule]:
        for file in self._files:
            for table in ("tools", "mcp"):
                for number, record in enumerate(file.records(table)):
                    group = f"{file.path} {table} {number}"
                    base = Rule(DENY, file.path, agents=record["agents"], group=group, code=table)
                    yield from _of_lists(base, record)

    def _of_gates(self) -> Iterator[Rule]:
        def gate(source: str, tool: str, fields: Sequence[str], texts: Sequence[str]) -> Rule:
            rule = Rule(DENY, source, (tool,), search="fields", texts=texts or (INJECTION,))
            return rule.replace(fields=fields, enabled=self._settings.guard_injection)

        yield from (gate("the default gates", *each) for each in _DEFAULT_GATES)
        for file in self._files:
            for record in file.records("gates"):
                yield gate(file.path, record["tool"], record["fields"], record["rules"])
        if self._settings.security_mode == "paranoid":
            yield gate(_PARANOID, "mcp__*", (), ())

    def _of_strict_modes(self) -> Iterator[Rule]:
        is_paranoid = self._settings.security_mode == "paranoid"
        if is_paranoid or self._settings.deny_compound:
            source = "AGENTSTATE_BASH_DENY_COMPOUND" if self._settings.deny_compound else _PARANOID
            what = "lists, pipelines and control flow"
            yield Rule(DENY, source, ("*",), search="compound", description=what)
        for search, what in _PARANOID_SEARCHES.items() if is_paranoid else ():
            yield Rule(DENY, _PARANOID, ("*",), search=search, description=what)

    def _is_on(self, pack: str, rule_id: str) -> bool:
        """A rule's own switch beats its pack's."""
        by_default = not pack or (self._settings.guard_defaults and pack not in packs.OPT_IN)
        return self._switched.get(rule_id.lower(), self._switched.get(pack, by_default))

    def _switch(self, file: config.ConfigFile) -> None:
        known = self._names() if file.records("rules") else set()
        for record in file.records("rules"):
            self._switched.update(dict.fromkeys(map(str.lower, record["on"]), True))
            if file.path != self.project_file:
                self._switched.update(dict.fromkeys(map(str.lower, record["off"]), False))
            elif record["off"]:
                why = f"`off` under [rules] is ignored, since {_CANNOT_LOOSEN}"
                self.faults.append(f"{file.path}: {why}")
            self.faults += (
                f"{file.path}: [rules] names {name[:64]!r}, which is no pack or"
                " rule here: see `agentstate rules --all`"
                for name in (*record["on"], *record["off"])
                if name.lower() not in known
            )

    def _names(self) -> set[str]:
        shipped = packs.of(self._settings)
        own = (record["id"] for file in self._files for record in file.records("tiers"))
        return set(map(str.lower, (*shipped.names, *shipped.ids, *own)))

    def _protected(self, key: str, usual: Mapping[str, str]) -> dict[str, str]:
        """The protected `branches` or `remotes`, each with where it comes from."""
        names = dict(usual)
        for source, listed, replaces in self._lists_of_protected(key):
            is_projects = source == self.project_file
            if replaces or (list(listed) == [_DISABLE] and not is_projects):
                names.clear()
            if _DISABLE in listed and (is_projects or len(listed) > 1):
                why = _CANNOT_LOOSEN if is_projects else "it must stand alone"
                self.faults.append(f"{source}: {_DISABLE} is ignored, since {why}")
            names.update((name, source) for name in listed if name != _DISABLE)
        return names

    def _lists_of_protected(self, key: str) -> Iterator[tuple[str, Sequence[str], bool]]:
        """Each list, after its source, and whether it replaces those before it.

        A variable replaces the user's lists, unless part of it cannot be read.
        """
        *users, of_project = self._files
        for file in users:
            yield from ((file.path, each[key], False) for each in file.records("protected"))
        if listed := getattr(self._settings, f"protected_{key}"):
            variable, given = f"AGENTSTATE_PROTECTED_{key.upper()}", {key: ",".join(listed)}
            try:
                record = config.validated(self._settings.home, "ProtectedTable", given)
            except InputError as error:
                record = {key: [], "faults": [error]}
            self.faults += (f"{variable}: {fault}" for fault in record["faults"])
            yield variable, record[key], bool(record[key]) and not record["faults"]
        yield from ((of_project.path, each[key], False) for each in of_project.records("protected"))


def _of_lists(base: Rule, record: Mapping[str, Any]) -> Iterator[Rule]:
    """An allow list only narrows: being on it grants nothing."""
    table = f"list of [{base.code}] in {base.source}"
    if deny := record["deny"]:
        yield base.replace(tools=deny, description=f"is on the deny {table}. Do without it.")
    if ask := record["ask"]:
        why = f"is on the ask {table}, so the user must approve."
        yield base.replace(verdict=ASK, tools=ask, description=why)
    if allow := record["allow"]:
        every = ("mcp__*" if base.code == "mcp" else "*",)
        why = f"is not on the allow {table}. Do without it."
        yield base.replace(tools=every, except_tools=(*allow, *ask), description=why)
