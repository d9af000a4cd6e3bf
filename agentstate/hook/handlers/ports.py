"""The handler that tells an agent whose a port is, when a call of its own shows the need."""

from collections.abc import Iterator

from agentstate.delivery import mentions
from agentstate.events import Outcome
from agentstate.guards.context import CallContext
from agentstate.hook.context import Contribution, Hook
from agentstate.processes import ports
from agentstate.processes.owners import Ownership
from agentstate.shell.program_names import ONLY_READ

_SEND_NO_REQUEST = ONLY_READ | {"git", "gh", "sed", "awk", "tee", "agentstate"}


def tell(hook: Hook) -> Contribution | None:
    owners = Ownership(hook.store)
    ran = (each for each in hook.event.outcomes if each.result != "refused")
    lines = dict.fromkeys(line for outcome in ran for line in _about(outcome, hook, owners))
    return Contribution(notice="\n".join(lines)) if lines else None


def _about(outcome: Outcome, hook: Hook, owners: Ownership) -> Iterator[str]:
    caller, table, has_failed = hook.caller, owners.table, outcome.result == "failed"
    if ports.complaints(outcome.output):
        for port in ports.taken(outcome.output, outcome.call.command or "", caller, table):
            # A call that worked may only have printed an old log.
            pids = [each.pid for each in table.listeners.get(port, ())]
            if _is_new(hook, f"port {port} taken by {pids}") or has_failed:
                yield ports.tell_taken(port, caller, owners)
    for port, server, place in ports.of_other_worktrees(_requested(outcome, hook), caller, table):
        if _is_new(hook, f"port {port} serves {place}"):
            yield ports.tell_other_worktree(port, server, place, caller, owners)


def _requested(outcome: Outcome, hook: Hook) -> list[int]:
    call = outcome.call
    if not call.command:
        return ports.requested(str(call.input.get("url", "")))
    if not (named := ports.requested(call.command)):
        return []
    context = CallContext(call, hook.caller, hook.event.cwd, hook.settings, hook.now, hook.store)
    senders = [each for each in context.commands if each.program not in _SEND_NO_REQUEST]
    if any(each.environment for each in senders):  # As in `BASE_URL=http://… npm test`.
        return named
    return ports.requested(" ".join(word for each in senders for word in (*each.words, each.stdin)))


def _is_new(hook: Hook, subject: str) -> bool:
    if mentions.was_told(hook.store, hook.caller.key, subject):
        return False
    with hook.store.write():
        mentions.record(hook.store, hook.caller.key, [subject], hook.now)
    return True
