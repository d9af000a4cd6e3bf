"""The guard that looks for prompt injection in what an agent hands to another, or saves."""

from __future__ import annotations

from agentstate.base.text import matches_name
from agentstate.guards.policy import Gate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.context import CallContext
    from agentstate.guards.findings import Finding

_EVERY_MCP_TOOL = Gate("mcp__*", source="paranoid mode")


def judge(context: CallContext) -> Iterator[Finding]:
    context.warnings += context.policy.faults
    paranoid = context.settings.security_mode == "paranoid"
    for gate in [*context.policy.gates, *[_EVERY_MCP_TOOL] * paranoid]:
        if not matches_name(gate.tool, context.call.name):
            continue
        from agentstate.guards import text_rules
        from agentstate.guards.conditions import strings

        for field in gate.fields or context.call.input:
            text = "\n".join(strings(context.call.input.get(field)))
            where = f"`{field[:60]}`, which is checked by {gate.source},"
            yield from text_rules.search(text, gate.rules, where, paranoid=paranoid)
            yield from text_rules.entropy(text)
