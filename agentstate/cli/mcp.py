import sys

import click

from agentstate.cli._commands import Documented
from agentstate.mcp.start import serve


@click.command(cls=Documented)
def mcp_command() -> None:
    """Serve agents' tools over MCP, on stdin and stdout. The client starts this, not you.

    The tools are send, ask, reply, inbox, show, acknowledge, who, branches, claim and release.

    $ agentstate install --mcp
    """
    if sys.stdin.isatty():
        click.echo("Waiting for a client. To register one: agentstate install --mcp", err=True)
    serve()
