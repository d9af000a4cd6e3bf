"""The command that a client runs for every hook."""

import os
import shlex
import sys

import click

from agentstate.base.files import PACKAGE, shipped, write_atomically
from agentstate.clients.setup import Launch

MARKER = "agentstate_hook"
"""In every form of our command, and in nobody else's."""
SCRIPT_NAME = f"{MARKER}.sh"

# If the package is gone this exits 0, where `python missing.py` would exit 2 and block every call.
# The `*` in a path stands for the Python version, so that a rebuilt environment still works.
_BOOTSTRAP = f"""import sys
sys.path+=[p.replace('python*','python%d.%d'%sys.version_info[:2]) for p in sys.argv[2:]]
try:import {MARKER}
except ImportError:sys.exit()
{MARKER}.main()"""
_SCRIPT = f'"${{AGENTSTATE_HOME:-$HOME/.agentstate}}/{SCRIPT_NAME}"'


def argv(client: str) -> tuple[str, ...]:
    """This environment's interpreter, kept from the project's files and the user's locale."""
    libraries = os.path.dirname(os.path.dirname(click.__file__))
    paths = (shipped("hooks"), os.path.dirname(PACKAGE), libraries)
    version = "{0}python{1}.{2}{0}".format(os.sep, *sys.version_info)
    general = (path.replace(version, f"{os.sep}python*{os.sep}") for path in dict.fromkeys(paths))
    return (sys.executable, "-I", "-S", "-Xutf8", "-c", _BOOTSTRAP, client, *general)


def personal(client: str) -> Launch:
    command = argv(client)
    return Launch(
        f"[ -x {shlex.quote(command[0])} ] && exec {shlex.join(command)}; exit 0", command
    )


def portable(client: str) -> Launch:
    """For a file that is committed. It finds each user's own command in their home."""
    return Launch(
        f'h={_SCRIPT}; [ -f "$h" ] || agentstate install --launcher-only >/dev/null 2>&1;'
        f' set -- {client}; [ -f "$h" ] && . "$h"; exit 0'
    )


def write_script(home: str) -> None:
    """What a portable command runs, with the client's name as `$1`."""
    command = argv("$1")
    words = " ".join('"$1"' if word == "$1" else shlex.quote(word) for word in command)
    hooks = command[command.index("$1") + 1]
    module = "python*".join(map(shlex.quote, f"{hooks}/{MARKER}.py".split("python*")))
    script = (
        "# Written by `agentstate install`. Hooks in shared settings files run this.\n"
        f"for module in {module}; do\n"
        f'  [ -f "$module" ] && [ -x {shlex.quote(command[0])} ] && exec {words}\n'
        "done\n"
    )
    write_atomically(os.path.join(home, SCRIPT_NAME), os.fsencode(script))
