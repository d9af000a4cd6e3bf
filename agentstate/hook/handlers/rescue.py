"""The handler that copies the uncommitted files that a call is about to discard."""

from __future__ import annotations

import os

from agentstate.base.text import one_line
from agentstate.hook.context import Contribution
from agentstate.workspace import git_commands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.guards.context import CallContext
    from agentstate.hook.context import Hook
    from agentstate.workspace.impact import Impact

_NAMED = 5


def keep(hook: Hook) -> Contribution | None:
    """The call goes ahead whatever happens here. The person is told what has no copy."""
    context = hook.judged[-1]
    if not (impact := context.impact):
        return None
    paths = list(dict.fromkeys([*impact.discarded(), *_stashed_and_dropped(impact)]))
    troubles = [f"no rescue copy could be made: {error}" for error in impact.errors[:1]]
    if nested := _nested_repositories(impact):
        troubles.append(_not_kept(dict.fromkeys(nested, "a repository's history"), context))
    try:
        if paths and (left_out := _copy(hook, context, impact, paths)):
            troubles.append(_not_kept(left_out, context))
    except OSError as error:
        troubles.append(_not_kept(dict.fromkeys(paths, str(error)), context))
    return Contribution(warning=f"agentstate: {'; '.join(troubles)}") if troubles else None


def _stashed_and_dropped(impact: Impact) -> list[str]:
    """A stash keeps its files, unless the same call goes on to drop it."""
    if not any(each.narrowed[:2] == ("stash", "drop") for each in impact.operations):
        return []
    paths = (each.path(file) for each in impact.outcomes(git_commands.STASH) for file in each.files)
    return [path for path in paths if os.path.islink(path) or os.path.isfile(path)]


def _nested_repositories(impact: Impact) -> list[str]:
    outcomes = impact.outcomes(git_commands.DISCARD, git_commands.DELETE)
    directories = (
        each.path(file) for each in outcomes for file in each.files if file.path[-1] == "/"
    )
    return [f"{path}.git" for path in directories if os.path.isdir(f"{path}.git")]


def _copy(hook: Hook, context: CallContext, impact: Impact, paths: list[str]) -> dict[str, str]:
    from agentstate.agents import registry
    from agentstate.git.status import MODIFIED, STAGED
    from agentstate.workspace import rescue, rescue_archive
    from agentstate.workspace.locks import shown_command

    partly_staged = [
        outcome.path(file)
        for outcome in impact.outcomes(git_commands.DISCARD)
        if STAGED not in outcome.operation.states
        for file in outcome.files
        if file.states >= {STAGED, MODIFIED}
    ]
    checkouts = rescue_archive.survey(paths, partly_staged, impact.git)
    command = shown_command(context.call.command or "") if hook.settings.records_activity else ""
    occasion = rescue_archive.Occasion(
        hook.caller.key, registry.label(hook.caller), command, hook.now
    )
    kept = rescue_archive.keep(
        hook.store, paths, occasion, hook.settings.rescue_max_bytes, checkouts
    )
    rescue.prune(hook.store, hook.now)
    return kept.left_out


def _not_kept(left_out: dict[str, str], context: CallContext) -> str:
    names = ", ".join(one_line(context.shown(path), 100) for path in list(left_out)[:_NAMED])
    more = f" and {len(left_out) - _NAMED:,} more" if len(left_out) > _NAMED else ""
    reasons = "; ".join(list(dict.fromkeys(left_out.values()))[:2])
    return f"this call discards uncommitted files that were not kept ({reasons}): {names}{more}"
