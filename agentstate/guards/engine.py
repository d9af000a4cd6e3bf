"""Running every guard that concerns a call. `GUARDS` lists them."""

from __future__ import annotations

import os

from agentstate import config
from agentstate.base.errors import InputError
from agentstate.base.hints import Callable, Iterator
from agentstate.base.lazy import load
from agentstate.base.record import Record
from agentstate.guards.context import CallContext
from agentstate.guards.findings import HIGH, LOW, Finding
from agentstate.paths.disk import Write

MAX_FINDINGS = 20
"""The most denials, asks and notes, each, that are kept from one guard."""


class Guard(Record):
    name: str
    target: str
    """`module:function`. It is loaded only for a call that concerns it, since imports are slow."""
    switch: str
    """The setting that turns it off, if one does."""
    concerns: Callable[[CallContext], object]
    """A quick test of whether it could object to a call."""
    visits: bool = False
    """It also judges the part of a call that acts in another project, by that project's rules."""


def _may_write(context: CallContext) -> object:
    call = context.call
    return (call.command or call.writes) and (context.named_writes or context.may_discard)


def _takes_a_file(write: Write) -> bool:
    return (write.replaces or write.content == "") and os.path.lexists(write.path)


def _may_reach_others(context: CallContext) -> object:
    call = context.call
    return (call.command or call.writes) and (
        context.may_move_branch
        or context.may_take_work
        or context.may_leave_worktree
        or any(_takes_a_file(write) for write in context.named_writes)
    )


def _may_touch_claims(context: CallContext) -> object:
    query = "SELECT 1 FROM leases INDEXED BY leases_expiry WHERE expires_at > ?"
    may_touch = _may_write(context) or (context.call.command and context.may_take_work)
    return may_touch and context.store.value(query, context.now)


def _may_kill(context: CallContext) -> object:
    return any(
        each.program in ("kill", "pkill", "killall", "killport", "fuser")
        or any(word.startswith("kill-") for word in each.words[:6])
        for each in context.commands
    )


def _may_touch_us(context: CallContext) -> object:
    if _may_write(context) or "agentstate" in context.call.name:
        return True
    words = (word for command in context.commands for word in command.words)
    return any("agentstate" in word or word == "plugin" for word in words)


def _may_match_rule(context: CallContext) -> object:
    settings, call = context.settings, context.call
    if context.is_visit:
        return config.of_project(settings, context.project).digest
    files = config.files(settings, context.project)
    if any(file.faults or file.has(*config.CALL_RULES) for file in files):
        return True
    if settings.security_mode == "paranoid" or call.name.startswith(("mcp__", "spawn_")):
        return True
    if not call.command:
        return False
    protects = settings.protected_branches or settings.protected_remotes
    if settings.deny_compound or (protects and context.pushes):
        return True
    return settings.guard_defaults and load("agentstate.guards.packs:may_concern")(context)


def _checks_command(context: CallContext) -> object:
    return context.is_dry_run and context.call.command


_HOLDS = Guard("holds", "holds:judge", "guard_holds", bool, visits=True)
GUARDS = (
    Guard("block", "block:judge", "guard_block", _may_write),
    _HOLDS,
    Guard("claims", "claims:judge", "guard_claims", _may_touch_claims),
    Guard("kills", "kills:judge", "guard_kills", _may_kill),
    Guard("others_work", "work.others:judge", "guard_others_work", _may_reach_others),
    Guard("locks", "locks:judge", "guard_locks", lambda context: context.may_need_lock),
    Guard("self_protection", "self_protection:judge_allow", "", _may_touch_us),
    Guard("self_protection", "self_protection:judge", "guard_self", _may_touch_us),
    Guard("rules", "matcher:judge", "", _may_match_rule, visits=True),
    Guard("entropy", "text_rules:entropy_of_command", "guard_injection", _checks_command),
)


def judge(context: CallContext) -> list[Finding]:
    findings = []
    for guard in GUARDS:
        if not guard.switch or getattr(context.settings, guard.switch):
            findings += _bounded(_run(guard, context))
    script = context.script_so_far
    if script and (error := script.git_error):
        message = f"git's aliases cannot be read, so this call cannot be checked: {error}."
        findings.append(Finding("GUARD-GIT", HIGH, message, ask=True))
    if why := (script and script.cut_short) or context.disk.cut_short:
        findings.append(_too_much(why))
    return list(dict.fromkeys(findings))


def judge_holds(context: CallContext) -> list[Finding]:
    """What the holds alone say, of the caller's project and of any other that the call acts in."""
    return _bounded(_run(_HOLDS, context)) if context.settings.guard_holds else []


def _run(guard: Guard, context: CallContext) -> Iterator[Finding]:
    """A guard that fails asks, and does not take another's denial with it."""
    try:
        yield from _findings(guard, context)
        if guard.visits and (context.call.command or context.call.writes):
            for visit in context.visits:
                yield from _findings(guard, visit)
    except InputError as error:
        yield _too_much(str(error))
    except Exception as error:  # noqa: BLE001
        from agentstate.base import log

        log.record(context.settings.home, f"guard {guard.name}", error)
        message = f"The {guard.name} guard failed on this call: {log.describe(error)}."
        yield Finding("GUARD-ERROR", HIGH, f"{message} Run `agentstate doctor`.", ask=True)


def _findings(guard: Guard, context: CallContext) -> Iterator[Finding]:
    try:
        is_concerned = guard.concerns(context)
    except Exception:  # noqa: BLE001
        is_concerned = True  # The guard then meets the same failure, and reports it.
    if is_concerned:
        yield from load(f"agentstate.guards.{guard.target}")(context)


def _bounded(findings: Iterator[Finding]) -> list[Finding]:
    """Only denials end the search, since nothing that follows them can change the verdict."""
    denials: dict[Finding, None] = {}
    asks: dict[Finding, None] = {}
    notes: dict[Finding, None] = {}
    for finding in findings:
        (notes if finding.severity == LOW else asks if finding.ask else denials)[finding] = None
        if len(denials) == MAX_FINDINGS:
            break
    return [*denials, *list(asks)[:MAX_FINDINGS], *list(notes)[:MAX_FINDINGS]]


def _too_much(why: str) -> Finding:
    message = f"This call cannot be checked in full: {why}. Split it into smaller calls."
    return Finding("GUARD-LIMIT", HIGH, message, ask=True)
