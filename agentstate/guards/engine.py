"""Running every guard that concerns a call."""

from __future__ import annotations

from agentstate.base.errors import InputError
from agentstate.guards.findings import HIGH, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.case import Case

MAX_FINDINGS = 20
"""Of each verdict, from each guard."""


def _guards(case: Case) -> dict[str, object]:
    """Each module here that has a `judge(case)`, and whether this call is worth its import."""
    settings, tool, shell = case.settings, case.call.name, case.call.command
    writes = shell or case.call.writes
    paranoid = settings.security_mode == "paranoid"
    has_default_tier = settings.guard_defaults and (shell or tool.startswith("mcp__"))
    has_default_gate = tool.startswith(("mcp__", "spawn_"))
    has_rule_files = case.has_rule_files
    return {
        "block": writes and settings.guard_block,
        "tiers": (has_default_tier or has_rule_files) and settings.guard_tiers,
        "holds": settings.guard_holds,
        "claims": writes and settings.guard_claims,
        "own": (writes or "agentstate" in tool) and settings.guard_self,
        "compound": shell and (paranoid or settings.deny_compound),
        "paranoid": paranoid,
        "gates": (has_default_gate or has_rule_files) and settings.guard_injection,
        "entropy": shell and settings.guard_injection,
    }


def judge(case: Case) -> list[Finding]:
    findings = []
    for name, applies in _guards(case).items():
        if applies:
            findings += _bounded(_run(name, case))
    if case.cut_short:
        findings.append(_too_much(case.cut_short))
    return list(dict.fromkeys(findings))


def _run(name: str, case: Case) -> Iterator[Finding]:
    """One guard's failure must not take another's denial with it."""
    try:
        yield from __import__(f"{__package__}.{name}", fromlist=["judge"]).judge(case)
    except InputError as error:
        yield _too_much(str(error))
    except Exception as error:  # noqa: BLE001
        from agentstate.base import log

        log.record(case.settings.home, f"guard {name}", error)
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
