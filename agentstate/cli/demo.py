import re
import tempfile
from pathlib import Path

import click

from agentstate.cli._commands import Documented
from agentstate.cli._stage import Actor, Stage

_FILES = {
    "config.py": "TIMEOUT = 30\n",
    "tidy.sh": "git clean --force --quiet\n",
    "release.sh": "git push --quiet\n",
}


@click.command(cls=Documented)
def demo_command() -> None:
    """Show what agentstate does, with three scripted agents.

    It runs the real hooks in a scratch home, on real worktrees of a scratch repository. It needs
    git, but no client and no key, and changes nothing of yours.

    $ agentstate demo
    """
    with tempfile.TemporaryDirectory(prefix="agentstate-demo-") as directory:
        stage = Stage(Path(directory).resolve(), _FILES)
        auth = stage.start("auth", "Move sign-in to OAuth")
        billing = stage.start("billing", "Add invoices")
        search = stage.start("search", "Index the catalogue")
        _answer(stage, auth)
        _conflict(stage, auth, billing)
        _loss(stage, search)
        _freeze(stage, auth, billing, search)
    _heading("To do this with your own agents, run: agentstate install --all")


def _answer(stage: Stage, auth: Actor) -> None:
    _heading("1. Three agents work in three worktrees. See who needs you, and answer from here.")
    with auth.at_a_prompt("make migrate"):
        stage.run("agents")
        stage.run("answer", "@auth", "--yes")


def _conflict(stage: Stage, auth: Actor, billing: Actor) -> None:
    _heading("2. Two change the same line. They learn of the conflict before anyone commits.")
    auth.write("config.py", "TIMEOUT = 5\n")
    billing.write("config.py", "TIMEOUT = 120\n")
    stage.run("branches")
    billing.listen()
    auth.listen()


def _loss(stage: Stage, search: Actor) -> None:
    _heading("3. A script deletes a file that was never committed. You get it back.")
    search.write("index.py", "FIELDS = ['title', 'author']\n")
    search.shell("sh tidy.sh")
    stage.run("rescue", _id_in(stage.run("rescue")))


def _freeze(stage: Stage, *sessions: Actor) -> None:
    _heading("4. You call a freeze. Each agent reads it once, and it holds even inside a script.")
    stage.run("broadcast", "-s", "critical", "--hold", "git push", "Deploy freeze")
    for session in sessions:
        session.listen(aloud=session is sessions[0])
    stage.run("receipts")
    sessions[0].shell("git push")
    sessions[0].shell("sh release.sh")
    stage.run("retract")
    sessions[0].shell("sh release.sh")


def _heading(text: str) -> None:
    click.secho(f"\n# {text}", bold=True)


def _id_in(table: str) -> str:
    if not (found := re.search(r"^[0-9a-z]{10}\b", table, re.MULTILINE)):
        raise click.ClickException(f"the demo failed: there is no id in {table!r}")
    return found[0]
