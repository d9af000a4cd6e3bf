"""The guard that stops an agent from discarding, stashing or committing another agent's work."""

from __future__ import annotations

import os

from agentstate.agents.registry import RUNNING
from agentstate.base.errors import StoreError
from agentstate.base.startup import dump_json
from agentstate.git.checkout import top_of
from agentstate.journal import tables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.context import CallContext
    from agentstate.guards.findings import Finding

_STAY_HERE = frozenset(("add", "commit", "status", "diff", "log", "show", "branch", "push"))
_OTHERS = f"SELECT terminal FROM conversations WHERE {RUNNING} AND host IS NULL AND key != ?1"
_ANY_OTHER = (
    "SELECT 1 FROM json_each(?2) CROSS JOIN conversations ON conversations.key = value"
    f" WHERE value != ?1 AND ({RUNNING} OR terminal IN ({_OTHERS})) LIMIT 1"
)


def judge(context: CallContext) -> Iterator[Finding]:
    """Most calls cost a query or two, and never load `stakes`."""
    try:
        if _may_have_company(context) and context.impact:
            from agentstate.guards.stakes import Stakes

            yield from Stakes(context, context.impact).findings()
    except StoreError as error:
        context.warnings.append(f"other agents' work is not being protected: {error}")


def _may_have_company(context: CallContext) -> bool:
    store, key = context.store, context.caller.key
    if not store.row(f"{_OTHERS} LIMIT 1", key):
        return False
    removed = [write for write in context.named_writes if write.removes]
    directories = {os.path.dirname(write.path) for write in removed}
    gits = [command for command in context.commands if command.program == "git"]
    directories.update(command.cwd for command in gits)
    # Such calls may reach other checkouts, and a gap makes a directory unknown.
    if (
        any(_STAY_HERE.isdisjoint(each.words[1:2]) for each in gits)
        or any(write.kind != "file" for write in removed)
        or any("\0" in directory for directory in directories)
    ):
        return True
    tops = {top_of(directory) for directory in directories}
    workers = [agent for top in tops if top for agent in tables.agents_in(store, top)]
    return bool(store.value(_ANY_OTHER, key, dump_json(workers)))
