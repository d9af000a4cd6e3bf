"""The guard that stops an agent from discarding, stashing or committing another agent's work."""

from __future__ import annotations

import os

from agentstate.agents.registry import RUNNING
from agentstate.base.errors import StoreError
from agentstate.git.checkout import top_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.context import CallContext
    from agentstate.guards.findings import Finding

_STAY_HERE = frozenset(("add", "commit", "status", "diff", "log", "show", "branch", "push"))
_OTHERS = f"SELECT terminal FROM conversations WHERE {RUNNING} AND host IS NULL AND key != ?1"
_OTHERS_WORKED_HERE = (
    "SELECT 1 FROM (SELECT agent FROM authorship WHERE checkout = ?2"
    " UNION SELECT agent FROM runs WHERE checkout = ?2) CROSS JOIN conversations ON key = agent"
    f" WHERE key != ?1 AND ({RUNNING} OR terminal IN ({_OTHERS})) LIMIT 1"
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
    return any(top and store.value(_OTHERS_WORKED_HERE, key, top) for top in tops)
