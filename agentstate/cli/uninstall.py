import click

from agentstate.api import Settings
from agentstate.cli._output import json_option, print_json, say
from agentstate.cli.install import client_option, dry_run_option, scope_option
from agentstate.install import removal
from agentstate.install.discovery import Place


@click.command("uninstall")
@scope_option
@client_option
@click.option("--all", "everywhere", is_flag=True, help="From every client, scope and project.")
@dry_run_option
@json_option
def command(scope: str, client: str | None, everywhere: bool, dry_run: bool, as_json: bool) -> int:
    """Take out what `install` added to a client's settings. The database stays.

    \b
    Examples:
      agentstate uninstall --scope project
      agentstate uninstall --all
    """
    if everywhere and (client or scope != Place.scope):
        raise click.UsageError(
            "--all covers every client and scope: leave out --client and --scope."
        )
    settings, place = Settings.of_process(), Place(client or Place.client, scope)
    done = removal.remove(settings, place, everywhere=everywhere, dry_run=dry_run)
    if as_json:
        facts = {
            "settings": place.path(settings),
            "changed": bool(done.changed),
            "dry_run": dry_run,
        }
        print_json(
            {**facts, "notes": done.notes, "removed": done.changed, "remaining": done.remaining}
        )
    else:
        for path in done.changed:
            say(f"{'Would remove' if dry_run else 'Removed'} the hooks from {path}")
        if not done.changed and not done.has_failed:
            where = "any settings file" if everywhere else place.path(settings)
            say(f"There is no agentstate hook in {where}")
        for note in done.notes:
            say(note)
        if done.changed:
            say(f"Your state is still in {settings.home}")
    return int(done.has_failed)
