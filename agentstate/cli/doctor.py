from operator import attrgetter
from textwrap import TextWrapper
from typing import Any

import click

from agentstate.api import Settings
from agentstate.base.text import count, one_line
from agentstate.cli._commands import Documented
from agentstate.cli._output import ago, json_option, print_table, say, say_json
from agentstate.cli._progress import working
from agentstate.doctor.checks import Diagnosis, Report, examine
from agentstate.doctor.context import DoctorContext, Problem

_LINE_BYTES = 1500


@click.command(cls=Documented)
@click.option("--debug-hook", is_flag=True, help="Also run every hook on a copy of the state.")
@click.option("--live", is_flag=True, help="Also try each real client. It spends no tokens.")
@click.option("--fix", is_flag=True, help="Repair what is safe to repair.")
@json_option
def doctor_command(debug_hook: bool, live: bool, fix: bool) -> int:
    """Find what is wrong, and say how to fix it. Exits 1 if anything is.

    $ agentstate doctor
    $ agentstate doctor --live
    $ agentstate doctor --fix --debug-hook
    """
    settings = Settings.of_process()
    context = DoctorContext(settings, settings.cwd)
    with working("Checking"):
        report = examine(context, fix=fix, debug_hook=debug_hook, with_live=live)
    say_json({"ok": report.ok, **vars(report), "checks": list(map(_outcome_json, report.checks))})
    _print(report, fix)
    return 0 if report.ok else 1


def _outcome_json(outcome: Diagnosis) -> dict[str, Any]:
    def described(finding: Problem) -> dict[str, Any]:
        return {"problem": finding.problem, "remedy": finding.remedy, "fixable": bool(finding.fix)}

    return {
        "name": outcome.name,
        "ok": not outcome.findings,
        "skipped": outcome.skipped,
        "findings": [described(finding) for finding in outcome.findings],
        "notes": [described(note) for note in outcome.notes],
        "fixed": [finding.problem for finding in outcome.cured],
    }


def _print(report: Report, has_fixed: bool) -> None:
    passed = (
        each.name for each in report.checks if not (each.skipped or each.findings or each.cured)
    )
    wrapper = TextWrapper(80, "ok     ", subsequent_indent=" " * 7, break_on_hyphens=False)
    say(wrapper.fill(", ".join(passed)))
    for outcome in report.checks:
        if outcome.skipped:
            say(f"skip   {outcome.name}: {outcome.skipped}")
        for finding in outcome.cured:
            say(f"fixed  {outcome.name}: {one_line(finding.problem, _LINE_BYTES)}")
        for finding in (*outcome.findings, *outcome.notes):
            mark = "note" if finding.is_note else "FAIL"
            say(f"{mark}   {outcome.name}: {one_line(finding.problem, _LINE_BYTES)}")
            say(f"       {finding.remedy}")
    _print_clients(report)
    if report.probes:
        say()
        columns = attrgetter("client", "event", "status", "bytes", "budget", "milliseconds")
        rows = (["-" if cell is None else cell for cell in columns(p)] for p in report.probes)
        print_table(("CLIENT", "EVENT", "EXIT", "BYTES", "BUDGET", "MS"), rows)
    say()
    for repair in report.repairs:
        say(f"{repair}.")
    findings = [finding for outcome in report.checks for finding in outcome.findings]
    fixable = 0 if has_fixed else sum(bool(finding.fix) for finding in findings)
    offer = f" `agentstate doctor --fix` repairs {fixable}." if fixable else ""
    say(f"{count(len(findings), 'problem')}.{offer}" if findings else "No problems found.")


def _print_clients(report: Report) -> None:
    if report.clients:
        say()
        rows = (
            (
                each.name,
                each.version or ("unknown" if each.path else "not on PATH"),
                ago(each.last_hook_at, "never"),
                ", ".join(each.installed_in) or "-",
            )
            for each in report.clients
        )
        print_table(("CLIENT", "VERSION", "LAST HOOK", "HOOKS IN"), rows)
    if report.live:
        say()
    for each in report.live:
        message = "arrived" if each.delivered else "did NOT arrive"
        call = "was denied" if each.denied else "was NOT denied"
        seen = f"a test message {message}, and a held command {call}"
        say(f"Live {each.client}: {f'skipped, since {each.skipped}' if each.skipped else seen}.")
