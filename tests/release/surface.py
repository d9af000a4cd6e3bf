"""The names that a program can depend on, as lines. A release promises those in its manual."""

import asyncio
import dataclasses
import inspect
import json
import re
from pathlib import Path

import click
from mcp import Client

import agentstate
from agentstate.cli import cli
from agentstate.mcp.server import build
from agentstate.settings import INHERITED, Settings
from docs.reference import commands
from tests.support import REPOSITORY

FILE = Path(__file__).with_suffix(".txt")
_NOT_USAGE = ("architecture", "benchmarks", "reference")
"""The reference shows commands and settings, all of which count, and no field."""


def kept():
    return set(FILE.read_text().splitlines())


def shown(lines):
    """Those lines that the manual backs: a field or a JSON key counts only if a page names it."""
    pages = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]
    text = "".join(page.read_text("utf-8") for page in pages if page.stem not in _NOT_USAGE)
    words = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))))
    fields = {line: re.fullmatch(r"(?:json|python) [^(]*\.(\w+)", line) for line in lines}
    return {line for line, field in fields.items() if not field or field[1] in {*words, "__init__"}}


def describe(scene):
    parts = (_commands(), _settings(), _python(), _views(scene), _mcp(), _reports(scene))
    return {line for part in parts for line in part}


def _commands():
    for context in commands(click.Context(cli, None, "agentstate")):
        yield (command := f"command {context.command_path}")
        for parameter in context.command.params:
            if getattr(parameter, "hidden", False):
                continue
            for name in (*parameter.opts, *parameter.secondary_opts):
                yield f"{command} {name if name.startswith('-') else name.upper()}"


def _settings():
    names = (*(each.name for each in Settings.known()), *INHERITED.values())
    return (f"setting {name}" for name in names)


def _python():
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
    """The commands whose JSON the manual describes."""
    calls = {
        "ask --show": [scene.question],
        "ask": ["--to", "main", "Status?"],
        "answer": ["cat"],
        "branches --order": [],
        "branches --show": ["main", "topic"],
        "broadcast": ["Hello"],
        "check": ["git push"],
        "doctor --debug-hook": [],
        "history": ["notes.txt"],
        **{
            name: []
            for name in ("agents", "branches", "changes", "log", "overlaps", "rescue", "rules")
        },
    }
    for name, arguments in calls.items():
        done = scene.home.cli(*name.split(), *arguments, "--json", check=False)
        assert done.stdout, (name, done.stderr)
        yield from (f"json {name} {path}" for path in _keys(json.loads(done.stdout)))


def _keys(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys(item, f"{path}.{key}")
