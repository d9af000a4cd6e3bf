import time
from typing import Any

import click

from agentstate.api import Settings, State
from agentstate.base.errors import AgentStateError
from agentstate.cli._commands import Group
from agentstate.cli._output import ago, json_option, print_table, say, say_json, wants_json, warn
from agentstate.cli._progress import working

_POLL_SECONDS = 1.0
_NO_CHANGE = {"added": 0, "kept": 0, "removed": 0, "retracted": 0, "notices": []}


@click.group(cls=Group)
def brain_command() -> None:
    """Publish a memory system's feed. Hooks do this unasked once a feed exists.

    $ agentstate brain sync
    $ agentstate brain status
    """


@brain_command.command(lazy=True)
@click.option("--watch", is_flag=True, help="Keep syncing, and print a line for each change.")
@json_option
def sync(state: State, watch: bool) -> int:
    """Read the feed and the signal, and publish what changed. Exits 1 if any of it has a fault.

    $ agentstate brain sync --json
    $ agentstate brain sync --watch
    """
    _warn_of_settings()
    if watch:
        _watch(state)
    with working("Syncing"):
        outcome = state.sync_feeds() or {}
    _report(outcome, indent=2)
    return 1 if outcome["errors"] else 0


@brain_command.command()
@json_option
def status(state: State) -> None:
    """Show each source with its last success, its last error and its live entries.

    $ agentstate brain status --json
    """
    _warn_of_settings()
    found = state.feeds()
    say_json(found)
    rows = [
        (s.name, s.entries, ago(s.last_success_at), ago(s.last_error_at), s.place or "-")
        for s in found
    ]
    headings = ("SOURCE", "ENTRIES", "LAST SUCCESS", "LAST ERROR", "FROM")
    print_table(headings, rows, "No source has been synced. Run `agentstate brain sync`.")
    for source in found:
        for line in (*(source.last_error or "").splitlines(), *source.notices):
            say(f"{source.name}: {line}")


def _watch(state: State) -> None:
    """Runs until it is interrupted. A fault is reported when it begins and when it ends."""
    errors = None
    while True:
        try:
            outcome = state.sync_feeds(only_if_due=errors is not None)
        except AgentStateError as error:
            outcome = {**_NO_CHANGE, "errors": [str(error)]}
        if outcome:
            if outcome["added"] or outcome["removed"] or outcome["errors"] != errors:
                _report(outcome, indent=None)
            errors = outcome["errors"]
        time.sleep(_POLL_SECONDS)


def _report(outcome: dict[str, Any], indent: int | None) -> None:
    if wants_json():
        say_json(outcome, indent)
        return
    names = ["added", "kept", "removed", *(["retracted"] if outcome["retracted"] else [])]
    if any(map(outcome.get, names)) or not outcome["errors"]:
        say(", ".join(f"{outcome[name]} {name}" for name in names) + ".")
    for notice in outcome["notices"]:
        warn(notice)
    for error in outcome["errors"]:
        click.echo(f"agentstate: {error}", err=True)


def _warn_of_settings() -> None:
    settings = Settings.of_process()
    for problem in settings.problems():
        warn(problem)
    if settings.amygdala_enabled and not (settings.amygdala_path or settings.brain_url):
        warn(
            "AGENTSTATE_AMYGDALA_ENABLED is on, but no signal is read:"
            " set AGENTSTATE_AMYGDALA_SIGNAL_PATH or AGENTSTATE_BRAIN_URL"
        )
    hooks = settings.of_home_alone()
    names = (s.name for s in Settings.known() if "BRAIN_" in s.name or "AMYGDALA_" in s.name)
    if differing := [name for name in names if settings.raw(name) != hooks.raw(name)]:
        warn(
            f"your environment sets {', '.join(differing)}, but hooks sync by"
            f" {settings.path('.env')} alone: put the same there"
        )
