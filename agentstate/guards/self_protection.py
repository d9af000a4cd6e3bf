"""The guard that asks before an agent changes agentstate itself."""

from __future__ import annotations

import os

from agentstate import clients
from agentstate.base.hints import TYPE_CHECKING, Iterator
from agentstate.guards.context import CallContext
from agentstate.guards.findings import CRITICAL, HIGH, Finding
from agentstate.paths.disk import TREE, Write, are_nested, relative
from agentstate.settings import PROJECT_FILE

if TYPE_CHECKING:
    from agentstate.shell.options import Options
    from agentstate.shell.script import Command


_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_PROGRAMS = ("agentstate", "agentstate.cli", "agentstate-hooks")
_FOR_THE_USER = {
    "trust": "lets a project's file run commands",
    "import": "brings in broadcasts and rules from elsewhere",
    "uninstall": "removes the hooks, and every guard with them",
    "install --worker": "leaves running sessions unguarded until they reload their plugins",
    "forget": "makes a deploy gate stop waiting for agents",
    "lock --release": "takes a lock from whoever holds it",
    "changes --release": "ends the protection of another agent's uncommitted work",
    "shred": "deletes what may be the only copies of a file's versions",
    "rescue --delete": "deletes what may be the only copies of discarded files",
}
_SHIM = "agentstate-worker"
"""How the name of each client's installed shim begins."""
_SHIM_FOLDERS = ("skills", "plugins")
_PLUGINS = ("agentstate", _SHIM)
_CLIENT_FILES = ("settings.json", "settings.local.json", "hooks.json", "config.toml", "config.json",
    "agentstate.json")  # fmt: skip
"""The names of the files that `installed_hooks` knows. It is imported only for one of these."""
_AS_SENDER = ("ask", "broadcast", "channel", "claim", "dismiss", "lock", "name", "processes",
    "reply", "rescue", "retract", "team", "tell", "undo")  # fmt: skip
"""The commands that act in their caller's name, or with its rights."""


def judge(context: CallContext) -> Iterator[Finding]:
    for rule_id, what in _objections(context):
        yield Finding(rule_id, HIGH, f"{what}, so it needs the user's approval.", ask=True)


def judge_allow(context: CallContext) -> Iterator[Finding]:
    """No switch turns this off, since either command would get an agent past every other guard."""
    for name in ("allow", "answer"):
        if any(_invocation(each).operands[:1] == [name] for each in _our_commands(context)):
            rule = f"Only the user can run `agentstate {name}`."
            yield Finding("SELF-ALLOW", CRITICAL, f"{rule} Say what you need, and wait for them.")


def _our_commands(context: CallContext) -> Iterator[Command]:
    for command in (*context.commands, *context.guesses):
        if command.program in _PROGRAMS and command.words[2:] not in (("--help",), ("--dry-run",)):
            yield command


def _invocation(command: Command) -> Options:
    from agentstate.shell.options import Options

    return Options(command.arguments, "--home")


def _objections(context: CallContext) -> Iterator[tuple[str, str]]:
    if "agentstate" in context.call.name and any(map(context.call.input.get, ("hold", "holds"))):
        yield "SELF-HOLD", "A hold stops other agents' calls"
    if _replies_to_another_machine(context):
        yield "SELF-REPLY", "This reply would leave this machine"
    for arguments in (set(command.words) for command in context.commands):
        if _uninstalls(arguments):
            yield "SELF-COMMAND", "This removes agentstate, and every guard with it"
    for command in _our_commands(context):
        yield from _by_command(command, context)
    if context.named_writes:
        yield from _own_files(context)
        yield from _shim_files(context)
    if any(map(_may_hold_hooks, context.named_writes)):
        from agentstate.guards.installed_hooks import harmed_files

        for path in harmed_files(context):
            where = context.shown(path)
            yield "SELF-HOOKS", f"This could remove or disable agentstate's hooks in {where}"


def _replies_to_another_machine(context: CallContext) -> bool:
    """Only the user's own file can permit it, since a project can set its hooks' environment."""
    call = context.call
    invocations = (_invocation(command).operands for command in _our_commands(context))
    ids = [operands[1] for operands in invocations if operands[1:] and operands[0] == "reply"]
    if "agentstate" in call.name and call.name.endswith("reply"):
        ids += (value for key, value in call.input.items() if key.endswith("id"))
    if not ids or context.settings.of_home_alone().remote_replies:
        return False
    query = "SELECT 1 FROM broadcasts WHERE id BETWEEN ?1 AND ?1 || '~' AND origin NOT NULL LIMIT 1"
    starts = (str(each).partition("\0")[0].strip().lower() for each in ids)  # Up to any gap.
    return any(context.store.value(query, start) for start in starts)


def _uninstalls(words: set[str]) -> bool:
    """Whether a command removes the package, or has a client drop the plugin."""
    if words.isdisjoint(("uninstall", "remove", "rm", "disable")):
        return False
    if {"claude", "plugin"} <= words:
        return any(word.partition("@")[0] in (*_PLUGINS, "--all", "-a") for word in words)
    return "agentstate-hooks" in words and not words.isdisjoint(("uninstall", "remove"))


def _may_hold_hooks(write: Write) -> bool:
    names = (os.path.basename(path).lower() for path in (write.path, write.alias) if path)
    return write.kind == TREE or any(name in _CLIENT_FILES for name in names)


def _own_files(context: CallContext) -> Iterator[tuple[str, str]]:
    real = [context.settings.home]
    if os.path.basename(os.path.dirname(_PACKAGE)) in ("site-packages", "dist-packages"):
        real.append(_PACKAGE)  # Not a checkout, where changing the code is the job.
    real = [os.path.realpath(place) for place in (context.project, *real)]
    for write in context.named_writes:
        fold = str.lower if write.ignores_case else str
        project, *places = map(fold, real)
        paths = (fold(write.path), fold(write.alias or write.path))
        inside = any(relative(path, place) is not None for path in paths for place in places)
        if relative(project, places[0]) and relative(paths[0], project) is not None:
            inside = False  # The project itself lies in the home.
        if inside or PROJECT_FILE in map(os.path.basename, paths):
            yield "SELF-FILES", f"{context.shown(write.path)} is one of agentstate's own files"
        elif write.kind == TREE and any(relative(place, paths[0]) for place in places):
            yield "SELF-FILES", f"{context.shown(write.path)} holds agentstate's own files"


def _shim_files(context: CallContext) -> Iterator[tuple[str, str]]:
    for write in context.named_writes:
        paths = f"{write.path}\n{write.alias}".lower().replace(os.sep, "/")
        is_named = any(f"/{folder}/{_SHIM}" in paths for folder in _SHIM_FOLDERS)
        may_reach = _SHIM in paths or write.content == ""  # Through a link, or by a removal.
        if is_named or (
            may_reach and any(are_nested(write.path, each) for each in _shims(context))
        ):
            where = context.shown(write.path)
            yield "SELF-HOOKS", f"This could remove or disable agentstate's worker in {where}"


def _shims(context: CallContext) -> Iterator[str]:
    """The folders of those that are installed, as they are named and as they really are."""
    environ, expand = context.settings.environ, context.settings.expand
    claude = expand(environ.get("CLAUDE_CONFIG_DIR", "").strip() or "~/.claude")
    config = expand(environ.get("XDG_CONFIG_HOME") or "~/.config")
    checkouts = filter(None, (context.project, context.caller.worktree, context.cwd))
    folders = (
        os.path.join(claude, "skills", _SHIM),
        os.path.join(config, "opencode", "plugins", _SHIM),
        *(os.path.join(top, ".opencode", "plugins", _SHIM) for top in checkouts),
    )
    for folder in filter(os.path.isdir, folders):
        yield from (folder, context.disk.real(folder))


def _by_command(command: Command, context: CallContext) -> Iterator[tuple[str, str]]:
    options = _invocation(command)
    if not options.operands:
        return
    subcommand = options.operands[0]
    for form in (subcommand, *(f"{subcommand} {name}" for name, _ in options.given)):
        if form in _FOR_THE_USER and not (form == "trust" and options.has("--list")):
            yield "SELF-COMMAND", f"`agentstate {form}` {_FOR_THE_USER[form]}"
    if subcommand == "broadcast" and options.has("--hold"):
        yield "SELF-HOLD", "A hold stops other agents' calls"
    if subcommand in _AS_SENDER and command.environment & {"*", *clients.session_variables()}:
        what = f"Without the variables that name its session, `agentstate {subcommand}`"
        yield "SELF-IDENTITY", f"{what} would act as the operator or as another agent"
