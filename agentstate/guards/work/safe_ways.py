"""What an agent can do instead of a move that would take another's branch or commits."""

from __future__ import annotations

import os

from agentstate.base.hints import Sequence
from agentstate.base.text import shell_line
from agentstate.git.checkout import current_branch, project_of
from agentstate.git.layout import worktrees
from agentstate.guards.context import CallContext
from agentstate.guards.effects.git_commands import COMMIT_VALUED
from agentstate.guards.effects.moves import AMEND, DELETE, REBASE, RENAME, RESET, Move
from agentstate.guards.work.narrowing import git_line
from agentstate.shell.options import Options, stands_for
from agentstate.shell.programs import without_global_options
from agentstate.shell.script import filled
from agentstate.store.connection import Store

_GIVES_MESSAGE = "-m --message -F --file -C --reuse-message"
_AMENDING = ("--amend", "--no-edit", "--reset-author")


class SafeWays:
    """Each is a sentence for the denial, with a command to run where there is one."""

    def __init__(self, context: CallContext, journal: Store, move: Move) -> None:
        self._context, self._journal, self._move = context, journal, move
        self._project = project_of(move.top)
        self._words = without_global_options(move.command).words if move.command else ()

    def own_worktree(self) -> str:
        """The same switch, made in a new worktree."""
        move = self._move
        path = self._new_path((move.target if move.kind == RENAME else move.branch) or "")
        start = [] if move.target in (None, "HEAD") else [move.target or ""]
        afterwards = []
        if move.kind == RENAME:
            arguments = ["-b", *start, path]
        elif move.kind == DELETE:
            arguments = ["--detach", path]
        elif move.target is None or any(each in self._words for each in ("--orphan", "-B", "-C")):
            arguments = ["--detach", path]
            afterwards = [shell_line(*(filled(word, "...") for word in self._words))]
        elif move.creates:
            arguments = ["-b", move.branch or "", path, *start]
        else:
            is_detached = move.branch is None or move.branch in self._checked_out()
            arguments = [*["--detach"] * is_detached, path, *start]
        steps = (self._git_line("worktree", "add", *arguments), shell_line("cd", path), *afterwards)
        return f"To have a worktree of your own, run: `{' && '.join(steps)}`.{self._moving_in()}"

    def other_name(self) -> str:
        move = self._move
        if move.kind != RESET or not move.target:
            return "Leave the branch until they have ended, or ask them to do it."
        line = self._git_line("branch", f"{move.branch}-2", move.target)
        return f"To have a branch of your own there, run: `{line}`"

    def keeping_history(self, own: Sequence[str]) -> str:
        move = self._move
        if move.kind == AMEND:
            return f"To make a new commit instead, run: `{self._git_line(*self._new_commit())}`"
        if move.kind == REBASE and move.is_catching_up and move.target:
            if "pull" in self._words:
                operands = Options(self._words[2:], "-s -X --depth").operands
                line = self._git_line("pull", "--no-rebase", "--no-edit", *operands)
            else:
                line = self._git_line("merge", "--no-edit", move.target)
            return f"To merge instead, which keeps every commit, run: `{line}`"
        if move.kind == RESET and own and "--hard" in self._words:
            line = self._git_line("revert", "--no-edit", *own[:20])
            return f"To take back your own commits alone, run: `{line}`"
        path = self._new_path("")
        line = self._git_line("worktree", "add", "-b", os.path.basename(path), path)
        return (
            "To do it to a copy of the branch, in a worktree of your own,"
            f" first run: `{line} && {shell_line('cd', path)}`"
        )

    def _moving_in(self) -> str:
        caller, top = self._context.caller, self._move.top
        query = "SELECT 1 FROM authorship WHERE checkout = ? AND agent = ?"
        if not (caller.handle and self._journal.value(query, top, caller.key)):
            return ""
        line = f"(cd {shell_line(top)} && agentstate diff @{caller.handle}) | git apply"
        return f" There, `{line}` brings in a copy of your uncommitted changes."

    def _checked_out(self) -> set[str | None]:
        return {current_branch(top) for top in (self._project, *worktrees(self._project))}

    def _new_path(self, branch: str) -> str:
        """A free directory beside the repository, named for the branch or else for the caller."""
        caller = self._context.caller
        is_plain = branch.replace("/", "").replace("-", "").replace("_", "").isalnum()
        name = branch if is_plain else caller.handle or caller.session_handle or "work"
        stem = f"{self._project.removesuffix('.git')}-{name.replace('/', '-')[:40]}"
        paths = (f"{stem}-{number}" if number > 1 else stem for number in range(1, 1000))
        return next((path for path in paths if not os.path.lexists(path)), stem)

    def _new_commit(self) -> list[str]:
        amending = {word for word in self._words for each in _AMENDING if stands_for(word, each)}
        words = [word for word in self._words[1:] if word not in amending]
        has_message = Options(words[1:], COMMIT_VALUED, abbreviates=True).has(_GIVES_MESSAGE)
        return words if has_message else ["commit", "-m", "YOUR MESSAGE", *words[1:]]

    def _git_line(self, *words: str) -> str:
        return git_line(self._context, self._move.top, words)
