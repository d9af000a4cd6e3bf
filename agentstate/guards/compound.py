"""The guard that allows only one simple command at a time."""

from __future__ import annotations

from agentstate.guards.findings import CRITICAL, Finding
from agentstate.shell.script import COMPOUND

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.context import CallContext


def judge(context: CallContext) -> Iterator[Finding]:
    if context.script and COMPOUND in context.script.features:
        setting = (
            "AGENTSTATE_BASH_DENY_COMPOUND" if context.settings.deny_compound else "paranoid mode"
        )
        message = f"{setting} forbids lists, pipelines and control flow. Run one command per call."
        yield Finding(f"BASH-PARSER-{COMPOUND}", CRITICAL, message)
