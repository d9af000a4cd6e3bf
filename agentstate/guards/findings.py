"""What guards report, and the one verdict that their reports add up to."""

from __future__ import annotations

from agentstate.base.errors import InputError
from agentstate.base.hints import TYPE_CHECKING, Final, Iterable, Literal
from agentstate.base.record import Record
from agentstate.base.text import count, one_line
from agentstate.events import Agent

FindingSeverity = Literal["LOW", "MEDIUM", "HIGH", "CRITICAL"]
LOW: Final = "LOW"
MEDIUM: Final = "MEDIUM"
HIGH: Final = "HIGH"
CRITICAL: Final = "CRITICAL"
SEVERITIES = (LOW, MEDIUM, HIGH, CRITICAL)
ALLOW, ASK, DENY = "allow", "ask", "deny"

_SHOWN = 5
_MESSAGE_BYTES = 1500
_HAND_OVER = "If this is refused, do not retry: hand the matter to your parent agent."


class Finding(Record):
    """One thing that a guard has to say about a call."""

    rule_id: str
    severity: FindingSeverity
    """`LOW` is only a note, and never stops a call."""
    message: str
    """What is wrong, where the rule comes from, and what to do instead."""
    ask: bool = False
    """A person may approve the call. Otherwise it is denied."""
    source: str = ""
    """The very rule that made it, such as one hold's broadcast. `allow` passes no other."""

    if not TYPE_CHECKING:

        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            if self.severity not in SEVERITIES:
                raise InputError(f"unknown severity {self.severity!r}: use {', '.join(SEVERITIES)}")


class Verdict(Record):
    verdict: Literal["allow", "ask", "deny"]
    """`allow` means no objection, and is never sent as a grant."""
    safe: bool
    """Nothing above `LOW` was found."""


def decide(findings: Iterable[Finding]) -> Verdict:
    serious = [finding for finding in findings if finding.severity != LOW]
    if not serious:
        return Verdict("allow", True)
    return Verdict("ask" if all(finding.ask for finding in serious) else "deny", False)


def crashed(name: str, error: BaseException | str) -> Finding:
    """What stands in for a verdict that could not be reached."""
    from agentstate.base.log import describe

    message = (
        f"agentstate could not judge this call, because {name} failed: {describe(error)}."
        " Approve it only if it is safe, and run `agentstate doctor`."
    )
    return Finding("GUARD-CRASHED", HIGH, message, ask=True)


def deciding(findings: Iterable[Finding]) -> list[Finding]:
    """The findings that the verdict rests on, most serious first. A denial makes asks moot."""
    serious = [finding for finding in dict.fromkeys(findings) if finding.severity != LOW]
    chosen = [finding for finding in serious if not finding.ask] or serious
    return sorted(chosen, key=lambda finding: -SEVERITIES.index(finding.severity))


def reason(findings: Iterable[Finding], caller: Agent, allow_id: str | None = None) -> str:
    """What the agent and its user are told: a line for each finding, inert and bounded.

    `allow_id` is given for a call that is refused, and which the user can let through.
    """
    chosen = deciding(findings)
    lines = [
        one_line(f"{finding.rule_id}: {finding.message}", _MESSAGE_BYTES)
        for finding in chosen[:_SHOWN]
    ]
    if len(chosen) > _SHOWN:
        lines.append(f"And {count(len(chosen) - _SHOWN, 'more finding')}.")
    if chosen and chosen[0].ask and not caller.acts_as_main:
        lines.append(_HAND_OVER)
    if allow_id:
        lines.append(f"Only the user can let this call through: `agentstate allow {allow_id}`.")
    return "\n".join(lines)
