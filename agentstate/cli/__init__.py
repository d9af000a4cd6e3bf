"""The command line. Each command is a module here, which parses, calls `State` and formats."""

import errno
import os
import pkgutil
import sys
from collections.abc import Callable

import click

from agentstate import __version__
from agentstate.base.errors import AgentStateError
from agentstate.base.files import give_to_owner
from agentstate.base.text import printable
from agentstate.settings import Settings

_BY_JOB = {
    "See who needs you": "agents watch jump inbox log status",
    "Tell them things": "broadcast ask reply receipts list retract",
    "Keep them off each other's work": "changes overlaps rescue lock claim check allow rules",
    "Set up": "demo install doctor uninstall",
}
_ONLY_NAMED = {
    "For agents": "ack show name mcp team",
    "Feeds and projects": "brain channel preview trust",
    "Machines and data": "relay forget export import",
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, names in _BY_JOB.items():
            with formatter.section(job):
                commands = filter(None, (self.get_command(ctx, name) for name in names.split()))
                formatter.write_dl(
                    [(f"{each.name:9}", each.get_short_help_str(200)) for each in commands]
                )
        with formatter.section("More, each with its own --help"):
            formatter.write_dl(
                [(job, ", ".join(names.split())) for job, names in _ONLY_NAMED.items()]
            )

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = (module.name for module in pkgutil.iter_modules(__path__))
        return sorted(name.rstrip("_") for name in modules if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Only the command that is run is imported."""
        command: click.Command | None = None
        match cmd_name:
            case "ack":
                from agentstate.cli.ack import command
            case "agents":
                from agentstate.cli.agents import command
            case "allow":
                from agentstate.cli.allow import command
            case "ask":
                from agentstate.cli.ask import command
            case "brain":
                from agentstate.cli.brain import command
            case "broadcast":
                from agentstate.cli.broadcast import command
            case "changes":
                from agentstate.cli.changes import command
            case "channel":
                from agentstate.cli.channel import command
            case "check":
                from agentstate.cli.check import command
            case "claim":
                from agentstate.cli.claim import command
            case "demo":
                from agentstate.cli.demo import command
            case "doctor":
                from agentstate.cli.doctor import command
            case "export":
                from agentstate.cli.export import command
            case "forget":
                from agentstate.cli.forget import command
            case "import":
                from agentstate.cli.import_ import command
            case "inbox":
                from agentstate.cli.inbox import command
            case "install":
                from agentstate.cli.install import command
            case "jump":
                from agentstate.cli.jump import command
            case "list":
                from agentstate.cli.list import command
            case "lock":
                from agentstate.cli.lock import command
            case "log":
                from agentstate.cli.log import command
            case "mcp":
                from agentstate.cli.mcp import command
            case "name":
                from agentstate.cli.name import command
            case "overlaps":
                from agentstate.cli.overlaps import command
            case "preview":
                from agentstate.cli.preview import command
            case "receipts":
                from agentstate.cli.receipts import command
            case "relay":
                from agentstate.cli.relay import command
            case "reply":
                from agentstate.cli.reply import command
            case "rescue":
                from agentstate.cli.rescue import command
            case "retract":
                from agentstate.cli.retract import command
            case "rules":
                from agentstate.cli.rules import command
            case "show":
                from agentstate.cli.show import command
            case "status":
                from agentstate.cli.status import command
            case "team":
                from agentstate.cli.team import command
            case "trust":
                from agentstate.cli.trust import command
            case "uninstall":
                from agentstate.cli.uninstall import command
            case "watch":
                from agentstate.cli.watch import command
        return command


@click.group("agentstate", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="agentstate")
def cli() -> None:
    """The referee for coding agents that share a machine.

    New here? `agentstate demo` shows what it does, and `agentstate install` turns it on.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    status = status_of(_dispatch)
    give_to_owner(Settings.of_process().home)
    sys.exit(status)


def _dispatch() -> object:
    settings = Settings.of_process()
    if _is_read_only(settings.path("state.db")):
        from agentstate.cli import _sandbox

        if session_id := _sandbox.session_of(settings):
            return _sandbox.run(sys.argv[1:], settings, session_id)
    return cli.main(prog_name="agentstate", standalone_mode=False)


def _is_read_only(path: str) -> bool:
    """Only trying tells: some sandboxes leave a file's permissions as they are."""
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError as error:
        return os.name == "posix" and error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)
    return False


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
