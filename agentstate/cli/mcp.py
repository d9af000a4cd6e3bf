import sys

import click
import pydantic


@click.command("mcp")
def command() -> None:
    """Serve agents' tools over MCP, on stdin and stdout. The client starts this, not you.

    The tools are send, ask, reply, inbox, show, acknowledge, who, claim and release.

    \b
    Example:
      agentstate install --mcp
    """
    _lighten_the_sdk()
    from agentstate.mcp.server import build

    if sys.stdin.isatty():
        click.echo("Waiting for a client. To register one: agentstate install --mcp", err=True)
    build().run()


def _lighten_the_sdk() -> None:
    """Every session starts this server, and most of the SDK's start is work that it never needs."""
    # The SDK defines over 500 models and a session uses few, so each is built on first use.
    pydantic.BaseModel.model_config["defer_build"] = True
    # The SDK loads these if it can, for coloured logs and for serving HTTP.
    sys.modules.update(dict.fromkeys({"rich", "uvicorn"} - sys.modules.keys()))  # type: ignore[arg-type]
