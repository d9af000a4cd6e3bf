"""The guard that keeps an agent from removing another's worktree, or writing into it."""

from __future__ import annotations

import os

from agentstate.base.hints import Iterator
from agentstate.base.text import one_line
from agentstate.events import Agent
from agentstate.git import layout
from agentstate.git.checkout import git_directory, project_of
from agentstate.guards.context import CallContext
from agentstate.guards.effects import git_commands as do
from agentstate.guards.effects import moves
from agentstate.guards.findings import MEDIUM, Finding
from agentstate.guards.work.company import Company, names_are, stop
from agentstate.guards.work.narrowing import git_line
from agentstate.paths.disk import FOLDER, relative
from agentstate.shell.programs import without_global_options
from agentstate.shell.reading import command_only_reads
from agentstate.shell.script import GAP

_ON_WORKTREES = (moves.REMOVE_WORKTREE, moves.MOVE_WORKTREE)


def judge_removal(context: CallContext, company: Company) -> Iterator[Finding]:
    """A checkout goes with its `.git`, and with the git directory that this may point to."""
    residents: dict[str, list[Agent]] = {}
    for agent in company.others:
        residents.setdefault(agent.worktree or "", []).append(agent)
    taken = dict(sorted(_taken(context)))  # Of two entries for one path, the certain one stays.
    pruned = {project_of(each.top) for each in context.moves if each.kind == moves.PRUNE_WORKTREES}
    for top, agents in residents.items():
        found = git_directory(top) if top else None
        if not found or found[0] != top:
            continue
        parts = (os.path.join(top, ".git"), found[1])
        hits = [taken[path] for path in taken for part in parts if relative(part, path) is not None]
        what = f"remove the checkout {one_line(top, 200)}, which {names_are(agents)} in."
        if hits:
            yield stop("OTHERS-WORKTREE", what, _wait(context, agents[0]), is_certain=any(hits))
        elif project_of(top) in pruned and layout.is_prunable(found[1]):
            line = git_line(context, project_of(top), ("worktree", "repair", top))
            way_out = f"It has been moved, and git does not know where. First run: `{line}`"
            yield stop("OTHERS-WORKTREE", what, way_out)


def _taken(context: CallContext) -> Iterator[tuple[str, bool]]:
    """The paths that the call deletes or moves away, each with whether that is certain."""
    for write in context.named_writes:
        if write.removes or (write.content == "" and write.kind != FOLDER):
            yield write.path, write.certain
    yield from ((move.top, move.certain) for move in context.moves if move.kind in _ON_WORKTREES)
    impact = context.impact
    if impact and any(each.removes_repositories for each in impact.operations):
        for outcome in impact.outcomes(do.DISCARD):
            if outcome.operation.removes_repositories:
                yield from ((write.path, write.certain) for write in outcome.trees)


def _wait(context: CallContext, agent: Agent) -> str:
    if context.call.name == "ExitWorktree":
        return 'Leave it with the action "keep".'
    line = f"agentstate broadcast --to agent:{agent.key} 'Tell me when your worktree can go'"
    return f"Leave it until they have ended. To ask them, run: `{line}`"


def judge_writes(context: CallContext, company: Company) -> Iterator[Finding]:
    """The main checkout's session may go anywhere: it is usually the one that hands out work."""
    caller = context.caller
    project = project_of(caller.worktree or context.cwd)
    tops = sorted((project, *layout.worktrees(project)), key=len, reverse=True)

    def worktree_of(path: str) -> str | None:
        return next((top for top in tops if relative(path, top) is not None), None)

    own = worktree_of(caller.worktree or "")
    if own in (None, project):
        return
    residents: dict[str | None, list[Agent]] = {}
    for agent in company.running:
        residents.setdefault(worktree_of(agent.worktree or ""), []).append(agent)
    for path in _changed(context):
        top = worktree_of(path)
        inside = relative(path, top) if top not in (None, own) else None
        agents = residents.get(top, [])
        if inside is None or inside.partition("/")[0] == ".git":
            continue
        if agents and all(map(company.is_stranger, agents)):
            where = f"{one_line(inside, 200)} in" if inside else "files in"
            message = (
                f"This changes {where} {one_line(top or '', 200)}, where {names_are(agents)}"
                f" working. Your own worktree is {one_line(own or '', 200)}: make the change there."
            )
            yield Finding("OTHERS-WORKTREE-WRITE", MEDIUM, message, ask=True)
            return


def _changed(context: CallContext) -> Iterator[str]:
    """Making a directory, as `git worktree add` does inside the main checkout, harms nobody."""
    for write in context.named_writes:
        if write.certain and (write.kind != FOLDER or os.path.exists(write.path)):
            yield write.path
    for command in map(without_global_options, context.git_commands):
        subcommand = "".join(command.words[1:2])
        if subcommand in do.SUBCOMMANDS and subcommand != "worktree":
            is_known = command.certain and GAP not in command.cwd and not command.elsewhere
            if is_known and not command_only_reads(command.words):
                yield os.path.realpath(command.cwd)
