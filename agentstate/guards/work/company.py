"""The other agents on this machine, as the guards on their work see them and speak of them."""

from __future__ import annotations

from contextlib import suppress

from agentstate.agents import liveness, registry
from agentstate.base.errors import StoreError
from agentstate.base.hints import Iterable, Sequence
from agentstate.base.lazy import cached_property
from agentstate.base.text import first_few
from agentstate.base.times import MINUTE
from agentstate.events import Agent
from agentstate.guards.context import CallContext
from agentstate.guards.findings import HIGH, Finding
from agentstate.journal import looks, tables
from agentstate.journal.owners import Owners
from agentstate.store.connection import Store

RECENTLY = 30 * MINUTE
"""For this long after a session last worked, it is taken to be in the middle of something."""
_PATIENCE = 8.0


class Company:
    """Each answer is worked out once for a call."""

    def __init__(self, context: CallContext) -> None:
        self._store, self._caller, self._now = context.store, context.caller, context.now
        self.owners = Owners(context.store)
        self._context = context
        self._looked_at: set[str] = set()

    @cached_property
    def journal(self) -> Store:
        """Where looks are recorded. A dry run looks too, into a copy of the database."""
        return self._store.copy() if self._context.is_dry_run else self._store

    def catch_up(self, top: str) -> None:
        """With the disk full or the database busy, the last look at a checkout has to do."""
        if top not in self._looked_at:
            self._looked_at.add(top)
            with suppress(OSError, StoreError):
                settings, listed = self._context.settings, self._context.listing(top)
                looks.catch_up(self.journal, settings, top, patience=_PATIENCE, listed=listed)

    def at_work_in(self, top: str) -> list[Agent]:
        """The others who have uncommitted work in a checkout, or may have by now."""
        return list(filter(None, map(self.owner, tables.agents_in(self._store, top))))

    @cached_property
    def running(self) -> list[Agent]:
        """The agents on this machine that have not ended or been killed, the caller among them."""
        observer = liveness.Observer(self._store, self._now)
        stored = registry.select(self._store, f"{registry.RUNNING} AND host IS NULL")
        return [each for each in map(observer.current, stored) if each.is_running]

    @property
    def others(self) -> list[Agent]:
        return [agent for agent in self.running if agent.key != self._caller.key]

    def owner(self, key: str) -> Agent | None:
        """The running agent, other than the caller, that has this agent's work now."""
        agent = self.owners.of(key)
        return agent if agent and agent.is_running and agent.key != self._caller.key else None

    def is_stranger(self, agent: Agent) -> bool:
        """Whether it is in another session."""
        return agent.session_id != self._caller.session_id

    def team(self, agent: Agent) -> str | None:
        """A subagent is in its session's. Saying that one is in a team is not enough."""
        member = agent if agent.team else self.owners.of(agent.session_id)
        return member.team if member and not member.declared else None

    def is_at_work(self, agent: Agent) -> bool:
        """Whether its session or its team is working, or was lately."""
        team = self.team(agent)
        return any(
            each.status == "working" or self.is_recent(each.status_since or each.last_seen_at)
            for each in self.running
            if each.session_id == agent.session_id or (team and self.team(each) == team)
        )

    def is_recent(self, moment: float) -> bool:
        return self._now - moment <= RECENTLY


def stop(rule_id: str, what: str, way_out: str, *, is_certain: bool = True) -> Finding:
    """A call that would do `what` is denied. One that only may is put to the person."""
    if is_certain:
        return Finding(rule_id, HIGH, f"This would {what} {way_out}")
    unsure = "What it acts on is known only once it runs, so name that."
    return Finding("OTHERS-WORK-UNSURE", HIGH, f"This may {what} {unsure}", ask=True)


def names(agents: Iterable[Agent]) -> str:
    """`@api`, `@api and @web`, or `@api, @web and 2 more`."""
    *first, last = labels = list(dict.fromkeys(map(registry.label, agents)))
    if len(labels) > 3:
        return first_few(labels, 2)
    return f"{', '.join(first)} and {last}" if first else last


def names_are(agents: Sequence[Agent]) -> str:
    return f"{names(agents)} {'is' if len({agent.key for agent in agents}) == 1 else 'are'}"
