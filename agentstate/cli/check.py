import os
import sys
import time
from collections.abc import Iterator
from typing import Any

import click

from agentstate import clients
from agentstate.api.desk import Desk
from agentstate.base.errors import InputError
from agentstate.base.files import decode
from agentstate.base.startup import load_json
from agentstate.cli._output import json_option, print_json, say, warn
from agentstate.events import PRE_TOOL, Agent, ToolCall
from agentstate.extensions import declared, plans, ready_made
from agentstate.git.checkout import origin_of, project_of
from agentstate.guards import engine
from agentstate.guards.context import CallContext
from agentstate.guards.findings import Finding, decide
from agentstate.hook.handlers.extensions import _findings_of
from agentstate.settings import Settings
from agentstate.shell.limits import MAX_COMMAND_CHARS

_NOBODY = "check"
"""The id of an agent that has just started, and so is in no audience that was fixed earlier."""


@click.command("check")
@click.argument("shell_command", metavar="[COMMAND]", required=False)
@click.option("--tool", metavar="NAME", help="Check a call to this tool, not a shell command.")
@click.option("--input", "tool_input", metavar="JSON", help="The tool's input.")
@click.option("--agent-type", metavar="TYPE", help="As a subagent. Default: the main agent.")
@click.option("--agent", metavar="ID", help="As this running agent: an id or NAME@TEAM.")
@click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False),
    metavar="DIR",
    default=".",
    help="Where the call is made. Default: here.",
)
@json_option
def command(
    shell_command: str | None,
    tool: str | None,
    tool_input: str | None,
    agent_type: str | None,
    agent: str | None,
    cwd: str,
    as_json: bool,
) -> None:
    """Show what the guards would say to a call. Nothing is run or recorded.

    Give - for COMMAND or JSON to read it from standard input.

    \b
    Examples:
      agentstate check 'git push -f origin main'
      agentstate check --agent-type Explore --tool Edit --input '{"file_path": "uv.lock"}'
    """
    if agent and agent_type:
        raise click.UsageError("Give --agent or --agent-type, not both.")
    call, cwd = _call(shell_command, tool, tool_input), os.path.abspath(cwd)
    with Desk() as desk:
        caller = desk.find_agent(agent) if agent else _newcomer(agent_type, cwd)
        case = CallContext(call, caller, cwd, desk.settings, time.time(), desk.store)
        findings = [*engine.judge(case), *_by_lists(desk.settings, call, caller)]
    decision, warnings = decide(findings), list(dict.fromkeys(case.warnings))
    if as_json:
        listed = [finding.as_dict() for finding in findings]
        print_json({**decision.as_dict(), "findings": listed, "warnings": warnings})
        return
    for warning in warnings:
        warn(warning)
    say(decision.verdict)
    for finding in findings:
        say(f"  {finding.severity} {finding.rule_id}: {' '.join(finding.message.split())}")


def _by_lists(settings: Settings, call: ToolCall, caller: Agent) -> Iterator[Finding]:
    """Of users' handlers, only `[tools]` and `[mcp]` can be asked without running anything."""
    for plan in plans.in_force(settings, caller.project):
        for handler in plan.handlers(PRE_TOOL):
            applies = handler.is_for_tool(call) and handler.is_for_agent(caller)
            if applies and handler.action == declared.LISTS:
                answer = ready_made.judge_by_lists(handler, call)
                yield from _findings_of(handler, answer) if answer else ()


def _call(shell_command: str | None, tool: str | None, tool_input: str | None) -> ToolCall:
    claude = clients.load("claude")
    if shell_command is not None and tool is None and tool_input is None:
        return claude.tool_call("Bash", {"command": _text(shell_command)}, None, ".")
    if shell_command is None and tool:
        return claude.tool_call(tool, _object(_text(tool_input or "{}")), None, ".")
    raise click.UsageError("Give either a COMMAND in quotes, or --tool with its --input.")


def _text(argument: str) -> str:
    if argument != "-":
        return argument
    data = sys.stdin.buffer.read(MAX_COMMAND_CHARS + 1)
    if len(data) > MAX_COMMAND_CHARS:
        raise InputError(f"standard input is larger than the limit of {MAX_COMMAND_CHARS:,} bytes")
    return decode(data, "standard input")


def _object(text: str) -> dict[str, Any]:
    example = """give an object, such as '{"file_path": "a.py"}'"""
    try:
        value = load_json(text)
    except ValueError as error:
        raise InputError(f"--input is not JSON ({error}): {example}") from None
    if not isinstance(value, dict):
        raise InputError(f"--input is not a JSON object: {example}")
    return value


def _newcomer(agent_type: str | None, cwd: str) -> Agent:
    main = Agent(_NOBODY, project=project_of(cwd), repository=origin_of(cwd))
    if agent_type is None:
        return main
    return main.replace(agent_id=_NOBODY, kind="subagent", agent_type=agent_type)
