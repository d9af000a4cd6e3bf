"""What a few commands would print, since it often becomes a path or a script."""

from __future__ import annotations

import os

from agentstate.shell.options import Options
from agentstate.shell.state import locate
from agentstate.shell.unknowns import GAP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from agentstate.shell.script import Command
    from agentstate.shell.state import Shell

_MAX_PRINTF_ARGUMENTS = 64
_CURRENT_BRANCH = (
    ("branch", "--show-current"),
    ("rev-parse", "--abbrev-ref", "HEAD"),
    ("symbolic-ref", "--short", "HEAD"),
)


def _unescaped(text: str) -> str:
    return text.replace("\\n", "\n").replace("\\t", "\t").replace("\\0", "\n")


def _echo(command: Command, shell: Shell) -> str | None:
    words = command.arguments
    flags = words[0] if words[:1] and words[0] in ("-n", "-e", "-ne", "-en") else ""
    text = " ".join(words[bool(flags) :])
    return (_unescaped(text) if "e" in flags else text) + ("" if "n" in flags else "\n")


def _printf(command: Command, shell: Shell) -> str | None:
    form, *values = command.arguments or ("",)
    if "%" in form.replace("%s", "", 1) or len(values) > _MAX_PRINTF_ARGUMENTS:
        return None
    return "".join(_unescaped(form).replace("%s", value) for value in values or [""])


def _cat(command: Command, shell: Shell) -> str | None:
    return command.stdin if command.arguments in ((), ("-",)) else None


def _mktemp(command: Command, shell: Shell) -> str | None:
    options = Options(command.arguments, "-p --suffix")
    name = (options.operands or ["tmp.XXXXXXXXXX"])[0]
    if options.operands and not options.has("-p -t --tmpdir"):
        return name
    chosen = [*options.values("-p --tmpdir"), *(shell.get("TMPDIR") or ()), "/tmp"]
    return os.path.join(next(filter(None, chosen)), name)


def _git(command: Command, shell: Shell) -> str | None:
    if command.arguments in _CURRENT_BRANCH:
        return "HEAD"
    if command.arguments != ("rev-parse", "--show-toplevel") or GAP in command.cwd:
        return None
    from agentstate.git.checkout import git_directory

    found = git_directory(command.cwd)
    return found[0] if found else None


def _of_path(change: Callable[[str, str], str]) -> Callable[[Command, Shell], str | None]:
    def output(command: Command, shell: Shell) -> str | None:
        operands = Options(command.arguments).operands
        if len(operands) != 1 or GAP in operands[0]:
            return None
        return change(command.cwd, operands[0].rstrip("/"))

    return output


OUTPUTS: dict[str, Callable[[Command, Shell], str | None]] = {
    "echo": _echo,
    "printf": _printf,
    "cat": _cat,
    "mktemp": _mktemp,
    "git": _git,
    "tee": lambda command, shell: command.stdin,
    "pwd": lambda command, shell: command.cwd,
    "dirname": _of_path(lambda cwd, path: os.path.dirname(path) or "."),
    "basename": _of_path(lambda cwd, path: os.path.basename(path)),
    "realpath": _of_path(locate),
    "which": _of_path(lambda cwd, name: os.path.join("/usr/bin", name)),
    **dict.fromkeys(("cd", "true", ":"), lambda command, shell: ""),
}
