"""The `[[locks]]` rules: which locks a call needs, and what it is told if it cannot have one."""

from __future__ import annotations

import os

from agentstate import config
from agentstate.base.hints import TYPE_CHECKING, Iterator
from agentstate.base.text import shell_line
from agentstate.git.checkout import top_of
from agentstate.guards.context import CallContext
from agentstate.guards.findings import HIGH, LOW, Finding
from agentstate.locks import locks

if TYPE_CHECKING:
    from agentstate.shell.script import Command


_SHELL_SYNTAX = frozenset(";&|<>()`\n#")
_NOT_IN_PATHS = frozenset("*=:'\"")
_LONGEST_REPEATED = 600
"""The most characters in a command that a denial repeats whole."""


def judge(context: CallContext) -> Iterator[Finding]:
    """Only a dry run learns here that a lock is taken. A real call finds out by trying for it."""
    wanted = needed(context)
    for name, command in wanted.items():
        if command.background or (context.call.background and not context.call.is_followed):
            # `agentstate lock` would do too, but the user's permission rules would not know it.
            other_way = (
                ", or use the tool's own option for the background" * context.call.is_followed
            )
            message = (
                f"This needs lock {name}, which a hook cannot hold for a command that it cannot"
                f" follow. Run it in the foreground{other_way}."
            )
            yield Finding("LOCK-BACKGROUND", HIGH, message, source=name)
        elif context.is_dry_run:
            if found := locks.obstacle_to_agent(context.store, name, context.caller):
                yield taken(found, context, wanted)
            else:
                note = f"This takes lock {name} while it runs. Nobody holds it now."
                yield Finding("LOCK-NEEDED", LOW, note, source=name)


def needed(context: CallContext) -> dict[str, Command]:
    """The name of each lock that the call does not take by itself, with a command that needs it."""
    wanted: dict[str, Command] = {}
    for view in (context, *context.visits):
        for rule in config.records(view.settings, view.project, "locks"):
            name = rule["name"].lower()
            matching = (each for prefix in rule["commands"] for each in _matching(view, prefix))
            for command in matching:
                is_wrapped = name in map(str.lower, command.locks)
                if not is_wrapped and (name not in wanted or command.background):
                    wanted[name] = command
    return dict(sorted(wanted.items()))


def _matching(context: CallContext, prefix: str) -> Iterator[Command]:
    """A prefix that ends in a path also matches that path spelled otherwise, and what is below."""
    yield from context.starting_with(prefix)
    head, _, last = prefix.strip().rpartition(" ")
    if not head or "/" not in last or last[0] in "-~" or not _NOT_IN_PATHS.isdisjoint(last):
        return
    wanted = os.path.normpath(last)
    for command in context.starting_with(head):
        start = os.path.realpath(command.cwd)
        places = {
            os.path.join(base, wanted, "") for base in (start, top_of(start) or context.project)
        }
        # A test runner names part of a file after `::`.
        paths = (
            os.path.join(start, word.partition("::")[0])
            for word in command.arguments
            if word[:1] != "-"
        )
        if any(f"{os.path.normpath(path)}/".startswith(tuple(places)) for path in paths):
            yield command


def taken(obstacle: locks.Lock, context: CallContext, wanted: dict[str, Command]) -> Finding:
    message = (
        f"This must wait, because {obstacle.describe(context.now)}. You will be told when it is"
        f" free. Do other work until then, or {_queueing(context, wanted)}"
    )
    return Finding("LOCKED", HIGH, message, source=obstacle.name)


def unknown(error: Exception, wanted: dict[str, Command]) -> Finding:
    message = (
        f"This needs lock {' and '.join(wanted)}, which could not be taken: {error}."
        " Approve it only if nobody else is using that."
    )
    return Finding("LOCK-UNKNOWN", HIGH, message, ask=True)


def _queueing(context: CallContext, wanted: dict[str, Command]) -> str:
    """How to run the call under `lock`. The names are in order, so two such never deadlock."""
    wrapper = "".join(f"agentstate lock {name} --wait -- " for name in wanted)
    if not (text := (context.call.command or "").strip()):
        return f"queue for the lock, and push from a shell: {wrapper}git push"
    simple = text.removesuffix("&").rstrip()
    # A denial is one line with single spaces, which would change the meaning of any other text.
    if len(text) <= _LONGEST_REPEATED and text == " ".join(text.split()):
        if _SHELL_SYNTAX.isdisjoint(simple) and "=" not in simple.split()[0]:
            return f"queue for the lock: {wrapper}{text}"
        if not any(command.background for command in wanted.values()):
            return f"queue for the lock: {wrapper}bash -c {shell_line(text)}"
    programs = " and ".join(dict.fromkeys(f"`{each.program}`" for each in wanted.values()))
    return f"queue for the lock, by putting `{wrapper.rstrip()}` before {programs}."
