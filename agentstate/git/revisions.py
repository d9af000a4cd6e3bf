"""Which commit a name on a command line stands for."""

from __future__ import annotations

from agentstate.git.run import Git
from agentstate.git.status import commit_of


def resolve(git: Git, revision: str) -> str | None:
    """The commit that `git checkout` would take a name for. It guesses a branch from any remote."""
    if revision == "-":
        return commit_of(git, "@{-1}")
    if found := commit_of(git, revision):
        return found
    keys = (key.removeprefix("remote.") for key in git.settings if key.startswith("remote."))
    remotes = [key.removesuffix(".fetch") for key in keys if key.endswith(".fetch")]
    in_order = dict.fromkeys((git.settings.get("checkout.defaultremote", "origin"), *remotes))
    guesses = (commit_of(git, f"refs/remotes/{remote}/{revision}") for remote in in_order)
    return next(filter(None, guesses), None)
