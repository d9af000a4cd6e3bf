"""Checks of each feature: how it is configured, and what has gone wrong as it ran."""

import os
import re
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from agentstate import config
from agentstate.base import log
from agentstate.base.text import count
from agentstate.base.times import DAY, span
from agentstate.brain import sources
from agentstate.branches import merging
from agentstate.doctor.context import DoctorContext, Problem
from agentstate.extensions import breakers, declared, ready_made
from agentstate.extensions.declared import Declared
from agentstate.extensions.result import Broken
from agentstate.git.checkout import project_of
from agentstate.git.run import GitError
from agentstate.guards import faults
from agentstate.relay import status as relay_status

LONG_LAG = 60.0
_ERRORS_SHOWN = 5
_CHECKED_ELSEWHERE = (config.HANDLERS, *config.RULE_SECTIONS)
_FAULTS_SHOWN = 20
_INTERPRETER = r"python[\d.]*|(ba|da|z)?sh|node|ruby|perl"


def settings(context: DoctorContext) -> Iterator[Problem]:
    remedy = f"Fix it in your shell or in {context.settings.path('.env')}."
    yield from (Problem(problem, remedy) for problem in context.settings.problems())
    project = project_of(context.cwd)
    for file in (config.of_user(context.settings), config.of_project(context.settings, project)):
        if file.error:
            yield Problem(file.error, "Fix the file: your changes to it may not apply until then.")
            continue
        for section, lines in file.faults.items():
            if section not in _CHECKED_ELSEWHERE:
                remedy = "Fix or remove it: it has no effect."
                yield from (Problem(line, remedy) for line in lines[:_FAULTS_SHOWN])


def git(context: DoctorContext) -> Iterator[Problem]:
    try:
        fault = merging.too_old(context.settings.environ)
    except GitError as error:
        fault = str(error)
    if fault:
        remedy = "Until a newer git is first on PATH, no agent is told of a conflict."
        yield Problem(f"{fault}.", remedy, is_note=True)


def rules(context: DoctorContext) -> Iterator[Problem]:
    own, _, projects = config.files(context.settings, project_of(context.cwd))
    for problem in faults.problems(context.settings, context.cwd):
        if problem not in (*own.faults_in(config.TOP_LEVEL), *projects.faults_in(config.TOP_LEVEL)):
            yield Problem(problem, "Fix it, then try a call with `agentstate check`.")


def extensions(context: DoctorContext) -> Iterator[Problem]:
    project = project_of(context.cwd)
    root = declared.root_of(project, context.cwd)
    for plan in declared.in_force(context.settings, project):
        if not config.load(context.settings.home, plan.path).error:
            yield from (Problem(fault, "Fix the record.") for fault in plan.faults)
        if plan.withheld:
            yield Problem(
                f"{plan.path} is not trusted as it stands, so its commands, context files and"
                " rewrites are off",
                "Review it with `agentstate trust`.",
            )
        for handler in plan.handlers():
            if fault := _missing_part(context, handler, root):
                problem = f"{handler.name} ({plan.path}) {fault}"
                yield Problem(problem, "Put it in place, or fix the path.")


def _missing_part(context: DoctorContext, handler: Declared, root: str) -> str | None:
    if handler.action == declared.COMMAND:
        program = os.path.expanduser(handler.argument[0])
        path = os.path.join(root, program) if os.path.dirname(program) else program
        if not shutil.which(path, path=context.settings.environ.get("PATH")):
            return f"runs {path}, which is not there or cannot be run"
        # Only an interpreter's first argument must exist. Another may name a file to be made.
        is_interpreter = re.fullmatch(_INTERPRETER, os.path.basename(program))
        script = handler.argument[1] if is_interpreter and handler.argument[1:] else ""
        if script and script != "{file}" and script[0] != "-":
            path = os.path.join(root, os.path.expanduser(script))
            if not os.path.exists(path):
                return f"runs {path}, which is not there"
    elif handler.action == declared.FILE:
        path = context.settings.expand(handler.argument)
        try:
            ready_made.read_context(handler.replace(argument=path), root, 1)
        except Broken as error:
            return str(error)
    return None


def hook_errors(context: DoctorContext) -> Iterator[Problem]:
    home, now = context.settings.home, time.time()
    lines = log.recent(home, now - DAY)
    times = Counter(str(line.get("error")) for line in lines)
    latest = {str(line.get("error")): line for line in lines}
    remedy = "Fix the cause, then run `agentstate doctor --fix` to set the log aside."
    for error in sorted(latest, key=lambda each: -latest[each]["at"])[:_ERRORS_SHOWN]:
        line = latest[error]
        when = f"{count(times[error], 'time')}, last {span(now - line['at'])} ago"
        problem = f"{line.get('where')} failed {when}: {error}"
        yield Problem(problem, remedy, partial(_set_log_aside, home))


def lost_deliveries(context: DoctorContext) -> Iterator[Problem]:
    with context.store() as store:
        lost = store.rows(
            "SELECT id, count(*) FROM broadcasts CROSS JOIN deliveries ON broadcast = id"
            " WHERE live_until > ? AND state = 'lost' GROUP BY id",
            time.time(),
        )
    for id, agents in lost:
        yield Problem(
            f"{id} did not reach {count(agents, 'agent')}: the client kept dropping it",
            f"See who with `agentstate receipts {id}`. Look for another hook that blocks"
            " prompts, then broadcast it with --again, or retract it.",
        )


def open_breakers(context: DoctorContext) -> Iterator[Problem]:
    def close(breaker: breakers.Breaker) -> str:
        with context.store() as store:
            breakers.close(store, breaker)
        return f"Closed the breaker of {breaker.name}, which runs again at its next event"

    with context.store() as store:
        paused = breakers.open_now(store, now := time.time())
    for breaker in paused:
        yield Problem(
            f"{breaker.name} ({breaker.source}), in {breaker.project}, {breaker.describe(now)}",
            "Fix it. It is retried after the pause, or at once after `agentstate doctor --fix`.",
            partial(close, breaker),
        )


def brain(context: DoctorContext) -> Iterator[Problem]:
    with context.store() as store:
        for source in sources.statuses(store):
            for fault in (source.last_error or "").splitlines():
                problem = f"The last sync of {source.name} had a fault: {fault}"
                yield Problem(problem, "Fix the source, then run `agentstate brain sync`.")
            for notice in source.notices:
                remedy = "Agents get it in that form. Edit the file if its exact words matter."
                yield Problem(notice, remedy, is_note=True)


def relay(context: DoctorContext) -> Iterator[Problem]:
    def forget_skipped() -> str:
        with context.store() as store:
            relay_status.update(store, skipped=0, last_skipped=None)
        return "Reset the relay's count of skipped records"

    with context.store() as store:
        status = relay_status.read(store, time.time())
    if status is None:
        return
    backlog = f"{count(status.outbox, 'change')} to send, {span(status.lag)} behind"
    if not status.running:
        remedy = "Start `agentstate relay`, or leave the fleet with `agentstate relay --leave`."
        yield Problem(f"The relay is not running ({backlog})", remedy)
    elif not status.connected:
        why = status.error or "it has not been heard from"
        problem = f"The relay is not connected to {status.server}: {why} ({backlog})"
        yield Problem(problem, "Check the server, the URL and the credentials.")
    elif status.lag > LONG_LAG:
        yield Problem(f"The relay is lagging: {backlog}", "Check the server and the network.")
    if status.warning:
        yield Problem(
            status.warning,
            "Bring up three servers with JetStream and restart the relay, or run"
            " `nats stream edit AGENTSTATE --replicas 3`.",
        )
    if status.skipped:
        yield Problem(
            f"The relay skipped {count(status.skipped, 'bad record')}: {status.last_skipped}",
            "Upgrade or stop their sender. `agentstate doctor --fix` resets the count.",
            forget_skipped,
        )


def _set_log_aside(home: str) -> str:
    path = os.path.join(home, log.FILE_NAME)
    for name in (path, f"{path}.1"):
        with suppress(FileNotFoundError):
            os.replace(name, f"{name}.seen")
    return f"Moved the errors so far to {path}.seen"
