"""One tool call, with everything that guards want to know about it worked out once."""

from __future__ import annotations

import os

from agentstate import config
from agentstate.base.text import encodable
from agentstate.events import Agent, ToolCall
from agentstate.settings import Settings
from agentstate.store.connection import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from agentstate.guards.policy import Policy
    from agentstate.paths.disk import Disk, Write
    from agentstate.shell.prefixes import Commands
    from agentstate.shell.script import Command, Script


class CallContext:
    """Each part is loaded when a guard first asks for it.

    `store` may raise `StoreError`. `identify` finds the subagent behind a call whose client did not
    name it. That may read a transcript, so it is for rules that depend on the answer.
    """

    def __init__(
        self,
        call: ToolCall,
        caller: Agent,
        cwd: str,
        settings: Settings,
        now: float,
        store: Store,
        identify: Callable[[], Agent] | None = None,
        session_variables: Callable[[], frozenset[str]] = frozenset,
    ) -> None:
        self.call: ToolCall = call
        self.caller = caller
        self.settings: Settings = settings
        self.cwd, self.now, self.store = _usable(cwd), now, store
        self.identify = identify or (lambda: caller)
        self.session_variables = session_variables
        """Gives the variables by which the clients tell a command which session it runs in."""
        self.project = caller.project or self.cwd
        self.is_dry_run = False
        """For `check`: nothing may be written, and notes that change no verdict are wanted."""
        self.warnings: list[str] = []
        """For the person: rules that could not be applied."""
        self._disk: Disk | None = None
        self._script: Script | None = None
        self._writes: list[Write] | None = None
        self._policy: Policy | None = None
        self._by_prefix: Commands | None = None

    @property
    def has_rule_files(self) -> bool:
        return any(
            file.has("tiers", "protected", "gates") or file.faults.get(config.TOP_LEVEL)
            for file in config.files(self.settings, self.project)
        )

    @property
    def policy(self) -> Policy:
        if self._policy is None:
            from agentstate.guards.policy import Policy

            self._policy = Policy(self.settings, self.project)
        return self._policy

    @property
    def disk(self) -> Disk:
        if self._disk is None:
            from agentstate.paths.disk import Disk

            self._disk = Disk()
        return self._disk

    @property
    def script(self) -> Script | None:
        """None for a call that runs no shell."""
        if self._script is None and self.call.command:
            from agentstate.shell.reader import read

            self._script = read(self.call.command, self.cwd, self.settings.environ, self.disk)
        return self._script

    @property
    def cut_short(self) -> str | None:
        """Why the command was not read to its end, if some guard had it read."""
        return self._script.cut_short if self._script else None

    @property
    def commands(self) -> Sequence[Command]:
        return self.script.commands if self.script else ()

    def starting_with(self, prefix: str) -> Iterator[Command]:
        if self._by_prefix is None:
            from agentstate.shell.prefixes import Commands

            self._by_prefix = Commands(self.commands)
        return self._by_prefix.starting_with(prefix)

    @property
    def writes(self) -> Sequence[Write]:
        """Everything the call would change, by shell or not."""
        if self._writes is None:
            content = self.call.input.get("content")
            whole = content if isinstance(content, str) else None
            direct = [self.disk.write(self.path(path)) for path in self.call.writes]
            by_shell = self.script.writes if self.script else ()
            self._writes = [*(write.replace(content=whole) for write in direct), *by_shell]
        return self._writes

    def path(self, spelled: str) -> str:
        return os.path.join(self.cwd, self.settings.expand(_usable(spelled)))

    def shown(self, path: str) -> str:
        """A path as the caller would write it."""
        return path.removeprefix(os.path.join(os.path.realpath(self.cwd), ""))


def _usable(path: str) -> str:
    """Without the characters that the system refuses to look up."""
    return encodable(path.replace("\0", ""))
