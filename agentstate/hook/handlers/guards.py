"""The handler that puts a tool call before the guards."""

from __future__ import annotations

from agentstate.events import ToolCall
from agentstate.guards import engine
from agentstate.guards.context import CallContext
from agentstate.hook.context import Contribution, Hook


def judge(hook: Hook) -> Contribution:
    contexts = tuple(_context(hook, call) for call in hook.calls)
    findings = tuple(finding for context in contexts for finding in engine.judge(context))
    warning = "; ".join(dict.fromkeys(text for context in contexts for text in context.warnings))
    return Contribution(findings, contexts, warning=warning and f"agentstate: {warning}")


def _context(hook: Hook, call: ToolCall) -> CallContext:
    context = CallContext(call, hook.caller, hook.event.cwd, hook.settings, hook.now, hook.store)
    context.is_dry_run = hook.is_dry_run
    return context
