"""What else in the clients' settings files bears on our hooks."""

import os
import re
from collections.abc import Iterator
from typing import Any

from agentstate import clients
from agentstate.base.errors import InputError
from agentstate.base.files import read_text
from agentstate.doctor.context import DoctorContext, Problem
from agentstate.install.installing import SCOPES, Place, checkout_of
from agentstate.install.launcher import MARKER
from agentstate.install.settings_file import SettingsFile, is_ours
from agentstate.settings import Settings

Files = list[tuple[Place, SettingsFile]]

_REPLACED = {
    "agentihooks": r"agentihooks|python[\d.]*['\"]? -m hooks\b(?!\.)",
    "block": r"protect[-_]directories",
    "spellbook": r"spellbook_hook|spellbook\.gates",
    "pact": r"pact-plugin",
}
"""By the name of its plugin, what gives away a tool's hook command."""


def readable(context: DoctorContext) -> Files:
    """Each client's files that exist, the one that wins last."""
    return [(place, file) for place, file in _load(context) if isinstance(file, SettingsFile)]


def faults(context: DoctorContext) -> Iterator[Problem]:
    """Another client's broken file is our business only if we were in it."""
    for place, error in _load(context):
        if isinstance(error, str) and (place.client == "claude" or _mentions_us(context, place)):
            yield Problem(error, "Mend the file: no hook in it runs until then.")


def plugins(files: Files) -> dict[str, str]:
    """The enabled plugins' full names, by their short ones in lower case."""
    enabled: dict[str, Any] = {}
    for place, file in files:
        if place.client == "claude":
            enabled |= _table(file, "enabledPlugins")
    return {name.partition("@")[0].lower(): name for name, is_on in enabled.items() if is_on}


def replaced_tools(context: DoctorContext) -> Iterator[Problem]:
    files = readable(context)
    effect = "so agents may be told things twice, or judged by two sets of rules"
    for _, file in files:
        others = [hook for _, hook in file.hooks() if not is_ours(hook)]
        commands = "\n".join(f"{hook.get('command')} {hook.get('args')}" for hook in others)
        for tool, sign in _REPLACED.items():
            if re.search(sign, commands, re.IGNORECASE):
                problem = f"{file.path} still has the hooks of {tool}, {effect}"
                yield Problem(problem, f"Uninstall {tool}, or take its hooks out of that file.")
    for tool, name in plugins(files).items():
        if tool in _REPLACED:
            problem = f"The plugin {name} is still enabled, {effect}"
            yield Problem(problem, f"Run `claude plugin disable {name}`.")


def switches(context: DoctorContext) -> Iterator[Problem]:
    """Whatever turns installed hooks off, or sends them to another home."""
    settings = context.settings
    files = [file for place, file in readable(context) if place.client == "claude"]
    deciding = [file for file in files if "disableAllHooks" in file.data][-1:]
    for file in deciding:
        if file.data["disableAllHooks"]:
            yield Problem(
                f'{file.path} sets "disableAllHooks", so no hook runs', "Remove that key."
            )
    for place, file in readable(context):
        if place.client == "gemini" and any(is_ours(hook) for _, hook in file.hooks()):
            options = _table(file, "hooksConfig")
            if options.get("enabled") is False or "'agentstate'" in repr(options.get("disabled")):
                yield Problem(f'{file.path} turns our hooks off in "hooksConfig"', "Turn them on.")
    if settings.disabled:
        remedy = f"Unset it in your shell and in {settings.path('.env')}."
        yield Problem("AGENTSTATE_DISABLE is on, so the hooks do nothing", remedy)
    for file in files:
        variables = {name: str(value) for name, value in _table(file, "env").items()}
        theirs = Settings(None, {"AGENTSTATE_HOME": settings.home, **variables}, settings.cwd)
        if os.path.realpath(theirs.home) != os.path.realpath(settings.home):
            yield Problem(
                f"{file.path} gives the hooks the home {theirs.home}, not {settings.home}",
                'Use one AGENTSTATE_HOME in that file\'s "env" and in your shell.',
            )
        elif "AGENTSTATE_DISABLE" in variables and theirs.disabled:
            problem = f"{file.path} sets AGENTSTATE_DISABLE, so the hooks do nothing"
            yield Problem(problem, 'Remove it from "env".')


def _load(context: DoctorContext) -> Iterator[tuple[Place, SettingsFile | str]]:
    project, seen = checkout_of(context.cwd), set()
    for place in (Place(client, scope, project) for client in clients.NAMES for scope in SCOPES):
        try:
            path = _path(context, place)
        except InputError:
            continue  # The client has no such scope.
        if os.path.exists(path) and os.path.realpath(path) not in seen:
            seen.add(os.path.realpath(path))
            try:
                yield place, SettingsFile(path)
            except InputError as error:
                yield place, str(error).partition(", so it was left alone")[0]
            except OSError as error:
                yield place, f"{path} cannot be read: {error.strerror}"


def _path(context: DoctorContext, place: Place) -> str:
    client = clients.load(place.client)
    return client.settings_path(place.scope, place.project, context.settings.environ)


def _mentions_us(context: DoctorContext, place: Place) -> bool:
    try:
        return MARKER in read_text(_path(context, place))
    except (OSError, InputError):
        return False


def _table(file: SettingsFile, key: str) -> dict[str, Any]:
    value = file.data.get(key)
    return value if isinstance(value, dict) else {}
