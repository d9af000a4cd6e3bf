from typing import Any

import click

from agentstate.api import MAX_COMMAND_CHARS, State
from agentstate.base.errors import InputError
from agentstate.base.startup import load_json
from agentstate.cli._output import cwd_option, json_option, print_json, read_stdin, say, warn


@click.command("check")
@click.argument("shell_command", metavar="[COMMAND]", required=False)
@click.option("--tool", metavar="NAME", help="Check a call to this tool, not a shell command.")
@click.option("--input", "tool_input", metavar="JSON", help="The tool's input.")
@click.option("--agent-type", metavar="TYPE", help="As a subagent. Default: the main agent.")
@click.option("--agent", metavar="ID", help="As this running agent: an id or NAME@TEAM.")
@cwd_option(help="Where the call is made. Default: here.")
@click.option("--exit-code", is_flag=True, help="Exit with 1 for ask, and 2 for deny.")
@json_option
def command(
    shell_command: str | None,
    tool: str | None,
    tool_input: str | None,
    exit_code: bool,
    as_json: bool,
    **who: Any,
) -> None:
    """Show what the guards would say to a call. The call is not run, and nothing is recorded.

    Give - for COMMAND or JSON to read it from standard input.

    \b
    Examples:
      agentstate check 'git push -f origin main'
      agentstate check --agent-type Explore --tool Edit --input '{"file_path": "uv.lock"}'
    """
    if who["agent"] and who["agent_type"]:
        raise click.UsageError("Give --agent or --agent-type, not both.")
    if (shell_command is None) == (not tool) or (tool is None and tool_input is not None):
        raise click.UsageError("Give either a COMMAND in quotes, or --tool with its --input.")
    arguments = _object(_text(tool_input) or "{}") if tool else None
    with State(lazy=True) as state:  # Most guards work with no database.
        result = state.check(_text(shell_command), tool=tool, input=arguments, **who)
    if as_json:
        print_json(result)
    else:
        for warning in result.warnings:
            warn(warning)
        say(result.verdict)
        for finding in result.findings:
            say(f"  {finding.severity} {finding.rule_id}: {' '.join(finding.message.split())}")
    if exit_code:
        raise SystemExit(("allow", "ask", "deny").index(result.verdict))


def _text(argument: str | None) -> str | None:
    fault = f"standard input is larger than the limit of {MAX_COMMAND_CHARS:,} bytes"
    return read_stdin("standard input", MAX_COMMAND_CHARS, fault) if argument == "-" else argument


def _object(text: str) -> dict[str, Any]:
    example = """give an object, such as '{"file_path": "a.py"}'"""
    try:
        value = load_json(text)
    except ValueError as error:
        raise InputError(f"--input is not JSON ({error}): {example}") from None
    if not isinstance(value, dict):
        raise InputError(f"--input is not a JSON object: {example}")
    return value
