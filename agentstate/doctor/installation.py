"""Whether our hooks are installed wherever they are needed, can start, and are switched on."""

import os
import re
import shlex
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from agentstate import clients
from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.files import read_text, shipped
from agentstate.base.record import Record
from agentstate.clients import setup
from agentstate.clients.claude.sessions import ALONE, BESIDE
from agentstate.doctor.context import DoctorContext, Problem
from agentstate.install import discovery, installing, launcher
from agentstate.install.discovery import Place
from agentstate.install.settings_file import Hook, SettingsFile, hooks_in, is_ours
from agentstate.settings import Settings

_OPTIONS = ("matcher", "if", "async", "asyncRewake", "env")
"""What changes when or how a hook runs, or whether its reply counts."""
_REPLACED = {
    "agentihooks": r"agentihooks|python[\d.]*['\"]? -m hooks\b(?!\.)",
    "block": r"protect[-_]directories",
    "spellbook": r"spellbook_hook|spellbook\.gates",
    "pact": r"pact-plugin",
}
"""For each tool that we replace, by its plugin's name: a pattern that finds its hooks."""


class Installation(Record):
    place: Place
    file: SettingsFile
    hooks: list[tuple[str, Hook]]
    """Our hooks, as pairs of the client's name for an event and a hook with its group's matcher."""
    runner_hooks: Sequence[tuple[str, Hook]] = ()
    """The user's own programs that use `Runner`."""
    is_plugin: bool = False
    is_managed: bool = False
    """It is in an organisation's settings."""

    @property
    def label(self) -> str:
        return "the agentstate plugin" if self.is_plugin else self.file.path

    @property
    def is_safe_to_run(self) -> bool:
        """A project's settings are a stranger's text, and an edited command may do anything."""
        return self.is_plugin or all(self._is_as_written(*each) for each in self.hooks)

    def _is_as_written(self, event: str, hook: Hook) -> bool:
        groups = self.place.setup.hook_groups(self.place.launcher, {event: 0})
        written = (launcher.command_of(each) for _, each in hooks_in(groups))
        return launcher.command_of(hook) in written

    def stale_plugin_files(self, settings: Settings) -> list[str]:
        """The plugin files that are missing, or do not hold what `install` writes now."""
        stale = self.place.plugin_files(settings)
        for path, text in list(stale.items()):
            with suppress(OSError, InputError):
                if read_text(path).splitlines() == text.splitlines():
                    del stale[path]
        return list(stale)

    def problem(self, settings: Settings, problem: str) -> Problem:
        """A problem that installing again fixes. `--fix` leaves a shared file to its owner."""

        def reinstall() -> str:
            installing.check_version(settings, self.place)
            installing.install(settings, self.place, permissions=None, dry_run=False)
            return f"Installed the hooks again in {self.file.path}"

        if self.is_managed:
            return Problem(problem, "Send your administrator `agentstate install --print`.")
        is_personal = not self.is_plugin and self.place.scope != "project"
        remedy = f"Run {self.place.command('install')}, then restart the client."
        return Problem(problem, remedy, reinstall if is_personal else None)


def find(context: DoctorContext) -> list[Installation]:
    """Every installation that a client would load here."""
    return [each for client in clients.NAMES for each in of_client(context, client)]


def of_client(context: DoctorContext, client: str) -> list[Installation]:
    """The plugin stands aside for the hooks in a user's or a project's settings."""
    settings, cwd = context.settings, context.cwd
    found = [
        Installation(place, file, file.our_hooks(), place.runner_hooks(settings, file))
        for place, file in discovery.loaded_files(settings, client, cwd).items()
    ]
    has_plugin = not any(each.hooks for each in found) and discovery.plugin(settings, client, cwd)
    place = Place(client, project=discovery.checkout_of(cwd))
    for managed in place.setup.managed(discovery.situation(settings, client, cwd)):
        with suppress(InputError, OSError):
            file = SettingsFile(managed.path)
            found.append(Installation(place, file, file.our_hooks(), is_managed=True))
    if has_plugin:
        file = SettingsFile(os.path.join(shipped("hooks"), "hooks.json"))
        found.append(Installation(place, file, list(file.hooks()), is_plugin=True))
    return [each for each in found if each.hooks or each.runner_hooks]


def hooks(context: DoctorContext) -> Iterator[Problem]:
    yield from _unreadable(context)
    yield from coverage(context)
    for each in find(context):
        counts = Counter((event, launcher.role_of(hook)) for event, hook in each.hooks)
        counts.update((event, "") for event, hook in each.runner_hooks if not hook["matcher"])
        if twice := [event for (event, _), number in counts.items() if number > 1]:
            problem = f"{each.label} has more than one of our hooks for {', '.join(twice)}"
            yield each.problem(context.settings, problem)
        for path in each.stale_plugin_files(context.settings):
            fault = "is not what this version installs" if os.path.exists(path) else "is missing"
            yield each.problem(context.settings, f"{path}, part of our plugin, {fault}")


def coverage(context: DoctorContext) -> Iterator[Problem]:
    """Whether each event that is needed has a hook, with time enough for the user's handlers."""
    installations = find(context)
    yield from (stranded := list(_not_loaded_here(context, installations)))
    if not (installations or stranded):
        problem = f"The hooks are not installed for any of {', '.join(clients.NAMES)}"
        yield Problem(problem, "Run `agentstate install`.")
    for each in installations:
        siblings = (other for other in installations if other.place.client == each.place.client)
        if not each.hooks and any(other.hooks for other in siblings):
            continue  # This file has only a `Runner`, and another file has all our hooks.
        present = {(event, launcher.role_of(hook)): hook for event, hook in each.hooks}
        faults = defaultdict(list)
        for event, hook in hooks_in(each.place.wanted_hooks(context.settings, each.file)):
            if fault := _shortfall(present.get((event, launcher.role_of(hook))), hook):
                faults[fault].append(event)
        for fault, events in faults.items():
            yield each.problem(context.settings, f"{each.label} {fault} {', '.join(events)}")
        wanted = each.place.setup.companions(each.place.launcher, each.place.project)
        if absent := [path for path in wanted if each.hooks and not os.path.exists(path)]:
            problem = f"{absent[-1]} is missing, so the project's hooks cannot wake a session"
            yield Problem(problem, f"Run {each.place.command('install')}.", is_note=True)


def interpreter(context: DoctorContext) -> Iterator[Problem]:
    """A hook whose Python or package is gone fails silently, so that it blocks nobody."""
    uses_script = False
    for each in find(context):
        for _, hook in each.hooks:
            if "args" not in hook:
                uses_script = True
            elif fault := launcher.dead_part(launcher.command_of(hook)):  # Windows has no script.
                yield each.problem(context.settings, f"The hooks in {each.label} {fault}")
    if uses_script:
        yield from _script_faults(context.settings)


def worker(context: DoctorContext) -> Iterator[Problem]:
    """Sessions that have neither the mod nor script hooks, and script hooks that cost time."""
    modes = {each.place.worker for each in find(context)}
    if BESIDE in modes:
        problem = "A session could not load the worker's mod, so calls pay for script hooks too"
        remedy = "Run `agentstate install` to try again, or add --no-worker to keep only those."
        yield Problem(problem, remedy, is_note=True)
    if ALONE in modes and context.has_database:
        with context.store() as store:
            unguarded = registry.select(store, f"unguarded AND {registry.RUNNING}")
        for agent in unguarded:
            yield Problem(
                f"{registry.label(agent)} has no worker, so its tool calls are not guarded",
                "Type /reload-plugins there, or run `agentstate install --no-worker`.",
            )


def switches(context: DoctorContext) -> Iterator[Problem]:
    """Whatever turns installed hooks off, or sends them to another home."""
    settings = context.settings
    if settings.disabled:
        remedy = f"Unset it in your shell and in {settings.path('.env')}."
        yield Problem("AGENTSTATE_DISABLE is on, so the hooks do nothing", remedy)
    for client in dict.fromkeys(each.place.client for each in find(context)):
        declared, here = setup.load(client), discovery.situation(settings, client, context.cwd)
        yield from declared.problems(here)
        for file in here.files:
            yield from redirections(settings, file.path, declared.variables(file))


def redirections(settings: Settings, path: str, variables: dict[str, str]) -> Iterator[Problem]:
    environ = {**settings.environ, "AGENTSTATE_HOME": settings.home, **variables}
    theirs = Settings(None, environ, settings.cwd)
    if not setup.is_same_place(theirs.home, settings.home):
        yield Problem(
            f"{path} gives the hooks the home {theirs.home}, not {settings.home}",
            'Use one AGENTSTATE_HOME in that file\'s "env" and in your shell.',
        )
    elif "AGENTSTATE_DISABLE" in variables and theirs.disabled:
        problem = f"{path} sets AGENTSTATE_DISABLE, so the hooks do nothing"
        yield Problem(problem, 'Remove it from "env".')


def replaced_tools(context: DoctorContext) -> Iterator[Problem]:
    effect = "so agents may be told things twice, or judged by two sets of rules"
    for client in clients.NAMES:
        files = discovery.situation(context.settings, client, context.cwd).files
        for file in files:
            others = [hook for _, hook in hooks_in(file.table("hooks")) if not is_ours(hook)]
            commands = "\n".join(f"{hook.get('command')} {hook.get('args')}" for hook in others)
            for tool, sign in _REPLACED.items():
                if re.search(sign, commands, re.IGNORECASE):
                    problem = f"{file.path} still has the hooks of {tool}, {effect}"
                    yield Problem(problem, f"Uninstall {tool}, or take its hooks out of that file.")
        for tool, name in setup.load(client).plugins(files).items():
            if tool in _REPLACED:
                problem = f"The plugin {name} is still enabled, {effect}"
                yield Problem(problem, f"Run `{client} plugin disable {name}`.")


def _unreadable(context: DoctorContext) -> Iterator[Problem]:
    """A broken file of any client but the default one matters only if our hooks are in it."""
    for client in clients.NAMES:
        for place in discovery.existing_places(context.settings, client, context.cwd):
            try:
                place.file(context.settings)
            except (InputError, OSError) as error:
                if client == Place.client or place.mentions_us(context.settings):
                    problem = str(error).partition(", so it was left alone")[0]
                    yield Problem(problem, "Fix the file: no hook in it runs until then.")


def _not_loaded_here(context: DoctorContext, loaded: list[Installation]) -> Iterator[Problem]:
    for client in clients.NAMES:
        if any(each.place.client == client for each in loaded):
            continue
        for place in discovery.existing_places(context.settings, client, context.cwd):
            if not place.is_loaded_in(context.cwd) and place.mentions_us(context.settings):
                yield Problem(
                    f"{place.setup.title} does not load {place.path(context.settings)} when it"
                    f" starts in a subdirectory such as {context.cwd}, so no hook runs there",
                    f"Start it in {place.project}, or run {Place(client).command('install')}.",
                )


def _shortfall(hook: Hook | None, wanted: Hook) -> str | None:
    if hook is None:
        return "has no hook for"
    for option in _OPTIONS:
        if (hook.get(option) or None) != (wanted.get(option) or None):
            return f'has a changed "{option}" on the hook for'
    timeout = hook.get("timeout")
    if isinstance(timeout, (int, float)) and timeout < wanted.get("timeout", 0):
        return "allows too little time for the handlers at"
    return None


def _script_faults(settings: Settings) -> Iterator[Problem]:
    def rewrite() -> str:
        launcher.write_script(settings.home)
        return f"Wrote {path} again"

    path = settings.path(launcher.SCRIPT_NAME)
    try:
        fault = launcher.dead_part(shlex.split(read_text(path).rpartition("&& exec ")[2]))
    except (OSError, ValueError):
        # The first hook writes the script, if it can find our command.
        on_path = shutil.which("agentstate", path=settings.environ.get("PATH"))
        if on_path and not os.path.exists(path):
            return
        fault = "cannot start, since it is missing or unreadable"
    if fault:
        problem = f"The hooks that go through {path} {fault}"
        yield Problem(problem, "Run `agentstate doctor --fix`.", rewrite)
