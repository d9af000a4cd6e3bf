"""Running every guard that concerns a call."""

from __future__ import annotations

from agentstate import config
from agentstate.base.errors import InputError
from agentstate.guards.context import CallContext
from agentstate.guards.findings import HIGH, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    Guard = Callable[[CallContext], Iterator[Finding]]

MAX_FINDINGS = 20
"""Of each verdict, from each guard."""


def judge(context: CallContext) -> list[Finding]:
    findings = []
    for name, guard in (*_guards_of_places(context), *_guards_of_rules(context)):
        findings += _bounded(_run(name, guard, context))
    if context.call.command or context.call.writes:
        findings += _bounded(_run("projects", _in_other_projects, context))
    if context.git_error:
        message = (
            f"git's aliases cannot be read, so this call cannot be checked: {context.git_error}"
        )
        findings.append(Finding("GUARD-GIT", HIGH, f"{message}.", ask=True))
    if context.cut_short:
        findings.append(_too_much(context.cut_short))
    return list(dict.fromkeys(findings))


def judge_holds(context: CallContext) -> list[Finding]:
    """What the holds alone say, of the caller's project and of any other that the call acts in."""
    from agentstate.guards import holds

    parts = (part for part in (context, *context.visits()) if part.settings.guard_holds)
    return _bounded(finding for part in parts for finding in holds.judge(part))


def _in_other_projects(context: CallContext) -> Iterator[Finding]:
    """A project's holds and rules bind whoever acts in it, wherever their session started."""
    for visit in context.visits():
        if visit.settings.guard_holds:
            from agentstate.guards import holds

            yield from _run("holds", holds.judge, visit)
        if visit.settings.guard_tiers and config.of_project(visit.settings, visit.project).digest:
            from agentstate.guards import tiers

            yield from _run("tiers", tiers.judge, visit)


# A guard is imported only for a call that it could object to, since imports are most of the cost.


def _guards_of_places(context: CallContext) -> Iterator[tuple[str, Guard]]:
    """Those that protect files, and what other agents rely on."""
    settings, call = context.settings, context.call
    may_write = (call.command or call.writes) and _may_be(
        lambda it: it.named_writes or it.may_discard, context
    )
    may_take_work = call.command and _may_be(lambda it: it.may_take_work, context)
    if may_write and settings.guard_block:
        from agentstate.guards import block

        yield "block", block.judge
    if settings.guard_holds:
        from agentstate.guards import holds

        yield "holds", holds.judge
    if (may_write or may_take_work) and settings.guard_claims:
        from agentstate.guards import claims

        yield "claims", claims.judge
    if may_take_work and settings.guard_others_work:
        from agentstate.guards import others_work

        yield "others_work", others_work.judge
    if settings.guard_locks and _may_be(_runs_commands, context) and _may_be(_has_locks, context):
        from agentstate.guards import locks

        yield "locks", locks.judge
    if may_write or "agentstate" in call.name or _may_be(_names_us, context):
        from agentstate.guards import self_protection

        yield "self_protection", self_protection.judge_allow
        if settings.guard_self:
            yield "self_protection", self_protection.judge


def _runs_commands(context: CallContext) -> bool:
    return bool(context.call.command or context.pushes)


def _has_locks(context: CallContext) -> bool:
    parts = (context, *context.visits())
    return any(config.records(context.settings, part.project, "locks") for part in parts)


def _packs_concern(context: CallContext) -> bool:
    from agentstate.guards import packs

    return packs.of(context.settings).may_concern(context)


def _names_us(context: CallContext) -> bool:
    words = (word for command in context.commands for word in command.words)
    return any("agentstate" in word or word == "plugin" for word in words)


def _may_be(condition: Callable[[CallContext], object], context: CallContext) -> bool:
    """A condition that fails counts as met, so that the guard meets the failure and reports it."""
    try:
        return bool(condition(context))
    except Exception:  # noqa: BLE001
        return True


def _guards_of_rules(context: CallContext) -> Iterator[tuple[str, Guard]]:
    """Those that judge what a call says."""
    settings, tool, shell = context.settings, context.call.name, context.call.command
    is_paranoid, has_rule_files = settings.security_mode == "paranoid", context.has_rule_files
    has_packs = settings.guard_defaults and (shell or tool.startswith("mcp__"))
    if settings.guard_tiers and (
        has_rule_files or (has_packs and _may_be(_packs_concern, context))
    ):
        from agentstate.guards import tiers

        yield "tiers", tiers.judge
    if is_paranoid or (shell and settings.deny_compound):
        from agentstate.guards import paranoid

        yield "compound", paranoid.judge_compound
        if is_paranoid:
            yield "paranoid", paranoid.judge
    if (tool.startswith(("mcp__", "spawn_")) or has_rule_files) and settings.guard_injection:
        from agentstate.guards import gates

        yield "gates", gates.judge
    if shell and context.is_dry_run and settings.guard_injection:
        from agentstate.guards import text_rules

        yield "entropy", lambda _: text_rules.entropy(shell)


def _run(name: str, guard: Guard, context: CallContext) -> Iterator[Finding]:
    """One guard's failure must not take another's denial with it."""
    try:
        yield from guard(context)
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
