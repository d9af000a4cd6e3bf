"""Reading PowerShell, by putting it in the terms of a POSIX shell.

`translate` rewrites its syntax, and `equivalents` gives the program that does what a cmdlet does.
"""

from __future__ import annotations

import re

from agentstate.base.hints import Sequence
from agentstate.shell.script import Command, Steps
from agentstate.shell.state import Shell, Wrapped

_TOKEN = re.compile(
    r"""(?P<blank>(?:[^\S\n]|`\n|,)+|<\#.*?(?:\#>|\Z)|(?<![^\s;])\#[^\n]*)
    |(?P<literal>@'\n.*?(?:\n'@|\Z)|'(?:[^']|'')*+'?)
    |(?P<expanded>@"\n.*?(?:\n"@|\Z)|"(?:[^"`]|`.|"")*+"?)
    |(?P<redirect>[\d*]?>>?(?:&\d)?)
    |(?P<separator>&&|\|\||[;\n|&])
    |(?P<opener>[$@]?\(|@?\{)
    |(?P<closer>[)}])
    |(?P<bare>(?:\$\{[^}]{0,99}\}|`.|(?![$@]\()[^\s'"(){};|&>,])++)""",
    re.DOTALL | re.VERBOSE,
)
_VARIABLE = re.compile(r"`(.)|\$\{?((?:env:)?\w+)\}?|\$\(([^()]*)\)", re.DOTALL | re.IGNORECASE)
_ASSIGNMENT = re.compile(r"\$((?:env:)?\w+)\s*=\s*", re.IGNORECASE)
_LOOP_HEAD = re.compile(r"foreach\s*\(\s*\$(\w+)\s+in\s", re.IGNORECASE)
_FILE_METHOD = re.compile(
    r"\[(?:system\.)?io\.(?:file|directory)\]::(write|append|delete|copy|move)"
)
_VARIABLES = {"home": "HOME", "env:userprofile": "HOME", "pwd": "PWD", "env:temp": "TMPDIR"}
# fmt: off
_KEYWORDS = ("if", "elseif", "else", "while", "do", "until", "for", "switch", "try", "catch",
    "finally", "function", "param")
_CMDLETS = {
    "Remove-Item": "ri rm del erase rd rmdir delete", "Set-Content": "write",
    "Add-Content": "ac append", "Clear-Content": "clc", "Out-File": "", "Tee-Object": "tee",
    "Export-Csv": "epcsv", "Export-Clixml": "", "New-Item": "ni", "Copy-Item": "cpi cp copy",
    "Move-Item": "mi mv move", "Rename-Item": "rni ren", "Set-Location": "sl cd chdir",
    "Push-Location": "pushd", "Pop-Location": "popd", "Get-ChildItem": "gci ls dir",
    "Get-Item": "gi", "Write-Output": "echo", "Join-Path": "", "Invoke-Expression": "iex",
    "Start-Process": "saps start", "Invoke-WebRequest": "iwr", "Invoke-RestMethod": "irm",
    "Expand-Archive": "", "Compress-Archive": "", "ForEach-Object": "% foreach",
}
_VALUED = ("path", "literalpath", "filepath", "destination", "destinationpath", "newname", "name",
    "value", "inputobject", "itemtype", "type", "encoding", "filter", "include", "exclude",
    "erroraction", "ea", "workingdirectory", "outfile", "uri", "childpath",
    "command", "depth", "delimiter", "width", "method", "headers", "body")
_OF_START_PROCESS = ("-filepath", "-argumentlist", "-args", "-workingdirectory", "-wait",
    "-nonewwindow", "-passthru")
# fmt: on
_NAMES = {
    name: cmdlet
    for cmdlet, aliases in _CMDLETS.items()
    for name in (cmdlet.lower(), *aliases.split())
}
_WRITING = ("Set-Content", "Add-Content", "Clear-Content", "Out-File", "Tee-Object", "Export-")
_MOVING = {"Set-Location": "cd", "Push-Location": "pushd", "Pop-Location": "popd"}


def translate(text: str, steps: Steps) -> str:
    """Shell text that runs the same programs with the same arguments. Every branch is kept."""
    return _Translator(text, steps).statements()


class _Translator:
    def __init__(self, text: str, steps: Steps) -> None:
        self._text, self._steps, self._at = text, steps, 0

    def statements(self) -> str:
        """Up to the end of the text, or the bracket that closes them."""
        out = ""
        with self._steps:
            while self._at < len(self._text):
                statement, end = self._statement()
                if statement:
                    out += statement + (f" {end} " if end in ("|", "&&", "||") else "\n")
                if end in (")", "}"):
                    break
        return out.rstrip("|& \n") or ":"

    def _statement(self) -> tuple[str, str]:
        """One command or expression, and the token that ends it."""
        while self._text[self._at : self._at + 1] in (" ", "\t"):
            self._at += 1
        if assignment := _ASSIGNMENT.match(self._text, self._at):
            self._at = assignment.end()
            with self._steps:
                value, end = self._statement()
            return f'{_variable(assignment[1])}="$({value or ":"}\n)"', "\n" if end == "|" else end
        if head := _LOOP_HEAD.match(self._text, self._at):
            self._at = head.end()
            items = self.statements()
            with self._steps:
                body, end = self._statement()
            return f"for {_variable(head[1])} in $({items}\n); do {body or ':'}\ndone", end
        return self._command()

    def _command(self) -> tuple[str, str]:
        words: list[str] = []
        blocks: list[str] = []
        program, end, is_joined = "", "", False
        while not end and (token := _TOKEN.match(self._text, self._at)):
            self._steps.spend()
            self._at, kind, text = token.end(), token.lastgroup, token[0]
            if text in ("&", ".") and not (program or blocks):
                program = "&"
            elif kind in ("separator", "closer"):
                end = text
            elif text.endswith("{") and kind == "opener":
                body = self.statements()
                blocks += [] if text == "@{" else [body]
            elif kind == "redirect":
                words.append(text.replace("*", "&"))
            elif kind != "blank":
                if program in ("", "&"):
                    program, first = self._program(kind, text, is_called=program == "&")
                    words += first
                    is_joined = False
                    continue
                word = self._word(kind, text, is_path=program in _CMDLETS)
                words[-1:] = [words[-1] + word] if is_joined and words else [*words[-1:], word]
            is_joined = kind in ("literal", "expanded", "bare")
        self._at = self._at if end else len(self._text)
        if program == "ForEach-Object":
            return "while read _; do {}\ndone".format("\n".join(blocks) or ":"), end
        lines = "\n".join(filter(None, (" ".join(words), *blocks)))
        return f"{{ {lines}\n}}" if blocks else lines, end

    def _program(self, kind: str | None, text: str, *, is_called: bool) -> tuple[str, list[str]]:
        """A statement's program and first words. An expression prints its value."""
        if kind == "opener" or text[0] == "$" or (kind != "bare" and not is_called):
            word = self._word(kind, text, is_path=False)
            return "expression", [word] if is_called else ["echo", word]
        name = text.strip("'\"").replace("\\", "/")
        if method := _FILE_METHOD.match(name.lower()):
            self._at += self._text[self._at : self._at + 1] == "("
            return _NAMES[method[1]], [_NAMES[method[1]]]
        directory, slash, name = name.rpartition("/")
        if name.lower() in _KEYWORDS:
            return name, [":"]
        name = name if slash and not name.lower().endswith(".exe") else name.lower()
        program = _NAMES.get(name, name) if not slash else directory + slash + name
        return program, [_quoted(program)]

    def _word(self, kind: str | None, text: str, *, is_path: bool) -> str:
        if kind == "opener":
            return f"$({self.statements()}\n)"
        if text.lower() == "$null":
            return "/dev/null"
        body = text[3:-3] if text[0] == "@" and kind != "bare" else text[1:-1]
        if kind == "literal":
            return _quoted(body.replace("''", "'"), is_path=is_path)
        if kind == "bare":
            body = re.sub(r"^(\$\w+)\.\w+$", r"\1", text)  # `$file.FullName` is still that file.
            is_path = True
        out, start = "", 0
        for match in _VARIABLE.finditer(body):
            self._steps.spend()
            out += _quoted(body[start : match.start()], is_path=is_path)
            escaped, name, code = match.groups()
            if escaped:
                out += _quoted({"n": "\n", "t": "\t", "r": ""}.get(escaped, escaped))
            else:
                inner = f"{{{_variable(name)}}}" if name else f"({translate(code, self._steps)}\n)"
                out += f'"${inner}"'
            start = match.end()
        return out + _quoted(body[start:], is_path=is_path)


def _variable(name: str) -> str:
    """Names have no letter case. A known one is spelled as the shell spells it."""
    name = name.lower()
    return _VARIABLES.get(name) or (name[4:].upper() if name.startswith("env:") else name)


def _quoted(text: str, *, is_path: bool = False) -> str:
    """A cmdlet expands `~` and wildcards even in a quoted path, and takes either kind of slash."""
    if is_path or not {'"', "\n"} & set(text):  # Any plain string may be used as a path later.
        text = text.replace("\\", "/")
    quoted = "'" + text.replace("'", "'\"'\"'") + "'"
    if not is_path:
        return quoted
    quoted = re.sub(r"[*?]", r"'\g<0>'", quoted)
    return "~/'" + quoted[3:] if quoted.startswith("'~/") else "~" if text == "~" else quoted


class _Parameters:
    """A cmdlet's arguments. A parameter's name may be cut short, and in any letter case."""

    def __init__(self, words: Sequence[str]) -> None:
        self.positional: list[str] = []
        self._named: dict[str, list[str]] = {}
        self._switches: list[str] = []
        values = self.positional
        for word in words:
            name, _, attached = word[1:].partition(":")
            if not (word[:1] == "-" and name.isalpha()):
                values.append(word)
                # Only a list of paths goes on, since its commas are gone by now.
                values = values if values is self._named.get("path") else self.positional
                continue
            name, values = name.lower(), self.positional
            valued = [each for each in _VALUED if len(name) > 1 and each.startswith(name)]
            if not valued:
                self._switches.append(name)
                continue
            key = "path" if valued[0] in ("literalpath", "filepath") else valued[0]
            key = "switch" if name == "file" else key
            if attached:
                self._named.setdefault(key, []).append(attached)
            elif key != "switch":
                values = self._named.setdefault(key, [])

    def get(self, *names: str) -> list[str]:
        return [value for name in names for value in self._named.get(name, ())]

    def has(self, switch: str) -> bool:
        return any(switch.startswith(given) for given in self._switches)

    @property
    def paths(self) -> list[str]:
        return self.get("path") + self.positional


def equivalents(command: Command, shell: Shell) -> list[Wrapped]:
    """What a POSIX shell would run to do what this cmdlet does. Nothing, if it is not one."""
    name, given = command.program, _Parameters(command.arguments)
    if name not in _CMDLETS or given.has("whatif"):
        return []
    if name in _MOVING:
        return [Wrapped((_MOVING[name], *given.paths[:1]), same_shell=True)]
    if name == "Invoke-Expression":
        code = " ".join(given.get("command") + given.positional) or command.stdin
        return [Wrapped(code=code, language="powershell", same_shell=True)]
    if name == "Start-Process":
        directories = given.get("workingdirectory")
        words = [word for word in command.arguments if word.lower() not in _OF_START_PROCESS]
        return [
            Wrapped(
                code=" ".join(word for word in words if word not in directories),
                language="powershell",
                directories=tuple(directories),
                background=not given.has("wait"),
            )
        ]
    words = _printing(name, given) or _changing(name, given, command.stdin.splitlines())
    text = given.get("value", "inputobject") or given.paths[1:]
    known = "\n".join(text) if text else command.stdin or shell.gap()
    return [Wrapped(tuple(words), stdin=known)] if words else []


def _printing(name: str, given: _Parameters) -> list[str]:
    if name in ("Write-Output", "Get-Item"):
        return ["printf", "%s\\n", *given.paths]
    if name == "Join-Path":
        return ["echo", "/".join(given.paths + given.get("childpath"))]
    if name != "Get-ChildItem":
        return []
    words = ["find", *(given.paths[:1] or ["."])]
    words += () if given.has("recurse") or given.has("rf") else ("-maxdepth", "1")
    for glob in given.get("filter", "include")[:1]:
        words += ("-iname", glob)
    return words


def _changing(name: str, given: _Parameters, piped: list[str]) -> list[str]:
    paths = given.paths
    if name.startswith(_WRITING):
        return ["tee", *["-a"] * (name == "Add-Content" or given.has("append")), "--", *paths[:1]]
    is_deep = given.has("recurse") or given.has("rf") or given.has("fr")
    if name == "Remove-Item":
        return ["rm", "-rf" if is_deep else "-f", "--", *(paths or piped)]
    if name in ("Copy-Item", "Move-Item"):
        paths = [*paths, *given.get("destination")]
        program = ["mv"] if name == "Move-Item" else ["cp", *["-r"] * is_deep]
        return [*program, "--", *(piped if len(paths) == 1 else ()), *paths]
    if name == "Rename-Item" and len(paths := paths + given.get("newname")) == 2:
        directory, slash, _ = paths[0].rpartition("/")
        return ["mv", "--", paths[0], directory + slash + paths[1]]
    if name == "New-Item":
        is_folder = "".join(given.get("itemtype", "type")).lower().startswith("d")
        return ["mkdir" if is_folder else "tee", "--", "/".join(paths[:1] + given.get("name"))]
    if name == "Expand-Archive":
        return ["unzip", "archive", "-d", *(given.get("destinationpath") + paths[1:] or ["."])]
    files = given.get("destinationpath") or paths[1:] if name == "Compress-Archive" else []
    return ["tee", "-a", "--", *files] if (files := files + given.get("outfile")) else []
