"""The guard against a `stash pop` that takes whatever another worktree has stashed meanwhile.

Which stash a pop would take is checked before the call. That holds only while the stack stays put,
so two calls that use it do not run at once.
"""

from __future__ import annotations

import os

from agentstate.base.hints import Iterator, Sequence
from agentstate.calls import observing
from agentstate.calls.describing import is_off_record
from agentstate.calls.table import WAITING
from agentstate.events import Agent
from agentstate.git.checkout import project_of, read, shared_file, top_of
from agentstate.guards.context import CallContext
from agentstate.guards.effects.git_commands import stash_use
from agentstate.guards.findings import HIGH, Finding
from agentstate.guards.work.company import Company, names, names_are
from agentstate.paths.disk import Disk
from agentstate.shell import reader
from agentstate.shell.programs import without_global_options
from agentstate.shell.reading import command_only_reads
from agentstate.shell.script import GAP, Command

_TAKING = ("pop", "apply", "drop", "branch")
_HARMLESS = ("list", "show", "create")
_SLOW_GIT = ("commit", "fetch", "pull", "push", "bisect", "submodule")
_STASHING_HOOKS = ("lint-staged", "lefthook", "git stash")
_MOMENT = 5.0
"""Seconds in which a call gets through the quick commands at its start."""
_SHARED = "All worktrees share one stack of stashes."


def judge(context: CallContext, company: Company) -> Iterator[Finding]:
    commands = [without_global_options(each) for each in context.commands]
    for project, uses in _uses(commands).items():
        if rivals := list(_in_the_middle(context, company, project, uses)):
            message = (
                f"{names_are(rivals)} running a command that uses the stash, so one of you could"
                f" take the other's. {_SHARED} Try again when that has ended, or commit instead."
            )
            yield Finding("OTHERS-STASH-RACE", HIGH, message)
        elif (
            any(_late(commands, uses).values())
            # Nobody can be kept from stashing by a call whose record lacks its command.
            and is_off_record(context.call, with_text=context.settings.records_activity)
            and (rivals := _with_changes(context, company, project))
        ):
            message = (
                f"Meanwhile {names(rivals)} may stash, and this would pop that. {_SHARED} Leave the"
                " pop out, and afterwards, as a call of its own, run: `git stash pop`"
            )
            yield Finding("OTHERS-STASH-RACE", HIGH, message)


def judge_again(context: CallContext) -> tuple[Finding, ...]:
    """This runs under the write lock, since another call may have been let through meanwhile."""
    return tuple(judge(context, Company(context)))


def _uses(commands: Sequence[Command]) -> dict[str, dict[int, bool]]:
    """For each repository, where the commands use its stack, and whether each takes by position."""
    found: dict[str, dict[int, bool]] = {}
    for place, command in enumerate(commands):
        if command.elsewhere or GAP in command.cwd:
            continue
        if command.words[:2] == ("git", "commit") and _has_stashing_hook(command):
            found.setdefault(project_of(command.cwd), {})[place] = False
        if command.words[:2] != ("git", "stash"):
            continue
        verb, name = stash_use(command.words[2:])
        by_position = verb in _TAKING and (name.isdecimal() or "stash" in name)
        if verb not in _HARMLESS and (by_position or verb != "apply"):
            found.setdefault(project_of(command.cwd), {})[place] = by_position
    return found


def _has_stashing_hook(commit: Command) -> bool:
    """Some hooks keep a backup on the stack for as long as they run."""
    if not (top := top_of(commit.cwd)) or {"-n", "--no-verify"}.intersection(commit.words):
        return False
    files = (shared_file(top, "hooks", "pre-commit") or "", ".husky/pre-commit", "package.json")
    text = "".join(read(os.path.join(top, file)) for file in files)
    return any(name in text for name in _STASHING_HOOKS)


def _late(commands: Sequence[Command], uses: dict[int, bool]) -> dict[int, bool]:
    """The uses from the first command that may be slow."""
    slow = next((at for at, each in enumerate(commands) if _may_be_slow(each)), len(commands))
    return {place: takes for place, takes in uses.items() if place >= slow}


def _may_be_slow(command: Command) -> bool:
    if command.program == "git":
        return "".join(command.words[1:2]) in _SLOW_GIT
    return command.program == "sleep" or not command_only_reads(command.words)


def _in_the_middle(
    context: CallContext, company: Company, project: str, own: dict[int, bool]
) -> Iterator[Agent]:
    """The agents whose call has yet to use the stack. Two calls that only push do no harm."""
    for call in observing.in_progress(context.store):
        agent = company.owner(call.agent) if "git" in call.command else None
        if agent and company.is_recent(call.started_at):
            script = reader.read(call.command, call.cwd, context.settings.environ, Disk())
            commands = [without_global_options(each) for each in script.commands]
            uses = _uses(commands).get(project, {})
            has_run_for = context.now - (call.approved_at or call.started_at)
            if call.state != WAITING and has_run_for > _MOMENT:
                uses = _late(commands, uses)
            if uses and (any(uses.values()) or any(own.values())):
                yield agent


def _with_changes(context: CallContext, company: Company, project: str) -> list[Agent]:
    """The agents at work in a repository that have something to stash."""
    rows = context.store.rows("SELECT DISTINCT checkout, agent FROM authorship")
    owners = ((top, company.owner(key)) for top, key in rows)
    return [
        agent
        for top, agent in owners
        if agent and company.is_at_work(agent) and project_of(top) == project
    ]
