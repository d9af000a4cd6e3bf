"""What `uninstall` does."""

import os
from contextlib import suppress
from dataclasses import dataclass, field

from agentstate import clients
from agentstate.base.errors import InputError
from agentstate.clients.claude.sessions import WORKER_VARIABLE
from agentstate.install import discovery, installing, manifesto, mcp, user_files, worker
from agentstate.install.discovery import Place
from agentstate.install.settings_file import SettingsFile
from agentstate.settings import Settings


@dataclass
class Removal:
    changed: list[str] = field(default_factory=list)
    remaining: list[str] = field(default_factory=list)
    """The settings files that still have our hooks, and the plugin's name if it is enabled."""
    notes: list[str] = field(default_factory=list)
    has_failed: bool = False


def remove(settings: Settings, first: Place, *, everywhere: bool, dry_run: bool) -> Removal:
    """Uninstall from `first`, or from `everywhere`, where one bad file does not stop the rest."""
    done, others = Removal(), _installed_places(settings)
    others.pop(_identity(first.path(settings)), None)
    for place, its_settings in [(first, settings), *(others.values() if everywhere else ())]:
        try:
            _remove_from(its_settings, place, done, dry_run=dry_run)
        except InputError as error:
            if not everywhere:
                raise
            done.notes.append(str(error))
            done.remaining.append(place.path(its_settings))
            done.has_failed = True
    for place, its_settings in () if everywhere else others.values():
        path, variable = place.path(its_settings), place.setup.directory_variable
        where = "" if place.scope == "user" else f" in {place.project}"
        if path != place.path(settings):
            where = f" with the {variable} that it was installed with"
        done.remaining.append(path)
        done.notes.append(
            f"The hooks are still in {path}: run {place.command('uninstall')}{where}, or"
            " `agentstate uninstall --all`."
        )
    for client in clients.NAMES:
        if name := discovery.plugin(settings, client, settings.cwd):
            done.remaining.append(name)
            done.notes.append(
                f"The plugin is still enabled: run `{client} plugin uninstall {name}`."
            )
    return done


def _remove_from(settings: Settings, place: Place, done: Removal, *, dry_run: bool) -> None:
    file = uninstall(settings, place, dry_run=dry_run)
    if file.has_changed:
        done.changed.append(file.path)
        if kept := [rule for rule in place.setup.permissions if rule in file.allowed()]:
            done.notes.append(
                f"Left {', '.join(kept)}: there is no record that `install` added that."
            )
    if place.runner_hooks(settings, file):
        done.notes.append(f"Your own Runner hook is still in {file.path}.")
    if place.setup.has_extras:
        done.notes += mcp.uninstall(settings, place, dry_run=dry_run)
        if place.scope == "user":
            done.notes += manifesto.uninstall(settings, dry_run=dry_run)


def uninstall(settings: Settings, place: Place, *, dry_run: bool) -> SettingsFile:
    """The home and its database stay."""
    with user_files.locked(settings.home):
        file = place.file(settings)
        file.set_permissions(())
        file.set_hooks({})
        if place.can_have_worker:
            file.set_variable(WORKER_VARIABLE, "")
        file.check_writable("take the hooks out where the file is made")
        if not dry_run:
            top = os.path.dirname(file.path)
            for path in installing.companions(settings, place):
                with suppress(OSError):
                    os.unlink(path)
                    above = user_files.lineage(os.path.dirname(path))
                    user_files.remove_empty([each for each in above if len(each) > len(top)])
            worker.remove(settings, place)
            file.save(settings.home, is_installed=False)
    return file


def _installed_places(settings: Settings) -> dict[tuple[str, str], tuple[Place, Settings]]:
    """Wherever our hooks are, among the files that apply here and those that `install` edited.

    Each place comes with the settings under which it names that file.
    """
    candidates = [
        (place, settings)
        for client in clients.NAMES
        for place in discovery.existing_places(settings, client, settings.cwd)
    ]
    for real_path, record in user_files.read_ledger(settings.home).items():
        for path in (record.names or [real_path]) if record.place else ():
            place = Place(*record.place)
            candidates.append((place, _settings_for(place, path, settings)))
    return {
        _identity(place.path(its_settings)): (place, its_settings)
        for place, its_settings in reversed(candidates)
        if place.mentions_us(its_settings)
    }


def _settings_for(place: Place, path: str, settings: Settings) -> Settings:
    """The settings with the client's directory moved to where that file is."""
    if place.scope != "user" or _identity(place.path(settings)) == _identity(path):
        return settings
    variable = place.setup.directory_variable

    def moved_to(directory: str) -> Settings:
        return Settings(settings.home, {**settings.environ, variable: directory}, settings.cwd)

    if _identity(place.path(default := moved_to(""))) == _identity(path):
        return default  # Claude Code keeps its MCP servers elsewhere once the variable is set.
    return moved_to(path.removesuffix(place.path(moved_to(os.sep))))


def _identity(path: str) -> tuple[str, str]:
    """A linked settings file is not followed, since each directory has files of ours beside it."""
    directory, name = os.path.split(path)
    return os.path.realpath(directory), name
