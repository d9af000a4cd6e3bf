"""Whether the sessions that count on the worker's mod have loaded it."""

import time
from collections.abc import Iterator
from contextlib import suppress

import psutil

from agentstate.agents import registry
from agentstate.doctor import evidence, installation
from agentstate.doctor.context import DoctorContext, Problem


def check(context: DoctorContext) -> Iterator[Problem]:
    """Those that never called at all are reported with their client."""
    has_worker = any(each.place.has_worker for each in installation.find(context))
    if not (has_worker and context.has_database):
        return
    condition = f"agent_id IS NULL AND host IS NULL AND {registry.RUNNING}"
    with context.store() as store:
        by_pid = {
            pid: registry.select(store, f"{condition} AND pid = ?", pid)
            for pid in store.column(f"SELECT DISTINCT pid FROM conversations WHERE {condition}")
        }
    for process, theirs in evidence.sessions(context.settings, "claude"):
        with suppress(psutil.Error):
            is_settled = time.time() - process.create_time() > evidence.GRACE
            if (agents := by_pid.get(process.pid)) and is_settled and not _has_worker(process):
                yield Problem(
                    f"{registry.label(agents[-1])} (pid {process.pid}, in {theirs.cwd}) has no"
                    " worker. If it has not loaded the mod, its tool calls are not guarded",
                    "Type /reload-plugins there, or run `agentstate install --no-worker`.",
                )


def _has_worker(client: psutil.Process) -> bool:
    for child in client.children():
        with suppress(psutil.Error):
            if "worker:claude" in child.cmdline():
                return True
    return False
