"""Where a call may change files, as far as the guards' reading of it shows."""

from __future__ import annotations

import os

from agentstate.base.errors import LimitError
from agentstate.base.lazy import load
from agentstate.base.text import encodable
from agentstate.calls.table import Call
from agentstate.git.checkout import place_of, top_of
from agentstate.guards.context import CallContext
from agentstate.journal.generated import is_generated

_MOST_NAMED = 500
_MOST_PLACES = _MOST_MENTIONED = 20


def located(call: Call, context: CallContext) -> Call:
    """The call with the files that it names, and the checkouts that it acts in."""
    try:
        named, directories = _reach(call, context)
    except LimitError:  # The guards put such a call to the person.
        named, directories = [], {context.cwd}
    tops = {top_of(each) for each in directories if "\0" not in each}
    return call.replace(
        named=tuple(path.rstrip("/") for path in named if encodable(path) == path),
        places=tuple(sorted(top for top in tops if top and encodable(top) == top))[:_MOST_PLACES],
    )


def mentioned(context: CallContext, top: str) -> set[str]:
    """The words of a command that may be files in a checkout, as paths from its top."""
    words = ((each.cwd, word) for each in context.commands for word in each.words[1:])
    paths = (os.path.normpath(os.path.join(cwd, word)) for cwd, word in words if "." in word)
    inside = [path for path in paths if path.startswith(f"{top}/") and "\0" not in path]
    found = (
        place_of(os.path.realpath(path), {})
        for path in inside[:_MOST_MENTIONED]
        if os.path.isfile(path)
    )
    return {
        name
        for at, name in filter(None, found)
        if at == top and not is_generated(name, is_ignored=True)
    }


def doomed(context: CallContext) -> list[str]:
    """What a call names, and would delete or replace."""
    paths = (each.path for each in context.named_writes if each.removes or each.replaces)
    return [path for path in paths if is_work(path, context)]


def is_work(path: str, context: CallContext) -> bool:
    """False for a cache, and for build output unless the call spells out its name."""
    if not (context.call.command and is_generated(path, is_ignored=True)):
        return True
    name = path.removeprefix(top_of(os.path.dirname(path)) or "")
    is_spelled = os.path.basename(path) in context.call.command
    return not is_generated(name, is_ignored=not is_spelled)


def _reach(call: Call, context: CallContext) -> tuple[list[str], set[str]]:
    writes = [write for write in context.named_writes[:_MOST_NAMED] if write.certain]
    named = [write.path for write in writes if write.kind != "folder"]
    if impact := context.impact_so_far:
        named += impact.known_to_be_reverted()[:_MOST_NAMED]
    directories = {write.path for write in writes if write.kind != "file"}
    directories.update(map(os.path.dirname, named))
    for command in context.commands:
        if command.program not in ("cd", "pushd"):
            if len(command.words) > 1 and command.words[1].startswith("-"):
                command = load("agentstate.shell.programs:without_global_options")(command)
            # A directory with a gap in it is not known, and the call may have stayed where it was.
            directories.add(context.cwd if "\0" in command.cwd else command.cwd)
    if call.is_shell and not context.commands:
        directories.add(context.cwd)
    return [path for path in named if is_work(path, context)], directories
