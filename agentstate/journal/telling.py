"""Listing the losses that a look has found, and telling agents and the person of them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from agentstate.agents import registry
from agentstate.base.text import first_few, one_line, safe_name
from agentstate.base.times import DAY
from agentstate.broadcasts.publishing import notify
from agentstate.journal import contents, losses, tables, warnings
from agentstate.journal.causes import Cause
from agentstate.journal.losses import LostFile, RescueCopy
from agentstate.journal.owners import Owners
from agentstate.journal.tables import NOBODY, File
from agentstate.shell.outline import outline
from agentstate.store import history
from agentstate.store.connection import Store

_SHOWN = 3
_TOOL = (
    "SELECT tool FROM tool_calls WHERE NOT is_shell"
    " AND number = (SELECT call FROM rescue_copies WHERE id = ?)"
)


def list_losses(store: Store, top: str, lost: Sequence[tuple[Cause, LostFile]]) -> None:
    """A call or a batch of edits makes one loss, unless it took two contents of one file."""
    causes = {_occasion(cause): cause for cause, _ in lost}
    times: Counter[object] = Counter()
    groups: dict[tuple[Cause, int], list[LostFile]] = {}
    for cause, file in lost:
        lead = causes[_occasion(cause)]
        times[lead, file.path] += 1
        groups.setdefault((lead, times[lead, file.path]), []).append(file)
    for (cause, _), files in sorted(groups.items(), key=lambda group: -group[0][1]):
        if not any(contents.is_kept(file.content) for file in files):
            continue
        if call := cause.call:
            agents = (registry.get(store, key) for key in cause.agents)
            caller = " or ".join(registry.label(each) if each else "the user" for each in agents)
            # With activity off, a call has no summary, and no command may outlast it.
            command = (call.command or call.summary) if call.summary else call.tool
            losses.add(store, files, call.agent, caller, command, call.number, top)
        else:
            losses.add(store, files, None, "unknown", "", None, top)


def _occasion(cause: Cause) -> object:
    return cause.call and (cause.call.number if cause.call.is_shell else cause.call.agent)


def announce(store: Store, top: str, known: Mapping[str, File], now: float) -> None:
    """Settle the losses whose calls have ended."""
    running = "SELECT 1 FROM tool_calls WHERE number = call AND ended_at IS NULL AND task IS NULL"
    for copy in losses.copies(store, now, f"untold = ? AND NOT EXISTS ({running})", top):
        files = losses.files(store, "loss = ?", copy.id)
        still_lost = [each for each in files if not _is_back(each, known.get(each.path))]
        losses.settle(store, copy.id, still_lost)
        if copy.agent and any(each.victims for each in still_lost):
            _tell(store, copy, still_lost, now)


def _is_back(lost: LostFile, file: File | None) -> bool:
    is_same = file is not None and file.content == lost.content
    return is_same and tables.is_same_kind(file.mode if file else 0, lost.mode)


def _tell(store: Store, copy: RescueCopy, files: Sequence[LostFile], now: float) -> None:
    owners, caller = Owners(store), registry.get(store, copy.agent or "")
    tool = store.value(_TOOL, copy.id)
    command = safe_name(tool) if tool else f"`{one_line(outline(copy.command), 80)}`"
    # A subagent is often started in order to rewrite its parent's file.
    spared = (copy.agent, tool and caller and (caller.parent or caller.session_id))
    way_back = f"`agentstate rescue {copy.id}` brings it back."
    did = "may have removed" if " or " in copy.caller else "removed"
    whose, told = copy.caller.removesuffix(" or the user"), []
    for key in dict.fromkeys(key for each in files for key in each.victims):
        paths = first_few(
            [one_line(each.path, 100) for each in files if key in each.victims], _SHOWN
        )
        victim = owners.of(key)
        text = f"{whose}'s {command} {did} your uncommitted work in {paths}. {way_back}"
        if key == NOBODY:
            warnings.add(store, caller.session_id if caller else warnings.ANY_SESSION, text, now)
            told.append(f"the user ({paths})")
        elif victim and victim.is_running and victim.key not in spared:
            notify(store, [victim.key], text, now + DAY, now)
            told.append(f"{registry.label(victim)} ({paths})")
    if told:
        what = f"{command} {did} uncommitted work of {' and '.join(told)}."
        history.note(store, "lost", now, copy.agent, None, f"{what} Rescue id: {copy.id}")
        if caller and caller.is_running:
            notify(store, [caller.key], f"Your {what} {way_back}", now + DAY, now)
