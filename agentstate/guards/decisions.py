"""The record of every call that was denied or put to the user, and of those then let through."""

from __future__ import annotations

import os

from agentstate.base.errors import StoreError
from agentstate.base.hints import TYPE_CHECKING, Any, Sequence
from agentstate.base.masking import mask
from agentstate.base.startup import blake2b, dump_json
from agentstate.base.text import one_line
from agentstate.events import Agent, ToolCall
from agentstate.guards.findings import Finding, decide, deciding
from agentstate.store.connection import PRUNE_STEP, Store

if TYPE_CHECKING:
    from agentstate.calls.table import Call


MAX_TEXT_BYTES = 1000
NEVER_PASSED = ("SELF-ALLOW", "LOCKED")
"""An agent may not allow itself, and a lock has one holder whatever anyone says."""
_NOT_PART_OF_A_COMMAND = ("description", "timeout")
"""A model words these afresh when it tries a command again."""
_COLUMNS = ("decided_at", "verdict", "session_id", "agent_id", "agent_type", "tool", "call",
    "rules", "reason", "cwd", "allow_id", "allowed_until", "uses")  # fmt: skip
_IN_FORCE = "allowed_until > ? AND (max_uses IS NULL OR uses < max_uses)"


def new_id(findings: Sequence[Finding]) -> str | None:
    """The id by which the operator can pass a stop. It is made before the stop is stored."""
    is_final = any(finding.rule_id in NEVER_PASSED for finding in deciding(findings))
    return None if is_final else os.urandom(3).hex()


def record(
    store: Store,
    call: ToolCall,
    caller: Agent,
    cwd: str,
    findings: Sequence[Finding],
    now: float,
    allow_id: str | None = None,
    *,
    with_text: bool = True,
    can_ask: bool = True,
) -> None:
    """Without `with_text` the call is kept only as a digest, and the reasons that quote it go."""
    chosen = deciding(findings)
    values = {
        "decided_at": now,
        "verdict": decide(findings).verdict if can_ask else "deny",
        "session_id": caller.session_id,
        "agent_id": caller.agent_id,
        "agent_type": caller.agent_type,
        "tool": one_line(call.name, MAX_TEXT_BYTES),
        "call": summary(call) if with_text else "",
        "rules": one_line(" ".join(dict.fromkeys(each.rule_id for each in chosen)), MAX_TEXT_BYTES),
        "reason": _stored(" ".join(finding.message for finding in chosen)) if with_text else "",
        "cwd": one_line(cwd, MAX_TEXT_BYTES),
        "allow_id": allow_id,
        "call_digest": _call_digest(call, caller, cwd),
        "rule_digests": " ".join(map(rule_digest, chosen)),
    }
    marks = ", ".join("?" * len(values))
    store.execute(f"INSERT INTO verdicts ({', '.join(values)}) VALUES ({marks})", *values.values())


def summary(call: ToolCall) -> str:
    return _stored(call.command or " ".join(call.writes + call.reads) or dump_json(call.input))


def _stored(text: str) -> str:
    # Masked before the final cut, which could otherwise leave half a secret unrecognised.
    return one_line(mask(text[: 2 * MAX_TEXT_BYTES]), MAX_TEXT_BYTES)


def _digest(value: object) -> str:
    return blake2b(dump_json(value).encode(), 12)


def _call_digest(call: ToolCall, caller: Agent, cwd: str) -> str:
    ignored = _NOT_PART_OF_A_COMMAND if call.command else ()
    arguments = {key: call.input[key] for key in sorted(call.input) if key not in ignored}
    return _digest((caller.key, cwd, call.name, arguments))


def rule_digest(finding: Finding) -> str:
    """With no `source`, a rule is known by its message, less the times and counts in it."""
    words = [word for word in finding.message.split() if not _is_amount(word)]
    return _digest((finding.rule_id, finding.ask, finding.source or words))


def _is_amount(word: str) -> bool:
    """Whether a word is a count or a time, such as `3`, `45s` or `18:30`."""
    return word[0].isdigit() and not word.rstrip("smhd.,;)").strip("0123456789:-")


def allowances(
    store: Store, call: ToolCall, caller: Agent, cwd: str, now: float
) -> dict[int, list[str]]:
    """The stops of this very call that the operator has passed, each with its rules' digests."""
    query = f"SELECT id, rule_digests FROM verdicts WHERE {_IN_FORCE} AND call_digest = ?"
    try:
        rows = store.rows(f"{query} ORDER BY max_uses", now, _call_digest(call, caller, cwd))
    except StoreError:
        return {}
    return {number: digests.split() for number, digests in rows}


def passed(store: Store, call: ToolCall, caller: Agent, cwd: str) -> set[str]:
    """The digests of the rules that have put this very call to the person, or been waived."""
    query = "SELECT rule_digests FROM verdicts WHERE call_digest = ? AND (verdict = 'ask' OR uses)"
    try:
        return set(" ".join(store.column(query, _call_digest(call, caller, cwd))).split())
    except StoreError:
        return set()


def was_hold_waived(store: Store, call: Call, hold: Finding) -> bool:
    """Whether a call that has begun met this hold, and the person allowed or approved it.

    With activity off a stop has no text, so the log must show that this call used an allowance.
    """
    return bool(
        store.row(
            "SELECT 1 FROM verdicts WHERE session_id = ?1 AND instr(rules, 'HOLD')"
            " AND ((call = ?2 OR ?2 = '') AND instr(reason, ?3)"
            " OR call = '' AND instr(rule_digests, ?5)"
            " AND EXISTS (SELECT 1 FROM history WHERE at = ?4 AND kind = 'allowed'))"
            " AND decided_at <= ?4"
            " AND (uses AND allowed_until >= ?4 OR verdict = 'ask' AND decided_at > ?4 - 1)",
            call.session_id,
            _stored(call.command),
            hold.source,
            call.started_at,
            rule_digest(hold),
        )
    )


def count_use(store: Store, numbers: Sequence[int]) -> None:
    store.execute_many("UPDATE verdicts SET uses = uses + 1 WHERE id = ?", zip(numbers))


def allow(store: Store, allow_id: str, until: float, *, repeats: bool) -> None:
    store.execute(
        "UPDATE verdicts SET allowed_until = ?, max_uses = CASE WHEN NOT ? THEN uses + 1 END"
        " WHERE id = (SELECT max(id) FROM verdicts WHERE allow_id = ?)",
        until,
        repeats,
        allow_id,
    )


def recent(store: Store, limit: int, condition: str = "1", *values: object) -> list[dict[str, Any]]:
    """The latest decisions, newest first."""
    query = f"SELECT {', '.join(_COLUMNS)} FROM verdicts WHERE {condition} ORDER BY id DESC LIMIT ?"
    return [dict(zip(_COLUMNS, row, strict=True)) for row in store.rows(query, *values, limit)]


def prune(store: Store, before: float) -> None:
    store.execute(
        "DELETE FROM verdicts WHERE id IN (SELECT id FROM verdicts"
        f" WHERE decided_at < ?1 AND coalesce(allowed_until, 0) < ?1 LIMIT {PRUNE_STEP})",
        before,
    )
