"""Switching Claude Code between script hooks and the worker."""

import os
import shutil

from agentstate.base.errors import InputError
from agentstate.clients.claude import mod
from agentstate.clients.claude.sessions import WORKER_VARIABLE
from agentstate.install import discovery, user_files
from agentstate.install.discovery import Place
from agentstate.install.settings_file import SettingsFile
from agentstate.settings import Settings

OFFER = (
    "Add --worker to make tool calls faster, and to have holds stop a call that waits for your"
    " approval."
)


def check_version(settings: Settings, place: Place) -> None:
    """Refuse a client that is not there to be tried, or that came before mods."""
    if not place.can_have_worker:
        raise InputError(
            "--worker is for your own Claude Code settings, and then serves every project:"
            " leave out --client and --scope"
        )
    if not (program := discovery.program(settings, place.client)):
        raise InputError("`claude` is not on PATH, so --worker cannot check that it loads the mod")
    if program.version and program.version < mod.OLDEST:
        raise InputError(
            f"{program.path} is version {program.version_text}, which has no mods, so nothing was"
            " installed: update Claude Code, or leave out --worker"
        )


def is_worth_offering(settings: Settings, place: Place) -> bool:
    if place.has_worker or not place.can_have_worker:
        return False
    program = discovery.program(settings, place.client)
    return program is not None and program.version >= mod.OLDEST


def note_in(file: SettingsFile, place: Place) -> None:
    """The settings say that they count on the mod, so a copy of them can tell that it is absent."""
    if place.can_have_worker:
        file.set_flag(WORKER_VARIABLE, is_on=place.has_worker)


def remove(settings: Settings, place: Place) -> None:
    directory = mod.directory(place.path(settings))
    if place.can_have_worker and os.path.isdir(directory):
        (os.unlink if os.path.islink(directory) else shutil.rmtree)(directory)
        user_files.remove_empty([os.path.dirname(directory)])
