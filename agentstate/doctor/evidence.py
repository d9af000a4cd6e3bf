"""What each client really does: its version, its last hook, and its processes that never called."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from agentstate import clients
from agentstate.clients import setup
from agentstate.doctor import installation
from agentstate.doctor.context import DoctorContext, Problem, Skipped
from agentstate.install import discovery, sessions
from agentstate.install.discovery import Place, Program
from agentstate.settings import Settings

GRACE = 5.0
"""Seconds that a client is given to reach its first hook."""
_CLOCK_ERROR = 2.0
"""A process's start time is worked out from the boot time, which is rounded."""


@dataclass
class ClientReport:
    name: str
    path: str | None
    version: str | None
    installed_in: list[str]
    last_hook_at: float | None
    """This time may be up to 30 s behind the last hook."""
    silent_pids: list[int] = field(default_factory=list)


def check(reports: list[ClientReport], context: DoctorContext) -> Iterator[Problem]:
    reports.clear()
    calls = _calls(context)
    for client in clients.NAMES:
        ours = installation.of_client(context, client)
        program = discovery.program(context.settings, client)
        if not (ours or program):
            continue
        report = ClientReport(
            client,
            program.path if program else None,
            (program.version_text or None) if program else None,
            [each.label for each in ours],
            max((at for name, _, at in calls or () if name == client), default=None),
        )
        reports.append(report)
        if not ours:
            problem = f"{setup.load(client).title} is on this machine, and has no hooks here"
            yield Problem(problem, f"Run {Place(client).command('install')}.", is_note=True)
            continue
        if program:
            yield from _wrong_version(program, ours)
        if calls is not None:
            yield from _silent(context, report, {pid: at for _, pid, at in calls})


def _calls(context: DoctorContext) -> list[tuple[str, int, float]] | None:
    """When each client process last ran a hook. None if that cannot be told."""
    if not context.has_database:
        return []
    with suppress(Skipped), context.store() as store:
        return store.rows(
            "SELECT client, pid, max(last_seen_at) AS at FROM conversations WHERE host IS NULL"
            " GROUP BY client, pid ORDER BY at"
        )
    return None


def _wrong_version(program: Program, ours: list[installation.Installation]) -> Iterator[Problem]:
    declared = ours[0].place.setup
    if program.is_too_new(declared):
        yield Problem(
            f"{program.path} is version {program.version_text}, which cannot run our plugin",
            f"Use {declared.title} {declared.oldest[0]}: this one's agents are not guarded.",
        )
    elif program.version and program.version < declared.oldest:
        needs = ".".join(map(str, declared.oldest))
        removals = " and ".join(each.place.command("uninstall") for each in ours)
        yield Problem(
            f"{program.path} is version {program.version_text}, which"
            f" {declared.too_old(program.version)}",
            f"Update {declared.title} to {needs} or later, or run {removals}.",
        )


def _silent(
    context: DoctorContext, report: ClientReport, calls: dict[int, float]
) -> Iterator[Problem]:
    declared, now = setup.load(report.name), time.time()
    running = dict(sessions.running(context.settings, report.name))
    for process, theirs in running.items():
        with suppress(psutil.Error):
            if process.parent() in running and sessions.is_wrapper(process.parent()):
                continue
            started = process.create_time()
            family = [process, *(process.children() if sessions.is_wrapper(process) else ())]
            if any(calls.get(each.pid, 0) >= started - _CLOCK_ERROR for each in family):
                continue
            cause, is_meant = _cause(context.settings, theirs, declared, process.cmdline())
            if cause or now - started > GRACE:
                report.silent_pids.append(process.pid)
                yield Problem(
                    f"{declared.title} (pid {process.pid}, in {theirs.cwd}) is running and has"
                    f" never called agentstate{cause and f': {cause}'}",
                    _remedy(declared, cause),
                    is_note=is_meant or not (cause or declared.calls_at_start),
                )


def _remedy(declared: setup.Setup, cause: str) -> str:
    if cause:
        return "Restart it without that."
    if not declared.calls_at_start:
        return "That is normal before its first prompt, and when its sessions run in a daemon."
    return (
        "Answer any question about trust that it shows, or restart it if it is older than the"
        " hooks. Otherwise run `agentstate doctor --live` in its directory."
    )


def _cause(
    ours: Settings, theirs: Settings, declared: setup.Setup, words: list[str]
) -> tuple[str, bool]:
    """Why a process runs no hook for this home, and whether that was agentstate's own switch."""
    if setup.is_on(theirs.environ.get("AGENTSTATE_DISABLE")):
        return "it has AGENTSTATE_DISABLE", True
    for variable, flag in declared.off_switches.items():
        if flag in words or setup.is_on(theirs.environ.get(variable)):
            return f"it was started with {flag if flag in words else variable}", False
    if not setup.is_same_place(theirs.home, ours.home):
        return f"its AGENTSTATE_HOME is {theirs.home}, not {ours.home}", False
    return "", False
