"""The handler that copies the uncommitted files that a call is about to discard."""

from __future__ import annotations

from agentstate.base.text import one_line
from agentstate.hook.context import Contribution

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.guards.context import CallContext
    from agentstate.hook.context import HookContext
    from agentstate.workspace.impact import Impact

_NAMED = 5


def keep(run: HookContext) -> Contribution | None:
    """The call goes ahead whatever happens here. The person is told what has no copy."""
    context = run.judged[-1]
    if not (impact := context.impact):
        return None
    paths = impact.discarded()
    troubles = [f"no rescue copy could be made: {error}" for error in impact.errors[:1]]
    try:
        if paths and (left_out := _copy(run, context, impact, paths)):
            troubles.append(_not_kept(left_out, context))
    except OSError as error:
        troubles.append(_not_kept(dict.fromkeys(paths, str(error)), context))
    return Contribution(warning=f"agentstate: {'; '.join(troubles)}") if troubles else None


def _copy(
    run: HookContext, context: CallContext, impact: Impact, paths: list[str]
) -> dict[str, str]:
    from agentstate.agents import registry
    from agentstate.git.status import MODIFIED, STAGED
    from agentstate.workspace import git_commands, rescue, rescue_archive
    from agentstate.workspace.locks import shown_command

    partly_staged = [
        outcome.path(file)
        for outcome in impact.outcomes(git_commands.DISCARD)
        if STAGED not in outcome.operation.states
        for file in outcome.files
        if file.states >= {STAGED, MODIFIED}
    ]
    checkouts = rescue_archive.survey(paths, partly_staged, impact.git)
    command = shown_command(context.call.command or "")
    occasion = rescue_archive.Occasion(run.caller.key, registry.label(run.caller), command, run.now)
    kept = rescue_archive.keep(run.store, paths, occasion, run.settings.rescue_max_bytes, checkouts)
    run.after_reply.append(lambda: rescue.prune(run.store, run.now))
    return kept.left_out


def _not_kept(left_out: dict[str, str], context: CallContext) -> str:
    names = ", ".join(one_line(context.shown(path), 100) for path in list(left_out)[:_NAMED])
    more = f" and {len(left_out) - _NAMED:,} more" if len(left_out) > _NAMED else ""
    reasons = "; ".join(list(dict.fromkeys(left_out.values()))[:2])
    return f"this call discards uncommitted files that were not kept ({reasons}): {names}{more}"
