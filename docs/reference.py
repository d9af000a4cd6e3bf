"""Writes reference.md from the code. A test fails when the two differ."""

import re
from collections.abc import Iterator
from pathlib import Path

import click

from agentstate.cli import cli
from agentstate.settings import INHERITED, Settings

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = """\
# Settings and commands

`make docs` writes this page from the code.

## Settings

`AGENTSTATE_HOME` (default `~/.agentstate`) holds the database, `.env`, `config.toml` and the log.
It can be set only in the environment. For the rest, the environment beats `.env`, which beats the
default. A bad value counts as unset, and `agentstate doctor` names it. A hook has the environment
that its client was started with, and sees a change to `.env` at once.

`.env` takes `NAME=value` lines, with `export`, quotes and `#` comments, and no interpolation. The
last definition wins. A line that cannot be read costs only itself, and sessions warn of it.
A switch is `true`, `yes`, `on` or `1`, or their opposites, in any case.

| Variable | Default | Meaning | Also read as |
|---|---|---|---|"""
COMMANDS = """
## Commands

Each has examples in its `--help`. A failure is one line on stderr and status 1, or 2 for a
usage error. Times in JSON are ISO 8601, in UTC. Output is plain when piped, and has no colour under
`NO_COLOR`. For completion, add this to your shell's start-up file, with `zsh_source` or
`fish_source` for those shells:

    eval "$(_AGENTSTATE_COMPLETE=bash_source agentstate)"
"""


def commands(context: click.Context) -> Iterator[click.Context]:
    group = context.command
    for name in group.list_commands(context) if isinstance(group, click.Group) else ():
        child = click.Context(group.get_command(context, name), context, name)
        yield child
        yield from commands(child)


def brief_help(context: click.Context) -> str:
    """Without the examples, which the topic pages have, or a line for `--json`."""
    context.help_option_names = []
    text, has_json = re.subn(r"\n  --json +Print JSON\.", "", context.get_help())
    text = re.sub(r"\n\n  Examples?:(\n .*)+", "", text.removeprefix("Usage: "))
    text = text.replace("\n\nOptions:", "\n").rstrip()
    return text.replace(" [OPTIONS]", " [--json]" * has_json, 1)


def render() -> str:
    lines = [INTRODUCTION]
    for setting in Settings.known():
        default = f"`{setting.default}`".lower().replace(".0`", "`")
        shown = "" if setting.default in ("", ()) else default
        inherited = f"`{INHERITED[setting.name]}`" if setting.name in INHERITED else ""
        lines.append(f"| `{setting.name}` | {shown} | {setting.meaning} | {inherited} |")
    lines.append(COMMANDS)
    for context in commands(click.Context(cli, None, "agentstate", terminal_width=96)):
        if not isinstance(context.command, click.Group):
            lines.append(f"### {context.command_path}\n\n```text\n{brief_help(context)}\n```\n")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
