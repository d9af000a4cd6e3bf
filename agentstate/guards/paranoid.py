"""The guard of paranoid mode: risky shell forms, text rules and secret paths."""

from __future__ import annotations

import os

from agentstate.guards.disk import relative
from agentstate.guards.findings import CRITICAL, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.case import Case

_UNDER_HOME = (".ssh", ".aws", ".config/op", ".netrc", "_netrc", "Library/Application Support")
_UNDER_VARIABLE = {"APPDATA": "1Password", "LOCALAPPDATA": "Google/Chrome/User Data"}
_KEY_NAMES = ("id_rsa", "id_ed25519")


def judge(case: Case) -> Iterator[Finding]:
    paths = [case.path(path) for path in (*case.call.reads, *case.call.writes)]
    if case.script:
        from agentstate.guards import risky_shell, text_rules

        yield from risky_shell.examine(case.script)
        groups = (text_rules.DESTRUCTIVE, "escalation", text_rules.EXFILTRATION)
        where = "The command, which is checked by paranoid mode,"
        yield from text_rules.search(case.call.command or "", groups, where, paranoid=True)
        words = (os.path.join(each.cwd, word) for each in case.commands for word in each.arguments)
        paths += filter(os.path.lexists, (*words, *case.script.redirects))
        paths += (write.path for write in case.script.writes if write.certain)
    places = _secret_places(case)
    for path in dict.fromkeys(paths):
        if any(
            _is_secret(each, places) for each in (os.path.normpath(path), os.path.realpath(path))
        ):
            message = f"{case.shown(path)} may hold secrets, which paranoid mode keeps from agents."
            yield Finding("SECRET-PATH", CRITICAL, f"{message} Ask the user for what you need.")


def _secret_places(case: Case) -> set[str]:
    environ = case.settings.environ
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
