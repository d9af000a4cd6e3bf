"""Which holds on paths cover the writes of a call."""

from __future__ import annotations

import os

from agentstate.base.hints import Iterator, Sequence
from agentstate.broadcasts.holds import Held
from agentstate.git.checkout import project_of, superprojects
from agentstate.guards.context import CallContext
from agentstate.paths.disk import TREE, Write, relative
from agentstate.paths.patterns import PathPattern, plausible


def covering(rules: Sequence[Held], context: CallContext) -> Iterator[tuple[Held, bool]]:
    """Each such hold, with whether that is certain."""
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
    project = os.path.realpath(context.project)
    by_checkout = context.writes_by_checkout(context.writes)
    by_checkout.setdefault(project, []).extend(by_checkout.pop("", ()))
    others = [top for top in by_checkout if top != project and project_of(top) != project]
    by_checkout[project] += (each for top in others for each in by_checkout[top])
    return by_checkout | dict.fromkeys(superprojects(project), by_checkout[project])


def _plausible(
    rules: Sequence[Held], roots: list[str], context: CallContext
) -> Iterator[tuple[Held, str, str]]:
    """The few rules that are worth matching, each with its glob, and its root if it is absolute."""
    paths = [path for write in context.writes for path in (write.path, write.alias) if path]
    trees = [write.path for write in context.writes if write.kind == TREE]
    inside = [root for root in roots if any(relative(root, tree) for tree in trees)]
    globs = [rule[1].removeprefix("path:") for rule in rules]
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
