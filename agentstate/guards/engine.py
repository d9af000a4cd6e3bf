"""Running every guard that concerns a call."""

from __future__ import annotations

from agentstate.base.errors import InputError
from agentstate.guards.findings import HIGH, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.context import CallContext

MAX_FINDINGS = 20
"""Of each verdict, from each guard."""


def _guards(context: CallContext) -> dict[str, object]:
    """Each module here that has a `judge(context)`, and whether this call is worth its import."""
    settings, tool, shell = context.settings, context.call.name, context.call.command
    writes = shell or context.call.writes
    paranoid = settings.security_mode == "paranoid"
    has_default_tier = settings.guard_defaults and (shell or tool.startswith("mcp__"))
    has_default_gate = tool.startswith(("mcp__", "spawn_"))
    has_rule_files = context.has_rule_files
    return {
        "block": writes and settings.guard_block,
        "tiers": (has_default_tier or has_rule_files) and settings.guard_tiers,
        "holds": settings.guard_holds,
        "claims": writes and settings.guard_claims,
        "self_protection": (writes or "agentstate" in tool) and settings.guard_self,
        "compound": shell and (paranoid or settings.deny_compound),
        "paranoid": paranoid,
        "gates": (has_default_gate or has_rule_files) and settings.guard_injection,
        "entropy": shell and settings.guard_injection,
    }


def judge(context: CallContext) -> list[Finding]:
    findings = []
    for name, applies in _guards(context).items():
        if applies:
            findings += _bounded(_run(name, context))
    if context.cut_short:
        findings.append(_too_much(context.cut_short))
    return list(dict.fromkeys(findings))


def _run(name: str, context: CallContext) -> Iterator[Finding]:
    """One guard's failure must not take another's denial with it."""
    try:
        yield from __import__(f"{__package__}.{name}", fromlist=["judge"]).judge(context)
    except InputError as error:
        yield _too_much(str(error))
    except Exception as error:  # noqa: BLE001
        from agentstate.base import log

        log.record(context.settings.home, f"guard {name}", error)
        message = f"The {name} guard failed on this call: {log.describe(error)}."
        yield Finding("GUARD-ERROR", HIGH, f"{message} Run `agentstate doctor`.", ask=True)


def _bounded(findings: Iterator[Finding]) -> list[Finding]:
    asks: dict[Finding, None] = {}
    others: dict[Finding, None] = {}
    for finding in findings:
        (asks if finding.ask else others)[finding] = None
        if len(others) == MAX_FINDINGS:
            break
    return [*others, *list(asks)[:MAX_FINDINGS]]


def _too_much(why: str) -> Finding:
    message = f"This call cannot be checked in full: {why}. Split it into smaller calls."
    return Finding("GUARD-LIMIT", HIGH, message, ask=True)
