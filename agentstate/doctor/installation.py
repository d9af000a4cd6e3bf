"""Whether our hooks are installed wherever they are needed, can start, and are switched on."""

import glob
import os
import re
import shlex
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agentstate import clients
from agentstate.base.errors import InputError
from agentstate.base.files import read_text, shipped
from agentstate.clients import setup
from agentstate.doctor.context import DoctorContext, Problem
from agentstate.install import installing, launcher
from agentstate.install.installing import Place
from agentstate.install.settings_file import SettingsFile, hooks_in, is_ours
from agentstate.settings import Settings

_OPTIONS = ("matcher", "if", "async", "asyncRewake")
"""What changes when a hook runs, or whether its reply counts."""
_REPLACED = {
    "agentihooks": r"agentihooks|python[\d.]*['\"]? -m hooks\b(?!\.)",
    "block": r"protect[-_]directories",
    "spellbook": r"spellbook_hook|spellbook\.gates",
    "pact": r"pact-plugin",
}
"""By the name of its plugin, what gives away a tool's hook command."""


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

    def problem(self, settings: Settings, problem: str) -> Problem:
        """One that installing again fixes. A project's shared file is left for its owner."""

        def reinstall() -> str:
            installing.install(settings, self.place, permissions=False, dry_run=False)
            return f"Installed the hooks again in {self.path}"

        is_personal = not self.is_plugin and self.place.scope != "project"
        remedy = f"Run {self.place.command('install')}, then restart the client."
        return Problem(problem, remedy, reinstall if is_personal else None)


def find(context: DoctorContext) -> list[Installation]:
    """Every installation that applies here. The plugin stands aside for any other."""
    found = []
    for client in clients.NAMES:
        files = _readable(context, client)
        in_settings = [
            Installation(place, file.path, file.our_hooks())
            for place, file in files.items()
            if file.our_hooks()
        ]
        found += in_settings
        if not in_settings and "agentstate" in _plugins(context, client):
            file = SettingsFile(os.path.join(shipped("hooks"), "hooks.json"))
            place = Place(client, project=installing.checkout_of(context.cwd))
            found.append(Installation(place, file.path, list(file.hooks()), is_plugin=True))
    return found


def hooks(context: DoctorContext) -> Iterator[Problem]:
    yield from _unreadable(context)
    yield from coverage(context)
    by_client = defaultdict(list)
    for each in find(context):
        by_client[each.place.client].append(each)
        counts = Counter(event for event, _ in each.hooks)
        if twice := [event for event, number in counts.items() if number > 1]:
            problem = f"{each.label} has more than one of our hooks for {', '.join(twice)}"
            yield each.problem(context.settings, problem)
    for several in by_client.values():
        if several[1:]:
            commands = " or ".join(each.place.command("uninstall") for each in several)
            paths = " and ".join(each.path for each in several)
            yield Problem(
                f"The hooks are installed more than once: in {paths}",
                f"Keep one: run {commands}.",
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
            yield each.problem(context.settings, f"{each.label} {fault} {', '.join(events)}")


def interpreter(context: DoctorContext) -> Iterator[Problem]:
    """A hook whose Python or package is gone fails silently, so that it blocks nobody."""
    for each in find(context):
        for words in dict.fromkeys(_words(hook) for _, hook in each.hooks):
            if each.is_plugin or any(launcher.SCRIPT_NAME in word for word in words):
                yield from _launcher_faults(context.settings)
            elif fault := _dead_part(words):
                yield each.problem(context.settings, f"The hooks in {each.label} {fault}")


def switches(context: DoctorContext) -> Iterator[Problem]:
    """Whatever turns installed hooks off, or sends them to another home."""
    settings = context.settings
    if settings.disabled:
        remedy = f"Unset it in your shell and in {settings.path('.env')}."
        yield Problem("AGENTSTATE_DISABLE is on, so the hooks do nothing", remedy)
    for client in clients.NAMES:
        declared = setup.load(client)
        files = list(_readable(context, client).values())
        yield from declared.problems(files)
        for file in files:
            yield from _redirections(settings, file.path, declared.variables(file))


def replaced_tools(context: DoctorContext) -> Iterator[Problem]:
    effect = "so agents may be told things twice, or judged by two sets of rules"
    for client in clients.NAMES:
        for file in _readable(context, client).values():
            others = [hook for _, hook in file.hooks() if not is_ours(hook)]
            commands = "\n".join(f"{hook.get('command')} {hook.get('args')}" for hook in others)
            for tool, sign in _REPLACED.items():
                if re.search(sign, commands, re.IGNORECASE):
                    problem = f"{file.path} still has the hooks of {tool}, {effect}"
                    yield Problem(problem, f"Uninstall {tool}, or take its hooks out of that file.")
        for tool, name in _plugins(context, client).items():
            if tool in _REPLACED:
                problem = f"The plugin {name} is still enabled, {effect}"
                yield Problem(problem, f"Run `{client} plugin disable {name}`.")


def _existing(context: DoctorContext, client: str) -> Iterable[Place]:
    """A client's settings files, each once. The last one wins."""
    places: dict[str, Place] = {}
    for scope in setup.load(client).scopes:
        place = Place(client, scope, installing.checkout_of(context.cwd))
        if os.path.exists(path := place.path(context.settings)):
            places.setdefault(os.path.realpath(path), place)
    return places.values()


def _readable(context: DoctorContext, client: str) -> dict[Place, SettingsFile]:
    files = {}
    for place in _existing(context, client):
        with suppress(InputError, OSError):
            files[place] = place.file(context.settings)
    return files


def _unreadable(context: DoctorContext) -> Iterator[Problem]:
    """A broken file of any client but the default one matters only if our hooks are in it."""
    for place in (place for client in clients.NAMES for place in _existing(context, client)):
        try:
            place.file(context.settings)
        except (InputError, OSError) as error:
            if place.client == Place.client or _mentions_us(place.path(context.settings)):
                problem = str(error).partition(", so it was left alone")[0]
                yield Problem(problem, "Fix the file: no hook in it runs until then.")


def _mentions_us(path: str) -> bool:
    with suppress(OSError, InputError):
        return launcher.MARKER in read_text(path)
    return False


def _plugins(context: DoctorContext, client: str) -> dict[str, str]:
    return setup.load(client).plugins(list(_readable(context, client).values()))


def _redirections(settings: Settings, path: str, variables: dict[str, str]) -> Iterator[Problem]:
    theirs = Settings(None, {"AGENTSTATE_HOME": settings.home, **variables}, settings.cwd)
    if os.path.realpath(theirs.home) != os.path.realpath(settings.home):
        yield Problem(
            f"{path} gives the hooks the home {theirs.home}, not {settings.home}",
            'Use one AGENTSTATE_HOME in that file\'s "env" and in your shell.',
        )
    elif "AGENTSTATE_DISABLE" in variables and theirs.disabled:
        problem = f"{path} sets AGENTSTATE_DISABLE, so the hooks do nothing"
        yield Problem(problem, 'Remove it from "env".')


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
