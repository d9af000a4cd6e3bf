"""What opens over the screen: forms, and a pager that may end in a question."""

from collections.abc import Callable, Sequence
from typing import ClassVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Label, Select, Static

from agentstate.api import SEVERITIES, Published, Severity, State
from agentstate.base.errors import AgentStateError
from agentstate.base.text import count
from agentstate.watch.pane import Scroll
from agentstate.watch.source import once
from agentstate.watch.text import plain

_WAKING = (("no", False), ("idle sessions too, which costs tokens", True))


class _Form(ModalScreen[str]):
    """It stays open, with what was typed, until its job is done. It returns what came of that."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "cancel")]
    AUTO_FOCUS = "Input"
    _is_busy = False

    def job(self) -> Callable[[State], str]:
        """What to do with the fields as they now stand."""
        raise NotImplementedError

    def action_cancel(self) -> None:
        if not self._is_busy:  # A write that is waiting for the lock cannot be called back.
            self.dismiss()

    def submit(self) -> None:
        if not self._is_busy:
            self._is_busy = True
            self.query_one("#fault", Static).update("Sending…")
            self.run_worker(self._send())

    async def _send(self) -> None:
        try:
            self.dismiss(await once(self.job()))
        except AgentStateError as error:
            self.query_one("#fault", Static).update(plain(str(error)))
            self._is_busy = False


class Words(_Form):
    """A line to type under each of some texts. The first may be filled in already."""

    def __init__(
        self,
        title: str,
        texts: Sequence[Sequence[Text]],
        send: Callable[[State, list[str]], str],
        first: str = "",
    ) -> None:
        super().__init__()
        self._title, self._texts, self._send_words, self._first = title, texts, send, first

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = plain(self._title)
            dialog.border_subtitle = "enter send · esc cancel"
            with VerticalScroll(can_focus=False):
                for place, lines in enumerate(self._texts):
                    yield Static(Text("\n").join(lines))
                    yield Input("" if place else self._first, compact=True, select_on_focus=False)
            yield Static(id="fault")

    def on_mount(self) -> None:
        fields = list(self.query(Input))
        self.set_focus(next((field for field in fields if not field.value), fields[0]))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input is self.query(Input).last():
            self.submit()
        else:
            self.focus_next()

    def job(self) -> Callable[[State], str]:
        typed = [field.value for field in self.query(Input)]
        return lambda state: self._send_words(state, typed)


class Publish(_Form):
    def __init__(self, to: str = "") -> None:
        super().__init__()
        self._to = plain(to).plain

    def compose(self) -> ComposeResult:
        severities = [(name, name) for name in SEVERITIES]
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Publish"
            dialog.border_subtitle = "enter publish · tab next · esc cancel"
            with Grid():
                yield Label("Message")
                yield Input(id="message", compact=True)
                yield Label("Severity")
                yield Select(
                    severities, value="info", allow_blank=False, id="severity", compact=True
                )
                yield Label("To")
                yield Input(self._to, "all; or @handle, main, …", id="to", compact=True)
                yield Label("TTL")
                yield Input(placeholder="by severity; or 15m, 2h, never", id="ttl", compact=True)
                yield Label("Hold")
                yield Input(placeholder="none; or git push, path:db/**", id="hold", compact=True)
                yield Label("Wake")
                yield Select(_WAKING, allow_blank=False, id="wake", compact=True)
            yield Static(id="fault")

    def on_input_submitted(self) -> None:
        self.submit()

    def job(self) -> Callable[[State], str]:
        typed = {field.id: field.value.strip() for field in self.query(Input)}
        chosen = {field.id: field.value for field in self.query(Select)}

        def publish(state: State) -> str:
            sent = state.publish(
                typed["message"],
                severity=cast("Severity", chosen["severity"]),
                to=_items(typed["to"]) or None,
                ttl=typed["ttl"] or None,
                hold=_items(typed["hold"]),
                wake=chosen["wake"] is True,
            )
            return _outcome(sent)

        return publish


def _items(text: str) -> list[str]:
    return [item for part in text.split(",") if (item := part.strip())]


def _outcome(sent: Published) -> str:
    if sent.duplicate:
        return f"{sent.id} is already live, so nobody is told again."
    matches = count(sent.recipients, "running agent matches", "running agents match")
    reach = "The fleet's server has stored it" if sent.handed_over else matches
    return " ".join((f"Published {sent.id}. {reach}.", *(f"Note: {c}." for c in sent.cautions)))


class Pager(ModalScreen[bool]):
    """Text in full. With a verb it asks, and takes a yes only once every line has been in view."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "agree"),
        Binding("n", "dismiss(False)"),
        Binding("escape,enter,q", "dismiss"),
        Binding("space", "page"),
    ]

    def __init__(self, title: str, lines: list[Text], verb: str = "", no: str = "cancel") -> None:
        super().__init__()
        self._title, self._scroll, self._verb, self._no = title, Scroll(lines), verb, no

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = plain(self._title)
            choices = f"y {self._verb} · n {self._no} · " if self._verb else ""
            dialog.border_subtitle = f"{choices}space more · esc close"
            yield self._scroll
            yield Static(id="fault")

    def action_page(self) -> None:
        self.query_one("#fault", Static).update("")
        if self._verb and not self._scroll.was_all_seen:
            self._scroll.scroll_to(y=self._scroll.first_unseen, animate=False)
        else:
            self._scroll.scroll_page_down(animate=False)

    def action_agree(self) -> None:
        if self._verb and self._scroll.was_all_seen:
            self.dismiss(True)
        elif self._verb:
            self.query_one("#fault", Static).update("There is more to read first: press space.")
