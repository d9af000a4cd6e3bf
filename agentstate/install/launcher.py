"""The command that a client runs for every hook, and the script through which it finds us.

The command holds no path, so it is the same on every machine and in every scope. Settings can then
be synced or committed, and a client that finds it in two files runs it once.
"""

import glob
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import click

from agentstate import clients, events
from agentstate.base.files import PACKAGE, read_bytes, read_text, shipped, write_atomically
from agentstate.base.record import Record
from agentstate.clients import setup
from agentstate.extensions.declared import PROBING

MARKER = "agentstate_hook"
"""The word by which a hook in a settings file is known to be ours."""
SCRIPT_NAME = f"{MARKER}.sh"

_IF_GONE = "IF_AGENTSTATE_IS_GONE"
"""A variable that holds `package_gone.sh`, for the script and for Python to fall back on."""
# If the package is gone this exits 0, where `python missing.py` would exit 2 and block every call.
# The `*` in a path stands for the Python version, so that a rebuilt environment still works.
_BOOTSTRAP = f"""import sys
sys.path+=[p.replace('python*','python%d.%d'%sys.version_info[:2]) for p in sys.argv[2:]]
try:import {MARKER}
except ImportError:import os;os.system(os.getenv('{_IF_GONE}',''));sys.exit()
{MARKER}.main()"""
# To sh this sets an argument. PowerShell, in which a backslash escapes nothing, ends the string
# early, exits 0, and takes all that follows for a comment.
_PAST_POWERSHELL = r'set "\"; exit 0 <#"; {}; exit 0 #>'
_NOTICE = (
    "agentstate has hooks here but is not installed on this machine, so its guards and broadcasts"
    " are off. To turn them on, install it and run: agentstate install"
)


def argv(client: str) -> tuple[str, ...]:
    """This environment's interpreter, kept from the project's files and the user's locale."""
    libraries = os.path.dirname(os.path.dirname(click.__file__))
    paths = (shipped("hooks"), os.path.dirname(PACKAGE), libraries)
    version = "{0}python{1}.{2}{0}".format(os.sep, *sys.version_info)
    general = (path.replace(version, f"{os.sep}python*{os.sep}") for path in dict.fromkeys(paths))
    return (sys.executable, "-I", "-S", "-Xutf8", "-c", _BOOTSTRAP, client, *general)


class Launcher(Record):
    """Implements `setup.Launch`."""

    client: str
    is_shared: bool = False
    worker: str = ""

    @property
    def argv(self) -> tuple[str, ...] | None:
        return argv(self.client) if sys.platform == "win32" and not self.is_shared else None

    def shell(self, event: str, role: str = "", first: Sequence[str] = ()) -> str:
        """Try the home's script, then the copy beside the user's settings, then make a new one."""
        return self._shell(f"run {self.client} {role}".rstrip(), event, first)

    @property
    def shim_commands(self) -> dict[str, list[str]]:
        def command(argument: str) -> list[str]:
            if self.argv:
                return list(argv(argument))
            return ["/bin/sh", "-c", self._shell(f"run {argument}", "")]

        return {"worker": command(f"worker:{self.client}"), "script": command(self.client)}

    def _shell(self, run: str, event: str, first: Sequence[str] = ()) -> str:
        steps = (
            *first,
            'h="${AGENTSTATE_HOME:-$HOME/.agentstate}"',
            'case "$h" in "~/"*) h="$HOME/${h#??}";; esac',
            f'run() {{ for d in "$h" {setup.load(self.client).shell_directory};'
            f' do [ -r "$d/{SCRIPT_NAME}" ] && . "$d/{SCRIPT_NAME}"; done; }}',
            run,
            f"agentstate install --launcher-only </dev/null >/dev/null 2>&1 && {run}",
            *([_tell_once(self.client)] if event == events.SESSION_START else ()),
        )
        return _PAST_POWERSHELL.format("; ".join(steps))


def _tell_once(client: str) -> str:
    quoted = json.dumps(json.dumps(setup.load(client).notice(_NOTICE)))
    return (
        'm="${TMPDIR:-/tmp}/agentstate-told-$(echo "$HOME$PWD" | cksum | tr -cd 0-9)";'
        f' [ -d "$m" ] || {{ mkdir "$m" 2>/dev/null; echo {quoted}; }}'
    )


def command_of(hook: Mapping[str, Any]) -> list[str]:
    """What a client runs for one hook in its settings."""
    command, arguments = str(hook.get("command")), hook.get("args")
    if isinstance(arguments, list):
        return [command, *map(str, arguments)]
    return ["/bin/sh", "-c", command]


def role_of(hook: Mapping[str, Any]) -> str:
    found = re.search(rf"; run \w+ ({setup.SPARE}|{setup.BATCH});", str(hook.get("command")))
    return found[1] if found else ""


def script() -> str:
    """Sourced with the client's name and the hook's role. It returns only if we are gone."""
    command = argv("$1")
    words = " ".join('"$1"' if word == "$1" else shlex.quote(word) for word in command)
    hooks = command[command.index("$1") + 1]
    module = "python*".join(map(shlex.quote, f"{hooks}/{MARKER}.py".split("python*")))
    tests = {name: setup.load(name).personal_hooks_test for name in clients.NAMES}
    cases = "".join(f"  {name}) {test} && exit 0 ;;\n" for name, test in tests.items() if test)
    fallback = read_text(os.path.join(shipped("hooks"), "package_gone.sh"))
    return (
        "# Written by `agentstate install`, for this machine. Every hook runs this.\n"
        "case ${AGENTSTATE_DISABLE-} in 1 | true | yes | on) exit 0 ;; esac\n"
        "# A project's spare hook stands aside when the user's own hooks do its work.\n"
        f'[ -n "${{2-}}" ] && [ -z "${{{PROBING}-}}" ] && case $1 in\n{cases}esac\n'
        f'[ "${{2-}}" = {setup.BATCH} ] && export AGENTSTATE_AS_BATCH=1\n'
        "# The hook's command tries other ways to start us, and each that works ends in `exec`.\n"
        "case $1 in worker:*) ;; *)\n"
        f'  export {_IF_GONE}="client=$1; "{shlex.quote(fallback)}\n'
        f'  trap "${_IF_GONE}" EXIT\n'
        "esac\n"
        f"for module in {module}; do\n"
        f'  [ -f "$module" ] && [ -x {shlex.quote(command[0])} ] && exec {words}\n'
        "done\n"
    )


def write_script(directory: str) -> None:
    """A script that is already right is left alone, since workers restart when it changes."""
    path, data = os.path.join(directory, SCRIPT_NAME), os.fsencode(script())
    with suppress(OSError, ValueError):
        if read_bytes(path) == data:
            return
    write_atomically(path, data)


def dead_part(words: Sequence[str]) -> str | None:
    """Why a command in the form of `argv` cannot start us."""
    if "-c" not in words:
        return "are not in a form that `install` writes"
    if not shutil.which(words[0]):
        return f"run {words[0]}, which is gone or cannot be run"
    paths = words[words.index("-c") + 3 :]
    directories = (glob.escape(path).replace("python[*]", "python*") for path in paths)
    if not any(glob.glob(os.path.join(each, f"{MARKER}.py")) for each in directories):
        return "point to an agentstate package that is gone"
    return None
