"""Keeping what a call is about to destroy, and telling what could not be kept."""

import os
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from agentstate.base.errors import AgentStateError, StoreBusyError
from agentstate.events import Agent
from agentstate.git.run import Git
from agentstate.git.status import Listing
from agentstate.journal import contents, locking, looks, queue, retention, tables
from agentstate.journal.exclusions import Exclusions
from agentstate.journal.generated import is_generated
from agentstate.journal.owners import Owners
from agentstate.journal.queue import Sighting
from agentstate.journal.reading import FileReader
from agentstate.journal.survey import MAX_FILES, Survey
from agentstate.journal.tables import File
from agentstate.settings import Settings
from agentstate.store.connection import Store

_MOST_QUEUED = 32 << 20


class Stake(NamedTuple):
    """What a call may destroy in one checkout."""

    top: str
    paths: Collection[str]
    """Files, and directories with all that is in them."""
    is_whole: bool
    """It may reach other files too."""
    caller: Agent
    judged_at: float
    listed: Listing | None
    """The status that the guards took."""


def keep(store: Store, settings: Settings, stake: Stake, patience: float) -> dict[str, str]:
    """Returns the files that could not be kept, each with the reason."""
    try:
        missing = _try(store, settings, stake, patience)
        needed = sum(file.size for file in missing)
        if missing and needed <= settings.rescue_max_bytes:
            retention.tidy_if_due(store, settings, time.time(), needed)
            missing = _try(store, settings, stake, patience)
        theirs = [file for file in missing if not _is_own_output(store, settings, stake, file)]
    except (OSError, AgentStateError) as error:
        files = list(_uncommitted(settings, stake))
        if isinstance(error, StoreBusyError) and _was_queued(store, settings, stake, files):
            return {}
        why = f"the journal failed ({getattr(error, 'strerror', None) or error})"
        return {os.path.join(stake.top, each.path): why for each in files}
    paths = {os.path.join(stake.top, file.path): file.size for file in theirs}
    return {path: _why(store, settings, path, size) for path, size in paths.items()}


def _try(store: Store, settings: Settings, stake: Stake, patience: float) -> list[File]:
    known = tables.checkout(store, stake.top)
    is_stale = stake.is_whole and not (known and known.looked_at >= stake.judged_at)
    with locking.checkout(store, stake.top, patience):
        reach = queue.WHOLE if is_stale else queue.NAMED
        found = looks.look_under_lock(
            store, settings, stake.top, reach, stake.paths, listed=stake.listed
        )
    if found and found.trouble:
        raise AgentStateError(found.trouble)
    exclusions = Exclusions(settings, stake.top)
    scope = Survey(Git(stake.top, settings.environ), stake.paths, False, True)
    return [
        file
        for path, file in tables.files(store, stake.top).items()
        if file.content
        and scope.covers(path)
        and not (file.is_as_committed or file.content.startswith(tables.SHREDDED))
        and not (contents.exists(store.home, file.content) or exclusions.covers(path))
        and not is_generated(path, is_ignored=file.status == tables.IGNORED)
    ]


def _was_queued(store: Store, settings: Settings, stake: Stake, files: list[Sighting]) -> bool:
    """The queue needs neither the database nor a lock."""
    room = min(settings.rescue_max_bytes, _MOST_QUEUED, contents.free_on_disk(store.home))
    if is_small := sum(each.size for each in files) <= room:
        queue.add(store.home, stake.top, queue.WHOLE, files, room=room, is_only_copy=True)
    return is_small


def _is_own_output(store: Store, settings: Settings, stake: Stake, file: File) -> bool:
    """Whether only the calling session's commands can have made it."""
    versions = FileReader(store, Git(stake.top, settings.environ)).changes(file.steps.split())
    owners = Owners(store)
    makers = [owners.of(key) for each in versions for key in each.agents if key]
    by_commands = all(each.agents and each.evidence != tables.EDIT for each in versions)
    is_made = bool(versions) and not versions[0].before and by_commands
    return is_made and all(each and each.terminal == stake.caller.terminal for each in makers)


def has_only_copy(store: Store, git: Git, caller: Agent) -> bool:
    """Whether a repository has unpushed commits, and no command of the caller's session made it."""
    own = "SELECT 1 FROM tool_calls WHERE terminal = ? AND ? BETWEEN started_at - 0.01 AND ended_at"
    try:
        made_at = min(each.lstat().st_mtime for each in Path(git.top, ".git").iterdir())
        if store.value(f"{own} AND is_shell AND may_write", caller.terminal, made_at):
            return False
        tips = ("--ignore-missing", "HEAD", "--branches")
        return bool(git.run("rev-list", "-1", *tips, "--not", "--remotes", "--"))
    except (OSError, ValueError, AgentStateError):
        return False


def _why(store: Store, settings: Settings, path: str, size: int) -> str:
    if not (os.path.islink(path) or os.access(path, os.R_OK)):
        return "it cannot be read"
    if size > contents.free_on_disk(store.home):
        return "the disk is nearly full"
    if size > settings.journal_max_bytes - contents.used(store):
        return "the journal is at AGENTSTATE_JOURNAL_MAX_BYTES"
    return "it is more than AGENTSTATE_RESCUE_MAX_BYTES, or than can be copied in time"


def predict(store: Store, settings: Settings, stake: Stake) -> dict[str, str]:
    """What `keep` would return, going by sizes alone. Nothing is written."""
    room = min(settings.rescue_max_bytes, settings.journal_max_bytes)
    known = tables.files(store, stake.top)
    lost = {}
    for seen in sorted(_uncommitted(settings, stake), key=lambda each: each.size):
        file, path, size = known.get(seen.path), os.path.join(stake.top, seen.path), seen.size
        is_safe = file and (
            contents.exists(store.home, file.content)
            or _is_own_output(store, settings, stake, file)
        )
        if not is_safe and (room := room - size) < 0:
            lost[path] = _why(store, settings, path, size)
    return lost


def _uncommitted(settings: Settings, stake: Stake) -> Iterator[Sighting]:
    """Each file at stake that is worth keeping. This needs nothing of the home."""
    found = Survey(Git(stake.top, settings.environ), stake.paths, False, True)
    exclusions = Exclusions(settings, stake.top)
    try:
        if stake.paths:
            found.read(but_for=settings.home)
    except AgentStateError:
        return  # The guards have told the person that git fails.
    for path in list(found.entries)[: MAX_FILES + 1]:
        if not exclusions.covers(path) and (seen := queue.sight(stake.top, path)).stamp:
            yield seen
