"""The handler that reports guarded files which changed while a script or a task runner ran."""

from __future__ import annotations

from agentstate import events
from agentstate.agents import registry
from agentstate.base.hints import Sequence
from agentstate.base.text import first_few, one_line
from agentstate.broadcasts import publishing
from agentstate.calls import observing, table
from agentstate.guards import changed_files
from agentstate.guards.changed_files import ChangedFile
from agentstate.guards.context import CallContext
from agentstate.hook.context import Contribution, Hook
from agentstate.paths.disk import TREE
from agentstate.shell.reading import command_only_reads

_SHOWN = 5
_JUDGED_BEFOREHAND = ("cd", "git", "gh", "agentstate", "mkdir", "touch", "rm", "mv", "cp", "sed")
_LOST_A_FILE = "/, which may have lost a file"
_NOT_REVERTED = (
    "Nothing was reverted. If your command did this, tell the user; do not undo it without asking."
)


def check(hook: Hook) -> Contribution | None:
    ran = (call for call in hook.ended if call.state != table.REFUSED and call.may_write)
    lines = [line for call in ran for line in _report(hook, call)]
    return Contribution(notice="\n".join(lines)) if lines else None


def _report(hook: Hook, ended: table.Call) -> list[str]:
    call = events.ToolCall(ended.tool, command=hook.whole_command(ended))
    if not call.command:
        return []
    context = CallContext(call, hook.caller, ended.cwd, hook.settings, hook.now, hook.store)
    places = [context.cwd, hook.event.cwd]
    if "cd " in call.command and (".." in call.command or "cd /" in call.command):
        places += (command.cwd for command in context.commands if "\0" not in command.cwd)
    changed = changed_files.since(context, ended.started_at, list(dict.fromkeys(places))[:8])
    if not (changed := changed and _unexplained(changed, context, ended.started_at)):
        return []
    _tell_holders(changed, context)
    return [f"Changed while your command ran: {_listed(changed, context)}. {_NOT_REVERTED}"]


def _unexplained(
    changed: list[ChangedFile], context: CallContext, started_at: float
) -> list[ChangedFile]:
    """The changes that no guard judged beforehand, and that no other call accounts for."""
    store, judged, now = context.store, context.named_writes, context.now
    unjudged = (each for each in context.commands if each.program not in _JUDGED_BEFOREHAND)
    if all(command_only_reads(each.words) for each in unjudged):
        return []
    known = {write.path for write in judged}
    others = [*table.ended_since(store, started_at), *observing.in_progress(store)]
    others = [call for call in others if call.may_write and call.state != table.REFUSED]
    known.update(path for call in others for path in call.named)
    parents = {path.rpartition("/")[0] for path in known}
    trees = tuple(f"{write.path}/" for write in judged if write.kind == TREE)

    def is_the_holders(each: ChangedFile) -> bool:
        holder, changed_at = each.claim and each.claim.holder, each.changed_ns / 1e9
        return any(
            call.agent == holder and call.started_at - 0.01 <= changed_at <= (call.ended_at or now)
            for call in others
            if call.is_shell
        )

    return [
        each
        for each in changed
        if each.path not in (parents if each.is_folder else known)
        and not each.path.startswith(trees)
        and not is_the_holders(each)
    ]


def _listed(changed: Sequence[ChangedFile], context: CallContext) -> str:
    names = [
        f"{context.shown(each.path)}{_LOST_A_FILE * each.is_folder} ({each.why})"
        for each in changed
    ]
    return one_line(first_few(names, _SHOWN, "file"), 800)


def _tell_holders(changed: Sequence[ChangedFile], context: CallContext) -> None:

    for claim in dict.fromkeys(each.claim for each in changed if each.claim):
        if claim.holder:
            theirs = [each.replace(why="your claim") for each in changed if each.claim == claim]
            text = (
                f"Changed while {registry.label(context.caller)} ran a command:"
                f" {_listed(theirs, context)}. Nothing was reverted; read again before you edit."
            )
            with context.store.write():
                publishing.notify(
                    context.store, [claim.holder], text, claim.expires_at, context.now
                )
