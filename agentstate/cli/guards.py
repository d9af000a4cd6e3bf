"""The rules, what they would say to a call, and letting one through."""

import time
from typing import Any

import click

from agentstate import api
from agentstate.api import State
from agentstate.base.errors import InputError
from agentstate.base.startup import load_json
from agentstate.base.times import span, stamped
from agentstate.cli._commands import WithState
from agentstate.cli._output import (
    cwd_option,
    json_option,
    print_table,
    read_stdin,
    say,
    say_json,
    wants_json,
    warn,
)


@click.command(cls=WithState, lazy=True)
@click.argument("shell_command", metavar="[COMMAND]", required=False)
@click.option("--tool", metavar="NAME", help="Check a call to this tool, not a shell command.")
@click.option("--input", "tool_input", metavar="JSON", help="The tool's input.")
@click.option("--agent-type", metavar="TYPE", help="As a subagent. Default: the main agent.")
@click.option("--agent", metavar="ID", help="As this running agent: an id or NAME@TEAM.")
@cwd_option(help="Where the call is made. Default: here.")
@click.option("--exit-code", is_flag=True, help="Exit with 1 for ask, and 2 for deny.")
@json_option
def check_command(
    state: State,
    shell_command: str | None,
    tool: str | None,
    tool_input: str | None,
    exit_code: bool,
    **who: Any,
) -> int:
    """Show what the guards would say to a call. The call is not run, and nothing is recorded.

    Give - for COMMAND or JSON to read it from standard input.

    $ agentstate check 'git push -f origin main'
    $ agentstate check --agent-type Explore --tool Edit --input '{"file_path": "uv.lock"}'
    """
    if who["agent"] and who["agent_type"]:
        raise click.UsageError("Give --agent or --agent-type, not both.")
    if (shell_command is None) == (not tool) or (tool is None and tool_input is not None):
        raise click.UsageError("Give either a COMMAND in quotes, or --tool with its --input.")
    arguments = _object(_text(tool_input) or "{}") if tool else None
    result = state.check(_text(shell_command), tool=tool, input=arguments, **who)
    say_json(result)
    for warning in () if wants_json() else result.warnings:
        warn(warning)
    say(result.verdict)
    for finding in result.findings:
        say(f"  {finding.severity} {finding.rule_id}: {' '.join(finding.message.split())}")
    return ("allow", "ask", "deny").index(result.verdict) if exit_code else 0


def _text(argument: str | None) -> str | None:
    limit = api.MAX_COMMAND_CHARS  # Only `check` pays for loading the shell reader.
    fault = f"standard input is larger than the limit of {limit:,} bytes"
    return read_stdin("standard input", limit, fault) if argument == "-" else argument


def _object(text: str) -> dict[str, Any]:
    example = """give an object, such as '{"file_path": "a.py"}'"""
    try:
        value = load_json(text)
    except ValueError as error:
        raise InputError(f"--input is not JSON ({error}): {example}") from None
    if not isinstance(value, dict):
        raise InputError(f"--input is not a JSON object: {example}")
    return value


@click.command(cls=WithState)
@click.argument("allow_id", metavar="[ID]", required=False)
@click.option("--last", is_flag=True, help="Allow the call that was denied last.")
@click.option("--for", "duration", metavar="DURATION", help="Allow repeats for this long: 30m, 2h.")
@json_option
def allow_command(state: State, allow_id: str | None, last: bool, duration: str | None) -> None:
    """Let a denied call through, once.

    For 10 minutes it passes that agent's same call, in that directory, and only the rules that
    stopped it. The agent is told. No agent can run this.

    $ agentstate allow 3f9a2c
    $ agentstate allow --last --for 30m
    """
    if last == (allow_id is not None):
        raise click.UsageError("Give either the ID from a denial, or --last.")
    decision = state.allow(allow_id, duration=duration)
    say_json({**stamped(decision), "repeats": duration is not None})
    left = span((decision.allowed_until or 0) - time.time())
    how_often = f"once within {left}" if duration is None else f"any number of times for {left}"
    say(f"{decision.caller} may make this call {how_often}, and is being told so.")
    say(f"  {decision.tool}: {decision.call}")
    say(f"  in {decision.cwd}")
    say(f"  past {decision.rules}: {decision.reason}")


@click.command(cls=WithState, lazy=True)
@click.option("--all", "everything", is_flag=True, help="Also list the rules that are off.")
@cwd_option(help="The project to list them for. Default: here.")
@json_option
def rules_command(state: State, everything: bool, cwd: str) -> None:
    """List every rule in force, with where it comes from.

    To switch a pack or a rule, put its name in `on` or `off` under [rules] in config.toml.

    $ agentstate rules
    $ agentstate rules --all --json
    """
    found = state.rules(cwd)
    rules = [rule for rule in found.rules if rule.enabled or everything]
    for fault in found.warnings:
        warn(fault)
    say_json(rules)
    rows = [
        (rule.id or "-", rule.verdict if rule.enabled else "off", rule.source, rule.matches)
        for rule in rules
    ]
    print_table(("RULE", "VERDICT", "SOURCE", "MATCHES"), rows)
    if not any(rule.pack and rule.enabled for rule in rules):
        say("No rule pack is on. `agentstate install --guards` turns on the usual ones.")
