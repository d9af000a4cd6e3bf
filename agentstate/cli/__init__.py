"""The command line. Each command is a function here, which parses, calls `State` and formats."""

import os
import sys
from collections.abc import Callable

import click

from agentstate import __version__
from agentstate.api import Settings
from agentstate.base.errors import AgentStateError
from agentstate.base.files import give_to_owner
from agentstate.base.lazy import load
from agentstate.base.text import printable

_BY_JOB = {
    "Every day": {
        "watch": "See who needs you, and answer them, on one live screen.",
        "branches": "Show each branch, and whether it would merge.",
        "rescue": "Get back uncommitted work that a call removed.",
        "undo": "Take one session's uncommitted changes out.",
        "broadcast": "Tell running agents something.",
        "retract": "End a broadcast and lift its holds.",
        "log": "Show one timeline of agents, messages and stopped calls.",
    },
    "Set up": {
        "demo": "Show what agentstate does, with three scripted agents.",
        "install": "Add the hooks to a client's settings, and create the database.",
        "doctor": "Find what is wrong, and say how to fix it.",
        "uninstall": "Take out what `install` added to a client's settings.",
    },
}
"""Each command's line in `--help`, kept here so that `--help` imports no command."""
_ONLY_NAMED = {
    "Who needs you": "agents answer tell jump dismiss status",
    "Messages": "ask reply inbox list receipts",
    "Files": "changes diff history overlaps shred",
    "Sharing": "lock claim processes",
    "Guards": "allow check rules",
    "For agents": "ack show name mcp team",
    "Feeds and projects": "brain channel preview trust",
    "Machines and data": "relay forget export import",
}
_NAMES = sorted(
    [name for summaries in _BY_JOB.values() for name in summaries]
    + [name for names in _ONLY_NAMED.values() for name in names.split()]
)
_SHARED_MODULES = {
    "agents": "agents jump dismiss name forget",
    "prompts": "answer tell",
    "broadcasts": "broadcast retract list show",
    "questions": "ask reply inbox",
    "delivery": "receipts ack preview",
    "changes": "changes diff undo",
    "rescue": "rescue history shred",
    "branches": "branches overlaps",
    "guards": "check allow rules",
    "transfer": "export import",
    "install": "install uninstall",
}
"""The commands of each topic. Any other command has a module of its own name."""
_MODULES = {name: module for module, names in _SHARED_MODULES.items() for name in names.split()}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, summaries in _BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl([(f"{name:9}", text) for name, text in summaries.items()])
        with formatter.section("More, each with its own --help"):
            formatter.write_dl(
                [(job, ", ".join(names.split())) for job, names in _ONLY_NAMED.items()]
            )

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _NAMES

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Only the module of the command that is run is imported."""
        if cmd_name not in _NAMES:
            from difflib import get_close_matches

            for name in get_close_matches(cmd_name[:40], _NAMES, n=1, cutoff=0.75):
                ctx.fail(f"No such command {cmd_name[:40]!r}. Did you mean `{name}`?")
            return None
        module = _MODULES.get(cmd_name, cmd_name)
        command: click.Command = load(f"agentstate.cli.{module}:{cmd_name}_command")
        return command


@click.group("agentstate", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="agentstate")
def cli() -> None:
    """The referee for coding agents that share a machine.

    New here? `agentstate demo` shows what it does, and `agentstate install --all` turns it on.
    """


def run() -> object:
    return cli.main(prog_name="agentstate", standalone_mode=False)


def main(command: Callable[[], object] = run) -> None:
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 - it was closed with `>&-`.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    status = status_of(command)
    give_to_owner(Settings.of_process().home)
    sys.exit(status)


def status_of(command: Callable[[], object]) -> int:
    """The one error boundary: a failure is one line on stderr and a status that is not 0."""
    try:
        status = command()
        sys.stdout.flush()
    except click.exceptions.Exit as error:
        status = error.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        status = 0
    except click.UsageError as error:
        hint = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
        status = _fail(error.format_message() + hint, 2)
    except click.Abort:
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except (AgentStateError, click.ClickException) as error:
        status = _fail(str(error), 1)
    except OSError as error:
        status = _fail(f"{error.filename or 'error'}: {error.strerror or error}", 1)
    return status if isinstance(status, int) else 0


def _fail(message: str, status: int) -> int:
    click.echo(f"agentstate: {' '.join(printable(message).split())}", err=True)
    return status
