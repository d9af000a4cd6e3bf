import os
import sys
from functools import partial

import click

from agentstate.api import NAMES as CLIENT_NAMES
from agentstate.api import Settings
from agentstate.base.errors import InputError
from agentstate.cli._output import json_option, print_json, say, warn
from agentstate.doctor import live
from agentstate.install import installing, manifesto, mcp, worker
from agentstate.install.discovery import SCOPES, Place
from agentstate.install.settings_file import SettingsFile

_SAID_AS = {"your tiers": "your rules", "default tiers": "rule packs"}
"""The JSON keeps its first names for these."""

scope_option = click.option(
    "--scope",
    type=click.Choice(SCOPES),
    default="user",
    help="Your own settings (the default), the project's shared ones, or its local ones.",
)
client_option = click.option("--client", type=click.Choice(CLIENT_NAMES), help="Default: claude.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and stop.")


@click.command("install")
@scope_option
@client_option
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
@click.option("--launcher-only", is_flag=True, hidden=True)
@dry_run_option
@json_option
def command(
    scope: str,
    client: str | None,
    guards: bool,
    permissions: bool | None,
    printing: bool,
    with_mcp: bool,
    with_worker: bool | None,
    launcher_only: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Add the hooks to a client's settings, and create the database. It is safe to run again.

    \b
    Examples:
      agentstate install
      agentstate install --guards
      agentstate install --client codex
    """
    settings = Settings.of_process()
    if launcher_only:
        installing.prepare_home(settings)
        return
    place = Place(client or Place.client, scope)
    if (permissions or with_mcp) and not place.setup.has_extras:
        raise InputError("--permissions and --mcp are for Claude Code only: leave them out")
    if printing and with_mcp:
        raise click.UsageError("--print is for the hooks: register the MCP server apart from it.")
    if printing and with_worker:
        raise click.UsageError("--print is for script hooks: leave out --worker.")
    if permissions is None and scope != "project" and place.setup.permissions:
        permissions = True
    notes = installing.check_version(settings, place)
    if printing:
        print_json(installing.to_paste(settings, place, permissions=bool(permissions)))
        if not dry_run:
            installing.prepare_home(settings)
    else:
        trial = partial(_try_mod, settings, dry_run=dry_run)
        place, about_worker = worker.choose(settings, place, with_worker, trial)
        notes += about_worker
        file = installing.install(settings, place, permissions=permissions, dry_run=dry_run)
    if guards and not dry_run:
        installing.set_variable(settings, "AGENTSTATE_GUARD_DEFAULTS", "true")
    if printing:
        for note in notes:
            warn(note)
        return
    notes += mcp.install(settings, place, dry_run=dry_run) if with_mcp else []
    if place.scope == "user" and place.setup.has_extras:
        notes += manifesto.install(settings, dry_run=dry_run)
    notes += installing.advice(settings, place, file)
    notes += () if client else installing.other_clients(settings, place)
    active = _guards_on(Settings.of_process(), guards)
    if as_json:
        facts = {"settings": file.path, "changed": file.has_changed, "dry_run": dry_run}
        print_json({**facts, "home": settings.home, "guards": active, "notes": notes})
    else:
        _report(settings, file, notes, active, dry_run)


def _try_mod(settings: Settings, *, dry_run: bool) -> tuple[bool | None, str]:
    if dry_run:
        return True, ""
    if sys.stderr.isatty():
        click.echo("Trying the worker in a test session of Claude Code...", err=True)
    return live.try_mod(settings)


def _report(
    settings: Settings, file: SettingsFile, notes: list[str], active: list[str], dry_run: bool
) -> None:
    done = "Would install the hooks in" if dry_run else "Installed the hooks in"
    say(f"{done if file.has_changed else 'The hooks are already in'} {file.path}")
    for note in notes:
        say(note)
    say(f"State: {settings.path('state.db')}")
    say(f"Guards on: {', '.join(_SAID_AS.get(name, name) for name in active) or 'none'}.")
    if "default tiers" not in active:
        say("Add --guards to stop everyday accidents too, such as a forced push to main.")
    if settings.home != os.path.expanduser("~/.agentstate"):
        say("Start the client with the same AGENTSTATE_HOME, or its hooks will use another home.")
    if file.has_changed and not dry_run:
        say("Next: start or restart your sessions, and run `agentstate agents`.")


def _guards_on(settings: Settings, defaults: bool) -> list[str]:
    switches = {
        "others' work": settings.guard_others_work,
        "kills": settings.guard_kills,
        "locks": settings.guard_locks,
        ".block files": settings.guard_block,
        "holds": settings.guard_holds,
        "claims": settings.guard_claims,
        "your tiers": settings.guard_tiers,
        "default tiers": settings.guard_tiers and (defaults or settings.guard_defaults),
        "injection gates": settings.guard_injection,
        "self-protection": settings.guard_self,
        "no compound commands": settings.deny_compound,
        "paranoid mode": settings.security_mode == "paranoid",
    }
    return [name for name, is_on in switches.items() if is_on]
