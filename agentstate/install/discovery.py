"""Finding the clients on this machine, and where our hooks are in their settings."""

import json
import os
import re
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from agentstate.base.errors import InputError
from agentstate.base.files import read_text
from agentstate.base.record import Record
from agentstate.clients import setup
from agentstate.clients.claude.sessions import WORKER_VARIABLE
from agentstate.clients.setup import Groups
from agentstate.extensions import process
from agentstate.extensions.declared import time_needed
from agentstate.extensions.result import Broken
from agentstate.git.checkout import project_of, top_of
from agentstate.install import launcher, user_files
from agentstate.install.settings_file import Hook, SettingsFile, is_ours
from agentstate.settings import Settings, working_directory

SCOPES = ("user", "project", "local")
_USUAL_DIRECTORIES = ("~/.local/bin", "~/.claude/local")
"""Where installers put a client that a shell may know only by an alias."""
_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)")
_VERSION_TIMEOUT = 30.0


@dataclass(frozen=True)
class Place:
    """One settings file of one client."""

    client: str = "claude"
    scope: str = "user"
    project: str = field(default_factory=lambda: checkout_of(working_directory()))
    worker: str = field(default="", kw_only=True)
    """How its script hooks stand to the worker's mod, or "" if it has no mod."""
    declines_worker: bool = field(default=False, kw_only=True)

    @property
    def setup(self) -> setup.Setup:
        return setup.load(self.client)

    @property
    def launcher(self) -> launcher.Launcher:
        return launcher.Launcher(self.client, self.scope == "project", self.worker)

    @property
    def can_have_worker(self) -> bool:
        """A mod has no local scope, and a committed one would not match colleagues' versions."""
        return (self.client, self.scope) == ("claude", "user")

    def as_installed(self, file: SettingsFile) -> "Place":
        worker = str(file.table("env").get(WORKER_VARIABLE, "")) if self.can_have_worker else ""
        return replace(self, worker=worker, declines_worker=file.additions.declines_worker)

    def path(self, settings: Settings) -> str:
        if self.scope not in self.setup.scopes:
            others = " or ".join(f"--scope {scope}" for scope in self.setup.scopes)
            raise InputError(f"{self.setup.title} has no {self.scope} scope: use {others}")
        return self.setup.settings_path(self.scope, self.project, settings.environ)

    def file(self, settings: Settings) -> SettingsFile:
        path = self.path(settings)
        additions = user_files.read_ledger(settings.home).get(os.path.realpath(path))
        return SettingsFile(path, additions, allows_comments=self.setup.allows_comments)

    def all_hooks(self, settings: Settings) -> Groups:
        return self.setup.hook_groups(self.launcher, time_needed(settings, self.project))

    def wanted_hooks(self, settings: Settings, file: SettingsFile) -> Groups:
        """An event that the user's own `Runner` serves needs no hook of ours."""
        groups, served = self.all_hooks(settings), self.served_by_runner(settings, file)
        return {event: each for event, each in groups.items() if event not in served}

    def plugin_files(self, settings: Settings, hooks_path: str | None = None) -> dict[str, str]:
        """The text of each plugin file by its path, which is beside `hooks_path` if given."""
        in_runner = self.served_by_runner(settings, self.file(settings)) if self.worker else ()
        handlers = setup.Handlers(time_needed(settings, self.project), in_runner)
        return self.setup.plugin_files(self.launcher, hooks_path or self.path(settings), handlers)

    def served_by_runner(self, settings: Settings, file: SettingsFile) -> set[str]:
        return {event for event, hook in self.runner_hooks(settings, file) if not hook["matcher"]}

    def runner_hooks(self, settings: Settings, file: SettingsFile) -> list[tuple[str, Hook]]:
        others = ((event, hook) for event, hook in file.hooks() if not is_ours(hook))
        return [pair for pair in others if _is_runner(pair[1], settings, self.project)]

    def mentions_us(self, settings: Settings) -> bool:
        """Whether the file has our hooks, even if it cannot be parsed."""
        with suppress(OSError, InputError):
            return launcher.MARKER in read_text(self.path(settings), user_files.MAX_BYTES)
        return False

    def is_loaded_in(self, cwd: str) -> bool:
        """Whether a client that is started there loads the file."""
        if self.scope == "user" or self.setup.searches_upward:
            return True
        directories = (cwd, project_of(cwd)) if self.scope == "local" else (cwd,)
        return any(os.path.samefile(self.project, each) for each in directories)

    def command(self, verb: str) -> str:
        client = "" if self.client == Place.client else f" --client {self.client}"
        scope = "" if self.scope == Place.scope else f" --scope {self.scope}"
        return f"`agentstate {verb}{client}{scope}`"


class Program(Record):
    """A client's executable."""

    path: str
    version: setup.Version
    """Empty if it would not say."""

    @property
    def version_text(self) -> str:
        return ".".join(map(str, self.version))

    def is_too_new(self, declared: setup.Setup) -> bool:
        return bool(declared.too_new) and self.version >= declared.too_new


def checkout_of(directory: str) -> str:
    return top_of(directory) or directory


def existing_places(settings: Settings, client: str, cwd: str) -> list[Place]:
    """A client's settings files that bear on this directory, each once. The last one wins."""
    top, scopes = checkout_of(cwd), setup.load(client).scopes
    places = [Place(client, scope, top) for scope in scopes]
    if "local" in scopes:  # The main checkout's local settings apply in its worktrees.
        places.insert(-1, Place(client, "local", project_of(cwd)))
    if not os.path.samefile(top, cwd):
        places += (Place(client, scope, cwd) for scope in scopes[1:])
    unique: dict[tuple[int, int], Place] = {}
    for place in places:
        with suppress(OSError):  # Files are compared by inode, since macOS ignores case.
            status = os.stat(place.path(settings))
            unique.setdefault((status.st_dev, status.st_ino), place)
    return list(unique.values())


def loaded_files(settings: Settings, client: str, cwd: str) -> dict[Place, SettingsFile]:
    files = {}
    for place in existing_places(settings, client, cwd):
        with suppress(InputError, OSError):
            if place.is_loaded_in(cwd):
                file = place.file(settings)
                files[place.as_installed(file)] = file
    return files


def situation(settings: Settings, client: str, cwd: str) -> setup.Situation:
    files = [
        setup.ClientFile(file.path, file.data, place.scope, file.our_positions())
        for place, file in loaded_files(settings, client, cwd).items()
    ]
    return setup.Situation(files, settings.environ, cwd, checkout_of(cwd))


def plugin(settings: Settings, client: str, cwd: str) -> str | None:
    """Our plugin's full name, if it is enabled."""
    return setup.load(client).plugins(situation(settings, client, cwd).files).get("agentstate")


def executable(settings: Settings, client: str) -> str | None:
    usual = map(settings.expand, _USUAL_DIRECTORIES)
    return shutil.which(client, path=os.pathsep.join((settings.environ.get("PATH", ""), *usual)))


def program(settings: Settings, client: str) -> Program | None:
    if not (path := executable(settings, client)):
        return None
    found = _VERSION.search(
        _packaged_version(path, client) or _printed_version(path, client, settings)
    )
    return Program(path, tuple(map(int, found.groups())) if found else ())


def _packaged_version(path: str, client: str) -> str | None:
    for directory in list(Path(path).resolve().parents)[:2]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            manifest = json.loads(read_text(str(directory / "package.json")))
            if manifest["name"] == setup.load(client).package:
                return str(manifest["version"])
    return None


def _printed_version(path: str, client: str, settings: Settings) -> str:
    """A client writes to its home even for this. A version manager's shim needs the real one."""
    with TemporaryDirectory(prefix="agentstate-") as scratch, suppress(Broken):
        argv, variable = [os.path.abspath(path), "--version"], setup.load(client).directory_variable
        environ = {**settings.environ, variable: scratch}
        return process.run(argv, b"", scratch, environ, _VERSION_TIMEOUT).stdout
    return ""


def _is_runner(hook: Hook, settings: Settings, project: str) -> bool:
    """Whether the command names a Python program that uses our `Runner`. It is read, never run."""

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return project if name.endswith("_PROJECT_DIR") else settings.environ.get(name, "")

    words = launcher.command_of(hook)
    try:
        words = words if "args" in hook else shlex.split(words[-1])
    except ValueError:
        return False
    for before, word in zip(("", *words), words, strict=False):
        name = f"{word.replace('.', '/')}.py" if before == "-m" else word
        path = settings.expand(re.sub(r"\$(?:(\w+)|\{(\w+)\})", value, name))
        with suppress(OSError, ValueError):
            text = read_text(os.path.join(project, path))
            if re.search(r"(?m)^\s*(from|import) agentstate\b", text) and "Runner(" in text:
                return True
    return False
