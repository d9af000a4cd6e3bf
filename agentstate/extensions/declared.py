"""The handlers that users declare: which are in force, and whether an event concerns each."""

from __future__ import annotations

import os

from agentstate import config
from agentstate.base.hints import Any, Sequence
from agentstate.base.record import Record
from agentstate.base.text import matches_name
from agentstate.events import POST_TOOL, Event, ToolCall
from agentstate.extensions import trust
from agentstate.git.checkout import git_directory, project_of
from agentstate.settings import Settings

KINDS = ("rewrite", "guard", "feedback", "context", "observer")
"""In the order that they run, so that every guard judges the call as it was rewritten."""
REWRITE, GUARD, FEEDBACK, CONTEXT, OBSERVER = KINDS
COMMAND, CALLABLE = "command", "callable"
FILE, REFUSED = "file", "refused"
PROBING = "AGENTSTATE_REHEARSAL"
"""Set by `doctor --debug-hook`, under which a command runs only if it has no side effects."""


class Declared(Record):
    name: str
    kind: str
    events: Sequence[str]
    source: str
    """The file that declares it."""
    action: str
    argument: Any
    """By action: the argv, the function, the default input, the path or the fault."""
    tools: Sequence[str] = ()
    agents: Sequence[str] = ()
    files: Sequence[str] = ()
    timeout: float = 0.0
    on_error: str = "ask"
    max_per_minute: int = 0
    side_effects: bool = True
    only_tightens: bool = False
    """It can do nothing but object to a call, so a project needs no trust to declare it."""

    @property
    def asks_when_broken(self) -> bool:
        return self.kind == GUARD and self.on_error == "ask"

    def is_for_tool(self, call: ToolCall | None) -> bool:
        matching = (matches_name(each, call.name) for each in self.tools if call)
        return not self.tools or any(matching)

    def files_in(self, event: Event, root: str, settings: Settings) -> list[str]:
        """The absolute paths that the call writes and that `files` names."""
        from agentstate.paths.patterns import PathPattern

        patterns = [
            PathPattern(
                pattern,
                root="/" if os.path.isabs(pattern) else root,
                contents="*" not in pattern.rpartition("/")[2],
                by_name=True,
            )
            for pattern in map(settings.expand, self.files)
        ]
        written = event.tool.writes if event.tool else ()
        paths = (os.path.realpath(os.path.join(event.cwd, path)) for path in written)
        if event.name == POST_TOOL:  # A patch may have deleted some.
            paths = (path for path in paths if os.path.exists(path))
        return [path for path in paths if any(each.matches(path) for each in patterns)]


class Plan(Record):
    path: str
    digest: str = ""
    """The digest of the very bytes that the handlers were read from."""
    declarations: tuple[dict[str, Any], ...] = ()
    faults: tuple[str, ...] = ()
    withheld: int = 0
    """How many handlers were left out for want of trust."""

    def handlers(self, event: str | None = None) -> list[Declared]:
        return [
            Declared(source=self.path, **fields)
            for fields in self.declarations
            if event is None or event in fields["events"]
        ]


def load(home: str, path: str) -> Plan:
    """Everything in a file, trusted or not."""
    return _plan(config.load(home, path))


def _plan(file: config.ConfigFile) -> Plan:
    declarations, faults = file.records(config.HANDLERS), file.faults_in(config.HANDLERS)
    return Plan(file.path, file.digest, tuple(declarations), tuple(faults))


def in_force(settings: Settings, project: str | None) -> list[Plan]:
    """The user's own plan, then as much of the project's as may run."""
    project_plan = _plan(config.of_project(settings, project))
    return [_plan(config.of_user(settings)), _trusted_part(settings.home, project_plan)]


def _trusted_part(home: str, plan: Plan) -> Plan:
    harmless = tuple(fields for fields in plan.declarations if fields.get("only_tightens"))
    if len(harmless) == len(plan.declarations) or trust.digest_of(home, plan.path) == plan.digest:
        return plan
    return plan.replace(declarations=harmless, withheld=len(plan.declarations) - len(harmless))


def time_needed(settings: Settings, project: str) -> dict[str, float]:
    """The seconds that declared commands may take, by event. `install` hooks these events.

    Every trusted project counts, since one installation serves them all, wherever it was made.
    """
    home, here = settings.home, config.of_project(settings, project_of(project)).path
    own = load(home, settings.path(config.USER_FILE)).handlers()
    needed: dict[str, float] = {}
    for path in (here, *trust.everything(home)):
        handlers = (*own, *_trusted_part(home, load(home, path)).handlers())
        for event in (event for handler in handlers for event in handler.events):
            seconds = sum(handler.timeout for handler in handlers if event in handler.events)
            needed[event] = max(needed.get(event, 0), seconds)
    return needed


def root_of(project: str | None, cwd: str) -> str:
    """Where handlers run: the project's worktree that the agent is in, or else the project.

    An agent that has moved into another repository must not get that one's scripts run.
    """
    checkout = git_directory(cwd)
    if checkout and project_of(cwd) == project:
        return checkout[0]
    return os.path.realpath(project or cwd)
