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
    ]

    class Moved(Message):
        """The cursor or the focus has moved."""

    def __init__(self, id: str, when_empty: str) -> None:
        super().__init__(id=id)
        self.rows: Sequence[Row] = ()
        self._cursor, self._when_empty = 0, when_empty
        self._drawn: list[Text] = []

    @property
    def selected(self) -> object:
        return self.rows[self._cursor].subject if self.rows else None

    def show(self, title: str, rows: Sequence[Row]) -> None:
        """The cursor stays on its row or, if that has gone, goes to the nearest."""
        key, before = self.rows[self._cursor].key if self.rows else None, self._cursor
        nearest = max(min(before, len(rows) - 1), 0)
        nearest += bool(rows) and rows[nearest].subject is None  # A heading has a row below it.
        self._cursor = next((place for place, row in enumerate(rows) if row.key == key), nearest)
        has_grown, self.rows = len(rows) != len(self.rows), rows
        if has_grown:
            self.virtual_size = Size(0, max(len(rows), 1))
        if self._cursor != before:
            self.call_after_refresh(self._scroll_to_cursor)
        drawn = [Text(title), *map(self._text, range(self.size.height))]
        if has_grown or drawn != self._drawn:
            self._drawn, self.border_title = drawn, Text(f" {title} ")
            self.refresh(layout=has_grown)

    def select(self, key: Hashable) -> None:
        place = next((place for place, row in enumerate(self.rows) if row.key == key), self._cursor)
        self.action_move(place - self._cursor)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(len(self.rows), 1)

    def _text(self, y: int) -> Text:
        place, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if place >= len(self.rows):
            return Text(f" {self._when_empty}" if place == 0 else "", "dim")
        # A mark as well as a colour, for terminals that have none.
        return Text("▌" if self._is_marked(y) else " ") + self.rows[place].draw(width - 2)

    def _is_marked(self, y: int) -> bool:
        return bool(self.rows) and self.has_focus and y + self.scroll_offset.y == self._cursor

    def render_line(self, y: int) -> Strip:
        style: Style = self.rich_style
        if self._is_marked(y):
            style += self.get_component_rich_style("panel--cursor")
        segments = Text.assemble(self._text(y)).render(self.app.console)
        return Strip(segments).adjust_cell_length(self.size.width).apply_style(style)

    def on_focus(self) -> None:
        self.post_message(self.Moved())

    def action_move(self, steps: int) -> None:
        self._cursor = max(min(self._cursor + steps, len(self.rows) - 1), 0)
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

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            self.action_move(offset.y + self.scroll_offset.y - self._cursor)
