"""Following shell text as a shell would, without running any of it.

Every branch is taken, and each step returns what it would print, with gaps for the unknown.
"""

from __future__ import annotations

import os

from agentstate.base.hints import TYPE_CHECKING, Any, Mapping, Sequence
from agentstate.base.text import encodable
from agentstate.paths.disk import Disk
from agentstate.shell import program_names as names
from agentstate.shell import syntax
from agentstate.shell.options import Options
from agentstate.shell.programs import OUTPUTS, bare_name, look_up, without_global_options
from agentstate.shell.script import (
    CMDSUB,
    COMPOUND,
    GAP,
    MAX_COMMAND_CHARS,
    PARSE_ERROR,
    PROCSUB,
    Command,
    GapSource,
    LimitError,
    Script,
    Steps,
    locate,
)
from agentstate.shell.state import BUILTINS, Shell, Wrapped
from agentstate.shell.syntax import COMMAND, PROCESS, Folder, Parts, Statement
from agentstate.shell.targets import Targets
from agentstate.shell.words import Expander, is_assignment

if TYPE_CHECKING:
    from agentstate.shell.git_names import GitNames


_DECLARATIONS = ("export", "declare", "typeset", "local", "readonly")
_KEYWORDS = ("if", "then", "elif", "else", "while", "until", "do", "!")
_SEARCHES = dict.fromkeys(("grep", "egrep", "rg", "git grep", "git ls-files"))
_SIGNS_OF_WRITING = ("open", "rite", "append", "remove", "unlink", "rm", "mkdir", "makedirs",
    "touch", "rename", "replace", "truncate", "copy", "cp", "move", ".to_", "system", "subprocess",
    "exec", "spawn", "inplace", "chmod")  # fmt: skip
"""Inline Python or Node with none of these in it is not worth reading."""
_MAX_UNROLLED = 32
_MAX_GUESSES = 3
_RESERVED = "\0\x01\x02\x03\x04"
"""The characters that mark gaps, parts, fields and line ends."""


def read(
    text: str,
    cwd: str,
    environ: Mapping[str, str],
    disk: Disk,
    *,
    language: str = "sh",
    wrappers: Sequence[Mapping[str, Any]] = (),
) -> Script:
    """`language` may also be `powershell`. `wrappers` are the user's `[[wrappers]]` records."""
    reader = Reader(disk, environ, wrappers)
    try:
        if len(text) > MAX_COMMAND_CHARS:
            raise LimitError(f"it is longer than {MAX_COMMAND_CHARS:,} characters")
        for char in _RESERVED:
            text = text.replace(char, "")
        text = encodable(text).replace("\r\n", "\n")
        reader.code(text, Shell(cwd, environ, reader.unknowns), "", language)
    except LimitError as error:
        reader.script.cut_short = str(error)
    return reader.script


class Reader:
    def __init__(
        self, disk: Disk, environ: Mapping[str, str], wrappers: Sequence[Mapping[str, Any]]
    ) -> None:
        self._environ, self._declared = environ, wrappers
        self._git_names: GitNames | None = None
        self._jobs: list[int] = []
        """The places in `script.commands` of the background jobs that `wait` would wait for."""
        self.script = Script()
        self.unknowns = self.script.unknowns
        self._disk, self._steps, self._parts = disk, Steps(), Parts()
        self._words = Expander(self._parts, disk, self._steps, self._substitute)
        self._targets = Targets(self.script, self._words, self.unknowns)
        self._trees: dict[str, Statement] = {}

    def code(self, text: str, shell: Shell, stdin: str = "", language: str = "sh") -> str:
        self._steps.spend(len(text) // 256)
        shell.is_powershell = language == "powershell"
        if shell.is_powershell:
            from agentstate.shell import powershell

            text = powershell.translate(text, self._steps)
        return self._folded(Folder(text, self._parts, self._steps).code(), shell, stdin)

    def _folded(self, text: str, shell: Shell, stdin: str = "") -> str:
        if text not in self._trees:
            self._trees[text] = syntax.parse(text, self._steps)
        return self._statement(self._trees[text], shell, stdin)

    def _substitute(self, kind: str, text: str, shell: Shell) -> str:
        if kind not in (COMMAND, PROCESS):
            self._unread([text], shell)
            return shell.gap()
        self.script.features.add(CMDSUB if kind == COMMAND else PROCSUB)
        output = self._folded(text, shell.fork())
        return output.rstrip("\n") if kind == COMMAND else self._targets.pipe(output)

    def _statement(self, statement: Statement, shell: Shell, stdin: str) -> str:
        self._steps.spend(1 + len(shell.variables) // 256)
        with self._steps:
            streams = self._targets.open(statement.redirects, shell, stdin)
            if statement.kind == syntax.SIMPLE:
                output = self._simple(statement.words, shell, streams.stdin, streams.source)
            else:
                output = self._compound(statement, shell, streams.stdin)
        self._steps.spend(len(output) // 4096)
        return self._targets.close(streams, output)

    def _compound(self, statement: Statement, shell: Shell, stdin: str) -> str:
        kind, words, body = statement.kind, statement.words, statement.body
        if kind not in (syntax.LINES, syntax.UNREAD):
            self.script.features.add(COMPOUND)
        if kind == syntax.PIPELINE:
            for stage in body:
                stdin = self._statement(stage, shell.fork(), stdin)
            return stdin
        if kind == syntax.CHAIN:
            return "".join(self._statement(step, shell, stdin) for step in body)
        if kind == syntax.BACKGROUND:
            return self._job(body, shell, stdin)
        if kind == syntax.FUNCTION:
            shell.functions["".join(words[:1])] = statement.replace(kind=syntax.SEQUENCE, words=())
            return ""
        if kind == syntax.LOOP and words:
            values = self._words.fields(words[1:], shell) or shell.get("@") or [shell.gap()]
            if len(values) > _MAX_UNROLLED:
                values = [self.unknowns.each(shell.cwd, values)]
            outputs = []
            for value in values:
                shell.set(words[0], [value])
                outputs.append(self._in_turn(body, shell, stdin))
            return "".join(outputs)
        self._words.fields(words, shell)  # A substitution in `case $(…) in` runs too.
        if kind == syntax.UNREAD:
            self._unread(words, shell)
        return self._in_turn(body, shell.fork() if kind == syntax.SUBSHELL else shell, stdin)

    def _job(self, body: Sequence[Statement], shell: Shell, stdin: str) -> str:
        commands, first = self.script.commands, len(self.script.commands)
        output = self._in_turn(body, shell.fork(), stdin)
        self._steps.spend((len(commands) - first) // 4)
        for at in range(first, len(commands)):
            if not commands[at].background:
                commands[at] = commands[at].replace(background=True)
                self._jobs.append(at)
        return output

    def _in_turn(self, body: Sequence[Statement], shell: Shell, stdin: str) -> str:
        """If a `cd` or an assignment may not happen, what comes after is followed both ways."""
        outputs: list[str] = []
        others: list[Shell] = []
        for statement in body:
            for other in others:
                self._statement(statement, other, stdin)
            before, cwd = shell.fork() if statement.is_conditional else None, shell.cwd
            outputs.append(self._statement(statement, shell, stdin))
            if not shell.certain or len(others) == _MAX_GUESSES:
                continue
            if before and before.is_superseded_by(shell):
                others.append(before.guess(cwd))
            elif (
                shell.cwd != cwd and GAP not in shell.cwd and not self._disk.is_directory(shell.cwd)
            ):
                others.append(shell.guess(cwd))
        return "".join(outputs)

    def _simple(self, words: Sequence[str], shell: Shell, stdin: str, source: str | None) -> str:
        count = next((at for at, word in enumerate(words) if not is_assignment(word)), len(words))
        assignments, words = list(words[:count]), words[count:]
        if words and words[0] in _DECLARATIONS:
            assignments += filter(is_assignment, words)
            words = [word for word in words if not is_assignment(word)]
        arguments = self._words.fields(words, shell)
        lasting = not arguments or arguments[0] in _DECLARATIONS or arguments[0] in BUILTINS
        scope = shell.fork() if assignments and not lasting else shell
        self.script.assigned.update([self._words.assign(word, scope) for word in assignments])
        return self._run(arguments, scope, stdin, source) if arguments else stdin * bool(source)

    def _run(self, words: Sequence[str], shell: Shell, stdin: str, source: str | None) -> str:
        if words[0] in shell.functions:
            return self._call(words, shell, stdin)
        command = shell.command((bare_name(words[0]), *words[1:]), stdin, source)
        if command.program == "git" and _may_be_branch_or_path(without_global_options(command)):
            command = self._git().with_dashes(command)
        plain = self._note(command)
        output = OUTPUTS[command.program](command, shell) if command.program in OUTPUTS else None
        launches: list[Wrapped] = []
        if command.program in BUILTINS:
            BUILTINS[command.program](shell, command)
        elif command.program == "wait":
            self._wait()
        elif command.program == "mktemp" and output and Options(words).has("-d --directory"):
            self._disk.planned.add(os.path.normpath(locate(shell.cwd, output)))
        elif command.program in ("find", "fd", "fdfind"):
            from agentstate.shell.searches import Find

            find = Find(command, shell, self._disk, self._steps)
            launches, output = find.launches, find.output
        elif search := look_up(_SEARCHES, plain):
            output = self._found_by(search[1], shell)
        else:
            launches = self._started_by(words[0], command, plain, shell)
        outputs = [self._launch(launch, plain, shell) for launch in launches]
        if output is None and any(outputs):
            return "".join(outputs)
        return self.unknowns.output_of(command, shell.last_known_cwd) if output is None else output

    def _started_by(
        self, path: str, command: Command, plain: Command, shell: Shell
    ) -> list[Wrapped]:
        """A user's declaration adds to what is known of a program, and so cannot hide any of it."""
        launches: list[Wrapped] = []
        program = command.program
        if shell.is_powershell:
            from agentstate.shell import powershell

            launches += powershell.equivalents(command, shell)
        if self._declared or names.key(plain.words) in names.WRAPPING:
            from agentstate.shell.wrappers import WRAPPERS, declared

            launches += (each for rule in self._declared for each in declared(rule, command, shell))
            if wrapper := look_up(WRAPPERS, plain):
                return [*launches, *wrapper[0](wrapper[1], shell)]
        if program == "git" and plain.arguments and plain.arguments[0] not in names.GIT_COMMANDS:
            return [*launches, *self._git().expand(command, plain)]
        is_known = names.starts_nothing(program)
        is_known |= shell.is_powershell and program.startswith(names.READING_CMDLETS)
        if not (launches or is_known):
            self.script.unknown.append(command)
        if GAP in program:
            self.script.writes += self._targets.named(command.arguments, shell.last_known_cwd)
        elif "/" in path:
            launches.append(Wrapped(command.arguments, file=path))
        return launches

    def _git(self) -> GitNames:
        from agentstate.shell.git_names import GitNames

        self._git_names = self._git_names or GitNames(self._environ, self.script)
        return self._git_names

    def _wait(self) -> None:
        """The jobs that `&` started now end within the call. Those that detached do not."""
        commands = self.script.commands
        for at in self._jobs:
            commands[at] = commands[at].replace(background=False)
        self._jobs.clear()

    def _found_by(self, search: Command, shell: Shell) -> str:
        def clues() -> Sequence[str]:
            from agentstate.shell.searches import Search

            return Search(search, self._disk, self.unknowns, self._steps).clues()

        cwd = shell.last_known_cwd if GAP in search.cwd else search.cwd
        return self.unknowns.add(GapSource(cwd, clues, False, search))

    def _note(self, command: Command) -> Command:
        """Record a command and its writes. Returns it without its global options."""
        self.script.commands.append(command)
        plain = without_global_options(command)
        self._steps.spend_on(plain.cwd)
        if names.key(plain.words) in names.WRITING:
            from agentstate.shell.writers import WRITERS

            if writer := look_up(WRITERS, plain):
                self.script.writes += self._targets.of_command(*writer)
        return plain

    def _call(self, words: Sequence[str], shell: Shell, stdin: str) -> str:
        """Follow a function. Its name is undefined while it runs, so that recursion ends."""
        function, outer = shell.functions.pop(words[0]), shell.variables.get("@", [])
        shell.variables["@"] = list(words[1:])
        output = self._statement(function, shell, stdin)
        shell.functions[words[0]], shell.variables["@"] = function, outer
        return output

    def _launch(self, launch: Wrapped, wrapper: Command, shell: Shell) -> str:
        code, words = launch.code, list(launch.words)
        if launch.file is not None:
            code = self._disk.draft(locate(shell.cwd, launch.file))
            if code is None or (launch.language == "sh" and not _is_shell_script(code)):
                return ""
        outer, script = shell.wrappers, self.script
        inner = shell.enter(launch, wrapper)
        while code is None and words and is_assignment(words[0]) and "==" not in words[0]:
            name, _, value = words.pop(0).partition("=")
            inner.set(name, [value])
            script.assigned.add(name)
        stdin = wrapper.stdin if launch.stdin is None else launch.stdin
        writes, redirects = len(script.writes), len(script.redirects)
        self._steps.spend(1 + len(words) // 4)
        with self._steps:
            if code is None:
                output = self._run(words, inner, stdin, wrapper.stdin_file) if words else ""
            elif launch.language in ("python", "node"):
                output = self._inline(code, launch, wrapper, inner)
            else:
                inner.variables.update({} if launch.same_shell else {"@": words})
                output = self.code(code, inner, "" if code is stdin else stdin, launch.language)
        if launch.elsewhere:
            del script.writes[writes:], script.redirects[redirects:]
        inner.wrappers = outer
        return output

    def _inline(self, code: str, launch: Wrapped, interpreter: Command, shell: Shell) -> str:
        if any(hint in code for hint in _SIGNS_OF_WRITING):
            from agentstate.shell.inline_scripts import equivalents

            for each in equivalents(code, launch.language, launch.words, shell, self._steps):
                self._launch(each, interpreter.replace(cwd=shell.cwd), shell)
        return ""

    def _unread(self, words: Sequence[str], shell: Shell) -> None:
        """Guess at text that does not parse: each line may be a command, each word a target."""
        self.script.features.add(PARSE_ERROR)
        text = self._parts.flatten(" ".join(words))
        for line in text.translate(str.maketrans(";&|(){}`<>\"'", "\n" * 8 + " " * 4)).split("\n"):
            guess = [word for word in line.split() if word not in _KEYWORDS]
            if guess:
                self.script.writes += self._targets.named(guess, shell.last_known_cwd)
                command = shell.command((bare_name(guess[0]), *guess[1:]))
                self._note(command.replace(certain=False))


def _may_be_branch_or_path(git: Command) -> bool:
    if git.arguments[:1] != ("checkout",) or "--" in git.words:
        return False
    options = Options(git.words[2:], "--conflict", abbreviates=True)
    name = next(iter(options.operands), ".")
    is_there = name[:1] != "." and os.path.lexists(locate(git.cwd, name))
    return is_there and not options.has("-b -B --orphan")


def _is_shell_script(text: str) -> bool:
    return not text.startswith("#!") or "sh" in text.partition("\n")[0]
