"""From the guards' findings to a ruling: the operator's allowances, then locks, then the log."""

from __future__ import annotations

from agentstate import config, events
from agentstate.base.errors import StoreError
from agentstate.base.hints import TYPE_CHECKING, Sequence
from agentstate.guards import decisions
from agentstate.guards.findings import ALLOW, DENY, Finding, decide, reason
from agentstate.hook.context import Contribution, Hook, Ruling
from agentstate.store import history

if TYPE_CHECKING:
    from agentstate.shell.script import Command

    Locks = dict[str, Command]


_TOO_LATE_TO_ASK = "This arose while the call waited. Make it again, and the user will be asked."


def locks_needed(hook: Hook) -> tuple[Hook, Locks]:
    """The locks that rules want for the call. A rule that cannot be read becomes a warning."""
    from agentstate.guards import locks

    files = config.files(hook.settings, hook.caller.project)
    if faults := [fault for file in files for fault in file.faults.get("locks", ())]:
        hook = hook.adding(Contribution(warning=f"agentstate: {faults[0]}"))
    return hook, locks.needed(hook.judged[-1])


def will_be_denied(hook: Hook) -> bool:
    """Whether the findings so far deny a call, and no allowance lets it through."""
    return hook.event.name == events.PRE_TOOL and decide(less_allowances(hook)[1]).verdict == DENY


def rule(hook: Hook, locks: Locks) -> Ruling:
    """The caller holds the write lock, so two calls cannot share an allowance or a lock."""
    if hook.event.name == events.BEFORE_RUN:
        return _logged(hook, new_since_approval(hook))
    allowances, findings = less_allowances(hook)
    if locks and not hook.replace(ruling=_ruling(hook, findings)).is_refused:
        findings += _take(hook, locks)
    if allowances and decide(findings).verdict != DENY:
        _use(hook, allowances)
    return _logged(hook, findings)


def rule_unaided(hook: Hook, locks: Locks, error: StoreError) -> Ruling:
    """The ruling when nothing can be written. No allowance applies, and no lock is taken."""
    if hook.event.name == events.BEFORE_RUN:
        return _ruling(hook, new_since_approval(hook))
    if not locks:
        return _ruling(hook, hook.findings)
    from agentstate.guards.locks import unknown

    return _ruling(hook, (*hook.findings, unknown(error, locks)))


def _ruling(hook: Hook, findings: Sequence[Finding], allow_id: str | None = None) -> Ruling:
    if (verdict := decide(findings).verdict) == ALLOW:
        return Ruling(tuple(findings))
    is_refused = verdict == DENY or not hook.client.CAN_ASK
    text = reason(findings, hook.caller, allow_id if is_refused else None)
    return Ruling(tuple(findings), verdict, text)


def _logged(hook: Hook, findings: Sequence[Finding]) -> Ruling:
    if decide(findings).safe:
        return _ruling(hook, findings)
    allow_id, call = decisions.new_id(findings), hook.calls[-1]
    cwd, with_text = hook.event.cwd, hook.settings.records_activity
    decisions.record(
        hook.store,
        call,
        hook.caller,
        cwd,
        findings,
        _judged_at(hook),
        allow_id,
        with_text=with_text,
        can_ask=hook.client.CAN_ASK,
    )
    return _ruling(hook, findings, allow_id)


def _judged_at(hook: Hook) -> float:
    """A verdict has the time of its call's record, which is how a stand-in matches the two."""
    return hook.admitted.started_at if hook.admitted else hook.now


def new_since_approval(hook: Hook) -> list[Finding]:
    """What the person has not approved or allowed. It is too late to ask, so all of it denies."""
    passed = decisions.passed(hook.store, hook.calls[-1], hook.caller, hook.event.cwd)
    return [
        each.replace(ask=False, message=f"{each.message} {_TOO_LATE_TO_ASK}") if each.ask else each
        for each in hook.findings
        if decisions.rule_digest(each) not in passed
    ]


def less_allowances(hook: Hook) -> tuple[list[int], tuple[Finding, ...]]:
    """The allowances that the call would use, and the findings that they leave."""
    found = decisions.allowances(hook.store, hook.calls[-1], hook.caller, hook.event.cwd, hook.now)
    used, left = [], list(hook.findings)
    for number, digests in found.items():
        rest = [finding for finding in left if decisions.rule_digest(finding) not in digests]
        if rest != left:
            used.append(number)
            left = rest
    if decide(left).verdict == DENY:
        return [], hook.findings
    return used, tuple(left)


def _use(hook: Hook, allowances: list[int]) -> None:
    from agentstate.shell.outline import outline

    agent = hook.caller
    decisions.count_use(hook.store, allowances)
    call = hook.calls[-1]
    what = outline(call.command) if call.command and hook.settings.records_activity else call.name
    summary = f"used an allowance: {what}"
    handle = agent.handle or agent.session_handle
    history.note(hook.store, "allowed", _judged_at(hook), agent.key, handle, summary)


def _take(hook: Hook, wanted: Locks) -> tuple[Finding, ...]:
    from agentstate.guards.locks import taken
    from agentstate.locks.locks import take_for_call

    context, call = hook.judged[-1], hook.calls[-1]
    if not hook.settings.records_activity:
        call = events.ToolCall(call.name, id=call.key)
    obstacle = take_for_call(hook.store, list(wanted), hook.caller, call, hook.now)
    return (taken(obstacle, context, wanted),) if obstacle else ()
