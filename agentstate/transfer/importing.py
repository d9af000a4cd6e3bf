"""One import: everything that was found, in one transaction."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from tempfile import TemporaryDirectory

from agentstate import clients
from agentstate.base.errors import InputError
from agentstate.brain import diff, sources
from agentstate.broadcasts import addressing, deliveries
from agentstate.settings import Settings
from agentstate.store.connection import FILE_NAME, Store
from agentstate.transfer import agentihooks, exporting, records, registries, variables
from agentstate.transfer.finding import Found
from agentstate.transfer.report import ImportReport


def run(settings: Settings, found: Found, *, dry_run: bool) -> ImportReport:
    """A file that cannot be read is an error in the report, and the others still come in."""
    report = ImportReport(found.paths)
    # The large files are parsed before the write lock is taken, since hooks wait on it.
    exports, installations = {}, []
    for path in found.exports:
        with _noting_failure(report):
            exports[path] = records.load(path, limit=records.MAX_EXPORT_BYTES)
    for paths in found.agentihooks:
        with _noting_failure(report):
            installations.append(agentihooks.Files.read(paths))
    first_wins = any(files.is_version_1 for files in installations)
    chosen = _choose_settings(settings.home, found, report, first_wins=first_wins)
    # The imported sessions do not run in our client's process, so its pid is left out.
    roster = clients.load("claude").roster({**settings.environ, "CLAUDE_PID": ""})
    # A dry run does not even create the home.
    is_imagined = dry_run and not os.path.exists(settings.path(FILE_NAME))
    place = TemporaryDirectory() if is_imagined else nullcontext(settings.home)
    with place as home, Store(home) as store, store.write(commit=not dry_run):
        now = time.time()
        for path, export in exports.items():
            with _noting_failure(report):
                exporting.restore(store, path, export, report, now)
        for files in installations:
            agentihooks.bring_in(store, files, report, now)
        for path in found.pact:
            with _noting_failure(report):
                registries.bring_in_pact(store, path, roster, report, now)
        for path in found.block:
            with _noting_failure(report):
                registries.bring_in_block(store, path, report, now)
        if report.imported:
            _settle(store, settings, now)
    if not dry_run:
        with _noting_failure(report):
            variables.save(settings.home, chosen)
    return report


@contextmanager
def _noting_failure(report: ImportReport) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        report.errors.append(str(error))
    except OSError as error:
        report.errors.append(f"{error.filename}: {error.strerror}")


def _choose_settings(
    home: str, found: Found, report: ImportReport, *, first_wins: bool
) -> dict[str, str]:
    """Between files, agentihooks 1 takes the first definition and agentihooks 2 the last."""
    defined = []
    for path in reversed(found.dotenvs) if first_wins else found.dotenvs:
        with _noting_failure(report):
            defined += variables.read(path, report)
    return variables.choose(home, defined, found.feed, report)


def _settle(store: Store, settings: Settings, now: float) -> None:
    """Address what is live to those running, now that it is known who has read what.

    An audience that was fixed, as by `--now` or for a notice, has all its receipts already.
    """
    diff.merge_copies(store, now)
    deliveries.reset_inboxes(store)
    book = addressing.address_book(store, settings)
    query = "SELECT id FROM broadcasts WHERE live_until > ? AND fixed_at IS NULL"
    for broadcast_id in store.column(query, now):
        addressing.spread(store, broadcast_id, book, now)
    sources.make_due(store)
