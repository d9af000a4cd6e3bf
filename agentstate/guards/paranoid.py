"""The guard of paranoid mode: risky shell forms, text rules and secret paths."""

from __future__ import annotations

import os

from agentstate.guards.findings import CRITICAL, Finding
from agentstate.paths.disk import relative

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.context import CallContext

_UNDER_HOME = (".ssh", ".aws", ".config/op", ".netrc", "_netrc", "Library/Application Support")
_UNDER_VARIABLE = {"APPDATA": "1Password", "LOCALAPPDATA": "Google/Chrome/User Data"}
_KEY_NAMES = ("id_rsa", "id_ed25519")


def judge(context: CallContext) -> Iterator[Finding]:
    paths = [context.path(path) for path in (*context.call.reads, *context.call.writes)]
    if context.script:
        from agentstate.guards import risky_shell, text_rules

        yield from risky_shell.examine(context.script)
        groups = (text_rules.DESTRUCTIVE, "escalation", text_rules.EXFILTRATION)
        where = "The command, which is checked by paranoid mode,"
        yield from text_rules.search(context.call.command or "", groups, where, paranoid=True)
        words = (
            os.path.join(each.cwd, word) for each in context.commands for word in each.arguments
        )
        paths += filter(os.path.lexists, (*words, *context.script.redirects))
        paths += (write.path for write in context.script.writes if write.certain)
    places = _secret_places(context)
    for path in dict.fromkeys(paths):
        if any(
            _is_secret(each, places) for each in (os.path.normpath(path), os.path.realpath(path))
        ):
            message = (
                f"{context.shown(path)} may hold secrets, which paranoid mode keeps from agents."
            )
            yield Finding("SECRET-PATH", CRITICAL, f"{message} Ask the user for what you need.")


def _secret_places(context: CallContext) -> set[str]:
    environ = context.settings.environ
    home = environ.get("HOME") or os.path.expanduser("~")
    places = [os.path.join(home, name) for name in _UNDER_HOME]
    places += (
        os.path.join(environ[name], place)
        for name, place in _UNDER_VARIABLE.items()
        if environ.get(name)
    )
    return {*map(os.path.normpath, places), *map(os.path.realpath, places)}


def _is_secret(path: str, places: set[str]) -> bool:
    name = os.path.basename(path).lower()
    return (
        (f"{name}.".startswith(".env.") and not os.path.isdir(path))
        or name.endswith((".pem", ".key"))
        or name.partition(".")[0] in _KEY_NAMES
        or any(relative(path, place) is not None for place in places)
    )
