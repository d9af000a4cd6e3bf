"""What the commands share: `--json`, tables, and the shapes that they print.

A command gives its result both ways, and `--json` picks one: `say_json` prints only with it, and
`say` and `print_table` only without it. So no stray line can spoil the JSON.
"""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import click

from agentstate.base.errors import InputError
from agentstate.base.files import decode
from agentstate.base.text import printable
from agentstate.base.times import span, stamped

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

cwd_option = partial(
    click.option, "--cwd", type=click.Path(exists=True, file_okay=False), metavar="DIR", default="."
)

_STYLES = {
    **dict.fromkeys(("nuclear", "critical", "lost", "deny", "API error"), "bold red"),
    **dict.fromkeys(
        ("alert", "warning", "pending", "ask", "needs approval", "has a question"), "yellow"
    ),
    **dict.fromkeys(("needs a reply", "needs review"), "cyan"),
    **dict.fromkeys(("resolved", "seen", "acked", "working"), "green"),
    **dict.fromkeys(("gone", "expired", "stopped", "ended"), "dim"),
}


def wants_json() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.params.get("as_json"))


def say(text: str = "") -> None:
    """Print text that may hold anyone's words."""
    if not wants_json():
        click.echo(printable(text))


def ago(instant: float | None, never: str = "-") -> str:
    return f"{span(time.time() - instant)} ago" if instant else never


def indented(text: str, margin: str = "  ") -> str:
    """Every line of someone's text, set in so that none can pass for a line of ours."""
    return margin + printable(text).replace("\n", f"\n{margin}")


def warn(text: str) -> None:
    click.echo(f"warning: {printable(text)}", err=True)


def say_json(value: object, indent: int | None = 2) -> None:
    """Any record in it is written as its fields. An iterator is run only if it is printed."""
    if wants_json():
        import json

        value = list(value) if isinstance(value, Iterator) else value
        click.echo(json.dumps(value, indent=indent, default=stamped))


def print_table(
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    empty: str = "",
    cuts: Sequence[tuple[int, int]] = (),
) -> None:
    """Aligned columns or, given no rows, the `empty` text. On a terminal they are coloured.

    They are also cut to fit: the widest, or else each column of `cuts` down to its least width.
    """
    if wants_json():
        return
    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in rows]
    if empty and not cells:
        say(empty)
    elif sys.stdout.isatty():
        _print_fitted(headings, cells, cuts)
    else:
        widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
        for row in (headings, *cells):
            click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _print_fitted(
    headings: Sequence[str], cells: list[list[str]], cuts: Sequence[tuple[int, int]]
) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console, table = Console(), Table(box=None, pad_edge=False)
    columns = zip(headings, *cells, strict=True)
    widths = [max(Text(cell).cell_len for cell in column) for column in columns]
    for place, least in cuts or [(widths.index(max(widths)), 12)]:
        excess = sum(widths) + 2 * (len(widths) - 1) - console.width
        widths[place] = min(widths[place], max(widths[place] - excess, least))
    for heading, width in zip(headings, widths, strict=True):
        table.add_column(heading, no_wrap=True, overflow="ellipsis", max_width=width)
    for row in cells:
        table.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in row))
    console.print(table)


def read_stdin(what: str, limit: int, if_larger: str) -> str:
    if len(data := sys.stdin.buffer.read(limit + 1)) > limit:
        raise InputError(if_larger)
    return decode(data, what)
