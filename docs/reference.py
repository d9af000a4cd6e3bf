"""Writes reference.md from the code. A test fails when the two differ."""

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

| Variable, and its other spelling | Default | Meaning |
|---|---|---|"""
COMMANDS = """
## Commands

Each one's `--help` describes its options, with examples. A failure is one line on stderr and
status 1, or 2 for a usage error. Times in JSON are ISO 8601, in UTC. Output is plain when piped,
and has no colour under `NO_COLOR`. For completion, add this to your shell's start-up file, with
`zsh_source` or `fish_source` for those shells:

    eval "$(_AGENTSTATE_COMPLETE=bash_source agentstate)"
"""


def commands(context: click.Context) -> Iterator[click.Context]:
    group = context.command
    for name in group.list_commands(context) if isinstance(group, click.Group) else ():
        child = click.Context(group.get_command(context, name), context, name)
        yield child
        yield from commands(child)


def spelling(option: click.Option, context: click.Context) -> str:
    names = "|".join([*option.opts, *option.secondary_opts])
    return names if option.is_flag else f"{names} {option.make_metavar(context).strip('[]')}"


def synopsis(context: click.Context) -> str:
    """The command with its arguments and the names of its options."""
    parameters = context.command.params
    options = [each for each in parameters if isinstance(each, click.Option) and not each.hidden]
    operands = context.command.collect_usage_pieces(context)[1:]
    words = [f"[{spelling(each, context)}]" for each in options]
    return " ".join([context.command_path, *words, *operands])


def render() -> str:
    lines = [INTRODUCTION]
    for setting in Settings.known():
        default = f"`{setting.default}`".lower().replace(".0`", "`")
        shown = "" if setting.default in ("", ()) else default
        inherited = f", `{INHERITED[setting.name]}`" if setting.name in INHERITED else ""
        lines.append(f"| `{setting.name}`{inherited} | {shown} | {setting.meaning} |")
    lines.append(COMMANDS)
    for context in commands(click.Context(cli, None, "agentstate")):
        if not isinstance(context.command, click.Group):
            lines.append(f"- `{synopsis(context)}`: {context.command.get_short_help_str(100)}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
