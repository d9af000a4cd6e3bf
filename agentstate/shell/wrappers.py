"""Programs that run another command, and where that command is among their arguments."""

from __future__ import annotations

from agentstate.base.hints import Any, Callable, Mapping
from agentstate.base.record import Record
from agentstate.shell.options import Options
from agentstate.shell.program_names import ABBREVIATING
from agentstate.shell.programs import bare_name
from agentstate.shell.script import EVERY_VARIABLE, Command
from agentstate.shell.state import Shell, Wrapped

Launcher = Callable[[Command, Shell], list[Wrapped]]

SHELLS = frozenset(("sh", "bash", "zsh", "ksh", "dash", "ash", "fish", "tcsh", "csh"))
_PACKAGE_BINARIES = ("prettier", "eslint", "stylelint", "biome", "tsc", "rimraf",
    "markdownlint", "oxlint", "dprint", "prisma", "drizzle-kit", "knex", "sequelize",
    "sequelize-cli", "typeorm", "typeorm-ts-node-commonjs", "typeorm-ts-node-esm", "mikro-orm",
    "db-migrate", "supabase", "wrangler", "dotenv", "cross-env", "tsx", "ts-node")  # fmt: skip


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
    background: bool = False
    elsewhere: bool = False
    bundles: bool = True

    def __call__(self, command: Command, shell: Shell) -> list[Wrapped]:
        valued = f"{self.valued} {self.chdir} {self.code} {self.unset}"
        options = Options(
            command.arguments,
            valued,
            in_order=True,
            bundles=self.bundles,
            abbreviates=command.program in ABBREVIATING,
        )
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
            background=self.background,
            elsewhere=self.elsewhere,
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
    globstar = command.program in ("zsh", "fish") or "globstar" in options.values("-O")
    if options.has("-c --command"):
        return [Wrapped(operands[2:], code="".join(operands[:1]), globstar=globstar)]
    if options.has("-s") or operands[:1] in ((), ("-",), ("/dev/stdin",)):
        return [Wrapped(operands, code=command.stdin, globstar=globstar)]
    return [Wrapped(operands[1:], file=operands[0], globstar=globstar)]


def _powershell(command: Command, shell: Shell) -> list[Wrapped]:
    for at, word in enumerate(command.arguments, 1):
        if len(word) > 1 and "-command".startswith(word.lower()):
            code = " ".join(command.arguments[at:])
            return [Wrapped(code=command.stdin if code == "-" else code, language="powershell")]
    return [Wrapped(code=command.stdin, language="powershell")]


def _cmd(command: Command, shell: Shell) -> list[Wrapped]:
    """cmd's `del`, `copy` and `move` read like PowerShell's, once their switches are dropped."""
    words = [word for word in command.arguments if not (len(word) < 4 and word[:1] == "/")]
    return [Wrapped(code=" ".join(words).replace(" & ", "; "), language="powershell")]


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
    valued = "-I -J -R -S -n -L -P -s -d -E -a"
    valued += " --max-args --max-chars --max-procs --delimiter --arg-file --process-slot-var"
    options = Options(command.arguments, valued, "-i -l -e", in_order=True, abbreviates=True)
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
    """`python -m pip` is judged as `pip`. A program's `words` are its `sys.argv`."""
    for at, word in enumerate(command.arguments):
        if word[:2] == "-m" or (word[:1] == "-" and word[1:].isalpha() and word[-1] == "m"):
            module = word[2:] if word[:2] == "-m" else ""
            return [Wrapped(tuple(filter(None, (module, *command.arguments[at + 1 :]))))]
        if word[:1] != "-" or word == "-c":
            break
    options = Options(command.arguments, "-c -W -X", in_order=True)
    return [_program(command, "python", options.values("-c"), options.operands)]


def _node(command: Command, shell: Shell) -> list[Wrapped]:
    evaluating = "-e --eval -p --print"
    words = ["-e" if word in ("-pe", "eval") else word for word in command.arguments]
    options = Options(words, f"{evaluating} -r --require --import --input-type", in_order=True)
    codes = options.values(evaluating)
    if not codes and (tool := _package_tool(command.program, options.operands)):
        return [Wrapped(tool)]
    launch = _program(command, "node", codes, options.operands)
    return [launch if codes else launch.replace(words=("node", *launch.words))]


def _package_tool(runner: str, operands: list[str]) -> tuple[str, ...]:
    """The command in `node node_modules/knex/bin/cli.js`, `deno run npm:knex` or `bun knex`."""
    if operands[:1] == ["run"]:
        operands = Options(operands[1:], in_order=True).operands
    script = "".join(operands[:1])
    _, is_package, path = script.replace("npm:", "node_modules/").rpartition("node_modules/")
    name = bare_name(path.removeprefix(".bin/").removeprefix("@").partition("/")[0])
    is_tool = name in _PACKAGE_BINARIES and (is_package or runner == "bun")
    return (name, *operands[1:]) if is_tool else ()


def _program(command: Command, language: str, codes: list[str], operands: list[str]) -> Wrapped:
    """An interpreter's program comes from an option, its input or a file."""
    if codes:
        return Wrapped(("-c", *operands), code=codes[0], language=language)
    if operands[:1] in ([], ["-"], ["/dev/stdin"]):
        return Wrapped(tuple(operands), code=command.stdin, language=language)
    return Wrapped(tuple(operands), file=operands[0], language=language)


def _agentstate(command: Command, shell: Shell) -> list[Wrapped]:
    options = Options(command.arguments, "--home --timeout --release")
    if options.operands[:1] != ["lock"] or len(options.operands) < 3:
        return []
    return [Wrapped(tuple(options.operands[2:]), locks=(options.operands[1],))]


def _subtree_push(command: Command, shell: Shell) -> list[Wrapped]:
    operands = Options(command.arguments, "-P --prefix -m --message -b --branch --onto").operands
    return [Wrapped(("git", "push", *operands[1:]))] if operands[:1] == ["push"] else []


def _refs(command: Command, shell: Shell) -> list[Wrapped]:
    """`git refs delete` and `update` are newer names for `git update-ref`."""
    verb, *operands = Options(command.arguments, "--message").operands or [""]
    words = ("git", "update-ref", *["-d"] * (verb == "delete"), *operands)
    return [Wrapped(words)] if verb in ("delete", "update") else []


def _compose(command: Command, shell: Shell) -> list[Wrapped]:
    valued = "-f --file -p --project-name --profile --env-file --project-directory"
    words = Options(command.arguments, valued, in_order=True).operands
    runs = words[:1] in (["exec"], ["run"])
    return _CONTAINER(command.replace(words=tuple(words)), shell) if runs else []


def _kubectl_exec(command: Command, shell: Shell) -> list[Wrapped]:
    return [launch.replace(elsewhere=True) for launch in _after_dashes(command, shell)]


def _fly(command: Command, shell: Shell) -> list[Wrapped]:
    return [each.replace(elsewhere=True) for each in _option_code("-C --command")(command, shell)]


def _ssh(command: Command, shell: Shell) -> list[Wrapped]:
    valued = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w"
    words = Options(command.arguments, valued, in_order=True).operands[1:]
    words = Options(words, valued, in_order=True).operands  # Options may follow the host too.
    return [Wrapped(code=" ".join(words) or command.stdin, elsewhere=True)]


def _nix(command: Command, shell: Shell) -> list[Wrapped]:
    starts = (at for at, word in enumerate(command.arguments, 1) if word in ("-c", "--command"))
    return [Wrapped(command.arguments[start:]) for start in starts][:1]


def _option_code(names: str) -> Launcher:
    """A program that gives a shell the value of one of these options, wherever that comes."""

    def launches(command: Command, shell: Shell) -> list[Wrapped]:
        if "--" in command.arguments:
            return _after_dashes(command, shell)
        return [Wrapped(code=code) for code in Options(command.arguments, names).values(names)]

    return launches


def _each_operand(command: Command, shell: Shell) -> list[Wrapped]:
    return [Wrapped(code=code) for code in Options(command.arguments).operands]


def _dotenv(command: Command, shell: Shell) -> list[Wrapped]:
    words = Options(command.arguments, "-e -f -v --file", in_order=True).operands
    plain = Wrapped(tuple(words[words[:1] == ["run"] :]))
    return _after_dashes(command, shell) or [plain]


def _script(command: Command, shell: Shell) -> list[Wrapped]:
    """On Linux, `script` takes `-c CODE`. On macOS it takes a file, and then the command."""
    operands = Options(command.arguments, "-c --command -t -T", in_order=True).operands
    if operands[1:] and not operands[1].startswith("-"):
        return [Wrapped(tuple(operands[1:]))]
    return _option_code("-c --command")(command, shell)


def declared(record: Mapping[str, Any], command: Command, shell: Shell) -> list[Wrapped]:
    """What a command starts, if it is the wrapper that a user's `[[wrappers]]` record describes."""
    program, *first = record["command"]
    if command.words[: 1 + len(first)] != (bare_name(program), *first):
        return []
    valued = " ".join(record["options"])
    words = command.arguments[len(first) :]
    for _ in range(record["skip"]):  # Its options may come before or after its own operands.
        words = tuple(Options(words, valued, in_order=True).operands[1:])
    words = tuple(Options(words, valued, in_order=True).operands)
    return [Wrapped(code=words[0]) if len(words) == 1 and " " in words[0] else Wrapped(words)]


def _after_dashes(command: Command, shell: Shell) -> list[Wrapped]:
    arguments = command.arguments
    return [Wrapped(arguments[arguments.index("--") + 1 :])] if "--" in arguments else []


def _go_run(command: Command, shell: Shell) -> list[Wrapped]:
    """Only a package with a version is a known tool, and not the project's own code."""
    return [Wrapped(command.arguments)] if "@" in "".join(command.arguments[:1]) else []


def _package_binary(command: Command, shell: Shell) -> list[Wrapped]:
    """`pnpm prettier` runs prettier, but `pnpm rm` and `yarn install` are commands of their own."""
    words = Options(command.arguments, "-F --filter", in_order=True).operands
    if words[1:2] == ["--"]:
        del words[1]
    return [Wrapped(tuple(words))] if "".join(words[:1]) in _PACKAGE_BINARIES else []


def _in_workspace(command: Command, shell: Shell) -> list[Wrapped]:
    """`yarn workspace api lint` is `yarn lint`, in a directory that only the project knows."""
    return [Wrapped(("yarn", *command.arguments[1:]), directories=(shell.gap(),))]


_PLAIN = Wrapper()
_UV = Wrapper(
    "--with --from --python -p --project --package --extra --group --env-file --index --spec",
    chdir="--directory",
)
_NPX = Wrapper("-p --package -w --workspace", code="-c --call")
_CONTAINER = Wrapper(
    "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network"
    " --net --platform --entrypoint -l --label -m --memory --cpus --add-host --link --index --pull"
    " -h --hostname --restart --gpus --cap-add --device",
    skip=1,
    elsewhere=True,
)

# fmt: off
WRAPPERS: dict[str, Launcher] = {
    **dict.fromkeys(SHELLS, _shell),
    **dict.fromkeys(("nohup", "unbuffer", "chronic", "busybox", "noglob", "nocorrect",
        "fakeroot", "poetry run", "pipenv run", "pdm run", "hatch run", "rye run", "bundle exec",
        "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "bunx", "bun x", "corepack",
        "rtk", "rtk proxy", "rtk err", "rtk test", "rtk summary", "asdf exec", "pyenv exec",
        "rbenv exec", "nodenv exec", "jenv exec", "composer exec", "stack exec", "cabal exec",
        "opam exec", "go tool", "cross-env", "torsocks", "valgrind", "systemd-inhibit", "unshare",
        "entr", "spring"), _PLAIN),
    **dict.fromkeys(("setsid", "coproc"), Wrapper(background=True)),
    **dict.fromkeys(("tmux new", "tmux new-session", "tmux new-window"),
        Wrapper("-s -n -t -e -x -y", chdir="-c", joined=True, background=True)),
    **dict.fromkeys(("rustup run", "nvm exec", "envchain", "gosu", "su-exec", "launchctl asuser"),
        Wrapper(skip=1)),
    **dict.fromkeys(("docker exec", "docker run", "docker container exec", "docker container run",
        "podman exec", "podman run"), _CONTAINER),
    **dict.fromkeys(("docker compose", "docker-compose", "podman compose"), _compose),
    **dict.fromkeys(("nix develop", "nix shell"), _nix),
    **dict.fromkeys(("mise exec", "mise x"), _option_code("-c --command")),
    **dict.fromkeys(("doppler run", "infisical run"), _option_code("--command")),
    **dict.fromkeys(("hyperfine", "concurrently"), _each_operand),
    **dict.fromkeys(("agentstate", "agentstate.cli", "agentstate-hooks"), _agentstate),
    **dict.fromkeys(("node", "bun", "deno", "tsx", "ts-node"), _node),
    **dict.fromkeys(("pwsh", "powershell"), _powershell),
    **dict.fromkeys(("pnpm", "yarn", "pnpm run", "yarn run", "bun run", "npm run"),
        _package_binary),
    **dict.fromkeys(("railway run", "foreman run", "honcho run"),
        Wrapper("-e --env --environment -s --service")),
    **dict.fromkeys(("sail", "lando", "ddev", "ddev exec"), Wrapper("-s -d", elsewhere=True)),
    **dict.fromkeys(("fly ssh console", "flyctl ssh console"), _fly),
    **dict.fromkeys(("aws-vault exec", "op run", "chamber exec", "dotenvx run", "flox activate",
        "watchexec"), _after_dashes),
    **dict.fromkeys(("uv run", "uv tool run", "uvx", "pipx run"), _UV),
    **dict.fromkeys(("npx", "npm exec", "npm x"), _NPX),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"),
        Wrapper("-n --name -p --prefix", chdir="--cwd")),
    **dict.fromkeys(("strace", "ltrace"), Wrapper("-e -o -p -s -u -E -P")),
    "heroku run": Wrapper("-a --app -r --remote -e --env -s --size", joined=True, elsewhere=True),
    "command": Wrapper(unless="-v -V", same_shell=True),
    "builtin": Wrapper(same_shell=True),
    "eval": Wrapper(joined=True, same_shell=True),
    "exec": Wrapper("-a", clear="-c"),
    "env": Wrapper("-P -L -U -a --argv0", chdir="-C --chdir", code="-S --split-string",
        unset="-u --unset", clear="-i --ignore-environment"),
    "sudo": Wrapper("-u --user -g --group -h --host -p --prompt -C -r -t -T -U -R -a -c"
        " --chroot --role --type --other-user --close-from --command-timeout",
        chdir="-D --chdir", unless="-l --list -v --validate", clear="always"),
    "doas": Wrapper("-u -C -a", clear="always"),
    "time": Wrapper("-f --format -o --output"),
    "timeout": Wrapper("-s --signal -k --kill-after", skip=1),
    "nice": Wrapper("-n --adjustment"),
    "ionice": Wrapper("-c --class -n --classdata"),
    "stdbuf": Wrapper("-i -o -e --input --output --error"),
    "taskset": Wrapper(skip=1, unless="-p"),
    "chrt": Wrapper(skip=1, unless="-p"),
    "caffeinate": Wrapper("-t -w"),
    "xvfb-run": Wrapper("-n -s -e -f --server-args"),
    "flock": Wrapper("-w --wait --timeout -E --conflict-exit-code", skip=1, code="-c --command"),
    "watch": Wrapper("-n --interval", joined=True),
    "direnv exec": Wrapper(skip=1),
    "pixi run": Wrapper("-e --environment --manifest-path"),
    "devbox run": Wrapper("-c --config -e --env --env-file"),
    "volta run": Wrapper("--node --npm --pnpm --yarn --env"),
    "fnm exec": Wrapper("--using"),
    "env-cmd": Wrapper("-f --file -e --environments -r --rc-file"),
    "sops exec-env": Wrapper(skip=1, joined=True),
    "systemd-run": Wrapper("-u --unit -p --property -E --setenv", background=True),
    "proxychains": Wrapper("-f"),
    "screen": Wrapper("-S -t -c", unless="-r -X -x -l", background=True),
    "arch": Wrapper("-arch -e -d", bundles=False),
    "xcrun": Wrapper("-sdk --sdk --toolchain", unless="-f --find", bundles=False),
    "sandbox-exec": Wrapper("-f -n -p -D"),
    "taskpolicy": Wrapper("-c -d -g -t -l", unless="-p"),
    "lockf": Wrapper("-t", skip=1),
    "nix-shell": _option_code("--run --command"), "dotenv": _dotenv, "script": _script,
    "go run": _go_run, "git refs": _refs, "yarn workspace": _in_workspace,
    "ssh": _ssh, "kubectl exec": _kubectl_exec, "git subtree": _subtree_push, "cmd": _cmd,
    "su": _su, "runuser": _su, "source": _source, ".": _source, "trap": _trap,
    "xargs": _xargs, "parallel": _parallel, "python": _python, "coverage run": _python,
}
# fmt: on
