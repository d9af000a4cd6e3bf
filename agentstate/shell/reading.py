"""Whether a command only reads. Whatever is in doubt is taken to write.

Hooks ask this of every shell call, so it needs no parser: each simple command is looked up in a
table, and the order in which they would run does not matter.
"""

from __future__ import annotations

from agentstate.base.errors import LimitError
from agentstate.base.hints import Callable, Sequence
from agentstate.shell import syntax
from agentstate.shell.options import Options
from agentstate.shell.program_names import ONLY_READ, READING_CMDLETS

Check = Callable[[Sequence[str]], bool]

_MAX_CHARS = 16 << 10
_UNKNOWN = "\0"
"""Stands in a word for text that only running the command would reveal."""
_QUOTING = "\\'\"`$#"
_TOKENS = str.maketrans({**dict.fromkeys(";&|()\x04", "\n"), "\t": " ", "<": " < ", ">": " > "})
_KEYWORDS = ("if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}")
_SINKS = ("/dev/null", "/dev/stdout", "/dev/stderr", "=1", "=2", "=-")
"""Where output may go. `>&2` is spelled `>=2` by then, so that `&` only ever ends a command."""
_LOADS_CODE = ("PATH", "GIT_", "LD_", "DYLD_", "BASH_", "PAGER", "GH_PAGER", "LESS", "RIPGREP_")
"""How the variables start that can make a reading program run another."""


def only_reads(text: str, shell: str = "sh") -> bool:
    """True only if the text changes no file, ref or index. `shell` may also be `powershell`."""
    if len(text) > _MAX_CHARS or any(mark in text for mark in "\0\x01\x04"):
        return False
    cmdlets = READING_CMDLETS if shell == "powershell" else ()
    if cmdlets:
        if any(mark in text for mark in "({`&"):
            return False
        text = text.replace("\\", "/")
    if not any(mark in text for mark in (*_QUOTING, "<<")):
        return _all_read(text, str, cmdlets)
    try:
        texts, unquoted = syntax.outlines(text, _UNKNOWN)
    except LimitError:
        return False
    return bool(texts) and all(_all_read(each, unquoted, cmdlets) for each in texts)


def _all_read(text: str, unquoted: Callable[[str], str], cmdlets: tuple[str, ...]) -> bool:
    """`text` has nothing left in it that could hide an operator."""
    text = text.replace("&>", " >").replace(">>", ">").replace(">|", ">")
    text = text.replace(">=", ">./=").replace(">&", ">=").replace("<&", "<").replace("<>", ">")
    for descriptor in "12":
        text = text.replace(f" {descriptor}>", " >")
    for line in text.translate(_TOKENS).split("\n"):
        words, tokens = [], filter(None, line.split(" "))
        for token in tokens:
            if token not in ("<", ">"):
                words.append(unquoted(token))
            elif unquoted(next(tokens, "")) not in _SINKS and token == ">":
                return False
        if not (words and words[0].lower().startswith(cmdlets)) and not command_only_reads(words):
            return False
    return True


def command_only_reads(words: Sequence[str]) -> bool:
    """The same for one simple command, without its redirects."""
    for start, word in enumerate(words):
        name, is_assignment, _ = word.partition("=")
        if is_assignment and name.isidentifier() and not name.startswith(_LOADS_CODE):
            continue
        if word in _KEYWORDS:
            continue
        program = word.removeprefix("/usr/bin/").removeprefix("/bin/")
        arguments = words[start + 1 :]
        if check := _CHECKS.get(program):
            return not any(_UNKNOWN in each for each in arguments) and check(arguments)
        return program in ONLY_READ or program in _ALSO_READ
    return True


def _without(names: str) -> Check:
    """A program that reads unless it has one of these options, or an abbreviation of one."""
    return lambda words: not Options(words, abbreviates=True).has(names)


def _with_only(names: str, valued: str = "", lists: str = "", operands: int = 0) -> Check:
    """A program that reads with these options alone. Those in `lists` allow any operands."""

    def check(words: Sequence[str]) -> bool:
        options, known = Options(words, valued), f"{names} {valued} {lists}".split()
        fits = len(options.operands) <= operands or options.has(lists)
        return fits and all(name in known for name, _ in options.given)

    return check


def _subcommands(names: str, *, bare: bool = False) -> Check:
    def check(words: Sequence[str]) -> bool:
        operands = Options(words).operands
        return "".join(words[:1]) in names.split() or (bare and not operands)

    return check


def _find(words: Sequence[str]) -> bool:
    starts = (at + 1 for at, word in enumerate(words) if word.startswith(("-exec", "-ok")))
    writes = any(word.startswith(("-delete", "-fprint", "-fls")) for word in words)
    return not writes and all(_reads_any_file(words[at:]) for at in starts)


def _xargs(words: Sequence[str]) -> bool:
    return _reads_any_file(Options(words, "-n -I -P -L -d -s -E -a", in_order=True).operands)


def _reads_any_file(words: Sequence[str]) -> bool:
    """Whether a command reads whatever arguments are added to it."""
    return command_only_reads((*words[:1], _UNKNOWN))


def _awk(words: Sequence[str]) -> bool:
    options = Options(words, "-F -v", in_order=True)
    program = "".join(options.operands[:1]).replace("||", "")
    acts = any(mark in program for mark in ("system", "|", "@"))
    redirects = ">" in program.partition("print")[2]
    return not (acts or redirects) and all(name in ("-F", "-v") for name, _ in options.given)


def _sed(words: Sequence[str]) -> bool:
    options = Options(words, "-e")
    is_plain = all(name in ("-n", "-E", "-r", "-e") for name, _ in options.given)
    return is_plain and all(map(_sed_prints, options.values("-e") or options.operands[:1]))


def _sed_prints(script: str) -> bool:
    """Whether a script has only addresses, substitutions, and commands that take no text."""
    script = script.replace("\\\\", "").replace("\\/", "")
    while script := script.lstrip("0123456789$,+~!;{}=pdqnNgI \n"):
        if script[0] == "/" and "/" in script[1:]:
            script = script[1:].partition("/")[2]
        elif script[0] == "s" and len(pieces := script[2:].split(script[1:2] or "/", 2)) == 3:
            if pieces[0].endswith("\\") or pieces[1].endswith("\\"):
                return False
            script = pieces[2]
        else:
            return False
    return True


def _git(words: Sequence[str]) -> bool:
    options = Options(words, "-C", in_order=True)
    name, *arguments = options.operands or ["version"]
    is_plain = all(option in _GIT_OPTIONS for option, _ in options.given)
    writes = Options(arguments, abbreviates=True).has("--output --ext-diff --upload-pack")
    return is_plain and not writes and name in _GIT and _GIT[name](arguments)


def _gh(words: Sequence[str]) -> bool:
    if words[:1] and words[0] == "api":
        return _without("-X --method -f -F --field --raw-field --input")(words)
    return "".join(words[1:2]) in ("view", "list", "diff", "checks", "status") and words[0] in _GH


_GH = ("pr", "issue", "run", "repo", "release", "workflow", "auth")
_GIT_OPTIONS = ("-C", "-P", "--no-pager", "--no-optional-locks", "--version")
_FILTERS = "-l --list --contains --no-contains --merged --no-merged --points-at"
# fmt: off
_GIT: dict[str, Check] = {
    **dict.fromkeys(("blame", "cat-file", "check-attr", "check-ignore", "cherry", "count-objects",
        "describe", "diff", "diff-files", "diff-index", "diff-tree", "for-each-ref", "log",
        "ls-files", "ls-remote", "ls-tree", "merge-base", "name-rev", "range-diff", "rev-list",
        "rev-parse", "shortlog", "show", "show-branch", "show-ref", "status", "version"),
        _without("")),
    "grep": _without("-O --open-files-in-pager"),
    "branch": _with_only("-a --all -r --remotes -v --verbose --show-current --no-color",
        "--sort --format", _FILTERS),
    "tag": _with_only("-n", "--sort --format", _FILTERS),
    "config": _with_only("--global --local --system --show-origin --show-scope --bool", "-f --file",
        "-l --list --get --get-all --get-regexp"),
    "symbolic-ref": _with_only("--short -q --quiet", operands=1),
    "remote": _subcommands("get-url show", bare=True),
    "reflog": _subcommands("show", bare=True),
    "stash": _subcommands("list show"),
    "worktree": _subcommands("list"),
    "submodule": _subcommands("status"),
}
_ALSO_READ = frozenset(("cd", "pushd", "popd", "for", "read", "nl", "tac", "rev", "od", "hexdump",
    "strings", "column", "comm", "paste", "fold", "seq", "id", "md5", "md5sum", "shasum", "sha1sum",
    "sha256sum", "cksum"))
# fmt: on
_CHECKS: dict[str, Check] = {
    "git": _git,
    "gh": _gh,
    "find": _find,
    "xargs": _xargs,
    "sed": _sed,
    "awk": _awk,
    "sort": _without("-o --output --compress-program"),
    **dict.fromkeys(("base64", "info", "say"), _without("-o --output --output-file")),
    "tree": _without("-o -R"),
    "less": _without("-o -O --log-file --LOG-FILE"),
    "file": _without("-C --compile"),
    "history": _without("-w -a"),
    "rg": lambda words: not Options(words).has("--pre --hostname-bin"),
    "fd": _without("-x -X --exec --exec-batch"),
    "uniq": _with_only("-c -d -u -i", operands=1),
    "command": lambda words: "".join(words[:1]) in ("-v", "-V"),
}
