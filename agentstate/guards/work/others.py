"""The guards on other agents' files, branches and worktrees. A lone agent costs them one query."""

from __future__ import annotations

import os

from agentstate.agents.registry import RUNNING
from agentstate.base.errors import GitError, StoreError
from agentstate.base.hints import Iterator
from agentstate.base.lazy import load
from agentstate.base.startup import dump_json
from agentstate.git.checkout import place_of, top_of
from agentstate.guards.context import CallContext
from agentstate.guards.findings import HIGH, Finding
from agentstate.journal import queue, tables

_STAY_HERE = frozenset(("add", "commit", "status", "diff", "log", "show", "branch", "push"))
_OTHERS = f"SELECT terminal FROM conversations WHERE {RUNNING} AND host IS NULL AND key != ?1"
_HAS_OTHER_AUTHOR = (
    "SELECT 1 FROM authorship WHERE checkout = ? AND path = ? AND agent NOT IN (?, '')"
)
_ANY_OTHER = (
    "SELECT 1 FROM json_each(?2) CROSS JOIN conversations ON conversations.key = value"
    f" WHERE value != ?1 AND ({RUNNING} OR terminal IN ({_OTHERS})) LIMIT 1"
)


def judge(context: CallContext) -> Iterator[Finding]:
    """The first guard to deny a call gives the safe way, which the rest could only contradict."""
    try:
        if not context.store.row(f"{_OTHERS} LIMIT 1", context.caller.key):
            return
        targets = [target for target, concerns in _GUARDS if concerns(context)]
        company = targets and load("agentstate.guards.work.company:Company")(context)
        for target in targets:
            findings = list(load(f"agentstate.guards.work.{target}")(context, company))
            yield from findings
            if not all(finding.ask for finding in findings):
                return
    except StoreError as error:
        context.warnings.append(f"other agents' work is not being protected: {error}")
    except GitError as error:
        message = f"agentstate cannot tell whether this would take others' work, because {error}."
        yield Finding("OTHERS-WORK-UNSURE", HIGH, message, ask=True)


def _may_take_files(context: CallContext) -> bool:
    if not context.may_take_work:
        return False
    removed, gits = context.removals, context.git_commands
    directories = {os.path.dirname(write.path) for write in removed}
    directories.update(command.cwd for command in gits)
    # Such calls may reach other checkouts, and a gap makes a directory unknown.
    if (
        any(_STAY_HERE.isdisjoint(each.words[1:2]) for each in gits)
        or any(write.kind != "file" for write in removed)
        or any("\0" in directory for directory in directories)
    ):
        return True
    tops = {top_of(directory) for directory in directories}
    return any(top and _has_others(context, top) for top in tops)


def _may_replace_work(context: CallContext) -> bool:
    store, tops = context.store, dict[str, str | None]()
    places = (place_of(each.path, tops) for each in context.named_writes if each.replaces)
    return any(
        store.value(_HAS_OTHER_AUTHOR, top, path, context.caller.key)
        or (queue.pending(store.home, top) and _has_others(context, top))
        for top, path in filter(None, places)
    )


def _has_others(context: CallContext, top: str) -> bool:
    workers = dump_json(tables.agents_in(context.store, top))
    return bool(context.store.value(_ANY_OTHER, context.caller.key, workers))


def _may_remove_checkout(context: CallContext) -> bool:
    gone = (each for each in context.named_writes if each.removes or each.content == "")
    by_git = context.runs_git("remove", "move", "prune", "clean")
    return by_git or any(each.kind == "tree" or ".git" in each.path for each in gone)


def _may_race_for_stash(context: CallContext) -> object:
    """A commit's hook may stash, which matters only while a call that names the stash runs."""
    query = "SELECT 1 FROM tool_calls WHERE ended_at IS NULL AND instr(command, 'stash')"
    return context.runs_git("stash") or (context.runs_git("commit") and context.store.value(query))


_GUARDS = (
    ("worktrees:judge_removal", _may_remove_checkout),
    ("branches:judge", lambda context: context.may_move_branch),
    ("stakes:judge", _may_take_files),
    ("replacing:judge", _may_replace_work),
    ("worktrees:judge_writes", lambda context: context.may_leave_worktree),
    ("stash_races:judge", _may_race_for_stash),
)
