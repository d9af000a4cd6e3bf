import os
import sys

import click

from agentstate.api import ProjectFile, Settings, State
from agentstate.base.errors import InputError
from agentstate.cli._commands import WithState
from agentstate.cli._output import json_option, print_table, say, say_json, wants_json
from agentstate.doctor import installation
from agentstate.doctor.context import DoctorContext


@click.command(cls=WithState, lazy=True)
@click.argument("directory", default=".", type=click.Path())
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--revoke", is_flag=True, help="Stop trusting the project's file.")
@click.option("--list", "listing", is_flag=True, help="Show every file that you have trusted.")
@json_option
def trust_command(state: State, directory: str, yes: bool, revoke: bool, listing: bool) -> None:
    """Approve a project's .agentstate.toml. It may then run commands, add context or rewrite calls.

    Trust is for the file's exact content, and any change to it ends that.

    $ agentstate trust
    $ agentstate trust --revoke ~/src/app
    """
    if listing and revoke:
        raise click.UsageError("Give --list or --revoke, not both.")
    if listing:
        states = state.trusted_files().items()
        say_json({"path": path, "state": standing} for path, standing in states)
        print_table(("FILE", "STATE"), states, "No project's file is trusted.")
    elif revoke:
        path, changed = state.revoke_trust(directory)
        say_json({"path": path, "trusted": False, "changed": changed})
        say(f"{path} {'is no longer' if changed else 'was not'} trusted.")
    else:
        _grant(state, state.project_file(directory), yes)


def _grant(state: State, file: ProjectFile, yes: bool) -> None:
    changed = bool(file.declares) and not file.is_trusted
    say(f"{file.path} declares{':' if file.declares else ' nothing that needs trust.'}")
    for power in file.declares:
        say(f"  {power}")
    if changed:
        if not yes and (wants_json() or not sys.stdin.isatty()):
            raise InputError("nothing was trusted: review the file, then add --yes")
        if not yes:
            click.confirm("Commands run with your privileges. Trust this content?", abort=True)
        state.trust(file)
    facts = {"path": file.path, "trusted": True, "changed": changed}
    say_json({**facts, "sha256": file.sha256, "declares": file.declares})
    if file.declares:
        say("Trusted, until the file changes." if changed else "It is already trusted.")
        context = DoctorContext(Settings.of_process(), os.path.dirname(file.path))
        for finding in installation.coverage(context):
            say(f"{finding.problem}. {finding.remedy}")
