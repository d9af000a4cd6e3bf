import click

from agentstate.cli._output import json_option, print_json, say
from agentstate.cli.install import client_option, dry_run_option, scope_option
from agentstate.install import installing, manifesto, mcp
from agentstate.settings import Settings


@click.command("uninstall")
@scope_option
@client_option
@dry_run_option
@json_option
def command(scope: str, client: str, dry_run: bool, as_json: bool) -> None:
    """Take out what `install` added to a client's settings. The database stays.

    \b
    Example:
      agentstate uninstall --scope project
    """
    settings = Settings.of_process()
    place = installing.Place(client, scope)
    file = installing.uninstall(settings, place, dry_run=dry_run)
    notes = mcp.uninstall(settings, place, dry_run=dry_run) if client == "claude" else []
    if place.is_users_own:
        notes += manifesto.uninstall(settings, dry_run=dry_run)
    if as_json:
        facts = {"settings": file.path, "changed": file.has_changed, "dry_run": dry_run}
        print_json({**facts, "notes": notes})
        return
    done = "Would remove the hooks from" if dry_run else "Removed the hooks from"
    say(f"{done if file.has_changed else 'There is no agentstate hook in'} {file.path}")
    for note in notes:
        say(note)
    if file.has_changed:
        say(f"Your state is still in {settings.home}")
