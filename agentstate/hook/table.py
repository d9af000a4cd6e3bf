"""Every handler: its stage, the events that it wants, and where its code is.

Imports are most of a hook's cost, so a handler's module is loaded only when its row applies.
"""

from __future__ import annotations

import os

from agentstate.base.files import names_in, stand_ins
from agentstate.base.hints import Callable, Iterable
from agentstate.base.lazy import load
from agentstate.base.record import Record
from agentstate.events import (
    AFTER_CALL,
    AWAIT_ANSWER,
    FILE_CHANGED,
    JUDGED,
    PASSIVE,
    PERMISSION,
    PRE_TOOL,
    PROMPT,
    SESSION_END,
    SESSION_START,
    STARTS,
    STOP,
)
from agentstate.hook.context import Contribution, Hook
from agentstate.sandbox import drop_box

ANY: tuple[str, ...] = ()
MID_TURN = "mid-turn"
"""Stands for the event that carries messages to a working agent, which differs by client."""
_BETWEEN_BRANCH_NOTICES = 600
_OF_TAKEN_PORT = (" in use", "addrinuse", "already allocated", "already running on port")
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "0.0.0.0", "[::1]")


class Handler(Record):
    name: str
    events: tuple[str, ...]
    code: str | Callable[[Hook], Contribution | None]
    """A function, or `module:function` within `hook.handlers`."""
    when: Callable[[Hook], object] | None = None
    """A further test, which must be cheaper than loading the code."""
    guards: bool = False
    """If it crashes, the call that it was judging is put to the person."""


def run(hook: Hook, handlers: Iterable[Handler], escaping: type[Exception] | None = None) -> Hook:
    """Give each handler its turn. What one raises harms no other, unless it is `escaping`."""
    name = hook.event.name
    names = {name, MID_TURN} if name == hook.client.MID_TURN else {name}
    for handler in handlers:
        if handler.events and names.isdisjoint(handler.events):
            continue
        try:
            if handler.when is None or handler.when(hook):
                code = handler.code
                call = load(f"agentstate.hook.handlers.{code}") if isinstance(code, str) else code
                hook = hook.adding(call(hook))
        except (Exception, SystemExit) as error:
            if escaping and isinstance(error, escaping):
                raise
            hook.report(handler.name, error)
            if handler.guards and name in JUDGED:
                from agentstate.guards.findings import crashed

                hook = hook.adding(Contribution((crashed(handler.name, error),)))
    return hook


def _is_recipient(hook: Hook) -> bool:
    return hook.standing.is_recipient


def _may_have_mail(hook: Hook) -> bool:
    """Most events round a call carry no message, and need no look at the inbox."""
    carries = hook.settings.critical_on_pretool or hook.event.name == hook.client.MID_TURN
    is_due = hook.event.tool is None or carries or hook.standing.has_changed
    return hook.standing.is_recipient and is_due


def _is_guarded_again(hook: Hook) -> bool:
    return hook.caller.unguarded and not hook.roster.lacks_shim()


def _starts_afresh(hook: Hook) -> bool:
    event = hook.event
    return event.name in (SESSION_START, PROMPT) or (hook.standing.is_new and not event.agent_id)


def _has_own_turns(hook: Hook) -> bool:
    return hook.standing.is_recipient and not hook.event.agent_id and hook.caller.is_running


def _has_locks(hook: Hook) -> object:
    return hook.store.value("SELECT 1 FROM lock_requests LIMIT 1")


def _is_hold_live(hook: Hook) -> object:
    query = "SELECT 1 FROM broadcasts WHERE holds NOT NULL AND live_until > ?"
    return hook.store.value(query, hook.now)


def _ended_under_hold(hook: Hook) -> object:
    return hook.ended and _is_hold_live(hook)


def _may_write(hook: Hook) -> object:
    return hook.standing.is_recipient and (hook.calls[-1].command or hook.calls[-1].writes)


def _starts_script(hook: Hook) -> object:
    return hook.admitted and hook.admitted.is_shell and hook.admitted.places and not hook.is_refused


def _may_destroy(hook: Hook) -> object:
    call = hook.calls[-1] if hook.judged else None
    if not (call and hook.settings.rescue_enabled and (call.command or call.writes)):
        return False
    return not (hook.findings and load("agentstate.hook.stops:will_be_denied")(hook))


def _calls_for_look(hook: Hook) -> bool:
    is_fresh = hook.event.name in (*STARTS, PROMPT) and hook.standing.is_recipient
    return is_fresh or any(call.places for call in hook.ended)


def _was_late(hook: Hook) -> object:
    return hook.happened_at and _calls_for_look(hook)


def _has_moved(hook: Hook) -> object:
    query = (
        "SELECT 1 FROM conversations WHERE key = ? AND (known_worktree, known_branch) IS NOT (?, ?)"
    )
    return hook.store.value(query, hook.caller.key, hook.caller.worktree, hook.caller.branch)


def _has_warnings(hook: Hook) -> object:
    for_session = "SELECT 1 FROM warnings WHERE session_id ="
    query = f"{for_session} ? UNION ALL {for_session} ''"  # `IN` would build a table.
    return hook.standing.is_recipient and hook.store.value(query, hook.caller.session_id)


def _ran_script(hook: Hook) -> bool:
    ran = any(call.is_shell and call.may_write for call in hook.ended)
    return ran and hook.settings.guard_after_call


def _touches_claim(hook: Hook) -> bool:
    return any(finding.rule_id.startswith("CLAIMED") for finding in hook.ruling.findings)


def branch_news(hook: Hook) -> list[tuple[str, str, float]]:
    """Each worktree with news that the agent is in or has changed, with its repository and time.

    The merges follow the reply, so this query of what `branches.notices` has recorded is all that
    they cost a step.
    """
    is_on = hook.standing.is_recipient and hook.settings.overlaps_enabled
    if not (is_on and hook.store.value("SELECT 1 FROM branch_states WHERE news_at")):
        return []
    told_at = "SELECT ifnull(max(told_at), 0) FROM mentions WHERE agent = ?1 AND subject ="
    return hook.store.rows(
        "SELECT worktree, repository, news_at FROM branch_states"
        f" WHERE ({told_at} 'branches') <= ?3 AND news_at > ({told_at} 'branches ' || worktree)"
        " AND worktree IN (SELECT ?2 UNION SELECT checkout FROM edits WHERE agent = ?1)",
        hook.caller.key,
        hook.caller.worktree,
        hook.now - _BETWEEN_BRANCH_NOTICES,
    )


def _may_be_sandboxed(hook: Hook) -> bool:
    if os.name != "posix" or not hook.standing.is_recipient:
        return False
    is_named = "agentstate" in ((hook.event.tool and hook.event.tool.command) or "")
    return is_named or drop_box.exists(hook.settings.environ, hook.event.session_id)


def _may_have_notes(hook: Hook) -> bool:
    is_due = bool(hook.ended) and hook.standing.is_recipient
    return is_due and drop_box.exists(hook.settings.environ, hook.event.session_id)


def _has_idle_stand_ins(hook: Hook) -> object:
    return names_in(stand_ins(hook.settings.home)) and not _is_hold_live(hook)


def _may_concern_ports(hook: Hook) -> bool:
    for outcome in hook.event.outcomes if hook.standing.is_recipient else ():
        said, asked = outcome.output.lower(), outcome.call.command or outcome.call.input.get("url")
        if any(sign in said for sign in _OF_TAKEN_PORT) or any(
            host in str(asked) for host in _LOCAL_HOSTS
        ):
            return True
    return False


def _was_woken(hook: Hook) -> object:
    return hook.store.value("SELECT woken_for FROM inboxes WHERE agent = ?", hook.caller.key)


def _awaits_own_prompt(hook: Hook) -> object:
    query = "SELECT 1 FROM injections WHERE agent = ? AND open = 1 AND event = ?"
    return hook.event.prompt and hook.store.value(query, hook.caller.key, FILE_CHANGED)


def _may_wait(hook: Hook) -> object:
    is_possible = hook.is_installed and hook.event.tool and os.name == "posix"
    return is_possible and hook.roster.lets_hook_wait(hook.event)


def _is_woken_by_command(hook: Hook) -> object:
    return hook.standing.is_recipient and hook.roster.wake_command(hook.caller.key)


RECORD = (
    Handler("addressing", ANY, "delivery:record", _may_have_mail),
    Handler("turns", (PROMPT,), "turns:note_start"),
    Handler("locks", ANY, "locks:free", _has_locks),
    Handler("told", (PROMPT,), "told:confirm", _awaits_own_prompt),
    Handler("turns", (PROMPT,), "turns:begin", _has_own_turns),
    Handler("turns", (STOP,), "turns:end", _has_own_turns),
)
"""What an event changes in the database. These share one transaction, which may come late."""
PREPARE = (
    Handler(
        "shim", (SESSION_START, PROMPT), "shim:fall_back", lambda hook: hook.roster.lacks_shim()
    ),
    Handler("shim", ANY, "shim:mark", _is_guarded_again),
    Handler("health", ANY, "health:warn", _starts_afresh),
    Handler("feed", (SESSION_START, PROMPT), "feed:sync_files", _is_recipient),
    Handler("stand-ins", (SESSION_START,), "stand_ins:put_on_path"),
    Handler("journal", (PERMISSION,), "journal:watch_prompt", _is_recipient),
    Handler("manifesto", STARTS, "feed:manifesto"),
)
JUDGE = (
    Handler("guards", JUDGED, "guards:judge", guards=True),
    Handler("journal", JUDGED, "journal:protect", _may_destroy, guards=True),
)
"""These follow users' handlers, so that they judge a call as it was rewritten."""
ADMIT = (Handler("journal", JUDGED, "journal:before_call", _may_write),)
"""What must happen before a call that has not been refused. These cannot stop it."""
DELIVER = (
    Handler("claims", (PRE_TOOL,), "claims:mention", _touches_claim),
    Handler("sandbox", ANY, "sandbox:attend", _may_be_sandboxed),
    Handler("journal", ANY, "journal:after_event", _calls_for_look),
    Handler("journal", (PROMPT, MID_TURN, STOP), "journal:show_warnings", _has_warnings),
    Handler("branch", (*STARTS, PROMPT, MID_TURN), "branch:tell", _has_moved),
    Handler("after-call", (*AFTER_CALL, MID_TURN), "after_call:check", _ran_script),
    Handler("branches", (PROMPT, MID_TURN), "branches:tell", branch_news),
    Handler("stand-ins", (*AFTER_CALL, MID_TURN), "stand_ins:log_notes", _may_have_notes),
    Handler("ports", (*AFTER_CALL, MID_TURN), "ports:tell", _may_concern_ports),
    Handler("woken", (PROMPT, STOP), "questions:follow_woken_turn", _was_woken),
    Handler("delivery", ANY, "delivery:deliver", _may_have_mail),
    Handler("told", (FILE_CHANGED,), "told:submit", lambda hook: hook.is_in_worker),
    Handler("wake", (SESSION_START, SESSION_END, *PASSIVE), "wake:tend_wake_file"),
    Handler("notify", ANY, "notify:tell_person", lambda hook: hook.standing.begins_to_wait),
    Handler("prompts", (PERMISSION, AWAIT_ANSWER), "prompts:wait", _may_wait),
)
"""Delivery comes late, to fill the budget that the others leave."""
FOLLOW_UP = (
    Handler("held-call", ANY, "held_calls:log", _ended_under_hold),
    Handler("turns", (STOP,), "turns:review", _has_own_turns),
    Handler("journal", ANY, "journal:after_late_event", _was_late),
)
"""These follow the reply or, for an event that was deferred, its transaction."""
AFTER = (
    Handler("feed", (*STARTS, PROMPT, MID_TURN), "feed:start_sync", _is_recipient),
    Handler("wake", (STOP,), "wake:leave_command", _is_woken_by_command),
    Handler("notify", (STOP,), "notify:after_turn", _has_own_turns),
    Handler(
        "shim", (SESSION_START,), "shim:drop_scripts", lambda hook: hook.roster.shim_is_joining()
    ),
    Handler("stand-ins", (SESSION_START, PROMPT, STOP), "stand_ins:clear", _has_idle_stand_ins),
    Handler("journal", (PRE_TOOL,), "journal:race_call", _starts_script),
    Handler("journal", ANY, "journal:start_looks", _calls_for_look),
    Handler("upkeep", (SESSION_START, SESSION_END), "upkeep:do_chores"),
)
"""The reply is out, so whatever these return is dropped."""
NAMES = frozenset(
    handler.name
    for stage in (RECORD, PREPARE, JUDGE, ADMIT, DELIVER, FOLLOW_UP, AFTER)
    for handler in stage
)
