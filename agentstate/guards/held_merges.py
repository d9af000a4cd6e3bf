"""Merging a pull request changes a remote's branch, so a hold on a push covers it."""

from collections.abc import Iterator, Sequence

from agentstate.base import choices
from agentstate.broadcasts.holds import Held
from agentstate.guards import packs, pushes
from agentstate.guards.context import CallContext
from agentstate.guards.matcher import Matcher
from agentstate.guards.rules import Rule

_MERGES = "hosting.merge"
"""The ids of the rules that describe a merge start so. They need not be on."""


def covering(holds: Sequence[Held], context: CallContext) -> Iterator[tuple[Held, bool]]:
    """The holds that cover a call's merges, each with whether that is certain."""
    records = packs.of(context.settings).rules(packs.keys(context))
    rules = [Rule(**record) for record in records if record["id"].startswith(_MERGES)]
    merges = [match for rule in rules for match in Matcher(context).matches(rule)]
    is_certain = any(merge.command is None or merge.command.certain for merge in merges)
    for hold in holds if merges else ():
        fits = set(map(pushes.to_unknown_branch().fits, choices.of_command(hold[1])))
        if fits != {False}:
            yield hold, is_certain and True in fits
