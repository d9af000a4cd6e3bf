"""The screen, and what its keys do."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Footer, Static

from agentstate.api.guards import Decision
from agentstate.api.state import State
from agentstate.api.status import Snapshot
from agentstate.base.errors import AgentStateError, StoreError
from agentstate.base.text import count
from agentstate.broadcasts.messages import Broadcast
from agentstate.broadcasts.publishing import Published
from agentstate.events import Agent
from agentstate.watch import dialogs, rows
from agentstate.watch.panel import Panel
from agentstate.workspace.claims import Claim

INTERVAL = 1.0
T = TypeVar("T")


async def _with_state(job: Callable[[State], T]) -> T:
    """Use the database on another thread, so that waiting for its lock holds up no drawing."""

    def run() -> T:
        with State() as state:
            return job(state)

    return await asyncio.to_thread(run)


class Watch(App[None]):
    TITLE = "agentstate watch"
    CSS_PATH = "watch.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012

    def __init__(self, interval: float = INTERVAL) -> None:
        super().__init__()
        self.theme = "tokyo-night"
        self.fleet = Fleet(interval)

    def get_default_screen(self) -> Screen[None]:
        return self.fleet


class Fleet(Screen[None]):
    AUTO_FOCUS = "#broadcasts"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p", "publish", "Publish"),
        Binding("r", "retract", "Retract"),
        Binding("tab", "app.focus_next", "Next panel"),
        Binding("q", "app.quit", "Quit"),
        Binding("ctrl+c", "app.quit", show=False),
    ]

    def __init__(self, interval: float) -> None:
        super().__init__()
        self._interval = interval
        self._outdated = asyncio.Event()
        self._headline = Static(id="headline")
        self._outcome = Static(id="outcome")
        self._broadcasts = Panel("broadcasts", "Nothing is live. p publishes.", always_marked=True)
        self._agents = Panel("agents", "No agent is running.")
        self._receipts = Panel("receipts", "None.")
        self._decisions = Panel("decisions", "No call has been stopped.")
        self._claims = Panel("claims", "Nothing is claimed.")

    def compose(self) -> ComposeResult:
        yield self._headline
        yield self._broadcasts
        yield Horizontal(self._agents, self._receipts, id="middle")
        yield Horizontal(self._decisions, self._claims, id="bottom")
        yield self._outcome
        yield Footer()

    def on_mount(self) -> None:
        self.run_worker(self._keep_reading())
        self.run_worker(self._keep_refreshing())

    async def _keep_reading(self) -> None:
        while True:
            self._outdated.clear()
            await self._read()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._outdated.wait(), self._interval)

    async def _read(self) -> None:
        broadcast = self._broadcasts.selected
        wanted = broadcast.id if isinstance(broadcast, Broadcast) else None
        try:
            self._show(await _with_state(lambda state: state.snapshot(wanted)))
        except StoreError as error:
            self._headline.update(rows.plain(f"Not updating: {error}", "bold reverse"))

    async def _keep_refreshing(self) -> None:
        """Notice killed agents and arrived messages, which no hook may be about to do."""
        while True:
            with suppress(StoreError):  # It is tried again, and the reader reports what lasts.
                await _with_state(State.refresh)
            await asyncio.sleep(2 * self._interval)

    def _show(self, view: Snapshot) -> None:
        self._headline.update(rows.headline(view))
        self._broadcasts.show(f"Broadcasts ({len(view.broadcasts)})", rows.broadcasts(view))
        self._agents.show(f"Agents ({len(view.agents)})", rows.agents(view))
        self._decisions.show("Asks and denies", rows.decisions(view))
        self._claims.show(f"Claims ({len(view.claims)})", rows.claims(view))
        title = f"Receipts of {view.selected.id}" if view.selected else "Receipts"
        self._receipts.show(title, rows.receipts(view))
        self._broadcasts.border_subtitle = Text("time left · read by" if view.broadcasts else "")
        selected = self._broadcasts.selected
        if isinstance(selected, Broadcast) and view.selected and selected.id != view.selected.id:
            self._outdated.set()

    def on_panel_moved(self) -> None:
        self._outcome.display = False
        if self._broadcasts.has_focus:
            self._outdated.set()

    def on_panel_opened(self, event: Panel.Opened) -> None:
        if isinstance(event.subject, Agent):
            self.action_publish(f"agent:{event.subject.key}")
        elif isinstance(event.subject, Broadcast | Decision | Claim):
            self.app.push_screen(dialogs.Details(event.subject))

    def action_publish(self, to: str = "") -> None:
        self.app.push_screen(dialogs.Publish(_with_state, to), self._published)

    def _published(self, broadcast: Published | None) -> None:
        if broadcast is None:
            return
        matches = count(broadcast.recipients, "running agent matches", "running agents match")
        if broadcast.duplicate:
            self._tell(f"{broadcast.id} is already live, so nobody is told again.")
        else:
            self._tell(f"Published {broadcast.id}. {matches}.", is_warning=not broadcast.recipients)

    def action_retract(self) -> None:
        broadcast = self._broadcasts.selected
        if not isinstance(broadcast, Broadcast):
            return

        def answered(is_sure: bool | None) -> None:
            if is_sure:
                self.run_worker(self._retract(broadcast.id))

        self.app.push_screen(dialogs.ConfirmRetraction(broadcast), answered)

    async def _retract(self, entry_id: str) -> None:
        try:
            was_live = await _with_state(lambda state: state.retract(entry_id))
        except AgentStateError as error:
            self._tell(str(error), is_warning=True)
        else:
            self._tell(f"Retracted {entry_id}." if was_live else f"{entry_id} had already ended.")

    def _tell(self, text: str, *, is_warning: bool = False) -> None:
        """Say what came of an action, until the cursor next moves."""
        self._outcome.update(rows.plain(text))
        self._outcome.set_class(is_warning, "-warning").display = True
        self._outdated.set()
