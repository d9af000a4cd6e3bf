"""The handlers that each file declares, less those that wait for the user's trust."""

from __future__ import annotations

import os

from agentstate import config
from agentstate.base.record import Record
from agentstate.extensions.declared import Declared

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agentstate.settings import Settings


class Plan(Record):
    path: str
    digest: str = ""
    """Of the very bytes that the handlers were read from."""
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


def of_project(home: str, path: str) -> Plan:
    return _trusted_part(home, load(home, path))


def _trusted_part(home: str, plan: Plan) -> Plan:
    harmless = tuple(fields for fields in plan.declarations if fields.get("only_tightens"))
    if len(harmless) == len(plan.declarations):
        return plan
    from agentstate.extensions import trust

    if trust.digest_of(home, plan.path) == plan.digest:
        return plan
    return plan.replace(declarations=harmless, withheld=len(plan.declarations) - len(harmless))


def root_of(project: str | None, cwd: str) -> str:
    """Where handlers run: the project's worktree that the agent is in, or else the project.

    An agent that has moved into another repository must not get that one's scripts run.
    """
    from agentstate.git.checkout import git_directory, project_of

    checkout = git_directory(cwd)
    if checkout and project_of(cwd) == project:
        return checkout[0]
    return os.path.realpath(project or cwd)
