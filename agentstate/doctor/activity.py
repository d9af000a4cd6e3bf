"""What has been going wrong at run time: hooks, deliveries, handlers, the feed and the relay."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from agentstate.base import log
from agentstate.base.text import count
from agentstate.base.times import DAY, span
from agentstate.brain import sources
from agentstate.doctor.context import DoctorContext, Problem
from agentstate.extensions import breakers
from agentstate.relay import membership
from agentstate.relay import status as relay_status
from agentstate.store.connection import Store

RECENT = DAY
LONG_LAG = 60.0
_ERRORS_SHOWN = 5


def lost(store: Store, now: float) -> dict[str, int]:
    """How many agents each live broadcast has failed to reach, by its id."""
    return dict(
        store.rows(
            "SELECT id, count(*) FROM broadcasts CROSS JOIN deliveries ON broadcast = id"
            " WHERE live_until > ? AND state = 'lost' GROUP BY id",
            now,
        )
    )


def hook_errors(context: DoctorContext) -> Iterator[Problem]:
    home, now = context.settings.home, time.time()
    lines = log.recent(home, now - RECENT)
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
        for id, agents in lost(store, time.time()).items():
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


def relay(context: DoctorContext) -> Iterator[Problem]:
    with context.store() as store:
        status = relay_status.read(store, time.time())
    if status is None:
        return
    backlog = f"{count(status.outbox, 'change')} to send, {span(status.lag)} behind"
    if not status.running:
        remedy = "Start `agentstate relay`, or leave the fleet with `agentstate relay --leave`."
        yield Problem(f"The relay is not running ({backlog})", remedy)
    elif not status.connected:
        why = status.last_error or "it has not been heard from"
        problem = f"The relay is not connected to {status.server}: {why} ({backlog})"
        yield Problem(problem, "Check the server, the URL and the credentials.")
    elif status.lag > LONG_LAG:
        yield Problem(f"The relay is lagging: {backlog}", "Check the server and the network.")
    if status.skipped:
        yield Problem(
            f"The relay skipped {count(status.skipped, 'bad record')}: {status.last_skipped}",
            "Upgrade or stop their sender. `agentstate doctor --fix` resets the count.",
            partial(_forget_skipped, context),
        )


def _forget_skipped(context: DoctorContext) -> str:
    with context.store() as store:
        membership.reset_skipped(store)
    return "Reset the relay's count of skipped records"


def _set_log_aside(home: str) -> str:
    path = os.path.join(home, log.FILE_NAME)
    for name in (path, f"{path}.1"):
        with suppress(FileNotFoundError):
            os.replace(name, f"{name}.seen")
    return f"Moved the errors so far to {path}.seen"
