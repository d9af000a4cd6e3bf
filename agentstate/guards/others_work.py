"""The guard that stops an agent from discarding, stashing or committing another agent's work."""

from __future__ import annotations

from agentstate.agents import registry
from agentstate.base.errors import StoreError
from agentstate.guards.findings import HIGH, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.context import CallContext


def judge(context: CallContext) -> Iterator[Finding]:
    """A lone agent costs one query. The rest is in `stakes`, which it never loads."""
    try:
        if not context.store.value(
            f"SELECT 1 FROM conversations WHERE {registry.RUNNING} AND host IS NULL AND key != ?",
            context.caller.key,
        ):
            return
        if impact := context.impact:
            from agentstate.guards.stakes import Stakes

            stakes = Stakes(context, impact)
            yield from stakes.findings()
            if impact.errors and stakes.has_company():
                message = (
                    "Other agents are working in this checkout, and agentstate cannot tell whether"
                    f" this would take their uncommitted work, because {impact.errors[0]}."
                )
                yield Finding("OTHERS-WORK-UNSURE", HIGH, message, ask=True)
    except StoreError as error:
        context.warnings.append(f"other agents' work is not being protected: {error}")
