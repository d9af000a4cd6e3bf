"""What `install` and `uninstall` do."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import dotenv
from filelock import FileLock

from agentstate.base.errors import InputError
from agentstate.base.files import read_text, write_atomically
from agentstate.clients import setup
from agentstate.git.checkout import git_directory
from agentstate.hook.handlers.extensions import time_needed
from agentstate.install import launcher
from agentstate.install.settings_file import SettingsFile
from agentstate.settings import Settings
from agentstate.store.connection import Store

SCOPES = ("user", "project", "local")
PERMISSIONS = ("Bash(agentstate ack *)", "Bash(agentstate show *)")


@dataclass(frozen=True)
class Place:
    """One settings file of one client."""

    client: str = "claude"
    scope: str = "user"
    project: str = field(default_factory=lambda: checkout_of(os.getcwd()))

    @property
    def setup(self) -> setup.Setup:
        return setup.load(self.client)

    @property
    def is_users_own(self) -> bool:
        """Whether the manifesto is kept beside this file."""
        return self.scope == "user" and self.setup.has_manifesto

    def path(self, settings: Settings) -> str:
        if self.scope not in self.setup.scopes:
            others = " or ".join(f"--scope {scope}" for scope in self.setup.scopes)
            raise InputError(f"{self.client} has no {self.scope} scope: use {others}")
        return self.setup.settings_path(self.scope, self.project, settings.environ)

    def file(self, settings: Settings) -> SettingsFile:
        return SettingsFile(self.path(settings))

    def wanted_hooks(self, settings: Settings) -> dict[str, object]:
        form = launcher.portable if self.scope == "project" else launcher.personal
        return self.setup.hook_groups(form(self.client), time_needed(settings, self.project))

    def command(self, verb: str) -> str:
        client = "" if self.client == Place.client else f" --client {self.client}"
        scope = "" if self.scope == Place.scope else f" --scope {self.scope}"
        return f"`agentstate {verb}{client}{scope}`"


def checkout_of(directory: str) -> str:
    found = git_directory(directory)
    return found[0] if found else directory


def prepare_home(settings: Settings) -> None:
    with Store(settings.home) as store:
        store.open()
    launcher.write_script(settings.home)


def install(settings: Settings, place: Place, *, permissions: bool, dry_run: bool) -> SettingsFile:
    """Returns the file as it now is or, in a dry run, would be."""

    def edited() -> SettingsFile:
        file = place.file(settings)
        file.set_hooks(place.wanted_hooks(settings))
        if permissions:
            file.set_permissions(PERMISSIONS, allowed=True)
        return file

    file = edited()  # A file that must be refused is refused before anything is made.
    if not dry_run:
        prepare_home(settings)
        with FileLock(settings.path("install.lock")):
            file = edited()
            file.save()
    return file


def uninstall(settings: Settings, place: Place, *, dry_run: bool) -> SettingsFile:
    """The home and its database stay."""
    file = place.file(settings)
    file.set_hooks({})
    file.set_permissions(PERMISSIONS, allowed=False)
    if not dry_run:
        file.save()
    return file


def set_variable(settings: Settings, name: str, value: str) -> None:
    """Set one variable in `.env`, and keep the file's other lines."""
    path = settings.path(".env")
    with TemporaryDirectory() as scratch:
        # dotenv reads only UTF-8 and replaces a symlink, so it edits a copy.
        copy = Path(scratch, ".env")
        copy.write_text(read_text(path) if os.path.exists(path) else "", encoding="utf-8")
        for key in [key for key in dotenv.dotenv_values(copy) if key.upper() == name] or [name]:
            dotenv.set_key(copy, key, value, quote_mode="never")
        write_atomically(path, copy.read_bytes())
