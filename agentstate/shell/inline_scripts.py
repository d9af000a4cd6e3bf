"""The files that inline Python or Node would write, and the commands that it would start.

Only literal paths are followed: strings, variables that hold them, and joins of those. The two
languages spell these so much alike that one forgiving reader does for both.
"""

from __future__ import annotations

import os
import re
from itertools import product
from math import prod

from agentstate.base.errors import LimitError
from agentstate.base.hints import Callable, Iterable, Sequence
from agentstate.shell.script import Steps
from agentstate.shell.state import Shell, Wrapped

Values = list[str]
"""The texts that an expression may stand for, or a list's items. Empty if they are unknown."""

_STRING = r"""'(?:\\.|[^'\\\n])*+'?|"(?:\\.|[^"\\\n])*+"?"""
_LONG_STRING = r"'''.*?(?:'''|\Z)" + r'|""".*?(?:"""|\Z)'
_REST = r"\n[ \t]{0,99}(?=[(\[])|[\w$]+|[=!<>]=+|=>|\S"
_TOKENS = {
    "python": rf"#[^\n]*|([rRbBfFuU]{{0,2}}(?:{_LONG_STRING}|{_STRING})|{_REST})",
    "node": rf"//[^\n]*|/\*.*?(?:\*/|\Z)|(?<=[(,=])\s?/(?:\\.|[^/\\\n]){{1,200}}+/"
    rf"|({_STRING}|`(?:\\.|[^`\\])*+`?|{_REST})",
}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_PARAMETER = "\x05"
"""Encloses a function's name and a position, in place of the argument that a call will give."""
_FILE_MODULES = ("os", "shutil", "io", "codecs", "gzip", "fs", "fsp", "fse", "promises", "Deno")
_COMMON_NAMES = ("open", "remove", "rename", "replace", "move", "copy", "cp", "rm", "chmod")
"""These concern files only when they stand alone, or belong to one of those modules."""
_MAX_VALUES = 1024
_MAX_CHARS = 4096

# What each function does, as a command that is given as many of its arguments as the number says.
# fmt: off
_FUNCTIONS = {
    "writeFile writeFileSync appendFile appendFileSync createWriteStream truncateSync outputFile"
    " outputFileSync writeJson writeJsonSync writeTextFile writeTextFileSync Bun.write os.truncate"
    " to_csv to_json to_parquet to_excel to_pickle": (("sponge",), 1),
    "remove unlink unlinkSync": (("unlink",), 1),
    "chmod chmodSync": (("touch",), 1),
    "rmdir rmdirSync": (("rmdir",), 1),
    "rmtree rm rmSync removeSync Deno.remove": (("rm", "-r"), 1),
    "mkdir makedirs mkdirSync": (("mkdir",), 1),
    "replace rename renameSync move": (("mv",), 2),
    "copy copy2 copyfile copyFile copyFileSync": (("cp",), 2),
    "copytree cp cpSync": (("cp", "-rT"), 2),
}
# The same for the methods of a `pathlib.Path`, which is itself the first argument.
_METHODS = {
    "write_text": (("sponge",), 1), "write_bytes": (("sponge",), 1), "touch": (("touch",), 1),
    "unlink": (("unlink",), 1), "rmdir": (("rmdir",), 1), "mkdir": (("mkdir",), 1),
    "rename": (("mv",), 2), "replace": (("mv",), 2),
}
_STARTING = ("os.system", "os.popen", "subprocess.run", "subprocess.call", "subprocess.Popen",
    "check_call", "check_output", "execSync", "child_process.exec")
# fmt: on
_COMMANDS = {name: command for names, command in _FUNCTIONS.items() for name in names.split()}
_STARTING_A_FILE = ("spawn", "spawnSync", "execFile", "execFileSync")
_JOINING = ("Path", "path.join", "path.resolve", "str", "abspath", "realpath")


def equivalents(
    code: str, language: str, argv: Sequence[str], shell: Shell, steps: Steps
) -> list[Wrapped]:
    """Commands that would do the same to files."""
    steps.spend(len(code) // 256)
    found = filter(None, re.findall(_TOKENS[language], code, re.DOTALL))
    # A bracket that starts a line calls nothing, and other line breaks need no token.
    tokens = [";" if token[0] == "\n" else token for token in found]
    steps.spend(len(tokens) // 8)
    program = _Program(tokens, argv, shell, steps)
    program.block("")
    return [launch for launch in program.launches if _PARAMETER not in "".join(launch.words)]


class _Program:
    def __init__(self, tokens: list[str], argv: Sequence[str], shell: Shell, steps: Steps) -> None:
        self.launches: list[Wrapped] = []
        self._tokens, self._argv, self._steps = tokens[::-1], argv, steps
        self._unknown, self._home = shell.gap(), shell.get("HOME") or []
        self._functions: set[str] = set()
        self._variables: dict[str, Values] = {}
        self._directories: tuple[str, ...] = ()

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[-1 - ahead] if len(self._tokens) > ahead else ""

    def _take(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def block(self, closer: str) -> None:
        while self._peek() not in ("", closer):
            self._statement()
        self._take()

    def _statement(self) -> Values:
        if self._peek() in ("def", "function") and self._peek(2) == "(":
            self._define()
        if self._peek(1) == ":" and self._peek(2) in ("str", "string", "Path"):
            del self._tokens[-3:-1]
        if self._peek().isidentifier() and self._peek(1) in ("=", "in", "of"):
            name, _ = self._take(), self._take()
            self._variables[name] = self._expression()
            return self._variables[name]
        return self._expression()

    def _define(self) -> None:
        """Scopes are not followed, so a parameter also keeps the value of a variable so named."""
        _, name, previous = self._take(), self._take(), self._take()
        self._functions.add(name)
        position = 0
        while (token := self._take()) not in ("", ")"):
            if previous in ("(", ","):
                self._variables[token] = [
                    _parameter(name, position),
                    *self._variables.get(token, ()),
                ]
                position += 1
            previous = token

    def _apply(self, name: str, arguments: list[Values]) -> None:
        """Do what the program's own function does, to the paths that it is given."""
        self._steps.spend(len(self.launches) * len(arguments) // 8)
        for position, values in enumerate(arguments):
            mark = _parameter(name, position)
            for launch in [each for each in self.launches if mark in "".join(each.words)]:
                for value in (each for each in values if mark not in each):
                    self._steps.spend()
                    words = tuple(word.replace(mark, value) for word in launch.words)
                    self.launches.append(launch.replace(words=words))

    def _expression(self) -> Values:
        values = self._operand()
        while self._peek() in ("+", "/", "%"):
            operator, right = self._take(), self._operand()
            join = _concatenated if operator == "+" else os.path.join
            values = [] if operator == "%" else _combined(join, [values, right])
        return values

    def _operand(self) -> Values:
        """A value, with the attributes, calls and indexes that follow it."""
        if self._peek() in ("", *_CLOSERS.values()):
            self._take()
            return []
        name, receiver = self._peek(), []
        values = self._atom()
        while name[-1] not in "=,:;" and self._peek() in (".", "(", "["):
            token = self._take()
            if token == ".":
                name, receiver, values = f"{name[-40:]}.{self._take()}", values, []
            elif token == "(":
                arguments, named = self._arguments(")")
                values = self._call(name, receiver, arguments, named)
                module = "".join(arguments[0]) if name == "require" and arguments else ""
                name, receiver = module.removeprefix("node:").rpartition("/")[2] or "result", []
            else:
                index = self._peek()[:3] if self._peek(1) == "]" else ""
                self._arguments("]")
                is_argument = name.endswith(".argv") and index.isdecimal()
                values = list(self._argv[int(index) :][:1]) if is_argument else []
        return values

    def _atom(self) -> Values:
        token = self._take()
        if token == "{":
            with self._steps:
                self.block("}")
            return []
        if token in _CLOSERS:
            items = self._arguments(_CLOSERS[token])[0]
            return [value for item in items for value in item] if all(items) else []
        return self._string(token) if token[-1] in "'\"`" else self._variables.get(token, [])

    def _string(self, token: str) -> Values:
        literal = token.lstrip("rRbBfFuU")
        width = 3 if literal[:3] in ("'''", '"""') else 1
        text = literal[width:-width]
        if len(text) > _MAX_CHARS:
            return []
        is_template = literal[0] == "`" or "f" in token[: -len(literal)].lower()
        pieces = re.split(r"\$?\{([^{}]*)\}", text) if is_template else [text]
        if any("$" in piece for piece in pieces[::2]):  # The shell may have filled this in.
            return []
        parts = [
            self._variables.get(piece, []) if at % 2 else [piece] for at, piece in enumerate(pieces)
        ]
        return _combined(_concatenated, parts)

    def _arguments(self, closer: str) -> tuple[list[Values], dict[str, Values]]:
        """An argument that is more than one expression, such as `a if b else c`, is unknown."""
        arguments: list[Values] = []
        named: dict[str, Values] = {}
        with self._steps:
            while self._peek() not in ("", closer):
                key = self._take() if self._peek(1) == "=" else ""
                self._tokens[-1:] = [] if key else self._tokens[-1:]
                values = self._expression()
                while self._peek() not in ("", ",", closer):
                    values = []
                    self._statement()
                if key:
                    named[key] = values
                else:
                    arguments.append(values)
                if self._peek() == ",":
                    self._take()
        self._take()
        return arguments, named

    def _call(
        self, name: str, receiver: Values, arguments: list[Values], named: dict[str, Values]
    ) -> Values:
        """Return a call's value if that is a path, or else note what it does."""
        *_, owner, last = "", *name.split(".")
        if {f"{owner}.{last}", last} & {*_JOINING} and arguments and not receiver:
            return _combined(os.path.join, arguments)
        if last in ("resolve", "absolute", "joinpath"):
            return _combined(os.path.join, [receiver, *arguments])
        if last in ("cwd", "getcwd"):
            return ["."]
        if last in ("home", "homedir"):
            return self._home
        if last == "expanduser":
            return _combined(_at_home, [self._home, *(arguments[:1] or [receiver])])
        if name in self._functions:
            self._apply(name, arguments)
        elif receiver or last not in _COMMON_NAMES or owner in ("", *_FILE_MODULES):
            self._act((f"{owner}.{last}", last), receiver, arguments, named)
        return []

    def _act(
        self,
        names: tuple[str, str],
        receiver: Values,
        arguments: list[Values],
        named: dict[str, Values],
    ) -> None:
        last, first = names[1], arguments[0] if arguments else named.get("file", [])
        if last in ("open", "openSync"):
            path, *rest = [receiver, *arguments] if receiver else [first, *arguments[1:]]
            mode = "".join(rest[0] if rest else named.get("mode", []))
            if len(mode) < 5 and set(mode) & set("wax+"):
                self._run(("sponge",), [path])
        elif "inplace" in named and last in ("input", "FileInput"):
            self._run(("sponge",), [first or named.get("files", [])])
        elif last == "chdir":
            self._directories += (first[0] if len(first) == 1 else self._unknown,)
        elif receiver:
            words, count = _METHODS.get(last, ((), 0))
            if count == 1 or (count and len(arguments) == 1):  # With two, `replace` is a string's.
                self._run(words, [receiver, *arguments][:count])
        elif command := _COMMANDS.get(names[0]) or _COMMANDS.get(last):
            if len(arguments) >= command[1]:
                self._run(command[0], arguments[: command[1]])
        elif first and (last in _STARTING_A_FILE or any(each in _STARTING for each in names)):
            line = (*first, *(arguments[1] if arguments[1:] else ()))
            launch = Wrapped(("sh", "-c", *line) if len(line) == 1 else line)
            cwd = named["cwd"][:1] or [self._unknown] if "cwd" in named else []
            self.launches.append(launch.replace(directories=(*self._directories, *cwd), stdin=""))

    def _run(self, words: tuple[str, ...], arguments: list[Values]) -> None:
        for paths in _choices([each or [self._unknown] for each in arguments]):
            launch = Wrapped((*words, "--", *paths), stdin=self._unknown)
            self.launches.append(launch.replace(directories=self._directories))


def _parameter(function: str, position: int) -> str:
    return f"{_PARAMETER}{function} {position}{_PARAMETER}"


def _at_home(home: str, path: str) -> str:
    return home + path[1:] if path[:2] in ("~", "~/") else path


def _concatenated(*texts: str) -> str:
    return "".join(texts)


def _choices(parts: Sequence[Values]) -> Iterable[tuple[str, ...]]:
    if prod(map(len, parts)) > _MAX_VALUES:
        raise LimitError(f"its inline script has a value with more than {_MAX_VALUES:,} forms")
    return product(*parts)


def _combined(join: Callable[..., str], parts: Sequence[Values]) -> Values:
    """Each way of joining one value of every part. One unknown part makes the whole unknown."""
    joined = (join(*texts) for texts in _choices(parts))
    return [text for text in joined if len(text) <= _MAX_CHARS]
