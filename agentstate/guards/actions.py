"""What a call deletes, reads or writes, for rules that name an `action` and not a command."""

from __future__ import annotations

import os

from agentstate.base.hints import Iterator, Sequence
from agentstate.guards.context import CallContext
from agentstate.guards.packs import DELETERS
from agentstate.guards.rules import Match
from agentstate.paths.disk import TREE
from agentstate.shell.options import Options
from agentstate.shell.script import GAP, Command, locate

_SEARCHERS = ("find", "fd", "fdfind")
_FED_BY = frozenset((*_SEARCHERS, "xargs", "parallel"))
_TOP_LEVEL = {"/bin", "/etc", "/usr"}
"""What `/*` expands to, among others."""
_SELECTS_ALL = ("-delete", "-depth", "-type", "-mindepth", "-xdev", "-print", "-print0")
_READERS = frozenset(
    "cat tac head tail less more bat nl strings xxd od hexdump base64 cut sort uniq diff".split()  # noqa: SIM905
)
_READERS_WITH_SCRIPT = frozenset(("grep", "egrep", "fgrep", "rg", "ag", "sed", "awk", "jq", "yq"))
"""Their first operand is a pattern or a program, and not a file."""


def deletes(context: CallContext) -> Iterator[Match]:
    """Recursive deletes, and deletes of whatever a search finds."""
    search: Command | None = None
    found_trees = (each.path for each in context.removals if each.kind == TREE)
    may_be_root = "$" in (context.call.command or "") and _has_unset_directory(context)
    for command in context.commands:
        if command.program in _SEARCHERS:
            search = command
        elif command.program in DELETERS and not command.elsewhere:
            is_fed = not _FED_BY.isdisjoint(command.wrappers)
            words = _deleted_words(command, is_fed=is_fed)
            paths = [locate(command.cwd, word) for word in words if word]
            if is_fed and any(GAP in word for word in words):
                paths += _searched(search) if search else ()
                paths += found_trees
            if any(word[:1] == GAP and word[2:] in ("/", "/*") for word in words) and may_be_root:
                paths.append("/*")
            if {os.path.normpath(path) for path in paths} >= _TOP_LEVEL:
                paths.insert(0, "/")
            yield Match("Deleting", command, tuple(paths))


def _has_unset_directory(context: CallContext) -> bool:
    """`"$DIR"/*` is `/*` if only an earlier call set DIR, since each call gets a new shell."""
    text = (context.call.command or "").translate(str.maketrans("", "", '"{}'))
    pieces = text.split("$")[1:]
    names = {name for name, slash, _ in (piece.partition("/") for piece in pieces) if slash}
    mentioned = "".join(char if char.isalnum() or char in "_$" else " " for char in text).split()
    unset = names - set(mentioned) - set(context.settings.environ)
    return any(name.isidentifier() for name in unset)


def _deleted_words(command: Command, *, is_fed: bool) -> Sequence[str]:
    if command.program == "rsync":
        options = Options(command.arguments, "-e --rsh --exclude --include")
        deletes = any(name.startswith("--delete") for name, _ in options.given)
        target = "".join(options.operands[1:][-1:])
        is_local = target and ":" not in target and not options.has("-n --dry-run")
        return [os.path.join(target, "*")] if deletes and is_local else []
    options = Options(command.arguments)
    is_recursive = command.program == "rimraf" or options.has("-r -R --recursive")
    return options.operands if is_recursive or is_fed else []


def _searched(search: Command) -> list[str]:
    """A search's directories, with `/*` after each unless it selects everything in them."""
    words = [word for word in search.arguments if word not in ("-H", "-L", "-P")]
    if search.program != "find":
        end = next((at for at, word in enumerate(words) if word in ("-x", "-X", "--exec")), None)
        roots = Options(words[:end], "-e -t -d -E --extension --type --exclude").operands[1:]
        return [locate(search.cwd, os.path.join(root, "*")) for root in roots or ["."]]
    end = next((at for at, word in enumerate(words) if word[:1] in "-(!"), len(words))
    tests = words[end : words.index("-exec") if "-exec" in words else None]
    selects_all = all(word in _SELECTS_ALL for word in tests if word.startswith("-"))
    roots = [locate(search.cwd, root) for root in words[:end] or ["."]]
    return roots if selects_all else [os.path.join(root, "*") for root in roots]


def reads(context: CallContext) -> Iterator[Match]:
    """Files whose content a tool or a command would show."""
    if context.call.reads:
        yield Match("Reading", None, tuple(map(context.path, context.call.reads)))
    for command in context.commands:
        has_script = command.program in _READERS_WITH_SCRIPT
        if has_script or command.program in _READERS:
            valued = "-e -f -A -B -C -m -g --regexp --include --exclude --glob" * has_script
            options = Options(command.arguments, valued)
            words = options.operands[has_script and not options.has("-e -f --regexp") :]
            words += filter(None, [command.stdin_file])
            yield Match("Reading", command, tuple(locate(command.cwd, word) for word in words))


def writes(context: CallContext) -> Iterator[Match]:
    devices = context.script.devices if context.script else ()
    files = (each.path for each in context.writes if each.certain)
    yield Match("Writing", None, (*devices, *files))
