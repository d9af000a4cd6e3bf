"""`State`: the whole database as JSON, and other tools' files."""

import time
from collections.abc import Iterable, Iterator

from agentstate.api.service import Service, several
from agentstate.hook import upkeep
from agentstate.transfer import exporting, finding, importing
from agentstate.transfer.report import ImportReport


class TransferMethods(Service):
    def export(self) -> Iterator[str]:
        """The database as pieces of one JSON text, which `agentstate import` reads."""
        upkeep.confirm(self._store)
        return exporting.lines(self._store, time.time())

    def import_files(
        self, paths: str | Iterable[str] = (), *, dry_run: bool = False
    ) -> ImportReport:
        """Bring in exports and other tools' state, from these paths or else their usual places."""
        given = several(paths, "a path")
        found = finding.at(given) if given else finding.in_usual_places(self._settings.environ)
        return importing.run(self._settings, found, dry_run=dry_run)
