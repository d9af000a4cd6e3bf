import re
import tempfile
from pathlib import Path

import click

from agentstate.cli._stage import Actor, Stage


@click.command("demo")
def command() -> None:
    """Show what agentstate does, with three scripted agents.

    It runs the real hooks in a scratch home and a scratch repository. It needs git, but no client
    and no key, and changes nothing of yours.

    \b
    Example:
      agentstate demo
    """
    with tempfile.TemporaryDirectory(prefix="agentstate-demo-") as directory:
        stage = Stage(Path(directory).resolve())
        _heading("Three agents work on one repository. One of them needs you.")
        auth = stage.start("auth", "Move sign-in to OAuth", worktree="feat/auth")
        billing = stage.start("billing", "Add invoices")
        web = stage.start("web", "Restyle the login page")
        auth.ask_permission("make migrate")
        stage.run("agents")
        auth.finish_call()

        _stash(stage, billing, web)
        _question(stage, billing)
        _freeze(stage, auth, billing, web)
    _heading("To do this with your own agents, run: agentstate install")


def _stash(stage: Stage, billing: Actor, web: Actor) -> None:
    _heading("Two share a checkout. One's stash would take the other's work, so it is stopped.")
    billing.write("invoices.py", "TAX = 0.2\n")
    web.write("login.css", "form { margin: auto }\n")
    stage.run("changes")
    denial = web.shell("git stash")
    web.shell(_command_in(denial, r"`(git stash .*?)`"))


def _question(stage: Stage, billing: Actor) -> None:
    _heading("You ask one of them a question, and it answers.")
    asked = stage.run("ask", "--to", "@billing", "Is the invoice schema final?")
    how = _command_in(billing.listen(), r"(agentstate reply \w+)")
    billing.shell(f"{how} 'Yes, since this morning.'")
    stage.run("ask", "--show", asked.split()[-1])


def _freeze(stage: Stage, *sessions: Actor) -> None:
    _heading("You call a freeze. Each agent reads it once, and you can prove that.")
    published = stage.run("broadcast", "-s", "critical", "--hold", "git push", "Deploy freeze")
    for session in sessions:
        session.listen(aloud=session is sessions[0])
    stage.run("receipts")

    _heading("An agent that pushes anyway is stopped, until you lift the freeze.")
    sessions[0].shell("git push")
    stage.run("retract", published.split()[1])
    sessions[0].listen()
    sessions[0].shell("git push")


def _heading(text: str) -> None:
    click.secho(f"\n# {text}", bold=True)


def _command_in(text: str, pattern: str) -> str:
    """The agents do what they are told, as a model would."""
    if not (found := re.search(pattern, text)):
        raise click.ClickException(f"the demo failed: its agent was told {text!r}")
    return found[1]
