"""Whether our hooks are installed, once, wherever they are needed, and can still start."""

import glob
import os
import shlex
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agentstate import clients
from agentstate.base.errors import InputError
from agentstate.base.files import read_text, shipped
from agentstate.doctor import client_settings
from agentstate.doctor.context import DoctorContext, Problem
from agentstate.install import installing, launcher
from agentstate.install.installing import Place
from agentstate.install.settings_file import SettingsFile, hooks_in, is_ours
from agentstate.settings import Settings

_OPTIONS = ("matcher", "if", "async", "asyncRewake")
"""What changes when a hook runs, or whether its reply counts."""


@dataclass(frozen=True)
class Installation:
    place: Place
    path: str
    hooks: list[tuple[str, dict[str, Any]]]
    """Ours, by the client's name for the event, each with its group's matcher."""
    is_plugin: bool = False

    @property
    def label(self) -> str:
        return "the agentstate plugin" if self.is_plugin else self.path

    def command(self, verb: str) -> str:
        client = "" if self.place.client == "claude" else f" --client {self.place.client}"
        scope = "" if self.place.scope == "user" else f" --scope {self.place.scope}"
        return f"`agentstate {verb}{client}{scope}`"

    def finding(self, settings: Settings, problem: str) -> Problem:
        """One that installing again cures. A project's shared file is left for its owner."""

        def reinstall() -> str:
            installing.install(settings, self.place, permissions=False, dry_run=False)
            return f"Installed the hooks again in {self.path}"

        is_personal = not self.is_plugin and self.place.scope != "project"
        remedy = f"Run {self.command('install')}, then restart the client."
        return Problem(problem, remedy, reinstall if is_personal else None)


def find(context: DoctorContext) -> list[Installation]:
    """Every installation that applies here. The plugin stands aside for any other."""
    files = client_settings.readable(context)
    found = [
        Installation(place, file.path, hooks)
        for place, file in files
        if (hooks := [(event, hook) for event, hook in file.hooks() if is_ours(hook)])
    ]
    in_settings = any(each.place.client == "claude" for each in found)
    if not in_settings and "agentstate" in client_settings.plugins(files):
        file = SettingsFile(os.path.join(shipped("hooks"), "hooks.json"))
        place = Place(project=installing.checkout_of(context.cwd))
        found.append(Installation(place, file.path, list(file.hooks()), is_plugin=True))
    return found


def hooks(context: DoctorContext) -> Iterator[Problem]:
    yield from client_settings.faults(context)
    yield from coverage(context)
    by_client = defaultdict(list)
    for each in find(context):
        by_client[each.place.client].append(each)
        counts = Counter(event for event, _ in each.hooks)
        if twice := [event for event, number in counts.items() if number > 1]:
            problem = f"{each.label} has more than one of our hooks for {', '.join(twice)}"
            yield each.finding(context.settings, problem)
    for several in by_client.values():
        if several[1:]:
            paths = " and ".join(each.path for each in several)
            yield Problem(
                f"The hooks are installed more than once: in {paths}",
                f"Keep one: run {' or '.join(each.command('uninstall') for each in several)}.",
            )


def coverage(context: DoctorContext) -> Iterator[Problem]:
    """Whether each event that is needed has a hook, with time enough for the user's handlers."""
    installations = find(context)
    if not installations:
        problem = f"The hooks are not installed for any of {', '.join(clients.NAMES)}"
        yield Problem(problem, "Run `agentstate install`.")
    for each in installations:
        groups = each.place.wanted_hooks(context.settings)
        wanted = dict(hooks_in({event: [group] for event, group in groups.items()}))
        present = dict(each.hooks)
        faults = defaultdict(list)
        for event, hook in wanted.items():
            if fault := _shortfall(present.get(event), hook):
                faults[fault].append(event)
        for fault, events in faults.items():
            yield each.finding(context.settings, f"{each.label} {fault} {', '.join(events)}")


def interpreter(context: DoctorContext) -> Iterator[Problem]:
    """A hook whose Python or package is gone fails silently, so that it blocks nobody."""
    for each in find(context):
        for words in dict.fromkeys(_words(hook) for _, hook in each.hooks):
            if each.is_plugin or any(launcher.SCRIPT_NAME in word for word in words):
                yield from _launcher_faults(context.settings)
            elif fault := _dead_part(words):
                yield each.finding(context.settings, f"The hooks in {each.label} {fault}")


def _shortfall(hook: dict[str, Any] | None, wanted: dict[str, Any]) -> str | None:
    if hook is None:
        return "has no hook for"
    for option in _OPTIONS:
        if (hook.get(option) or None) != (wanted.get(option) or None):
            return f'has a changed "{option}" on the hook for'
    timeout = hook.get("timeout")
    if isinstance(timeout, (int, float)) and timeout < wanted.get("timeout", 0):
        return "allows too little time for the handlers at"
    return None


def _words(hook: dict[str, Any]) -> tuple[str, ...]:
    command, arguments = str(hook.get("command")), hook.get("args")
    return (command, *map(str, arguments)) if isinstance(arguments, list) else _split(command)


def _split(script: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(script.removesuffix("; exit 0"), comments=True))
    except ValueError:
        return ()


def _dead_part(words: tuple[str, ...]) -> str | None:
    argv = words[words.index("exec") + 1 :] if "exec" in words else words
    if "-c" not in argv:
        return "are not in a form that `install` writes"
    if not shutil.which(argv[0]):
        return f"run {argv[0]}, which is gone or cannot be run"
    directories = [
        glob.escape(word).replace("python[*]", "python*") for word in argv[argv.index("-c") + 3 :]
    ]
    if not any(glob.glob(os.path.join(each, f"{launcher.MARKER}.py")) for each in directories):
        return "point to an agentstate package that is gone"
    return None


def _launcher_faults(settings: Settings) -> Iterator[Problem]:
    def rewrite() -> str:
        launcher.write_script(settings.home)
        return f"Wrote {path} again"

    path = settings.path(launcher.SCRIPT_NAME)
    try:
        fault = _dead_part(_split(read_text(path)))
    except (OSError, InputError):
        # The first hook writes the script, if it can find our command.
        if not os.path.exists(path) and shutil.which(
            "agentstate", path=settings.environ.get("PATH")
        ):
            return
        fault = "cannot start, since it is missing or unreadable"
    if fault:
        problem = f"The hooks that go through {path} {fault}"
        yield Problem(problem, "Run `agentstate doctor --fix`.", rewrite)
