"""Programs that run another command, and where that command is among their arguments."""

from __future__ import annotations

from agentstate.base.record import Record
from agentstate.shell.options import Options
from agentstate.shell.script import EVERY_VARIABLE, Command
from agentstate.shell.state import Shell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SHELLS = frozenset(("sh", "bash", "zsh", "ksh", "dash", "ash", "fish", "tcsh", "csh"))
_PACKAGE_BINARIES = ("prettier", "eslint", "stylelint", "biome", "tsc", "rimraf")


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


class Wrapper(Record):
    """A program whose options and first `skip` operands are followed by a command."""

    valued: str = ""
    skip: int = 0
    chdir: str = ""
    code: str = ""
    """Options whose value is shell text."""
    unless: str = ""
    """Options with which nothing is run."""
    unset: str = ""
    clear: str = ""
    """Options that empty the environment; `always` for a program that does so by itself."""
    joined: bool = False
    """The operands are joined and given to a shell."""
    same_shell: bool = False

    def __call__(self, command: Command, shell: Shell) -> list[Wrapped]:
        valued = f"{self.valued} {self.chdir} {self.code} {self.unset}"
        options = Options(command.arguments, valued, in_order=True)
        if options.has(self.unless):
            return []
        words, code = options.operands[self.skip :], options.values(self.code)
        if words[:1] and words[0] in self.code.split():
            words, code = [], words[1:2]
        cleared = self.clear == "always" or options.has(self.clear) or words[:1] == ["-"]
        words = words[1:] if words[:1] in (["-"], ["--"]) else words
        launch = Wrapped(
            directories=tuple(options.values(self.chdir)),
            unset=(*options.values(self.unset), *[EVERY_VARIABLE] * cleared),
            same_shell=self.same_shell,
        )
        if code or self.joined:
            return [launch.replace(code=" ".join(code + words))]
        return [launch.replace(words=tuple(words))]


def _shell(command: Command, shell: Shell) -> list[Wrapped]:
    # `-o` takes the next word even from the middle of a bundle, as in `-euo pipefail`.
    words = ["-" + word[1:] if word[:1] == "+" else word for word in command.arguments]
    options = Options(words, "-o -O --rcfile --init-file", in_order=True)
    operands = command.arguments[len(words) - len(options.operands) :]
    if options.has("-n"):
        return []
    if options.has("-c --command"):
        return [Wrapped(operands[2:], code="".join(operands[:1]))]
    if options.has("-s") or operands[:1] in ((), ("-",), ("/dev/stdin",)):
        return [Wrapped(operands, code=command.stdin)]
    return [Wrapped(operands[1:], file=operands[0])]


def _source(command: Command, shell: Shell) -> list[Wrapped]:
    if command.arguments[:1] == ("/dev/stdin",):
        return [Wrapped(code=command.stdin, same_shell=True)]
    return [Wrapped(file=file, same_shell=True) for file in command.arguments[:1]]


def _su(command: Command, shell: Shell) -> list[Wrapped]:
    options = Options(command.arguments, "-c --command -s --shell -g -G -u --user")
    if options.has("-u --user"):
        return [Wrapped(tuple(options.operands))]
    return [Wrapped(code=code) for code in options.values("-c --command") or [command.stdin]]


def _trap(command: Command, shell: Shell) -> list[Wrapped]:
    return [Wrapped(code=code) for code in Options(command.arguments).operands[:-1][:1]]


def _xargs(command: Command, shell: Shell) -> list[Wrapped]:
    valued = "-I -J -n -L -P -s -d -E -a --max-args --max-procs --delimiter --arg-file"
    options = Options(command.arguments, valued, "-i -l -e", in_order=True)
    files = options.values("-a --arg-file")
    given = shell.gap(*files) if files else command.stdin or shell.gap()
    for token in options.values("-I -J -i --replace"):
        item = shell.unknowns.each(shell.cwd, given.splitlines())
        return [Wrapped(tuple(word.replace(token or "{}", item) for word in options.operands))]
    return [Wrapped((*(options.operands or ["echo"]), *given.split()))]


def _parallel(command: Command, shell: Shell) -> list[Wrapped]:
    words = Options(command.arguments, "-j --jobs -n -N -S", in_order=True).operands
    end = words.index(":::") if ":::" in words else len(words)
    items = words[end + 1 :] or command.stdin.splitlines() or [shell.gap()]
    code = " ".join(words[:end])
    if not code:
        return [Wrapped(code=item) for item in items]
    code = code.replace("{}", '"$1"') if "{}" in code else code + ' "$1"'
    return [Wrapped((shell.unknowns.each(shell.cwd, items),), code=code)]


def _python(command: Command, shell: Shell) -> list[Wrapped]:
    """`python -m pip` is judged as `pip`."""
    for at, word in enumerate(command.arguments):
        if word[:2] == "-m" or (word[:1] == "-" and word[1:].isalpha() and word[-1] == "m"):
            module = word[2:] if word[:2] == "-m" else ""
            return [Wrapped(tuple(filter(None, (module, *command.arguments[at + 1 :]))))]
        if word[:1] != "-" or word == "-c":
            break
    return []


def _after_dashes(command: Command, shell: Shell) -> list[Wrapped]:
    arguments = command.arguments
    return [Wrapped(arguments[arguments.index("--") + 1 :])] if "--" in arguments else []


def _package_binary(command: Command, shell: Shell) -> list[Wrapped]:
    """`pnpm prettier` runs prettier, but `pnpm rm` and `yarn install` are commands of their own."""
    is_binary = "".join(command.arguments[:1]) in _PACKAGE_BINARIES
    return [Wrapped(command.arguments)] if is_binary else []


_PLAIN = Wrapper()
_UV = Wrapper(
    "--with --from --python -p --project --package --extra --group --env-file --index --spec",
    chdir="--directory",
)
_NPX = Wrapper("-p --package -w --workspace", code="-c --call")

# fmt: off
WRAPPERS: dict[str, Callable[[Command, Shell], list[Wrapped]]] = {
    **dict.fromkeys(SHELLS, _shell),
    **dict.fromkeys(("nohup", "setsid", "unbuffer", "chronic", "busybox", "coproc", "noglob",
        "fakeroot", "poetry run", "pipenv run", "pdm run", "hatch run", "rye run", "bundle exec",
        "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "bunx"), _PLAIN),
    **dict.fromkeys(("pnpm", "yarn"), _package_binary),
    **dict.fromkeys(("aws-vault exec", "doppler run", "op run", "mise exec", "dotenv"),
        _after_dashes),
    **dict.fromkeys(("uv run", "uv tool run", "uvx", "pipx run"), _UV),
    **dict.fromkeys(("npx", "npm exec"), _NPX),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"),
        Wrapper("-n --name -p --prefix", chdir="--cwd")),
    **dict.fromkeys(("strace", "ltrace"), Wrapper("-e -o -p -s -u -E -P")),
    "command": Wrapper(unless="-v -V", same_shell=True),
    "builtin": Wrapper(same_shell=True),
    "eval": Wrapper(joined=True, same_shell=True),
    "exec": Wrapper("-a", clear="-c"),
    "env": Wrapper(chdir="-C --chdir", code="-S --split-string", unset="-u --unset",
        clear="-i --ignore-environment"),
    "sudo": Wrapper("-u --user -g --group -h --host -p --prompt -C -r -t -T -U",
        chdir="-D --chdir", unless="-l --list -v --validate", clear="always"),
    "doas": Wrapper("-u -C", clear="always"),
    "time": Wrapper("-f --format -o --output"),
    "timeout": Wrapper("-s --signal -k --kill-after", skip=1),
    "nice": Wrapper("-n --adjustment"),
    "ionice": Wrapper("-c --class -n --classdata"),
    "stdbuf": Wrapper("-i -o -e --input --output --error"),
    "taskset": Wrapper(skip=1, unless="-p"),
    "chrt": Wrapper(skip=1, unless="-p"),
    "caffeinate": Wrapper("-t -w"),
    "xvfb-run": Wrapper("-n -s -e -f --server-args"),
    "flock": Wrapper("-w --timeout -E", skip=1, code="-c --command"),
    "watch": Wrapper("-n --interval", joined=True),
    "direnv exec": Wrapper(skip=1),
    "su": _su, "runuser": _su, "source": _source, ".": _source, "trap": _trap,
    "xargs": _xargs, "parallel": _parallel, "python": _python, "coverage run": _python,
}
# fmt: on
