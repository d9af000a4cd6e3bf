"""What `install` and `uninstall` do."""

import os
import re
from dataclasses import dataclass, field

from filelock import FileLock

from agentstate import clients
from agentstate.base.files import read_text, write_atomically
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
    def is_users_own(self) -> bool:
        """Whether this is Claude Code's user scope, beside which `CLAUDE.md` lies."""
        return (self.client, self.scope) == ("claude", "user")

    def file(self, settings: Settings) -> SettingsFile:
        client = clients.load(self.client)
        return SettingsFile(client.settings_path(self.scope, self.project, settings.environ))

    def wanted_hooks(self, settings: Settings) -> dict[str, object]:
        form = launcher.portable if self.scope == "project" else launcher.personal
        extra = time_needed(settings, self.project)
        return clients.load(self.client).hook_groups(form(self.client), extra)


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
    text = read_text(path) if os.path.exists(path) else ""
    line = f"{name}={value}"
    text, found = re.subn(rf"(?im)^[ \t]*(export[ \t]+)?{name}[ \t]*=.*$", lambda _: line, text)
    if not found:
        text = f"{text.rstrip()}\n{line}\n".lstrip("\n")
    write_atomically(path, text.encode())
