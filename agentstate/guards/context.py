"""One tool call, with everything that guards want to know about it worked out once."""

from __future__ import annotations

import os

from agentstate import config
from agentstate.base.errors import LimitError
from agentstate.base.hints import TYPE_CHECKING, Callable, Iterator, Mapping, Sequence
from agentstate.base.lazy import load
from agentstate.base.text import encodable
from agentstate.events import Agent, ToolCall
from agentstate.git import checkout
from agentstate.paths.disk import TREE, Disk, Write
from agentstate.settings import Settings
from agentstate.store.connection import Store

if TYPE_CHECKING:
    from agentstate.git.run import Gits
    from agentstate.guards.effects.impact import Impact
    from agentstate.guards.effects.moves import Move
    from agentstate.guards.pushes import Push
    from agentstate.shell.prefixes import Commands
    from agentstate.shell.script import Command, Script


MAX_CHECKOUTS = 200
_SIGNS_OF_A_PUSH = ("push", "file", "commit", "contents", "ref", "branch")
"""One of these is in the name of any MCP tool that writes to a branch."""
_DELETE_WHOLE = ("delete_file", "delete_files", "deletefile", "remove_file", "delete_directory")
_WRITE_WHOLE = ("write", "write_file", "writefile", "create_file", "createfile", "save_file")
"""How the names end of the tools whose `content` is all of a file, and not a part to add."""
# fmt: off
_GIT_THAT_TAKES_NOTHING = ("status", "diff", "log", "show", "branch", "push", "fetch",
    "rev-parse", "blame", "grep", "ls-files", "ls-tree", "cat-file", "remote", "config", "tag")
# fmt: on


class CallContext:
    """Each part is loaded when a guard first asks for it. `store` may raise `StoreError`."""

    def __init__(
        self,
        call: ToolCall,
        caller: Agent,
        cwd: str,
        settings: Settings,
        now: float,
        store: Store,
    ) -> None:
        self.call: ToolCall = call
        self.caller = caller
        self.settings: Settings = settings
        self.cwd, self.now, self.store = _usable(cwd), now, store
        self.session_variables: Callable[[], frozenset[str]] = frozenset
        """Gives the variables by which the clients tell a command which session it runs in."""
        self.project = caller.project or self.cwd
        self.is_dry_run = False
        """This is `check`: nothing may be written, and notes that change no verdict are wanted."""
        self.warnings: list[str] = []
        """Lines for the person, about rules that could not be applied."""
        self.disk = Disk()
        self._script: Script | None = None
        self._writes: list[Write] | None = None
        self._named_writes: list[Write] | None = None
        self._by_prefix: Commands | None = None
        self._pushes: dict[Command, list[Push]] | None = None
        self.impact_so_far: Impact | None = None
        """The value of `impact`, or None while nothing has asked for it."""
        self._moves: list[Move] | None = None
        self._gits: Gits | None = None
        self._tops: dict[str, str | None] = {}
        self._visits: list[CallContext] | None = None
        self.is_visit = False
        """This is the part of a call that acts in a project other than the caller's own."""

    @property
    def script(self) -> Script | None:
        """None for a call that runs no shell."""
        if self._script is None and self.call.command:
            self._script = self._read(self.call.command)
        return self._script

    def _read(self, text: str) -> Script:
        from agentstate.shell.script import without_parsing

        wrappers = config.records(self.settings, self.project, "wrappers")
        language = self.call.shell
        if language == "sh" and not wrappers and (script := without_parsing(text, self.cwd)):
            return script
        from agentstate.shell.reader import read

        environ = self.settings.environ
        return read(text, self.cwd, environ, self.disk, language=language, wrappers=wrappers)

    @property
    def cut_short(self) -> str | None:
        """Why the command, or the files that it reaches, could not be read to the end."""
        return (self._script.cut_short if self._script else None) or self.disk.cut_short

    @property
    def commands(self) -> Sequence[Command]:
        return self.script.commands if self.script else ()

    @property
    def guesses(self) -> list[Command]:
        """What the programs that nothing is known of would start, if they were wrappers."""
        if not self.script:
            return []
        from agentstate.shell.programs import guesses

        return [guess for command in self.script.unknown for guess in guesses(command)]

    @property
    def git_error(self) -> str | None:
        return self._script.git_error if self._script else None

    def starting_with(self, prefix: str) -> Iterator[Command]:
        """The commands that a pattern names. A pattern for a push goes by where the push lands."""
        if self._by_prefix is None:
            from agentstate.shell.prefixes import Commands

            self._by_prefix = Commands(self.commands)
        spelled_out = dict.fromkeys(self._by_prefix.starting_with(prefix))
        yield from spelled_out
        for command, pushes in self.pushes.items() if "push" in prefix else ():
            fits = {push.fits(prefix) for push in pushes}
            if command not in spelled_out and fits != {False}:
                yield command if True in fits else command.replace(certain=False)

    @property
    def pushes(self) -> Mapping[Command, Sequence[Push]]:
        """Where each command that pushes would land. An MCP tool's push is given a command."""
        if self._pushes is None and self._may_push:
            from agentstate.guards.pushes import of_call

            commands = [*self.commands, *self.guesses]
            self._pushes = of_call(self.call, commands, self.cwd, self.settings.environ)
        return self._pushes or {}

    @property
    def _may_push(self) -> bool:
        """A quick test, so that most calls never load the code behind `pushes`."""
        if self.commands:
            return any("push" in each.words or "send-pack" in each.words for each in self.commands)
        tool = self.call.name.lower()
        return tool.startswith("mcp__") and any(sign in tool for sign in _SIGNS_OF_A_PUSH)

    @property
    def may_discard(self) -> bool:
        """A quick test, so that most calls never load the code behind `impact`."""
        return (
            self._moves_files_by_git
            or any(write.removes for write in self.named_writes)
            or self._removes_what_git_lists
        )

    @property
    def may_take_work(self) -> bool:
        """Like `may_discard`, but also true of staging and committing."""
        return self.may_discard or self._runs_git(other_than=_GIT_THAT_TAKES_NOTHING)

    @property
    def _moves_files_by_git(self) -> bool:
        return self._runs_git(other_than=(*_GIT_THAT_TAKES_NOTHING, "add", "commit"))

    @property
    def _removes_what_git_lists(self) -> bool:
        commands = self.commands
        return any(each.program == "rm" for each in commands) and any(
            each.program == "git" and "ls-files" in each.words for each in commands
        )

    def _runs_git(self, other_than: tuple[str, ...]) -> bool:
        gits = (command for command in self.commands if command.program == "git")
        return any("".join(git.words[1:2]) not in other_than for git in gits)

    def runs_git(self, *subcommands: str) -> bool:
        """A quick test, which an argument that has such a name passes too."""
        gits = (command for command in self.commands if command.program == "git")
        return any(name in git.words for git in gits for name in subcommands)

    @property
    def may_move_branch(self) -> bool:
        """A quick test, so that most calls never load the code behind `moves`."""
        return bool(self.script and self.script.may_move_branch)

    @property
    def may_leave_worktree(self) -> bool:
        """A quick test of whether a call from a linked worktree may change files outside it."""
        own = self.caller.worktree
        if own is None or checkout.project_of(own) == own:
            return False
        gits = (each for each in self.commands if each.program == "git")
        return any(
            self.checkout_of(write) not in (own, None) for write in self.named_writes
        ) or any(
            each.arguments[0][:1] == "-" or self._top(each.cwd) != own
            for each in gits
            if each.arguments
        )

    @property
    def moves(self) -> Sequence[Move]:
        """What the call would do to branches and worktrees. Raises GitError."""
        if self._moves is None and self.script and self.may_move_branch:
            read = load("agentstate.guards.effects.moves:of_script")
            self._moves = list(read(self.script, self.git))
        return self._moves or ()

    @property
    def git(self) -> Gits:
        """Gives the `Git` for a checkout. The time limit starts with the first use."""
        self._gits = self._gits or load("agentstate.git.run:Gits")(self.settings.environ)
        return self._gits

    @property
    def impact(self) -> Impact | None:
        """What the call would do to uncommitted files. None if it can do nothing to any."""
        if self.impact_so_far is None and self.may_take_work:
            from agentstate.guards.effects.impact import Impact

            removed = [write for write in self.named_writes if write.removes]
            self.impact_so_far = Impact(self.script, removed, self.git, self.disk, self.warnings)
        return self.impact_so_far

    @property
    def named_writes(self) -> Sequence[Write]:
        """The changes that the call spells out, by shell or not."""
        if self._named_writes is None:
            by_shell = self.script.writes if self.script else ()
            self._named_writes = [*map(self._by_tool, self.call.writes), *by_shell]
            if any("rescue" in command.words for command in self.commands):
                restored = load("agentstate.journal.losses:targets")(
                    self.store, self.commands, self.now
                )
                self._named_writes += (self.disk.write(path, follow=False) for path in restored)
        return self._named_writes

    def _by_tool(self, path: str) -> Write:
        call = self.call
        if path in call.removes or call.name.lower().endswith(_DELETE_WHOLE):
            write = self.disk.write(self.path(path), TREE, follow=False)
            return write.replace(content="", removes=True)
        write = self.disk.write(self.path(path), TREE)
        if path in call.replaces:
            return write.replace(content=call.replaces[path], replaces=True)
        text = call.input.get("content", call.input.get("file_text"))
        if not isinstance(text, str):
            return write
        is_whole = call.name.lower().endswith(_WRITE_WHOLE) and call.input.get("mode") != "append"
        return write.replace(content=text, replaces=is_whole)

    @property
    def writes(self) -> Sequence[Write]:
        """The named writes, then what git commands that name no path would really change."""
        if self._writes is None:
            impact = self.impact if self._moves_files_by_git else None
            self._writes = [*self.named_writes, *(impact.writes() if impact else ())]
        return self._writes

    def visits(self) -> Sequence[CallContext]:
        """For each other project that the call acts in, the part of the call that does.

        A worktree of the caller's own project counts if it has a rule file that differs.
        """
        if self._visits is None:
            self._visits = []
            for top, (commands, writes) in self._by_checkout().items():
                project = checkout.project_of(top)
                if project != os.path.realpath(self.project):
                    self._visits.append(self._visit(project, project, commands, writes))
                if top != project and self._has_own_rules(top, project):
                    self._visits.append(self._visit(top, project, commands, writes))
        return self._visits

    def checkout_of(self, write: Write) -> str | None:
        return self._top(os.path.dirname(write.path) if write.kind == "file" else write.path)

    def _top(self, directory: str) -> str | None:
        if directory not in self._tops and "\0" in directory:
            self._tops[directory] = None
        elif directory not in self._tops:
            parent = os.path.dirname(directory)
            is_there = parent == directory or os.path.isdir(directory)
            self._tops[directory] = checkout.top_of(directory) if is_there else self._top(parent)
        return self._tops[directory]

    def _by_checkout(self) -> dict[str, tuple[list[Command], list[Write]]]:
        found: dict[str, tuple[list[Command], list[Write]]] = {}
        if self.commands:
            from agentstate.shell.programs import without_global_options

            for command in self.commands:
                if top := self._top(without_global_options(command).cwd):
                    found.setdefault(top, ([], []))[0].append(command)
        for write in self.writes:
            if top := self.checkout_of(write):
                found.setdefault(top, ([], []))[1].append(write)
        if len(found) > MAX_CHECKOUTS:
            raise LimitError(f"it acts in more than {MAX_CHECKOUTS} checkouts")
        return found

    def _has_own_rules(self, worktree: str, project: str) -> bool:
        own = config.of_project(self.settings, worktree).digest
        return bool(own) and own != config.of_project(self.settings, project).digest

    def _visit(
        self, rules_at: str, project: str, commands: list[Command], writes: list[Write]
    ) -> CallContext:
        repository = checkout.origin_of(project, self.settings.environ)
        caller = self.caller.replace(project=project, repository=repository)
        visit = CallContext(self.call, caller, self.cwd, self.settings, self.now, self.store)
        visit.session_variables = self.session_variables
        visit.project, visit.is_visit, visit.is_dry_run = rules_at, True, self.is_dry_run
        visit.warnings, visit.disk = self.warnings, self.disk
        visit.impact_so_far = self.impact_so_far
        visit._writes = visit._named_writes = writes
        visit._script = self.script and self.script.part(commands, writes)
        return visit

    def path(self, spelled: str) -> str:
        return os.path.join(self.cwd, self.settings.expand(_usable(spelled)))

    def shown(self, path: str) -> str:
        """A path as the caller would write it."""
        return path.removeprefix(os.path.join(os.path.realpath(self.cwd), ""))


def _usable(path: str) -> str:
    """The path without the characters that the system refuses to look up."""
    return encodable(path.replace("\0", ""))
