"""The two ways in which a page is shown. Each knows whether all of it has been in view."""

import time
from itertools import islice, zip_longest

from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from agentstate.watch.pages import Page
from agentstate.watch.text import AMBER, cell, plain, wrapped

_TWO_COLUMNS = 118


class Pane(Widget):
    """As much of a page as fits."""

    def __init__(self) -> None:
        super().__init__(id="pane")
        self.page = Page()
        self.prompt_since = 0.0
        """When the page's prompt came onto the screen."""

    def show(self, page: Page) -> None:
        if (page.prompt and page.prompt.id) != (self.page.prompt and self.page.prompt.id):
            self.prompt_since = time.monotonic()
        if page != self.page:
            self.page, self.border_title = page, Text.assemble(" ", plain(page.title), " ")
            self.refresh()

    @property
    def shows_whole_body(self) -> bool:
        return len(self._body(self.size.height + 1)) <= self.size.height

    @property
    def _body_width(self) -> int:
        width = self.size.width
        return width * 11 // 20 if width >= _TWO_COLUMNS else width

    def _body(self, most: int | None) -> list[Text]:
        return list(islice(wrapped(self.page.body, self._body_width), most))

    def render(self) -> Text:
        (width, height), page = self.size, self.page
        body = self._body(None if page.ends_with_point else height + 1)
        if len(body) > height:
            cut = Text("… enter shows all of it", AMBER if page.prompt else "dim")
            kept = max(height - 1, 0)
            body = [cut, *body[len(body) - kept :]] if page.ends_with_point else [*body[:kept], cut]
        left = self._body_width
        if left < width and body:
            pairs = zip_longest(body, page.aside[:height], fillvalue=Text())
            lines = [cell(one, left + 3) + other for one, other in pairs]
        else:
            has_room = body and height - len(body) > 3
            lines = [*body, *([Text()] if has_room else []), *page.aside[:height]]
        return Text("\n").join(cell(line, width) for line in lines[:height])


class Scroll(ScrollView, can_focus=True):
    """All of some lines, to scroll through. Only those in view are drawn."""

    def __init__(self, lines: list[Text]) -> None:
        super().__init__()
        self._lines, self._width = lines, 0
        self._wrapped: list[Text] = []
        self._unseen: set[int] = set()

    @property
    def was_all_seen(self) -> bool:
        """Whether every line has been drawn. A leap to the end does not do that."""
        return bool(self._width) and not self._unseen

    @property
    def first_unseen(self) -> int:
        return min(self._unseen, default=0)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._fit(width - 2)  # The scrollbar and a gap take the rest.
        return len(self._wrapped)

    def _fit(self, width: int) -> None:
        if width != self._width:
            self._width, self._wrapped = width, list(wrapped(self._lines, width))
            self._unseen = set(range(len(self._wrapped)))
            self.virtual_size = Size(0, len(self._wrapped))

    def render_line(self, y: int) -> Strip:
        place = y + self.scroll_offset.y
        self._unseen.discard(place)
        text = self._wrapped[place] if place < len(self._wrapped) else Text()
        segments = Text.assemble(text).render(self.app.console)
        return Strip(segments).adjust_cell_length(self.size.width).apply_style(self.rich_style)
