"""What a shell remembers from one command to the next, and the builtins that change it."""

from __future__ import annotations

import os

from agentstate.base.hints import TYPE_CHECKING, Callable, Mapping
from agentstate.base.record import Record
from agentstate.paths.disk import check_length
from agentstate.shell.options import Options
from agentstate.shell.script import GAP, Command, Unknowns, locate

if TYPE_CHECKING:
    from agentstate.shell.syntax import Statement


_INHERITED = ("HOME", "USER", "TMPDIR", "AGENTSTATE_HOME", "CLAUDE_CONFIG_DIR",
    "CLAUDE_PROJECT_DIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME")  # fmt: skip
"""Only these come from the hook's environment. Others may differ in the shell, or be secret."""


class Wrapped(Record):
    """What a wrapper starts: a program with `words`, or shell `code` with those as arguments."""

    words: tuple[str, ...] = ()
    code: str | None = None
    file: str | None = None
    """A file of shell code. It is followed only if the command itself supplies the content."""
    directories: tuple[str, ...] = ()
    unset: tuple[str, ...] = ()
    same_shell: bool = False
    """A `cd` or an assignment in it lasts."""
    language: str = "sh"
    """The language of `code` or `file`. It may also be `powershell`, `python` or `node`."""
    stdin: str | None = None
    """None means that it reads the wrapper's own input."""
    locks: tuple[str, ...] = ()
    background: bool = False
    elsewhere: bool = False
    globstar: bool | None = None
    """Whether `**/` reaches any depth. None keeps the outer shell's setting."""


class Shell:
    def __init__(self, cwd: str, environ: Mapping[str, str], unknowns: Unknowns) -> None:
        self.cwd, self.unknowns = cwd, unknowns
        self.last_known_cwd = cwd
        self.variables = {name: [environ[name]] for name in _INHERITED if name in environ}
        """Every value is an array. `@` holds the positional parameters."""
        self.variables.setdefault("TMPDIR", ["/tmp"])
        self.functions: dict[str, Statement] = {}
        self.environment: frozenset[str] = frozenset()
        self.wrappers: tuple[str, ...] = ()
        self.locks: tuple[str, ...] = ()
        self.certain = True
        self.background = self.elsewhere = self.is_powershell = False
        login_shell = environ.get("CLAUDE_CODE_SHELL") or environ.get("SHELL", "")
        is_usual = (own := environ.get("SHELL", "")).endswith(("/bash", "/zsh", "/fish"))
        self.variables.update(SHELL=[own if is_usual else "/bin/sh"], BASH=["/bin/bash"])
        self.globstar = os.path.basename(login_shell) not in ("bash", "sh", "dash")
        """Whether `**/` reaches any depth, as in zsh. An unknown shell is taken to."""
        self._pushed: tuple[str, ...] = ()

    def fork(self) -> Shell:
        child = object.__new__(Shell)
        vars(child).update(vars(self))
        child.variables, child.functions = dict(self.variables), dict(self.functions)
        return child

    def enter(self, launch: Wrapped, wrapper: Command) -> Shell:
        """The shell in which what a wrapper starts is followed."""
        inner = self if launch.same_shell else self.fork()
        inner.wrappers += (wrapper.program,)
        inner.locks += launch.locks
        inner.background |= launch.background
        inner.elsewhere |= launch.elsewhere
        inner.globstar = self.globstar if launch.globstar is None else launch.globstar
        inner.environment |= set(launch.unset)
        inner.cwd = self.gap() if launch.elsewhere else wrapper.cwd
        for directory in launch.directories:
            inner.move(directory)
        return inner

    def command(self, words: tuple[str, ...], stdin: str = "", file: str | None = None) -> Command:
        return Command(
            words,
            self.cwd,
            stdin,
            file,
            self.wrappers,
            self.environment,
            self.certain,
            self.locks,
            self.background,
            self.elsewhere,
        )

    def guess(self, cwd: str) -> Shell:
        """A copy in another directory, whose commands are only ever asked about."""
        other = self.fork()
        other.certain = False
        other.move(cwd)
        return other

    def is_superseded_by(self, later: Shell) -> bool:
        changed = (values != later.variables.get(name) for name, values in self.variables.items())
        return later.cwd != self.cwd or any(changed)

    def gap(self, *clues: str) -> str:
        return self.unknowns.gap(self.last_known_cwd, clues)

    def get(self, name: str) -> list[str] | None:
        """None if the command does not show the value."""
        if name == "PWD":
            return [self.cwd]
        if name.isascii() and name.isdigit() and name != "0":
            arguments = self.variables.get("@")
            return None if arguments is None else arguments[int(name[:9]) - 1 :][:1]
        return self.variables.get("@" if name == "*" else name)

    def set(self, name: str, values: list[str]) -> None:
        self.variables[name] = values
        self.environment |= {name}

    def move(self, directory: str) -> None:
        self.variables["OLDPWD"] = [self.cwd]
        self.cwd = locate(self.cwd, directory)
        check_length(self.cwd)
        if GAP not in self.cwd:
            self.cwd = self.last_known_cwd = os.path.normpath(self.cwd)

    def _cd(self, command: Command) -> None:
        word = next(iter(Options(command.arguments).operands), None)
        if word is None or word == "-":
            word = (self.get("OLDPWD" if word else "HOME") or [self.gap()])[0]
        self.move(word)

    def _pushd(self, command: Command) -> None:
        self._pushed += (self.cwd,)
        self._cd(command)

    def _popd(self, command: Command) -> None:
        if self._pushed:
            self.move(self._pushed[-1])
            self._pushed = self._pushed[:-1]

    def _unset(self, command: Command) -> None:
        for name in Options(command.arguments).operands:
            self.set(name, [])

    def _export(self, command: Command) -> None:
        self.environment |= {word.partition("=")[0] for word in command.arguments}

    def _set(self, command: Command) -> None:
        options = Options(command.arguments, "-o", in_order=True)
        if options.dashes == 0 or (options.operands and options.operands[0][:1] != "+"):
            self.variables["@"] = options.operands

    def _shopt(self, command: Command) -> None:
        if "globstar" in command.arguments:
            self.globstar |= "-s" in command.arguments

    def _shift(self, command: Command) -> None:
        if "@" in self.variables:
            steps = "".join(command.arguments)[:9]
            self.variables["@"] = self.variables["@"][int(steps) if steps.isdecimal() else 1 :]

    def _read(self, command: Command) -> None:
        names = Options(command.arguments, "-d -n -N -p -t -u").operands or ["REPLY"]
        lines = command.stdin.splitlines() or [self.gap()]
        for name in names:
            whole = len(names) == 1
            self.set(name, [self.unknowns.each(self.cwd, lines) if whole else self.gap(*lines)])


BUILTINS: dict[str, Callable[[Shell, Command], None]] = {
    "cd": Shell._cd,
    "pushd": Shell._pushd,
    "popd": Shell._popd,
    "unset": Shell._unset,
    "export": Shell._export,
    "set": Shell._set,
    "shopt": Shell._shopt,
    "shift": Shell._shift,
    "read": Shell._read,
    "mapfile": Shell._read,
    "readarray": Shell._read,
}
