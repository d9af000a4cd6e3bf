"""What `install` and `uninstall` do."""

import json
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentstate import clients
from agentstate.base.errors import InputError
from agentstate.broadcasts import hold_copy
from agentstate.clients.claude.sessions import ALONE, RELOAD_SECONDS
from agentstate.install import discovery, launcher, user_files, worker
from agentstate.install.discovery import Place
from agentstate.install.settings_file import SettingsFile
from agentstate.install.user_files import Additions
from agentstate.settings import Settings
from agentstate.store.connection import FILE_NAME, Store
from agentstate.transfer import variables


def prepare_home(settings: Settings) -> None:
    # The script is written first, so that no hook runs an older package on an upgraded database.
    launcher.write_script(settings.home)
    _make_private(settings)
    with Store(settings.home) as store:
        store.open()
        hold_copy.refresh(store)


def _make_private(settings: Settings) -> None:
    """A home that was made by hand, or restored from a backup, may be open to other users."""
    home = Path(settings.home).resolve()
    if home.stat().st_mode & stat.S_ISVTX or Path(settings.expand("~")).is_relative_to(home):
        paths = list(home.glob(f"{FILE_NAME}*"))  # The directory is not ours alone to close.
    else:
        paths = [home, *home.iterdir()]
    for path in paths:
        with suppress(OSError):  # `doctor` reports a file that is another user's.
            if (mode := path.lstat().st_mode) & 0o077 and not stat.S_ISLNK(mode):
                path.chmod(stat.S_IMODE(mode) & ~0o077)
                paths += path.iterdir() if stat.S_ISDIR(mode) else ()


def check_version(settings: Settings, place: Place) -> list[str]:
    """Refuse a client that the hooks would harm. Returns what to tell the user, a line each."""
    declared = place.setup
    if not declared.oldest:
        return []
    needs = f"{declared.title} {'.'.join(map(str, declared.oldest))} or later"
    program = discovery.program(settings, place.client)
    if not (program and program.version):
        why = f"{program.path} gave no version" if program else f"`{place.client}` is not on PATH"
        return [f"These hooks need {needs}. That was not checked, since {why}."]
    found = f"{program.path} is version {program.version_text}"
    if program.is_too_new(declared):
        raise InputError(f"{found}, which cannot run our plugin, so nothing was installed")
    if program.version >= declared.oldest:
        return []
    if place.scope == "project":
        return [f"{found}. A project's hooks do it no harm, but need {needs} to work in full."]
    raise InputError(
        f"{found}, which {declared.too_old(program.version)}, so nothing was installed:"
        f" update to {needs}"
    )


def install(
    settings: Settings, place: Place, *, permissions: bool | None, dry_run: bool
) -> SettingsFile:
    """Returns the file as it now is or, in a dry run, would be. None leaves permissions alone."""
    file = _edited(settings, place, permissions)
    # A file that must be refused is refused before anything is made.
    file.check_writable(
        f"put what {place.command('install --print')} prints where the file is made"
    )
    if dry_run:
        return file
    prepare_home(settings)
    with user_files.locked(settings.home):
        was = place.as_installed(place.file(settings))
        running = worker.running_sessions(settings, place) if place.worker or was.worker else []
        plugin = _changed(place.plugin_files(settings))
        place = worker.staged(place, running, is_mod_new=bool(plugin))
        file = _edited(settings, place, permissions)
        if running and was.worker == ALONE != place.worker:
            # Sessions must have their script hooks back before their mod changes under them.
            file.save(settings.home, is_installed=True)
            time.sleep(RELOAD_SECONDS)
            _write(plugin)
        else:
            _write(plugin)
            file.save(settings.home, is_installed=True)
        if not place.worker:
            worker.remove(settings, place)
        for path, text in _changed(companions(settings, place)).items():
            if user_files.is_writable(path):
                user_files.write(path, text)
    return file


def _edited(settings: Settings, place: Place, permissions: bool | None) -> SettingsFile:
    file = place.file(settings)
    if not (file.our_hooks() or place.runner_hooks(settings, file)):
        file.additions = Additions()  # The file was replaced, so its record is out of date.
    file.additions.place = [place.client, place.scope, place.project]
    file.additions.names = sorted({*file.additions.names, file.path})
    file.additions.declines_worker = place.declines_worker
    worker.set_hooks(settings, place, file)
    if permissions is not None:
        file.set_permissions(place.setup.permissions if permissions else ())
    return file


def _changed(texts: dict[str, str]) -> dict[str, str]:
    """The texts that differ from their files. Any write makes running sessions reload a plugin."""
    return {
        path: text
        for path, text in texts.items()
        if not os.path.isfile(path) or Path(path).read_bytes() != os.fsencode(text)
    }


def _write(texts: dict[str, str]) -> None:
    for path, text in texts.items():
        user_files.write(path, text)


def to_paste(settings: Settings, place: Place, *, permissions: bool) -> dict[str, Any]:
    """What `install` would add to an empty file."""
    if place.plugin_files(settings) and place.setup.plugin_runs_hooks:
        raise InputError(
            f"{place.setup.title} needs a plugin of several files, so there is nothing to paste:"
            " install with --scope project in an empty directory, and copy what that writes"
        )
    hooks = place.all_hooks(settings)
    allowed = {"permissions": {"allow": list(place.setup.permissions)}} if permissions else {}
    return {"hooks": hooks, **allowed}


def companions(settings: Settings, place: Place) -> dict[str, str]:
    """The text of each file that goes with a place's hooks and is wholly ours."""
    files = place.setup.companions(place.launcher, place.project)
    texts = {
        path: data if isinstance(data, str) else f"{json.dumps(data, indent=2)}\n"
        for path, data in files.items()
    }
    texts |= place.plugin_files(settings)
    if place.scope == "user":  # With this copy the hooks outlive a deleted home.
        directory = place.setup.directory(settings.environ)
        texts[os.path.join(directory, launcher.SCRIPT_NAME)] = launcher.script()
    return texts


def advice(settings: Settings, place: Place, file: SettingsFile) -> Iterator[str]:
    """What to tell the user after installing, a line each."""
    if rules := [rule for rule in place.setup.permissions if rule in file.allowed()]:
        yield (
            f"Agents need not ask you before {', '.join(rules)}."
            + " Use --no-permissions to have them ask." * bool(file.additions.rules)
        )
    elif place.setup.permissions:
        yield "Add --permissions to let agents run `agentstate ack`, `show` and `reply` unasked."
    if served := dict.fromkeys(event for event, _ in place.runner_hooks(settings, file)):
        yield f"Your own Runner hook is left to serve {', '.join(served)}."
    if place.scope == "project":
        yield f"Commit {' and '.join(map(os.path.relpath, _to_commit(settings, place)))}."
        if not place.setup.searches_upward:
            yield (
                f"Only sessions started in {place.project} itself load them, not those in a"
                f" subdirectory. {Place(place.client).command('install')} covers all of yours."
            )
    yield from worker.advice(place.as_installed(file), file)
    if place.setup.note:
        yield place.setup.note


def _to_commit(settings: Settings, place: Place) -> list[str]:
    if plugin := place.plugin_files(settings):
        return [os.path.commonpath(list(plugin))]
    others = {os.path.dirname(os.path.dirname(path)) for path in companions(settings, place)}
    return [place.path(settings), *others]


def clients_here(settings: Settings) -> list[str]:
    """The clients whose program is on this machine, or that have run on it."""
    return [
        name
        for name in clients.NAMES
        if os.path.isdir(Place(name).setup.directory(settings.environ))
        or discovery.executable(settings, name)
    ]


def other_clients(settings: Settings, place: Place) -> Iterator[str]:
    """A line for each other client on this machine that has no hooks yet."""
    for other in (Place(name) for name in clients_here(settings) if name != place.client):
        if not other.mentions_us(settings):
            yield f"{other.setup.title} is on this machine too: run {other.command('install')}."


def turn_on_rule_packs(settings: Settings) -> None:
    variables.save(settings.home, {"AGENTSTATE_GUARD_DEFAULTS": "true"})
