"""Putting the hooks into a client's settings, and taking them out."""

import json
import os
import sys
from functools import partial
from typing import Any

import click

from agentstate.api import NAMES as CLIENT_NAMES
from agentstate.api import Settings
from agentstate.base.errors import AgentStateError, InputError
from agentstate.base.record import Record
from agentstate.cli._commands import Documented
from agentstate.cli._output import json_option, say, say_json, warn
from agentstate.doctor import live
from agentstate.install import installing, manifesto, mcp, removal, worker
from agentstate.install.discovery import SCOPES, Place
from agentstate.install.settings_file import SettingsFile

_scope_option = click.option(
    "--scope",
    type=click.Choice(SCOPES),
    default="user",
    help="Your own settings (the default), the project's shared ones, or its local ones.",
)
_client_option = click.option("--client", type=click.Choice(CLIENT_NAMES), help="Default: claude.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and stop.")


class _Wishes(Record):
    """The options that are for Claude Code alone. None asks for the default."""

    permissions: bool | None = None
    with_mcp: bool = False
    with_worker: bool | None = None

    def permissions_in(self, place: Place) -> bool | None:
        is_usual = place.scope != "project" and place.setup.permissions
        return True if self.permissions is None and is_usual else self.permissions


class _Installed(Record):
    client: str
    file: SettingsFile
    notes: list[str]

    def facts(self) -> dict[str, object]:
        return {"settings": self.file.path, "changed": self.file.has_changed, "notes": self.notes}


@click.command(cls=Documented)
@click.option("--all", "everywhere", is_flag=True, help="Set up every client that is found.")
@_scope_option
@_client_option
@click.option("--guards", is_flag=True, help="Also turn on the rule packs.")
@click.option(
    "--permissions/--no-permissions",
    default=None,
    help="Let agents run `ack`, `show` and `reply` unasked. Default: on, except in a project.",
)
@click.option(
    "--print", "printing", is_flag=True, help="Print the JSON to paste, and edit nothing."
)
@click.option("--mcp", "with_mcp", is_flag=True, help="Also register the MCP server.")
@click.option(
    "--worker/--no-worker",
    "with_worker",
    default=None,
    help="Serve tool calls from one process for each session. Default: on, if it works.",
)
@click.option(
    "--launcher-only",
    is_flag=True,
    help="Only point installed hooks at this copy, to guard sessions while another is upgraded.",
)
@_dry_run_option
@json_option
def install_command(
    everywhere: bool,
    scope: str,
    client: str | None,
    guards: bool,
    printing: bool,
    launcher_only: bool,
    dry_run: bool,
    **options: Any,
) -> int:
    """Add the hooks to a client's settings, and create the database. It is safe to run again.

    $ agentstate install --all
    $ agentstate install --guards
    $ agentstate install --client codex
    """
    settings = Settings.of_process()
    if launcher_only:
        installing.prepare_home(settings)
        return 0
    wishes, place = _Wishes(**options), Place(client or Place.client, scope)
    if everywhere and (client or printing):
        raise click.UsageError("--all finds the clients itself: leave out --client and --print.")
    if (wishes.permissions or wishes.with_mcp) and not place.setup.has_extras:
        raise InputError("--permissions and --mcp are for Claude Code only: leave them out")

    done: list[_Installed] = []
    failures: dict[str, str] = {}
    if printing:
        _print(settings, place, wishes, dry_run)
    elif everywhere:
        done, failures = _install_all(settings, scope, wishes, dry_run)
    else:
        done = [_install(settings, place, wishes, dry_run)]
        done[0].notes.extend(() if client else installing.other_clients(settings, place))
    if guards and not dry_run and (printing or done):
        installing.turn_on_rule_packs(settings)

    active = _guards_on(Settings.of_process(), guards)
    if not printing:
        each = {one.client: one.facts() for one in done}
        facts = {"clients": each, "failures": failures} if everywhere else each[place.client]
        say_json({**facts, "dry_run": dry_run, "home": settings.home, "guards": active})
    if done:
        _report(settings, done, active, dry_run)
    for name, cause in failures.items():
        warn(f"{Place(name).setup.title} was not set up: {cause}")
    return int(bool(failures))


def _print(settings: Settings, place: Place, wishes: _Wishes, dry_run: bool) -> None:
    if wishes.with_mcp:
        raise click.UsageError("--print is for the hooks: register the MCP server apart from it.")
    if wishes.with_worker:
        raise click.UsageError("--print is for script hooks: leave out --worker.")
    notes = installing.check_version(settings, place)
    pasted = installing.to_paste(settings, place, permissions=bool(wishes.permissions_in(place)))
    click.echo(json.dumps(pasted, indent=2))
    if not dry_run:
        installing.prepare_home(settings)
    for note in notes:
        warn(note)


def _install_all(
    settings: Settings, scope: str, wishes: _Wishes, dry_run: bool
) -> tuple[list[_Installed], dict[str, str]]:
    """What was installed, and the cause for each client that failed. A failure stops no other."""
    found = (Place(name, scope) for name in installing.clients_here(settings))
    if not (places := [place for place in found if scope in place.setup.scopes]):
        raise InputError(
            f"no client with a {scope} scope was found: install one, or name it with --client"
        )
    done, failures = [], {}
    for place in places:
        its_wishes = wishes if place.setup.has_extras else _Wishes()
        try:
            done.append(_install(settings, place, its_wishes, dry_run))
        except (AgentStateError, OSError) as error:
            failures[place.client] = str(error)
    return done, failures


def _install(settings: Settings, place: Place, wishes: _Wishes, dry_run: bool) -> _Installed:
    notes = installing.check_version(settings, place)
    trial = partial(_try_mod, settings, dry_run=dry_run)
    place, about_worker = worker.choose(settings, place, wishes.with_worker, trial)
    notes += about_worker
    permissions = wishes.permissions_in(place)
    file = installing.install(settings, place, permissions=permissions, dry_run=dry_run)
    notes += mcp.install(settings, place, dry_run=dry_run) if wishes.with_mcp else []
    if place.scope == "user" and place.setup.has_extras:
        notes += manifesto.install(settings, dry_run=dry_run)
    notes += installing.advice(settings, place, file)
    return _Installed(place.client, file, notes)


def _try_mod(settings: Settings, *, dry_run: bool) -> tuple[bool | None, str]:
    if dry_run:
        return True, ""
    if sys.stderr.isatty():
        click.echo("Trying the worker in a test session of Claude Code...", err=True)
    return live.try_mod(settings)


def _report(settings: Settings, done: list[_Installed], active: list[str], dry_run: bool) -> None:
    verb = "Would install the hooks in" if dry_run else "Installed the hooks in"
    for each in done:
        say(f"{verb if each.file.has_changed else 'The hooks are already in'} {each.file.path}")
        for note in each.notes:
            say(note)
    say(f"State: {settings.path('state.db')}")
    say(f"Guards on: {', '.join(active) or 'none'}.")
    if "rule packs" not in active:
        say("Add --guards to stop everyday accidents too, such as a forced push to main.")
    if settings.home != os.path.expanduser("~/.agentstate"):
        say("Start the client with the same AGENTSTATE_HOME, or its hooks will use another home.")
    if any(each.file.has_changed for each in done) and not dry_run:
        say("Next: start or restart your sessions, and run `agentstate watch`.")


def _guards_on(settings: Settings, defaults: bool) -> list[str]:
    switches = {
        "others' work": settings.guard_others_work,
        "kills": settings.guard_kills,
        "locks": settings.guard_locks,
        ".block files": settings.guard_block,
        "holds": settings.guard_holds,
        "claims": settings.guard_claims,
        "your rules": settings.guard_tiers,
        "rule packs": settings.guard_tiers and (defaults or settings.guard_defaults),
        "injection gates": settings.guard_injection,
        "self-protection": settings.guard_self,
        "no compound commands": settings.deny_compound,
        "paranoid mode": settings.security_mode == "paranoid",
    }
    return [name for name, is_on in switches.items() if is_on]


@click.command(cls=Documented)
@_scope_option
@_client_option
@click.option("--all", "everywhere", is_flag=True, help="From every client, scope and project.")
@_dry_run_option
@json_option
def uninstall_command(scope: str, client: str | None, everywhere: bool, dry_run: bool) -> int:
    """Take out what `install` added to a client's settings. The database stays.

    $ agentstate uninstall --scope project
    $ agentstate uninstall --all
    """
    if everywhere and (client or scope != Place.scope):
        raise click.UsageError(
            "--all covers every client and scope: leave out --client and --scope."
        )
    settings, place = Settings.of_process(), Place(client or Place.client, scope)
    done = removal.remove(settings, place, everywhere=everywhere, dry_run=dry_run)
    facts = {"removed": done.changed, "remaining": done.remaining, "notes": done.notes}
    path = place.path(settings)
    say_json({"settings": path, "changed": bool(done.changed), "dry_run": dry_run, **facts})
    for each in done.changed:
        say(f"{'Would remove' if dry_run else 'Removed'} the hooks from {each}")
    if not done.changed and not done.has_failed:
        say(f"There is no agentstate hook in {'any settings file' if everywhere else path}")
    for note in done.notes:
        say(note)
    if done.changed:
        say(f"Your state is still in {settings.home}")
    return int(done.has_failed)
