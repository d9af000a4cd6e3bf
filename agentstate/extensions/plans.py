"""What a file declares, checked once and then kept in a form that a hook loads at once."""

from __future__ import annotations

import os

from agentstate.base.files import cached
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
            Declared(**fields)
            for fields in self.declarations
            if event is None or event in fields["events"]
        ]


def load(home: str, path: str) -> Plan:
    """Everything in a file, trusted or not."""
    return Plan(path, *cached(home, path, _read) or ())


def in_force(settings: Settings, project: str | None) -> list[Plan]:
    """The user's own plan, then as much of the project's as may run."""
    plans = [load(settings.home, settings.config.path)]
    document = settings.project_config(project)
    if document.data or document.error:
        plans.append(of_project(settings.home, document.path))
    return plans


def of_project(home: str, path: str) -> Plan:
    plan = load(home, path)
    harmless = tuple(fields for fields in plan.declarations if fields["only_tightens"])
    if len(harmless) == len(plan.declarations):
        return plan
    from agentstate.extensions import trust

    if trust.digest_of(home, path) == plan.digest:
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


def _read(path: str) -> tuple[Any, ...]:
    from agentstate.extensions.config import read

    digest, handlers, faults = read(path)
    return digest, tuple(handler.as_dict() for handler in handlers), tuple(faults)
