"""`State`: copies of uncommitted files that agents' calls discarded."""

import sys
import time
from collections.abc import Iterable

from agentstate.agents import registry
from agentstate.api.service import Service, several, text
from agentstate.base.errors import InputError
from agentstate.broadcasts.drafts import OPERATOR
from agentstate.calls import table
from agentstate.events import Agent, ToolCall
from agentstate.git.run import Git
from agentstate.guards import engine, findings
from agentstate.guards.context import CallContext
from agentstate.workspace import rescue, rescue_archive, rescue_restore
from agentstate.workspace.rescue import RescueCopy
from agentstate.workspace.rescue_restore import Restored


class RescueMethods(Service):
    def rescue_copies(self) -> list[RescueCopy]:
        """The copies of the last 7 days, newest first."""
        rescue.prune(self._store, time.time())
        return rescue.copies(self._store, time.time())

    def rescue(self, copy_id: str, *, force: bool = False) -> Restored:
        """Put a copy's files back, but for those that hold newer work.

        `force` overwrites those too, after copying them. An agent must pass the write guards.
        """
        store, settings, now = self._store, self._settings, time.time()
        rescue.prune(store, now)
        copy = rescue.get(store, text(copy_id, "a copy's id"), now)
        if agent := self._acting_agent(copy_id):
            self._pass_write_guards(agent, copy)

        def keep_newer(paths: list[str]) -> str:
            key, label = (agent.key, registry.label(agent)) if agent else (None, OPERATOR.name)
            occasion = rescue_archive.Occasion(
                key, label, f"agentstate rescue {copy.id} --force", now
            )
            checkouts = rescue_archive.survey(paths, (), lambda top: Git(top, settings.environ))
            kept, left_out = rescue_archive.keep(store, paths, occasion, sys.maxsize, checkouts)
            for path, why in left_out.items():
                raise InputError(f"nothing was put back: {path} could not be copied first ({why})")
            return kept.id if kept else ""

        return rescue_restore.restore(store, copy, settings.environ, keep_newer if force else None)

    def delete_rescue_copies(self, ids: str | Iterable[str] | None) -> list[RescueCopy]:
        """Delete these copies or, with None, all of them. Only the operator may."""
        if self._own_session() is not None:
            raise InputError("only the operator may delete a rescue copy: ask the user")
        store, now = self._store, time.time()
        rescue.prune(store, now)
        if ids is None:
            found = rescue.copies(store, now)
            rescue.prune(store, float("inf"))
            return found
        found = [rescue.get(store, each, now) for each in several(ids, "a copy's id")]
        rescue.delete(store, [copy.id for copy in found])
        return list(dict.fromkeys(found))

    def _pass_write_guards(self, agent: Agent, copy: RescueCopy) -> None:
        """The hook judges `rescue ID` too, but cannot see one that a script or a variable hides."""
        call = ToolCall("Write", writes=copy.paths)
        context = CallContext(
            call, agent, self._directory, self._settings, time.time(), self._store
        )
        context.is_dry_run = True
        found = engine.judge(context)
        verdict = findings.decide(found).verdict
        was_approved = any(
            each.was_asked and each.state != table.JUDGED and copy.id in each.command
            for each in table.unfinished(self._store, agent.key)
        )
        if verdict == findings.DENY or (verdict == findings.ASK and not was_approved):
            first = findings.deciding(found)[0]
            raise InputError(
                f"nothing was put back, so ask the user to run `agentstate rescue {copy.id}`."
                f" {first.rule_id}: {first.message}"
            )
