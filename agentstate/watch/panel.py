"""A titled list with a cursor."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip


@dataclass(frozen=True)
class Row:
    key: Hashable
    """The cursor stays on this through a refresh, wherever the row moves."""
    subject: object
    draw: Callable[[int], Text]
    """Given the width."""


class Panel(ScrollView, can_focus=True):
    """Only the rows in view are drawn, so a thousand cost no more than a screenful."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"panel--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "jump(-1)", show=False),
        Binding("end", "jump(1)", show=False),
        Binding("enter", "open", "Open"),
    ]

    class Moved(Message):
        """The user has moved the cursor."""

    @dataclass
    class Opened(Message):
        subject: object

    def __init__(self, id: str, when_empty: str, *, always_marked: bool = False) -> None:
        super().__init__(id=id)
        self.rows: Sequence[Row] = ()
        self._cursor, self._has_moved = 0, False
        self._when_empty, self._always_marked = when_empty, always_marked

    @property
    def selected(self) -> object:
        return self.rows[self._cursor].subject if self.rows else None

    def show(self, title: str, rows: Sequence[Row]) -> None:
        """The cursor keeps to its row, but stays at the top until it has been moved."""
        is_placed = self.rows and (self._has_moved or self._always_marked)
        key = self.rows[self._cursor].key if is_placed else None
        nearest = max(min(self._cursor, len(rows) - 1), 0)
        cursor = next((place for place, row in enumerate(rows) if row.key == key), nearest)
        if self._has_moved and self.has_focus and cursor != self._cursor:
            self.call_after_refresh(self._scroll_to_cursor)
        self.rows, self._cursor = rows, cursor
        self.border_title = Text(title)
        self.virtual_size = Size(0, max(len(rows), 1))
        self.refresh()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(len(self.rows), 1)

    def render_line(self, y: int) -> Strip:
        place, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        style: Style = self.rich_style
        if place >= len(self.rows):
            text = Text(f" {self._when_empty}" if place == 0 else "", "dim")
        else:
            is_marked = place == self._cursor and (self.has_focus or self._always_marked)
            # A mark as well as a colour, for terminals that have none.
            text = Text("▌" if is_marked else " ") + self.rows[place].draw(width - 2)
            if is_marked and self.has_focus:
                style += self.get_component_rich_style("panel--cursor")
        segments = Text.assemble(text).render(self.app.console)
        return Strip(segments).adjust_cell_length(width).apply_style(style)

    def action_move(self, steps: int) -> None:
        self._cursor = max(min(self._cursor + steps, len(self.rows) - 1), 0)
        self._has_moved = True
        self.call_after_refresh(self._scroll_to_cursor)
        self.refresh()
        self.post_message(self.Moved())

    def _scroll_to_cursor(self) -> None:
        """Call this after a refresh, since rows that have just arrived are not yet laid out."""
        self.scroll_to_region(Region(0, self._cursor, 1, 1), animate=False)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * self.scrollable_content_region.height)

    def action_jump(self, direction: int) -> None:
        self.action_move(direction * len(self.rows))

    def action_open(self) -> None:
        self.post_message(self.Opened(self.selected))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            self.action_move(offset.y + self.scroll_offset.y - self._cursor)
