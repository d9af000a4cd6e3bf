"""The options with which `install` and `uninstall` choose a settings file."""

import click

from agentstate import clients
from agentstate.install.installing import SCOPES

scope_option = click.option(
    "--scope",
    type=click.Choice(SCOPES),
    default="user",
    help="Your own settings (the default), the project's shared ones, or its local ones.",
)
client_option = click.option(
    "--client", type=click.Choice(clients.NAMES), default="claude", help="Default: claude."
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and stop.")
