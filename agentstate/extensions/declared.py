"""A handler as its user declared it, and whether an event concerns it."""

from __future__ import annotations

import os

from agentstate.base.record import Record
from agentstate.base.text import matches_name
from agentstate.events import POST_TOOL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from agentstate.events import Agent, Event, ToolCall
    from agentstate.settings import Settings

REWRITE, GUARD, FEEDBACK, CONTEXT, OBSERVER = KINDS = (
    "rewrite",
    "guard",
    "feedback",
    "context",
    "observer",
)
"""In the order that they run, so that every guard judges the call as it was rewritten."""
COMMAND, CALLABLE, LISTS = "command", "callable", "lists"
DEFAULTS, FILE, REFUSED = "defaults", "file", "refused"


class Declared(Record):
    name: str
    kind: str
    events: Sequence[str]
    source: str
    """The file that declares it."""
    action: str
    argument: Any
    """By action: the argv, the function, the lists, the default input, the path or the fault."""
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

    def is_for(self, event: Event) -> bool:
        return event.name in self.events and self.is_for_tool(event.tool)

    def is_for_tool(self, call: ToolCall | None) -> bool:
        return not self.tools or bool(call and first_match(self.tools, call.name))

    def is_for_agent(self, agent: Agent) -> bool:
        """Roles are those that guards see, so a name that an agent gave itself changes nothing."""
        names = ["all", "main" if agent.acts_as_main else "subagents", f"type:{agent.agent_type}"]
        if agent.kind == "teammate" and not agent.declared:
            names.append("teammates")
        return not self.agents or any(first_match(self.agents, name) for name in names)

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


def first_match(patterns: Iterable[str], name: str) -> str | None:
    return next((pattern for pattern in patterns if matches_name(pattern, name)), None)
