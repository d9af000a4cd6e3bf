"""The guard that enforces the holds of live broadcasts."""

from __future__ import annotations

from agentstate.base import choices
from agentstate.base.errors import StoreError
from agentstate.base.hints import Iterator, Sequence
from agentstate.base.lazy import load
from agentstate.base.text import matches_name, one_line
from agentstate.base.times import until
from agentstate.broadcasts import holds
from agentstate.broadcasts.holds import Held
from agentstate.events import Agent, ToolCall
from agentstate.guards.context import CallContext
from agentstate.guards.findings import CRITICAL, HIGH, Finding
from agentstate.settings import Settings
from agentstate.store.connection import Store

_MESSAGE_BYTES = 900
_PATH = "path:"


def judge(context: CallContext) -> Iterator[Finding]:
    try:
        yield from _findings(context, context.store)
    except StoreError as error:
        if (copy := load("agentstate.broadcasts.hold_copy:read")(context.store.home)) is None:
            context.warnings.append(f"holds are not being enforced: {error}")
            return
        context.warnings.append(f"holds are being read from their last copy: {error}")
        with copy:
            yield from _findings(context, copy)


def _findings(context: CallContext, store: Store) -> list[Finding]:
    return [
        _finding(holds.get(store, *rule), rule[1], context.now, certain=certain)
        for rule, certain in covering(context, store)
    ]


def held_by(
    store: Store, settings: Settings, agent: Agent, call: ToolCall, cwd: str, now: float
) -> list[str]:
    """The ids of the live broadcasts whose holds cover a call, or may."""
    context = CallContext(call, agent, cwd, settings, now, store)
    parts = (context, *context.visits)
    return list(dict.fromkeys(rule[0] for part in parts for rule, _ in covering(part, store)))


def covering(context: CallContext, store: Store) -> Iterator[tuple[Held, bool]]:
    """The holds that cover a call, each with whether that is certain."""
    rules = holds.in_force(store, context.settings, context.caller, context.now, context.is_visit)
    on_paths = [rule for rule in rules if rule[1].startswith(_PATH)]
    if len(on_paths) < len(rules):
        yield from _by_name([rule for rule in rules if not rule[1].startswith(_PATH)], context)
    if rules and _may_merge(context.call):
        yield from load("agentstate.guards.held_merges:covering")(rules, context)
    if on_paths and (context.call.command or context.call.writes) and context.writes:
        from agentstate.guards import path_holds

        yield from path_holds.covering(on_paths, context)


def _may_merge(call: ToolCall) -> bool:
    """A quick test, so that most calls never load the rules that describe a merge."""
    text = (call.command or call.name).lower()
    return "merge" in text or "accept" in text


def _by_name(rules: Sequence[Held], context: CallContext) -> Iterator[tuple[Held, bool]]:
    """Holds on tools and on commands."""
    guessed = None
    for rule in rules:
        kind, pattern = holds.split(rule[1])
        if kind == "tool":
            if matches_name(pattern, context.call.name):
                yield rule, True
        elif context.call.command or context.pushes:
            from agentstate.shell.prefixes import Commands

            guessed = guessed or Commands(context.guesses)
            found = [
                command
                for prefix in choices.of_command(pattern)
                for command in (*context.starting_with(prefix), *guessed.starting_with(prefix))
            ]
            if found:
                yield rule, any(command.certain for command in found)


def _finding(hold: holds.Hold, text: str, now: float, *, certain: bool) -> Finding:
    message = (
        f"{one_line(hold.message, _MESSAGE_BYTES)} (broadcast {hold.broadcast_id} from"
        f" {hold.sender} holds `{one_line(text, 200)}` {until(hold.expires_at, now)})."
    )
    if certain:
        advice = "Do other work until the hold is lifted."
        return Finding("HOLD", CRITICAL, f"{message} {advice}", source=hold.broadcast_id)
    return Finding("HOLD-UNSURE", HIGH, f"{message} This command may fall under it.", ask=True)
