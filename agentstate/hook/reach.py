"""Where a call may change files, as far as the guards' reading of it shows."""

from __future__ import annotations

import os

from agentstate.base.errors import LimitError
from agentstate.base.lazy import load
from agentstate.base.text import encodable
from agentstate.git.checkout import top_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.calls.table import Call
    from agentstate.guards.context import CallContext

_MOST_NAMED = 500
_MOST_PLACES = 20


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
    return named, directories
