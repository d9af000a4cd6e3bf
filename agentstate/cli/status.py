from collections.abc import Iterator
from typing import Any

import click

from agentstate.api import State
from agentstate.base.text import count
from agentstate.base.times import span
from agentstate.cli._commands import WithState
from agentstate.cli._output import json_option, say, say_json, wants_json

_WAITS = {
    "permission": ("approval", "approvals"),
    "question": ("question", "questions"),
    "error": ("API error", "API errors"),
    "reply": ("reply", "replies"),
    "review": ("review", "reviews"),
}


@click.command(cls=WithState)
@click.option("--line", is_flag=True, help="Print one short line, for a status bar.")
@json_option
def status_command(state: State, line: bool) -> None:
    """Sum up agents, broadcasts, deliveries and faults.

    $ agentstate status --line
    $ agentstate status --json
    """
    if line and wants_json():
        raise click.UsageError("Give --line or --json, not both.")
    if line:
        say(state.status_line())
        return
    facts = state.status()
    say_json(facts)
    for heading, text in _lines(facts):
        say(f"{heading:<12}{text}")


def _relay_line(facts: dict[str, Any]) -> str:
    state = "connected" if facts["connected"] else "not connected"
    return (
        f"{state if facts['running'] else 'not running'}: {facts['outbox']} in the outbox,"
        f" lag {span(facts['lag'])}, last contact {facts['last_contact'] or 'never'},"
        f" {count(len(facts['peers']), 'peer')}, {facts['skipped']} skipped"
        + "".join(f"; upgrade {peer['host']}" for peer in facts["peers"] if peer["outdated"])
    )


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    database = facts["database"]
    yield "Home", facts["home"]
    yield "Database", f"{database['path']} ({database['bytes'] // 1024:,} KB)"
    yield "Agents", "{running} running: {working} working, {idle} idle".format(**facts["agents"])
    if waiting := facts["waiting"]:
        yield "Need you", ", ".join(count(n, *_WAITS[need]) for need, n in waiting.items())
    if questions := facts["questions"]:
        yield "For you", f"{count(questions, 'question')}: run `agentstate inbox`"
    yield "Broadcasts", f"{facts['live_entries']} live"
    yield "Deliveries", "{pending} pending, {lost} lost".format(**facts["deliveries"])
    for feed in facts["feeds"]:
        fault = "; the last sync had a fault" if feed["last_error"] else ""
        synced = feed["last_success_at"] or "never"
        yield "Feed", f"{feed['name']}: {feed['entries']} live, synced {synced}{fault}"
    if facts["relay"]:
        yield "Relay", _relay_line(facts["relay"])
        if warning := facts["relay"]["warning"]:
            yield "Relay", warning
    for breaker in facts["open_breakers"]:
        paused = "{name} is paused in {project} until {retry_at}: it {last_error}"
        yield "Breaker", paused.format(**breaker)
    if errors := facts["recent_errors"]:
        yield "Errors", f"{count(errors, 'hook error')} in the last day: run `agentstate doctor`"
