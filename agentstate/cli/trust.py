import os
import sys

import click

from agentstate.base.errors import InputError
from agentstate.base.startup import dump_json
from agentstate.base.text import shell_line
from agentstate.cli._output import json_option, print_json, print_table, say
from agentstate.doctor import installation
from agentstate.doctor.context import DoctorContext
from agentstate.extensions import declared, trust
from agentstate.extensions.declared import Declared
from agentstate.git.checkout import project_of
from agentstate.settings import PROJECT_FILE, Settings


@click.command("trust")
@click.argument("directory", default=".", type=click.Path())
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--revoke", is_flag=True, help="Stop trusting the project's file.")
@click.option("--list", "listing", is_flag=True, help="Show every file that you have trusted.")
@json_option
def command(directory: str, yes: bool, revoke: bool, listing: bool, as_json: bool) -> None:
    """Approve a project's .agentstate.toml. It may then run commands, add context or rewrite calls.

    Trust is for the file's exact content, and any change to it ends that.

    \b
    Examples:
      agentstate trust
      agentstate trust --revoke ~/src/app
    """
    if listing and revoke:
        raise click.UsageError("Give --list or --revoke, not both.")
    settings = Settings.of_process()
    project = project_of(directory)
    path = os.path.join(project, PROJECT_FILE)
    if listing:
        _list(settings.home, as_json)
    elif revoke:
        changed = trust.revoke(settings.home, path)
        if as_json:
            print_json({"path": path, "trusted": False, "changed": changed})
        else:
            say(f"{path} {'is no longer' if changed else 'was not'} trusted.")
    elif not os.path.isdir(directory):
        raise InputError(f"{directory} is not a directory: name the project's")
    else:
        _grant(settings, path, yes, as_json)


def _grant(settings: Settings, path: str, yes: bool, as_json: bool) -> None:
    if not os.path.exists(path):
        raise InputError(f"there is no {path}: run this in a project that has one")
    plan = declared.load(settings.home, path)
    if plan.faults:
        raise InputError(f"nothing was trusted, because {plan.faults[0]}")
    powers = [_describe(handler) for handler in plan.handlers() if not handler.only_tightens]
    changed = bool(powers) and trust.digest_of(settings.home, path) != plan.digest
    if not as_json:
        say(f"{path} declares{':' if powers else ' nothing that needs trust.'}")
        for power in powers:
            say(f"  {power}")
    if changed:
        if not yes and (as_json or not sys.stdin.isatty()):
            raise InputError("nothing was trusted: review the file, then add --yes")
        if not yes:
            click.confirm("Commands run with your privileges. Trust this content?", abort=True)
        trust.grant(settings.home, path, plan.digest)
    if as_json:
        facts = {"path": path, "trusted": True, "changed": changed}
        print_json({**facts, "sha256": plan.digest, "declares": powers})
    elif powers:
        say("Trusted, until the file changes." if changed else "It is already trusted.")
        for finding in installation.coverage(DoctorContext(settings, os.path.dirname(path))):
            say(f"{finding.problem}. {finding.remedy}")


def _describe(handler: Declared) -> str:
    if handler.action == declared.COMMAND:
        what = f"runs {shell_line(*handler.argument)}"
    elif handler.action == declared.FILE:
        what = f"shows the model {handler.argument}"
    else:
        what = f"adds {dump_json(handler.argument)} to calls of {', '.join(handler.tools)}"
    # On one line, so that an argument cannot pass for the end of the list.
    return f"{handler.name}, at {', '.join(handler.events)}: {what}".replace("\n", "\\n")


def _list(home: str, as_json: bool) -> None:
    states = {path: _state(home, path, digest) for path, digest in trust.everything(home).items()}
    if as_json:
        print_json([{"path": path, "state": state} for path, state in states.items()])
    elif states:
        print_table(("FILE", "STATE"), states.items())
    else:
        say("No project's file is trusted.")


def _state(home: str, path: str, digest: str) -> str:
    if not os.path.exists(path):
        return "gone"
    return "trusted" if declared.load(home, path).digest == digest else "changed"
