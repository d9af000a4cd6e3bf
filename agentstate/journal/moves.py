"""Following files into another checkout, so that they keep their history and are no loss."""

import os
from contextlib import suppress

from agentstate.git.checkout import project_of, top_of
from agentstate.git.layout import worktrees
from agentstate.journal import losses, queue, tables
from agentstate.journal.tables import Checkout
from agentstate.store.connection import Store

_MOST_COMPARED = 20


def arrive(store: Store, top: str) -> None:
    """A new checkout may be a known one that has moved, or a directory after `git init`."""
    if top_of(top) != top:
        return
    kin = tables.checkouts(store, "project = ?", project_of(top))
    kin += tables.checkouts(store, "top > ?1 || '/' AND top < ?1 || '0'", os.path.dirname(top))
    if any(_followed(store, each, top) for each in kin):
        return
    if outer := top_of(os.path.dirname(top)):
        inside = f"{os.path.relpath(top, outer)}/"
        names = {
            path: path.removeprefix(inside)
            for path, file in tables.files(store, outer).items()
            if path.startswith(inside) and file.content and not file.base
        }
        if names:
            with store.write():
                tables.move(store, outer, top, names)
                losses.move(store, outer, top, names)


def follow(store: Store, checkout: Checkout) -> bool:
    """Returns whether a checkout was found under another name, and its record moved there."""
    if _is_there(checkout.top):
        return False
    places = {*worktrees(checkout.project)}
    with suppress(OSError):
        parent = os.path.dirname(checkout.top)
        places.update(os.path.join(parent, name) for name in os.listdir(parent))
    # A checkout that is known has a history of its own, whatever has been moved into it.
    new = (each for each in places if top_of(each) == each and not tables.checkout(store, each))
    return any(_followed(store, checkout, each) for each in new)


def _is_there(top: str) -> bool:
    """People leave a link where a directory used to be."""
    return os.path.lexists(top) and os.path.realpath(top) == top


def _followed(store: Store, old: Checkout, top: str) -> bool:
    """Files keep their stamps when a directory above them moves, and no copy has the same."""
    stamps = {} if _is_there(old.top) else tables.stamps(store, old.top, _MOST_COMPARED)
    if not any(queue.sight(top, at).stamp == was.rstrip("?") != "" for at, was in stamps.items()):
        return False
    names = {path: path for at, path in tables.versioned(store, old.top) if at == old.top}
    with store.write():
        tables.move(store, old.top, top, names)
        losses.move(store, old.top, top, names)
        tables.forget(store, old.top)
        tables.save_checkout(store, old.replace(top=top, project=project_of(top)))
    return True
