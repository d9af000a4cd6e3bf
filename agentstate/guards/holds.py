"""The guard that enforces the holds of live broadcasts."""

from __future__ import annotations

import os

from agentstate.base.errors import StoreError
from agentstate.base.text import matches_name, one_line
from agentstate.broadcasts import hold_copy, holds
from agentstate.events import Agent, ToolCall
from agentstate.guards.context import CallContext
from agentstate.guards.findings import CRITICAL, HIGH, Finding
from agentstate.settings import Settings
from agentstate.store.connection import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from agentstate.paths.disk import Write

    Rule = tuple[str, str]
    """A broadcast's id, and one of its holds as it is stored."""

_MESSAGE_BYTES = 900
_PATH = "path:"


def judge(context: CallContext) -> Iterator[Finding]:
    try:
        yield from _findings(context, context.store)
    except StoreError as error:
        if (copy := hold_copy.read(context.store.home)) is None:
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
    parts = (context, *context.visits())
    return list(dict.fromkeys(rule[0] for part in parts for rule, _ in covering(part, store)))


def covering(context: CallContext, store: Store) -> Iterator[tuple[Rule, bool]]:
    """The holds that cover a call, each with whether that is certain."""
    rules = holds.in_force(
        store, context.settings, context.caller, context.identify, context.now, context.is_visit
    )
    on_paths = [rule for rule in rules if rule[1].startswith(_PATH)]
    if len(on_paths) < len(rules):
        yield from _by_name([rule for rule in rules if not rule[1].startswith(_PATH)], context)
    if on_paths and (context.call.command or context.call.writes) and context.writes:
        yield from _by_path(on_paths, context)


def _by_name(rules: Sequence[Rule], context: CallContext) -> Iterator[tuple[Rule, bool]]:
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
            prefix = pattern.removesuffix(":*").removesuffix(" *")
            if found := [*context.starting_with(prefix), *guessed.starting_with(prefix)]:
                yield rule, any(command.certain for command in found)


def _by_path(rules: Sequence[Rule], context: CallContext) -> Iterator[tuple[Rule, bool]]:
    from agentstate.paths.patterns import PathPattern

    by_root = _by_root(context)
    for rule, glob, fixed in _plausible(rules, list(by_root), context):
        places = {fixed: context.writes} if fixed else by_root
        certainties: set[bool] = set()
        for root, writes in places.items():
            pattern = PathPattern(glob, root=root, contents=True)
            touching = (write for write in writes if pattern.is_touched_by(write, context.disk))
            for write in touching:
                certainties.add(write.certain)
                if write.certain:
                    break
        if certainties:
            yield rule, True in certainties


def _by_root(context: CallContext) -> dict[str, list[Write]]:
    """Where relative globs start for each write: at its checkout, and at the caller's project.

    A worktree inside the project is not part of it. A submodule is part of what holds it.
    """
    from agentstate.git.checkout import project_of, superprojects

    project = os.path.realpath(context.project)
    by_checkout: dict[str, list[Write]] = {}
    for write in context.writes:
        by_checkout.setdefault(context.checkout_of(write) or project, []).append(write)
    others = [top for top in by_checkout if top != project and project_of(top) != project]
    by_checkout.setdefault(project, []).extend(each for top in others for each in by_checkout[top])
    return by_checkout | dict.fromkeys(superprojects(project), by_checkout[project])


def _plausible(
    rules: Sequence[Rule], roots: list[str], context: CallContext
) -> Iterator[tuple[Rule, str, str]]:
    """The few rules that are worth matching, each with its glob, and its root if it is absolute."""
    from agentstate.paths.disk import TREE, relative
    from agentstate.paths.patterns import plausible

    paths = [path for write in context.writes for path in (write.path, write.alias) if path]
    trees = [write.path for write in context.writes if write.kind == TREE]
    inside = [root for root in roots if any(relative(root, tree) for tree in trees)]
    globs = [rule[1][len(_PATH) :] for rule in rules]
    for top in (*trees, *inside):
        paths += (path for path, _ in context.disk.below(top, " ".join(globs)))
    yield from ((rules[at], globs[at], "") for at in plausible(globs, paths))
    everything = "\n".join(paths).lower()
    for rule, glob in zip(rules, globs, strict=True):
        if glob.startswith(("/", "~")):
            glob = context.settings.expand(glob)
            fixed = glob.replace("?", "*").partition("*")[0].rpartition("/")[0]
            root = context.disk.real(fixed or "/")
            is_near = root.lower() in everything or not root.isascii()
            if is_near or any(relative(root, tree) for tree in trees):
                yield rule, glob[len(fixed) :], root


def _finding(hold: holds.Hold, text: str, now: float, *, certain: bool) -> Finding:
    from agentstate.base.times import until

    message = (
        f"{one_line(hold.message, _MESSAGE_BYTES)} (broadcast {hold.broadcast_id} from"
        f" {hold.sender} holds `{one_line(text, 200)}` {until(hold.expires_at, now)})."
    )
    if certain:
        advice = "Do other work until the hold is lifted."
        return Finding("HOLD", CRITICAL, f"{message} {advice}", source=hold.broadcast_id)
    return Finding("HOLD-UNSURE", HIGH, f"{message} This command may fall under it.", ask=True)
