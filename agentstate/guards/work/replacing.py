"""The guard that stops an agent from replacing a whole file that holds another's work."""

from __future__ import annotations

import os

from agentstate.base.files import read_bytes
from agentstate.base.hints import Iterator
from agentstate.base.text import first_few, one_line, shell_line
from agentstate.claims.claims import lineage
from agentstate.events import Agent
from agentstate.git.checkout import place_of
from agentstate.guards.context import CallContext
from agentstate.guards.findings import HIGH, Finding
from agentstate.guards.work.company import Company, names
from agentstate.journal.lines import MAX_TEXT_BYTES
from agentstate.journal.previewing import dropped_by
from agentstate.paths.disk import Write

_FILES_SHOWN = 4


def judge(context: CallContext, company: Company) -> Iterator[Finding]:
    tops: dict[str, str | None] = {}
    at_stake: dict[str, list[Agent]] = {}
    for write in context.named_writes:
        if write.replaces and write.certain and (place := place_of(write.path, tops)):
            losers = _losers(context, company, write, *place) if os.path.isfile(write.path) else []
            if losers:
                at_stake[context.shown(write.path)] = losers
    if at_stake:
        files = first_few([one_line(path, 100) for path in at_stake], _FILES_SHOWN, "file")
        who = names(agent for agents in at_stake.values() for agent in agents)
        message = (
            f"This would replace {files}, and drop uncommitted lines of {who}. Read it as it is"
            " now and edit only your part, append to it, or write under another name. To see who"
            f" wrote what, run: `{shell_line('agentstate', 'history', next(iter(at_stake)))}`"
        )
        yield Finding("OTHERS-WORK-REPLACED", HIGH, message)


def _losers(
    context: CallContext, company: Company, write: Write, top: str, path: str
) -> list[Agent]:
    held = dropped_by(company.journal, context.settings, top, path, _new_content(write))
    has_own_doubt = any(
        each.ambiguous and each.agent.key == context.caller.key for each in held.authors
    )
    return [
        each.agent
        for each in held.authors
        if company.owner(each.agent.key)
        and not (each.ambiguous and has_own_doubt)
        and company.is_at_work(each.agent)
        and not _are_in_line(context, each.agent)
    ]


def _are_in_line(context: CallContext, agent: Agent) -> bool:
    """Whether one of the two started the other, and so may well have asked for the rewrite."""
    caller, store = context.caller, context.store
    return agent.key in lineage(store, caller) or caller.key in lineage(store, agent)


def _new_content(write: Write) -> bytes | None:
    if write.content is not None:
        return write.content.encode(errors="replace")
    try:
        return read_bytes(write.source, MAX_TEXT_BYTES) if write.source else None
    except (OSError, ValueError):
        return None
