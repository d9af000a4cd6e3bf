import json
import time

import click

from agentstate.api.desk import Desk as Home
from agentstate.base import log
from agentstate.base.errors import AgentStateError
from agentstate.base.times import span
from agentstate.brain import schedule, sources, syncing
from agentstate.cli._output import json_option, moment, print_json, print_table, say, warn
from agentstate.hook import upkeep
from agentstate.settings import Settings

_POLL_SECONDS = 1.0


@click.group("brain")
def command() -> None:
    """Publish a memory system's feed. Hooks do this unasked once a feed exists.

    \b
    Examples:
      agentstate brain sync
      agentstate brain status
    """


@command.command()
@click.option("--watch", is_flag=True, help="Keep syncing, and print a line for each change.")
@click.option("--detached", is_flag=True, hidden=True)
@json_option
def sync(watch: bool, detached: bool, as_json: bool) -> int:
    """Read the feed and the signal, and publish what changed. Exits 1 if any of it has a fault.

    \b
    Examples:
      agentstate brain sync --json
      agentstate brain sync --watch
    """
    with Home(Settings.of_process()) as home:
        if detached:
            _sync_for_hook(home)
            return 0
        _warn_of_settings(home.settings)
        if watch:
            _watch(home, as_json)
        outcome = _sync(home)
    if as_json:
        print_json(outcome.as_dict())
    else:
        _report(outcome)
    return 1 if outcome.errors else 0


@command.command()
@json_option
def status(as_json: bool) -> None:
    """Show each source with its last success, its last error and its live entries.

    \b
    Example:
      agentstate brain status --json
    """
    with Home(Settings.of_process()) as home:
        _warn_of_settings(home.settings)
        found = sources.statuses(home.store)
    if as_json:
        times = ("last_success_at", "last_error_at")
        print_json([{**s.as_dict(), **{t: moment(getattr(s, t)) for t in times}} for s in found])
        return
    if not found:
        say("No source has been synced. Run `agentstate brain sync`.")
        return
    print_table(
        ("SOURCE", "ENTRIES", "LAST SUCCESS", "LAST ERROR", "FROM"),
        (
            (s.name, s.entries, _ago(s.last_success_at), _ago(s.last_error_at), s.place or "-")
            for s in found
        ),
    )
    for source in found:
        for line in (source.last_error or "").splitlines():
            say(f"{source.name}: {line}")


def _sync(home: Home) -> syncing.SyncOutcome:
    outcome = syncing.sync_all(home.store, home.settings)
    upkeep.prune(home.store, home.settings, time.time())
    return outcome


def _sync_for_hook(home: Home) -> None:
    try:
        syncing.sync_unless_busy(home.store, home.settings)
        upkeep.prune(home.store, home.settings, time.time())
    except syncing.BusyError:
        pass
    except Exception as error:  # noqa: BLE001 - nobody reads this process's stderr.
        log.record(home.settings.home, "brain sync", error)


def _watch(home: Home, as_json: bool) -> None:
    """Runs until it is interrupted. A fault is reported when it begins and when it ends."""
    errors = None
    while True:
        outcome = None
        try:
            home.store.follow()
            if errors is None or _needs_sync(home):
                outcome = _sync(home)
        except AgentStateError as error:
            outcome = syncing.SyncOutcome(errors=[str(error)])
        if outcome:
            if outcome.counts["added"] or outcome.counts["removed"] or outcome.errors != errors:
                if as_json:
                    click.echo(json.dumps(outcome.as_dict()))
                else:
                    _report(outcome)
            errors = outcome.errors
        time.sleep(_POLL_SECONDS)
        home.settings = Settings.of_process()


def _needs_sync(home: Home) -> bool:
    store, settings, now = home.store, home.settings, time.time()
    return any(
        schedule.is_due(store, settings, source, now)
        or (source.is_local and schedule.is_stale(store, settings, source, now))
        for source in schedule.configured(settings)
    )


def _report(outcome: syncing.SyncOutcome) -> None:
    counts = outcome.counts
    if counts or not outcome.errors:
        names = ["added", "kept", "removed", *(["retracted"] if counts["retracted"] else [])]
        say(", ".join(f"{counts[name]} {name}" for name in names) + ".")
    for error in outcome.errors:
        click.echo(f"agentstate: {error}", err=True)


def _warn_of_settings(settings: Settings) -> None:
    for problem in settings.problems():
        warn(problem)
    if settings.amygdala_enabled and not (settings.amygdala_path or settings.brain_url):
        warn("AMYGDALA_ENABLED is on, but no signal is read: set AMYGDALA_SIGNAL_PATH or BRAIN_URL")
    hooks = settings.of_home_alone()
    names = (s.name for s in Settings.known() if "BRAIN_" in s.name or "AMYGDALA_" in s.name)
    if differing := [name for name in names if settings.raw(name) != hooks.raw(name)]:
        warn(
            f"your environment sets {', '.join(differing)}, but hooks sync by"
            f" {settings.path('.env')} alone: put the same there"
        )


def _ago(instant: float | None) -> str:
    return "-" if instant is None else f"{span(time.time() - instant)} ago"
