"""One tool call, with everything that guards want to know about it worked out once."""

from __future__ import annotations

import os

from agentstate import config
from agentstate.base.errors import LimitError
from agentstate.base.hints import TYPE_CHECKING, Iterator, Mapping, Sequence
from agentstate.base.lazy import cached_property, load
from agentstate.base.text import encodable
from agentstate.events import Agent, ToolCall
from agentstate.git import checkout
from agentstate.paths.disk import FILE, TREE, Disk, Write
from agentstate.settings import Settings
from agentstate.store.connection import Store

if TYPE_CHECKING:
    from agentstate.git.run import Gits
    from agentstate.git.status import Listing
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
_GIT_THAT_TAKES_NOTHING = ("status", "diff", "log", "show", "branch", "push", "fetch", "rev-parse",
    "blame", "grep", "ls-files", "ls-tree", "cat-file", "remote", "config", "tag")  # fmt: skip


class CallContext:
    """Each part is loaded when a guard first asks for it. `store` may raise `StoreError`."""

    def __init__(
        self, call: ToolCall, caller: Agent, cwd: str, settings: Settings, now: float, store: Store
    ) -> None:
        self.call: ToolCall = call
        self.caller = caller
        self.settings: Settings = settings
        self.cwd, self.now, self.store = _usable(cwd), now, store
        self.project = caller.project or self.cwd
        self.is_dry_run = False
        """This is `check`: nothing may be written, and notes that change no verdict are wanted."""
        self.warnings: list[str] = []
        """Lines for the person, about rules that could not be applied."""
        self.disk = Disk()
        self.is_visit = False
        """This is the part of a call that acts in a project other than the caller's own."""
        self._tops: dict[str, str] = {}

    @cached_property
    def script(self) -> Script | None:
        """None for a call that runs no shell."""
        if not (text := self.call.command):
            return None
        from agentstate.shell.script import without_parsing

        wrappers = config.records(self.settings, self.project, "wrappers")
        language = self.call.shell
        if language == "sh" and not wrappers and (script := without_parsing(text, self.cwd)):
            return script
        from agentstate.shell.reader import read

        environ = self.settings.environ
        return read(text, self.cwd, environ, self.disk, language=language, wrappers=wrappers)

    @property
    def script_so_far(self) -> Script | None:
        """The value of `script`, or None while nothing has asked for it."""
        return self.script if "script" in vars(self) else None

    @property
    def commands(self) -> Sequence[Command]:
        return self.script.commands if self.script else ()

    @cached_property
    def git_commands(self) -> list[Command]:
        return [command for command in self.commands if command.program == "git"]

    @cached_property
    def guesses(self) -> list[Command]:
        """What the programs that nothing is known of would start, if they were wrappers."""
        if not (self.script and self.script.unknown):
            return []
        guesses = load("agentstate.shell.programs:guesses")
        return [guess for command in self.script.unknown for guess in guesses(command)]

    @cached_property
    def _by_prefix(self) -> Commands:
        from agentstate.shell.prefixes import Commands

        return Commands(self.commands)

    def starting_with(self, prefix: str) -> Iterator[Command]:
        """The commands that a pattern names. A pattern for a push goes by where the push lands."""
        spelled_out = dict.fromkeys(self._by_prefix.starting_with(prefix))
        yield from spelled_out
        for command, pushes in self.pushes.items() if "push" in prefix else ():
            fits = {push.fits(prefix) for push in pushes}
            if command not in spelled_out and fits != {False}:
                yield command if True in fits else command.replace(certain=False)

    @cached_property
    def pushes(self) -> Mapping[Command, Sequence[Push]]:
        """Where each command that pushes would land. An MCP tool's push is given a command."""
        if not self._may_push:
            return {}
        from agentstate.guards.pushes import of_call

        return of_call(self.call, [*self.commands, *self.guesses], self.cwd, self.git)

    @cached_property
    def git(self) -> Gits:
        """Gives the `Git` for a checkout. The time limit starts with the first use."""
        from agentstate.git.run import Gits

        return Gits(self.settings.environ)

    def listing(self, top: str) -> Listing | None:
        """The status of a whole checkout, if judging this call has already taken one."""
        return impact.listings.get(top) if (impact := self.impact_so_far) else None

    @cached_property
    def moves(self) -> Sequence[Move]:
        """What the call would do to branches and worktrees. Raises GitError."""
        if not self.may_move_branch:
            return ()
        return list(load("agentstate.guards.effects.moves:of_script")(self.script, self.git))

    @cached_property
    def impact(self) -> Impact | None:
        """What the call would do to uncommitted files. None if it can do nothing to any."""
        if not self.may_take_work:
            return None
        from agentstate.guards.effects.impact import Impact

        return Impact(self.script, self.removals, self.git, self.disk, self.warnings)

    @property
    def impact_so_far(self) -> Impact | None:
        """The value of `impact`, or None while nothing has asked for it."""
        return self.impact if "impact" in vars(self) else None

    # Each of these quick tests spares most calls the loading of the code behind a property above.

    @property
    def _may_push(self) -> bool:
        if self.script and self.commands:
            return self.script.may_push
        tool = self.call.name.lower()
        return tool.startswith("mcp__") and any(sign in tool for sign in _SIGNS_OF_A_PUSH)

    @property
    def may_move_branch(self) -> bool:
        return bool(self.script and self.script.may_move_branch)

    @property
    def may_discard(self) -> bool:
        if self._moves_files_by_git or self.removals:
            return True
        return self.runs_git("ls-files") and any(each.program == "rm" for each in self.commands)

    @property
    def may_take_work(self) -> bool:
        """Like `may_discard`, but also true of staging and committing."""
        return self.may_discard or self._runs_git_other_than(*_GIT_THAT_TAKES_NOTHING)

    @property
    def _moves_files_by_git(self) -> bool:
        return self._runs_git_other_than(*_GIT_THAT_TAKES_NOTHING, "add", "commit")

    @property
    def may_leave_worktree(self) -> bool:
        """Whether a call from a linked worktree may change files outside it."""
        own = self.caller.worktree
        if own is None or checkout.project_of(own) == own:
            return False
        if self.writes_by_checkout(self.named_writes).keys() - {own, ""}:
            return True
        gits = (git for git in self.git_commands if git.arguments)
        return any(git.arguments[0][:1] == "-" or self._top(git.cwd) != own for git in gits)

    @property
    def may_need_lock(self) -> bool:
        """A shell command may need one, and so may an MCP tool that pushes."""
        parts = (self, *self.visits) if self.call.command or self.pushes else ()
        files = (file for part in parts for file in config.files(self.settings, part.project))
        return any(file.has("locks") for file in files)

    def runs_git(self, *subcommands: str) -> bool:
        """An argument that has the name of such a subcommand passes too."""
        return any(name in git.words for git in self.git_commands for name in subcommands)

    def _runs_git_other_than(self, *subcommands: str) -> bool:
        return any("".join(git.words[1:2]) not in subcommands for git in self.git_commands)

    @cached_property
    def named_writes(self) -> Sequence[Write]:
        """The changes that the call spells out, by shell or not."""
        found = list(map(self._by_tool, self.call.writes))
        found += self.script.writes if self.script else ()
        if any("rescue" in command.words for command in self.commands):
            targets = load("agentstate.journal.losses:targets")
            restored = targets(self.store, self.commands, self.now)
            found += (self.disk.write(path, follow=False) for path in restored)
        return found

    @property
    def removals(self) -> list[Write]:
        return [write for write in self.named_writes if write.removes]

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

    @cached_property
    def writes(self) -> Sequence[Write]:
        """The named writes, then what git commands that name no path would really change."""
        impact = self.impact if self._moves_files_by_git else None
        return [*self.named_writes, *(impact.writes() if impact else ())]

    def writes_by_checkout(self, writes: Sequence[Write]) -> dict[str, list[Write]]:
        """The writes by the top of their checkout, which is "" outside git."""
        found: dict[str, list[Write]] = {}
        for write in writes:
            directory = os.path.dirname(write.path) if write.kind == FILE else write.path
            found.setdefault(self._top(directory), []).append(write)
        return found

    def _top(self, directory: str) -> str:
        if directory not in self._tops and "\0" not in directory:
            parent = os.path.dirname(directory)
            is_there = parent == directory or os.path.isdir(directory)
            top = checkout.top_of(directory) if is_there else self._top(parent)
            self._tops[directory] = top or ""
        return self._tops.get(directory, "")

    @cached_property
    def visits(self) -> list[CallContext]:
        """For each other project that the call acts in, the part of the call that does.

        A worktree of the caller's own project counts if it has a rule file that differs.
        """
        commands: dict[str, list[Command]] = {}
        for command in self.commands:
            plain = load("agentstate.shell.programs:without_global_options")(command)
            commands.setdefault(self._top(plain.cwd), []).append(command)
        writes = self.writes_by_checkout(self.writes)
        tops = list(filter(None, {**commands, **writes}))
        if len(tops) > MAX_CHECKOUTS:
            raise LimitError(f"it acts in more than {MAX_CHECKOUTS} checkouts")
        return [
            self._visit(
                rules_at, checkout.project_of(top), commands.get(top, []), writes.get(top, [])
            )
            for top in tops
            for rules_at in self._other_rules(top)
        ]

    def _other_rules(self, top: str) -> Iterator[str]:
        """The directories, besides the caller's project, whose rule files bind a checkout."""
        project = checkout.project_of(top)
        if project != os.path.realpath(self.project):
            yield project
        own = config.of_project(self.settings, top).digest if top != project else ""
        if own and own != config.of_project(self.settings, project).digest:
            yield top

    def _visit(
        self, rules_at: str, project: str, commands: list[Command], writes: list[Write]
    ) -> CallContext:
        repository = checkout.origin_of(project, self.settings.environ)
        caller = self.caller.replace(project=project, repository=repository)
        visit = CallContext(self.call, caller, self.cwd, self.settings, self.now, self.store)
        visit.project, visit.is_visit, visit.is_dry_run = rules_at, True, self.is_dry_run
        visit.warnings, visit.disk = self.warnings, self.disk
        if self.impact_so_far:
            visit.impact = self.impact
        visit.writes = visit.named_writes = writes
        visit.script = self.script and self.script.part(commands, writes)
        return visit

    def path(self, spelled: str) -> str:
        return os.path.join(self.cwd, self.settings.expand(_usable(spelled)))

    @cached_property
    def real_cwd(self) -> str:
        return os.path.realpath(self.cwd)

    def shown(self, path: str) -> str:
        """A path as the caller would write it."""
        return path.removeprefix(os.path.join(self.real_cwd, ""))


def _usable(path: str) -> str:
    """The path without the characters that the system refuses to look up."""
    return encodable(path.replace("\0", ""))
