"""Every check, in order, and the loop that runs them."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from agentstate.base.errors import AgentStateError
from agentstate.base.log import describe
from agentstate.doctor import evidence, features, installation, live, probe, storage
from agentstate.doctor.context import DoctorContext, Problem, Skipped
from agentstate.doctor.live import LiveResult

Check = Callable[[DoctorContext], Iterable[Problem]]

# A repair may need those before it: the home first, then the database, then what uses them.
CHECKS: dict[str, Check] = {
    "permissions": storage.permissions,
    "filesystem": storage.filesystem,
    "space": storage.space,
    "integrity": storage.integrity,
    "wal": storage.wal,
    "schema": storage.schema,
    "shortfall": storage.shortfall,
    "write-lock": storage.write_lock,
    "deferred": storage.deferred,
    "hooks": installation.hooks,
    "interpreter": installation.interpreter,
    "worker": installation.worker,
    "switches": installation.switches,
    "replaced-tools": installation.replaced_tools,
    "settings": features.settings,
    "git": features.git,
    "rules": features.rules,
    "extensions": features.extensions,
    "breakers": features.open_breakers,
    "deliveries": features.lost_deliveries,
    "brain": features.brain,
    "relay": features.relay,
    "errors": features.hook_errors,
}


@dataclass
class Diagnosis:
    name: str
    findings: list[Problem] = field(default_factory=list)
    """What is wrong now, after any repairs."""
    cured: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    skipped: str | None = None


@dataclass
class Report:
    checks: list[Diagnosis] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    clients: list[evidence.ClientReport] = field(default_factory=list)
    probes: list[probe.Probe] = field(default_factory=list)
    live: list[LiveResult] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not any(outcome.findings for outcome in self.checks)


def examine(
    context: DoctorContext, *, fix: bool = False, debug_hook: bool = False, with_live: bool = False
) -> Report:
    report = Report()
    checks = dict(CHECKS)
    checks["clients"] = partial(evidence.check, report.clients)
    if debug_hook:
        checks["debug-hook"] = partial(probe.check, report.probes)
    if with_live:
        checks["live"] = partial(live.check, report.live)
    for name, check in checks.items():
        outcome = _run(name, check, context)
        if fix and (repaired := _repair(outcome.findings, report)):
            outcome = _run(name, check, context)
            outcome.cured = [each for each in repaired if each not in outcome.findings]
        report.checks.append(outcome)
    if fix:
        with suppress(Skipped):
            report.repairs += storage.clear_leftovers(context)
    return report


def _run(name: str, check: Check, context: DoctorContext) -> Diagnosis:
    outcome = Diagnosis(name)
    try:
        outcome.findings.extend(check(context))
    except Skipped as reason:
        outcome.skipped = str(reason)
    except Exception as error:  # noqa: BLE001 - on a broken machine, the other checks matter most.
        problem = f"This check could not finish: {describe(error)}"
        outcome.findings.append(Problem(problem, "Fix the other findings, and try again."))
    found = dict.fromkeys(outcome.findings)
    outcome.findings = [each for each in found if not each.is_note]
    outcome.notes = [each for each in found if each.is_note]
    return outcome


def _repair(findings: list[Problem], report: Report) -> list[Problem]:
    """Make each finding's repair, and return those whose repair went through."""
    repaired = []
    for finding in findings:
        if finding.fix:
            try:
                note = finding.fix()
                repaired.append(finding)
            except (AgentStateError, Skipped, OSError, sqlite3.Error) as error:
                note = f"A repair failed: {error}"
            if note not in report.repairs:
                report.repairs.append(note)
    return repaired
