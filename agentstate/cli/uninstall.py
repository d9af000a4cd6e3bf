import click

from agentstate.cli._output import json_option, print_json, say
from agentstate.cli._place import client_option, dry_run_option, scope_option
from agentstate.settings import Settings
from agentstate.setup import installing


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
    settings = Settings()
    file = installing.uninstall(settings, installing.Place(client, scope), dry_run=dry_run)
    if as_json:
        print_json({"settings": file.path, "changed": file.has_changed, "dry_run": dry_run})
    elif file.has_changed:
        say(f"{'Would remove' if dry_run else 'Removed'} the hooks from {file.path}")
        say(f"Your state is still in {settings.home}")
    else:
        say(f"There is no agentstate hook in {file.path}")
