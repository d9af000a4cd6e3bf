"""What the parts of `State` that read and write agents' files share."""

import os
import time
from collections.abc import Collection, Iterable

from agentstate.api.service import Service, text
from agentstate.base.errors import InputError
from agentstate.base.files import spelled_on_disk
from agentstate.calls import table
from agentstate.events import Agent, ToolCall
from agentstate.git.checkout import project_of, top_of
from agentstate.guards import engine, findings
from agentstate.guards.context import CallContext
from agentstate.journal import looks, queue, tables
from agentstate.paths.disk import are_nested, relative

Path = str | os.PathLike[str]


def listed(paths: Iterable[Path]) -> list[Path]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


class FileService(Service):
    def _catch_up(self) -> None:
        """Make the looks that hooks have asked for. A copy of the database could keep nothing."""
        self._reap()
        waiting = () if self._store.is_copy else queue.waiting_checkouts(self._settings.home)
        for top in sorted(waiting):
            looks.look(self._store, self._settings, top)

    def _place(self, path: Path) -> str:
        """An absolute path as the journal has it. A symlink stands for itself."""
        spelled = self._settings.expand(text(os.fspath(path), "a path")).replace("\0", "")
        if not spelled:  # An unset shell variable must not stand for the whole directory.
            raise InputError("a path is empty: for this directory, give a dot")
        folder, name = os.path.split(os.path.normpath(os.path.join(self._directory, spelled)))
        return spelled_on_disk(os.path.join(os.path.realpath(folder), name), {})

    def _places(self, path: Path, tops: Collection[str]) -> list[str]:
        """What a path names in these checkouts.

        From any other directory, a relative path means the file of that name in each of them.
        """
        place = self._place(path)
        name = relative(place, top_of(self._directory) or self._place("."))
        is_absolute = os.path.isabs(self._settings.expand(os.fspath(path)))
        if name is None or is_absolute or any(are_nested(place, top) for top in tops):
            return [place]
        return [self._place(os.path.join(top, name)) for top in tops] or [place]

    def _followed(self, place: str) -> str:
        """A symlink that has not itself changed stands for what it leads to."""
        is_passed = os.path.islink(place) and not tables.versioned(self._store, place)
        return os.path.realpath(place) if is_passed else place

    def _checkout_of(self, place: str) -> str:
        is_link = os.path.islink(place)
        if (top := top_of(os.path.dirname(place) if is_link else place)) is None:
            raise InputError(f"{place} is not in a git checkout")
        return top

    def _may_read(self, top: str) -> bool:
        """An agent is shown the contents of its own project's files, and of no other's."""
        if (session_id := self._own_session()) is None:
            return True
        project = self._store.value("SELECT project FROM conversations WHERE key = ?", session_id)
        theirs = self._store.value("SELECT project FROM checkouts WHERE top = ?", top)
        places = (top, theirs or project_of(top))
        return bool(project) and any(f"{each}/".startswith(f"{project}/") for each in places)

    def _pass_write_guards(
        self, agent: Agent, paths: tuple[str, ...], command: str, word: str
    ) -> None:
        """Judge these writes here, since a script or a variable can hide our command from the hook.

        `word` finds the agent's call, in case the person has approved it.
        """
        call = ToolCall("Write", writes=paths)
        context = CallContext(
            call, agent, self._directory, self._settings, time.time(), self._store
        )
        context.is_dry_run = True
        found = engine.judge(context)
        verdict = findings.decide(found).verdict
        was_approved = any(
            each.was_asked and each.state != table.JUDGED and word in each.command
            for each in table.unfinished(self._store, agent.key)
        )
        if verdict == findings.DENY or (verdict == findings.ASK and not was_approved):
            first = findings.deciding(found)[0]
            raise InputError(
                f"nothing was put back, so ask the user to run `{command}`."
                f" {first.rule_id}: {first.message}"
            )
