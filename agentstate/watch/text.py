"""Colours, and fitting text to a width. Others' words enter only through `plain` and `block`."""

import os
from collections.abc import Iterable, Iterator

from rich.cells import chop_cells
from rich.console import Console
from rich.text import Text

from agentstate.base.text import printable
from agentstate.base.times import MINUTE, span

RED, AMBER, GREEN, BLUE, CYAN = "#f7768e", "#e0af68", "#9ece6a", "#7aa2f7", "#7dcfff"
STYLES = {
    **dict.fromkeys(("nuclear", "critical", "lost", "deny", "API error"), f"bold {RED}"),
    **dict.fromkeys(("conflict", "breaks", "failed", "refused"), RED),
    **dict.fromkeys(("alert", "warning", "pending", "ask", "waiting"), AMBER),
    **dict.fromkeys(("needs approval", "has a question"), AMBER),
    **dict.fromkeys(("needs a reply", "needs review", "question", "message"), CYAN),
    **dict.fromkeys(("resolved", "seen", "acked", "working", "running"), GREEN),
    **dict.fromkeys(("info", "claimed", "sent", "lock", "claim", "at a lock", "at a hold"), BLUE),
}
_LONGEST_LINE = 1000
_LONGEST_WRAPPED = 5000
"""A longer line is broken anywhere, which is far quicker than breaking it between words."""
_CONSOLE = Console()


def plain(text: str, style: str = "") -> Text:
    """One line that is shown as it is: no markup is read, and control codes are spelled out."""
    return Text.assemble((" ".join(printable(text[:_LONGEST_LINE]).split()), style))


def block(text: str, style: str = "") -> list[Text]:
    """The same for any number of lines, of which nothing is left out."""
    return [Text(line.expandtabs(4), style) for line in printable(text).split("\n")]


def patch(text: bytes) -> list[Text]:
    lines = block(text.decode(errors="replace").rstrip("\n"))
    for each in lines:
        each.style = {"+": GREEN, "-": RED, "@": BLUE, " ": ""}.get(each.plain[:1], "bold")
    return lines


def wrapped(lines: Iterable[Text], width: int) -> Iterator[Text]:
    width = max(width, 2)
    for each in lines:
        if each.cell_len <= width:
            yield each
        elif len(each) > _LONGEST_WRAPPED:
            yield from (Text(part, each.style) for part in chop_cells(each.plain, width))
        else:
            yield from each.wrap(_CONSOLE, width, overflow="fold")


def word(text: str) -> Text:
    return Text.assemble((text, STYLES.get(text, "dim")))


def age(seconds: float) -> Text:
    """Seconds are left out, so that an idle screen has nothing to redraw."""
    shown = "<1m" if seconds < MINUTE else "1m" if seconds < 1.5 * MINUTE else span(seconds)
    return cell(Text(shown, "dim"), 3, right=True)


def cell(text: Text, width: int, *, right: bool = False) -> Text:
    text = Text.assemble(text)
    text.truncate(width, overflow="ellipsis")
    padding = Text(" " * (width - text.cell_len))
    return padding + text if right else text + padding


def line(width: int, main: Text, *others: Text) -> Text:
    """The main text gets whatever width the others leave."""
    left = width - sum(text.cell_len + 2 for text in others)
    return Text("  ").join((cell(main, max(left, 6)), *others))


def from_home(path: str) -> str:
    home = os.path.join(os.path.expanduser("~"), "")
    return os.path.join("~", path.removeprefix(home)) if path.startswith(home) else path
