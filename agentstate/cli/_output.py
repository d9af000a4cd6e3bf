"""What the commands share: `--json`, tables, and the shapes that they print."""

import sys
from collections.abc import Iterable, Sequence

import click

from agentstate.base.errors import InputError
from agentstate.base.files import decode
from agentstate.base.text import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_STYLES = {
    **dict.fromkeys(("nuclear", "critical", "lost", "deny", "API error"), "bold red"),
    **dict.fromkeys(
        ("alert", "warning", "pending", "ask", "needs approval", "has a question"), "yellow"
    ),
    **dict.fromkeys(("needs a reply", "needs review"), "cyan"),
    **dict.fromkeys(("resolved", "seen", "acked", "working"), "green"),
    **dict.fromkeys(("gone", "expired", "stopped", "ended"), "dim"),
}


def say(text: str = "") -> None:
    """Print text that may hold anyone's words."""
    click.echo(printable(text))


def warn(text: str) -> None:
    click.echo(f"warning: {printable(text)}", err=True)


def print_json(value: object) -> None:
    click.echo(json_text(value, indent=2))


def json_text(value: object, indent: int | None = None) -> str:
    import json

    return json.dumps(value, indent=indent)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns. On a terminal they are coloured, and the widest is cut to fit."""
    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    if not sys.stdout.isatty():
        for row in (headings, *cells):
            click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    widest = widths.index(max(widths))
    others = sum(widths) - widths[widest] + 2 * (len(widths) - 1)
    table = Table(box=None, pad_edge=False)
    for place, heading in enumerate(headings):
        limit = max(console.width - others, 12) if place == widest else None
        table.add_column(heading, no_wrap=True, overflow="ellipsis", max_width=limit)
    for row in cells:
        table.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in row))
    console.print(table)


def read_stdin(what: str, limit: int, if_larger: str) -> str:
    if len(data := sys.stdin.buffer.read(limit + 1)) > limit:
        raise InputError(if_larger)
    return decode(data, what)
