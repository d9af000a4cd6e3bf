import os
from dataclasses import asdict, astuple
from typing import Any

import click

from agentstate.base.text import count, one_line
from agentstate.cli._output import json_option, print_json, print_table, say
from agentstate.doctor.checks import Outcome, Report, examine
from agentstate.doctor.context import DoctorContext, Problem
from agentstate.settings import Settings

_LINE_BYTES = 1500


@click.command("doctor")
@click.option("--debug-hook", is_flag=True, help="Also run every hook on a copy of the state.")
@click.option("--fix", is_flag=True, help="Repair what is safe to repair.")
@json_option
def command(debug_hook: bool, fix: bool, as_json: bool) -> int:
    """Find what is wrong, and say how to fix it. Exits 1 if anything is.

    \b
    Examples:
      agentstate doctor
      agentstate doctor --fix --debug-hook
    """
    context = DoctorContext(Settings.of_process(), os.getcwd())
    report = examine(context, fix=fix, debug_hook=debug_hook)
    if as_json:
        checks = [_outcome_json(outcome) for outcome in report.outcomes]
        probes = [asdict(probe) for probe in report.probes]
        print_json({"ok": report.ok, "checks": checks, "repairs": report.repairs, "probes": probes})
    else:
        _print(report, fix)
    return 0 if report.ok else 1


def _outcome_json(outcome: Outcome) -> dict[str, Any]:
    def described(finding: Problem) -> dict[str, Any]:
        return {"problem": finding.problem, "remedy": finding.remedy, "fixable": bool(finding.fix)}

    return {
        "name": outcome.name,
        "ok": not outcome.findings,
        "skipped": outcome.skipped,
        "findings": [described(finding) for finding in outcome.findings],
        "fixed": [finding.problem for finding in outcome.cured],
    }


def _print(report: Report, has_fixed: bool) -> None:
    for outcome in report.outcomes:
        if outcome.skipped:
            say(f"skip   {outcome.name}: {outcome.skipped}")
        elif not outcome.findings and not outcome.cured:
            say(f"ok     {outcome.name}")
        for finding in outcome.cured:
            say(f"fixed  {outcome.name}: {one_line(finding.problem, _LINE_BYTES)}")
        for finding in outcome.findings:
            say(f"FAIL   {outcome.name}: {one_line(finding.problem, _LINE_BYTES)}")
            say(f"       {finding.remedy}")
    if report.probes:
        say()
        rows = [["-" if cell is None else cell for cell in astuple(p)[:6]] for p in report.probes]
        print_table(("CLIENT", "EVENT", "EXIT", "BYTES", "BUDGET", "MS"), rows)
    say()
    for repair in report.repairs:
        say(f"{repair}.")
    findings = [finding for outcome in report.outcomes for finding in outcome.findings]
    fixable = 0 if has_fixed else sum(bool(finding.fix) for finding in findings)
    offer = f" `agentstate doctor --fix` repairs {fixable}." if fixable else ""
    say(f"{count(len(findings), 'problem')}.{offer}" if findings else "No problems found.")
