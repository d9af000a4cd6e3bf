"""The guard that asks before an agent changes agentstate itself."""

from __future__ import annotations

import os

from agentstate.guards.context import CallContext
from agentstate.guards.findings import HIGH, Finding
from agentstate.paths.disk import TREE, relative
from agentstate.settings import PROJECT_FILE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.shell.script import Command

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_PROGRAMS = ("agentstate", "agentstate.cli", "agentstate-hooks")
_FOR_THE_USER = {
    "trust": "lets a project's file run commands",
    "import": "brings in broadcasts and rules from elsewhere",
    "uninstall": "removes the hooks, and every guard with them",
}
_AS_SENDER = ("broadcast", "retract", "claim", "channel")


def judge(context: CallContext) -> Iterator[Finding]:
    for rule_id, what in _objections(context):
        yield Finding(rule_id, HIGH, f"{what}, so it needs the user's approval.", ask=True)


def _objections(context: CallContext) -> Iterator[tuple[str, str]]:
    if "agentstate" in context.call.name and any(map(context.call.input.get, ("hold", "holds"))):
        yield "SELF-HOLD", "A hold stops other agents' calls"
    for command in context.commands:
        yield from _by_command(command, context)
    if not context.writes:
        return
    places = [context.settings.home]
    if os.path.basename(os.path.dirname(_PACKAGE)) in ("site-packages", "dist-packages"):
        places.append(_PACKAGE)  # Not a checkout, where changing the code is the job.
    places = [os.path.realpath(place) for place in places]
    project = os.path.realpath(context.project)
    works_in_home = bool(relative(project, places[0]))
    for write in context.writes:
        paths = (write.path, write.alias or write.path)
        inside = any(relative(path, place) is not None for path in paths for place in places)
        inside &= not works_in_home or relative(write.path, project) is None
        if inside or PROJECT_FILE in map(os.path.basename, paths):
            yield "SELF-FILES", f"{context.shown(write.path)} is one of agentstate's own files"
        elif write.kind == TREE and any(relative(place, write.path) for place in places):
            yield "SELF-FILES", f"{context.shown(write.path)} holds agentstate's own files"


def _by_command(command: Command, context: CallContext) -> Iterator[tuple[str, str]]:
    arguments = command.arguments
    if "agentstate-hooks" in arguments and {"uninstall", "remove"} & set(arguments):
        yield "SELF-COMMAND", "This removes agentstate, and every guard with it"
    if command.program.partition("@")[0] not in _PROGRAMS:
        return
    from agentstate.shell.options import Options

    options = Options(arguments)
    if not options.operands or arguments[1:] in (("--help",), ("--dry-run",)):
        return
    subcommand = options.operands[0]
    if subcommand in _FOR_THE_USER and not options.has("--list"):
        yield "SELF-COMMAND", f"`agentstate {subcommand}` {_FOR_THE_USER[subcommand]}"
    if subcommand == "broadcast" and options.has("--hold"):
        yield "SELF-HOLD", "A hold stops other agents' calls"
    if subcommand in _AS_SENDER and command.environment & {"*", *context.session_variables()}:
        what = f"Without the variables that name its session, `agentstate {subcommand}`"
        yield "SELF-IDENTITY", f"{what} would act as the operator or as another agent"
