"""Moving Claude Code between script hooks and the worker, with no session left unguarded.

A running session rereads its settings by itself, but loads a mod only when it is told to. So the
script hooks for each call stay beside the mod until every session has a worker, and come back for
a session that starts without one. The settings say which it is, in `sessions.WORKER_VARIABLE`.
"""

import os
import shutil
from collections.abc import Callable
from dataclasses import replace

import psutil

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.clients.claude import mod
from agentstate.clients.claude.sessions import ALONE, BESIDE, JOINING, WORKER_VARIABLE
from agentstate.install import discovery, sessions, user_files
from agentstate.install.discovery import Place
from agentstate.install.settings_file import SettingsFile
from agentstate.settings import Settings
from agentstate.store.connection import FILE_NAME, Store

Trial = Callable[[], tuple[bool | None, str]]
"""Tries the mod. Returns whether it stopped a held call (None if untried), and why it did not."""


def choose(
    settings: Settings, place: Place, is_wanted: bool | None, trial: Trial
) -> tuple[Place, list[str]]:
    """The place as it is to be installed, and what to tell the user. None asks for the default."""
    if not place.can_have_worker:
        if is_wanted:
            raise InputError(
                "--worker is for your own Claude Code settings, and then serves every project:"
                " leave out --client and --scope"
            )
        return place, []
    file = place.file(settings)
    if is_wanted is False or (is_wanted is None and file.additions.declines_worker):
        return replace(place, declines_worker=True), []
    program, was = discovery.program(settings, place.client), place.as_installed(file)
    works: bool | None
    if not (was.worker or user_files.is_writable(file.path)):
        works, why = False, f"{file.path} is read-only"  # No session could get its scripts back.
    elif not program:
        works, why = None, "`claude` is not on PATH"
    elif program.version and program.version < mod.OLDEST:
        works, why = False, f"{program.path} is version {program.version_text}, which has no mods"
    else:
        works, why = trial()
    if works:
        return replace(place, worker=ALONE), []
    if works is None and (was.worker or (is_wanted and program)):
        return replace(place, worker=ALONE), [f"The worker's mod was not tried, since {why}."]
    if is_wanted:
        raise InputError(f"{why}, so nothing was installed: leave out --worker, for script hooks")
    return place, [f"Script hooks serve tool calls, and not the faster worker, since {why}."]


def running_sessions(settings: Settings, place: Place) -> list[psutil.Process]:
    if not place.can_have_worker:
        return []
    known = []
    if os.path.exists(settings.path(FILE_NAME)):
        with Store(settings.home) as store:
            known = store.column(
                "SELECT pid FROM conversations"
                f" WHERE client = 'claude' AND host IS NULL AND {registry.RUNNING}"
            )
    return [process for process, _ in sessions.running(settings, place.client, known)]


def staged(place: Place, running: list[psutil.Process], *, is_mod_new: bool) -> Place:
    """The place, with its script hooks kept if a running session could need them."""
    if place.worker not in (ALONE, JOINING):
        return place
    is_ready = all(not is_mod_new and sessions.has_worker(each) for each in running)
    return replace(place, worker=ALONE if is_ready else JOINING)


def finish_joining(caller: int) -> None:
    """Take the script hooks out if every session has a worker by now.

    `caller` is the client whose hook started this. It has the mod, but may be exiting already.
    """
    settings = Settings.of_process()
    with user_files.locked(settings.home):
        if (place := _installed(settings)).worker == JOINING:
            others = [each for each in running_sessions(settings, place) if each.pid != caller]
            _save(settings, staged(place, others, is_mod_new=False))


def bring_scripts_back(settings: Settings) -> None:
    """Put the script hooks beside the mod, for a session that could not load it."""
    with user_files.locked(settings.home):
        if (place := _installed(settings)).worker == ALONE:
            _save(settings, replace(place, worker=BESIDE))


def _installed(settings: Settings) -> Place:
    """The user's place, with the project whose handlers its hooks were made for."""
    file = Place().file(settings)
    return Place(*file.additions.place).as_installed(file)


def _save(settings: Settings, place: Place) -> None:
    file = place.file(settings)
    set_hooks(settings, place, file)
    file.save(settings.home, is_installed=True)


def set_hooks(settings: Settings, place: Place, file: SettingsFile) -> None:
    """Give the file the hooks that the place wants, and say in it how they stand to the mod."""
    file.set_hooks(place.wanted_hooks(settings, file))
    if place.can_have_worker:
        file.set_variable(WORKER_VARIABLE, place.worker)


def remove(settings: Settings, place: Place) -> None:
    directory = mod.directory(place.path(settings))
    if place.can_have_worker and os.path.isdir(directory):
        (os.unlink if os.path.islink(directory) else shutil.rmtree)(directory)
        user_files.remove_empty([os.path.dirname(directory)])


def advice(place: Place, file: SettingsFile) -> list[str]:
    if not place.worker:
        return []
    lines = [f"A worker serves tool calls, through the mod in {mod.directory(file.path)}."]
    if place.worker == JOINING:
        lines.append(
            "Sessions that are running keep script hooks, until they restart or you type"
            " /reload-plugins in them."
        )
    return lines
