"""Finding a program in a table however it is spelled, and what a few programs would print."""

from __future__ import annotations

import os

from agentstate.base.hints import TYPE_CHECKING, Callable, Iterator, Mapping
from agentstate.git import checkout
from agentstate.shell.options import Options
from agentstate.shell.program_names import GNU_ON_MACOS
from agentstate.shell.script import GAP, Command, locate

if TYPE_CHECKING:
    from typing import TypeVar

    from agentstate.shell.state import Shell

    Row = TypeVar("Row")


_GLOBAL_OPTIONS = {
    "git": ("-c --git-dir --work-tree --namespace --config-env --attr-source", "-C"),
    "uv": ("--project --cache-dir", "--directory"),
    "poetry": ("-P --project", "-C --directory"),
    "pnpm": ("-F --filter", "-C --dir"),
    "yarn": ("", "--cwd"),
    "terraform": ("", "-chdir"),
    "npm": ("-w --workspace", "--prefix"),
    "go": ("", "-C"),
    "make": ("-f", "-C --directory"),
    "mise": ("-E --env", "-C --cd"),
    "docker": ("-c --context -H --host --config -l --log-level", ""),
    "podman": ("-c --connection --url", ""),
    "kubectl": ("-n --namespace --context --kubeconfig --cluster --user", ""),
}
"""What may precede a subcommand: the options with a value, and those that change directory."""


def bare_name(word: str) -> str:
    """Without a directory, a pinned version, or the `g` that Homebrew gives GNU's tools."""
    name = word.rpartition("/")[2].removesuffix(".exe").partition("@")[0].partition("==")[0]
    return name[1:] if name in GNU_ON_MACOS else name or word


def unversioned(program: str) -> str:
    name = program.rstrip("0123456789.")
    return name if name in ("python", "pip") else program


def without_global_options(command: Command) -> Command:
    """`git -C docs push` as `git push`, run in `docs`."""
    if command.program not in _GLOBAL_OPTIONS:
        return command
    valued, chdir = _GLOBAL_OPTIONS[command.program]
    options = Options(command.arguments, f"{valued} {chdir}", in_order=True)
    cwd = command.cwd
    # git applies every `-C` before it reads `--work-tree`, wherever that stands.
    for directory in (*options.values(chdir), *options.values("--work-tree")[-1:]):
        cwd = locate(cwd, directory)
    return command.replace(words=(command.program, *options.operands), cwd=cwd)


def git_overrides(command: Command) -> dict[str, str]:
    """The settings of `git -c NAME=VALUE`, named as `git config --list` would name them."""
    options = Options(command.arguments, " ".join(_GLOBAL_OPTIONS["git"]), in_order=True)
    pairs = (setting.partition("=") for setting in options.values("-c"))
    return {git_key(key): value if has_value else "true" for key, has_value, value in pairs}


def git_key(key: str) -> str:
    """A setting's section and name are in any letter case, but not what stands between them."""
    section, _, rest = key.partition(".")
    subsection, dot, name = rest.rpartition(".")
    return f"{section.lower()}.{subsection}{dot}{name.lower()}"


def guesses(command: Command) -> Iterator[Command]:
    """The commands that an unknown program would start, were it a wrapper."""
    for start, word in enumerate(command.words[1:_MAX_GUESSED_WORDS], 1):
        if word and not word.startswith("-"):
            words = (bare_name(word), *command.words[start + 1 :])
            yield command.replace(words=words, certain=False)


def look_up(table: Mapping[str, Row], command: Command) -> tuple[Row, Command] | None:
    """A command's row, and the command with the row's name, such as `git rm`, as its program."""
    program = unversioned(command.program)
    for length in (2, 1, 0):
        name = " ".join((program, *command.arguments[:length]))
        if name in table:
            return table[name], command.replace(words=(name, *command.arguments[length:]))
    return None


_MAX_GUESSED_WORDS = 24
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
    return checkout.top_of(command.cwd)


def _of_path(change: Callable[[str, str], str]) -> Callable[[Command, Shell], str | None]:
    def output(command: Command, shell: Shell) -> str | None:
        operands = Options(command.arguments).operands
        if len(operands) != 1 or GAP in operands[0]:
            return None
        return change(command.cwd, operands[0].rstrip("/"))

    return output


_which = _of_path(lambda cwd, name: os.path.join("/usr/bin", name))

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
    "which": _which,
    "command": lambda command, shell: _which(command, shell) if "-v" in command.words[:2] else None,
    **dict.fromkeys(("cd", "true", ":"), lambda command, shell: ""),
}
