"""Everything that a user's program can depend on, as sorted lines."""

import asyncio
import dataclasses
import inspect
import json
from pathlib import Path

import click
from mcp import Client

import agentstate
from agentstate.cli import cli
from agentstate.mcp.server import build
from agentstate.settings import INHERITED, Settings
from docs.reference import commands

FILE = Path(__file__).with_suffix(".txt")


def kept():
    return set(FILE.read_text().splitlines())


def describe(scene):
    parts = (_commands(), _settings(), _python(scene), _views(scene), _mcp(), _reports(scene))
    return {line for part in parts for line in part}


def _commands():
    for context in commands(click.Context(cli, None, "agentstate")):
        yield (command := f"command {context.command_path}")
        for parameter in context.command.params:
            for name in (*parameter.opts, *parameter.secondary_opts):
                yield f"{command} {name if name.startswith('-') else name.upper()}"


def _settings():
    names = (*(each.name for each in Settings.known()), *INHERITED.values())
    return (f"setting {name}" for name in names)


def _python(scene):
    for name in agentstate.__all__:
        yield f"python {name}"
        kind = getattr(agentstate, name)
        is_dataclass = dataclasses.is_dataclass(kind)
        fields = kind.__dataclass_fields__ if is_dataclass else getattr(kind, "_fields", ())
        yield from (f"python {name}.{field}" for field in fields)
    for owner in (agentstate.State, agentstate.Runner, agentstate.ProgramAgent):
        for name, method in inspect.getmembers(owner):
            if inspect.isfunction(method) and (
                (name == "__init__" and owner is not agentstate.ProgramAgent)
                or not name.startswith("_")
            ):
                yield (line := f"python {owner.__name__}.{name}")
                for place, each in enumerate(inspect.signature(method).parameters.values()):
                    position = "" if each.kind == each.KEYWORD_ONLY else f"{place}: "
                    default = "" if each.default is each.empty else f"={each.default!r}"
                    if place:
                        yield f"{line}({position}{each.name}{default})"
    state = scene.home.state
    records = {
        "State.publish()": state.publish("Any"),
        "State.entry()": state.entry(scene.freeze),
        "State.agents()[]": state.agents()[0],
        "State.receipts()[]": state.receipts(scene.freeze)[0],
        "Event.tool": agentstate.ToolCall("Bash"),
    }
    for name, record in records.items():
        yield from (f"python {name}.{field}" for field in record.as_dict())


def _views(scene):
    query = (
        "SELECT view.name, cid, column_.name FROM sqlite_master view,"
        " pragma_table_info(view.name) column_ WHERE view.type = 'view' AND view.name NOT GLOB '_*'"
    )
    return (f"view {view} {place:02} {name}" for view, place, name in scene.home.sql(query))


def _mcp():
    async def tools():
        async with Client(build()) as client:
            return (await client.list_tools()).tools

    for tool in asyncio.run(tools()):
        yield f"mcp {tool.name}"
        yield from (f"mcp {tool.name} {name}" for name in tool.input_schema.get("properties", ()))


def _reports(scene):
    calls = {
        "ack": [scene.token],
        "allow": ["--last"],
        "ask": ["--to", "main", "Status?"],
        "ask --show": [scene.question],
        "brain status": [],
        "brain sync": [],
        "broadcast": ["Hello"],
        "channel list": [],
        "check": ["git push"],
        "claim": ["docs/**"],
        "claim --list": [],
        "claim --release": ["docs/**"],
        "doctor --debug-hook": [],
        "export": ["-"],
        "import": [scene.home.write("export.json", scene.home.cli("export").stdout)],
        "lock --list": [],
        "receipts": [scene.freeze],
        "reply": [scene.answer, "Noted"],
        "show": [scene.freeze],
        "team list": [],
        "team resolve": ["late"],
        "trust --list": [],
        **{name: [] for name in ("agents", "install", "list", "preview", "status", "watch")},
        **{name: [] for name in ("changes", "inbox", "log", "overlaps", "rescue", "rules")},
        "retract": [scene.freeze],
        "uninstall": [],
    }
    for name, arguments in calls.items():
        done = scene.home.cli(*name.split(), *arguments, "--json", check=False)
        assert done.stdout, (name, done.stderr)
        report = json.loads(done.stdout)
        if name in ("export", "import"):  # These are keyed by table, and tables are not public.
            report.update(dict.fromkeys(report.keys() & {"tables", "imported", "present"}))
        yield from (f"json {name} {path}" for path in _keys(report))


def _keys(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys(item, f"{path}.{key}")
