"""The directory that comes first on an agent's PATH, with a stand-in for each held program.

It is empty while no command is held. A stand-in is a shell script that starts Python only for
arguments that a hold may cover, and otherwise replaces itself with the real program.
"""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec

from agentstate.base import files
from agentstate.base.text import shell_line
from agentstate.broadcasts import holds
from agentstate.git.run import Git, GitError
from agentstate.shell import prefixes
from agentstate.shell.program_names import GIT_COMMANDS, GIT_PUSHES

HELD = 77
"""The status with which the judge stops a command. Any other failure is the judge's own."""
_ANY = "*"
_ABBREVIATING = ("npm", "pnpm", "yarn", "yarnpkg")
_MERGERS = {"gh": ("merge", "api"), "glab": ("merge", "accept", "api")}
"""A hold on a push covers a pull request's merge, so these get a stand-in where installed."""
_JUDGE = f"""import sys
sys.path += sys.argv[1:3]
from agentstate.hook.stand_in import is_stopped
sys.exit({HELD} if is_stopped(sys.argv[3], sys.argv[4:]) else 0)"""


def write(home: str, rules: Iterable[str], until: float) -> None:
    """Make the directory match these holds, the last of which ends at `until`."""
    directory = files.stand_ins(home)
    wanted = _suspect_words(rules) if os.name == "posix" else {}
    lifted = set(files.names_in(directory)) - wanted.keys()
    if lifted and _is_remembered(directory):
        wanted |= {name: set() for name in lifted}
    for name in lifted - wanted.keys():
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(directory, name))
    for name, words in wanted.items():
        path = os.path.join(directory, name)
        script = os.fsencode(_script(home, name, words, until))
        if not os.access(path, os.X_OK) or files.read_bytes(path) != script:
            files.write_atomically(path, script, durable=False)
            os.chmod(path, 0o700)


def _suspect_words(rules: Iterable[str]) -> dict[str, set[str]]:
    """For each held program, the words of which a held command has at least one."""
    found: dict[str, set[str]] = {}
    for kind, pattern in map(holds.split, rules):
        prefix = pattern.removesuffix(":*").removesuffix(" *")
        if kind != "command" or not prefixes.split(prefix):
            continue
        if prefixes.is_push(prefix):
            found.setdefault("git", set()).update(GIT_PUSHES)
            for name in filter(shutil.which, _MERGERS):
                found.setdefault(name, set()).update(_MERGERS[name])
        operands = prefixes.program_and_operands(prefix)[1:]
        for program in prefixes.programs_of(prefix):
            words = operands[:1] if program == "git" else operands
            for name in (program, f"{program}3") if program in ("python", "pip") else (program,):
                if name.strip(".") and _ANY not in name and len(os.fsencode(name)) < 200:
                    is_any = program in _ABBREVIATING or not words
                    found.setdefault(name, set()).update([_ANY] if is_any else words)
    return found


def _script(home: str, name: str, words: set[str], until: float) -> str:
    libraries = find_spec("psutil")
    assert libraries and libraries.origin
    paths = (os.path.dirname(files.PACKAGE), os.path.dirname(os.path.dirname(libraries.origin)))
    patterns = sorted(word + _ANY * word.endswith("=") for word in words)
    values = {
        # Unlike dash, bash passes on every variable. With -p it reads no file and no options.
        "SHELL": f"{bash} -p" if (bash := shutil.which("bash", path=os.defpath)) else "/bin/sh",
        "NAME": shell_line(name),
        "HERE": shell_line(files.stand_ins(home)),
        "WORDS": " | ".join(map(_as_pattern, patterns)) or "--no-word-is-held",
        "IS_SUSPECT": "yes" if _ANY in words else "",
        "HAS_ALIASES": "yes" if name == "git" and words else "",
        "COMMANDS": " | ".join(sorted(_git_commands() if name == "git" else GIT_COMMANDS)),
        "JUDGE": shell_line(sys.executable, "-I", "-S", "-Xutf8", "-c", _JUDGE, *paths, home),
        "HELD": str(HELD),
        "UNTIL": str(int(until) + 1),
    }
    pieces = files.read_text(os.path.join(files.shipped("hooks"), "stand_in.sh")).split("@@")
    pieces[1::2] = (values[key] for key in pieces[1::2])
    return "".join(pieces)


def _git_commands() -> frozenset[str]:
    """No alias can take one of these names, so a script's plumbing need not be judged."""
    try:
        listed = Git("/", os.environ).run("--list-cmds=builtins").decode().split()
    except GitError:
        listed = []
    return GIT_COMMANDS | {name for name in listed if name.replace("-", "").isalnum()}


def _as_pattern(word: str) -> str:
    return _ANY.join(shell_line(piece) if piece else "" for piece in word.split(_ANY)) or "''"


def _is_remembered(directory: str) -> bool:
    """Whether a running bash may have noted a stand-in's path, and so would fail if it went."""
    import psutil

    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            if process.info["name"] != "bash" or process.status() == psutil.STATUS_ZOMBIE:
                continue
            # macOS hides the variables of its own bash. A call's shell sets PATH in its script.
            path = process.environ().get("PATH", "" if process.terminal() else directory)
            if directory in path.split(os.pathsep) or directory in " ".join(process.cmdline()):
                return True
    return False
