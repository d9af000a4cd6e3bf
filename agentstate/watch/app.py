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

from agentstate.api import Agent, Broadcast, Claim, Decision, Published, Snapshot, State
from agentstate.base.errors import AgentStateError, StoreError
from agentstate.base.text import count
from agentstate.watch import dialogs, rows
from agentstate.watch.panel import Panel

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
    AUTO_FOCUS = "#agents"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("g", "go", "Go to pane"),
        Binding("p", "publish", "Publish"),
        Binding("r", "retract", "Retract"),
        Binding("a", "allow", "Allow once"),
        Binding("tab", "app.focus_next", "Next"),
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
        self._inbox = Panel("inbox", "None.")
        self._receipts = Panel("receipts", "None.")
        self._decisions = Panel("decisions", "No call has been stopped.")
        self._claims = Panel("claims", "Nothing is claimed.")

    def compose(self) -> ComposeResult:
        yield self._headline
        yield self._agents
        yield self._inbox
        yield self._broadcasts
        yield Horizontal(self._receipts, self._decisions, self._claims, id="bottom")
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
                self._outdated.set()
            await asyncio.sleep(self._interval)

    def _show(self, view: Snapshot) -> None:
        self._headline.update(rows.headline(view))
        self._broadcasts.show(f"Broadcasts ({len(view.broadcasts)})", rows.broadcasts(view))
        self._agents.show(f"Agents ({len(view.agents)})", rows.agents(view))
        self._inbox.show(f"For you ({len(view.inbox)})", rows.inbox(view))
        self._inbox.display = bool(view.inbox)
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
        if isinstance(agent := event.subject, Agent):
            is_named = agent.handle and not agent.host
            self.action_publish(f"@{agent.handle}" if is_named else f"agent:{agent.key}")
        elif isinstance(event.subject, Broadcast) and self._inbox.has_focus:
            self.app.push_screen(dialogs.ReplyForm(_with_state, event.subject), self._published)
        elif isinstance(event.subject, Broadcast | Decision | Claim):
            self.app.push_screen(dialogs.Details(event.subject))

    def action_go(self) -> None:
        panel = self._receipts if self._receipts.has_focus else self._agents
        if isinstance(agent := panel.selected, Agent):
            self._do(lambda state: state.jump(agent.key))

    def action_allow(self) -> None:
        stop = self._decisions.selected
        if not (isinstance(stop, Decision) and self._decisions.has_focus):
            self._tell("Choose a call under Asks and denies first.", is_warning=True)
        elif stop.allow_id is None:
            self._tell("That call cannot be allowed.", is_warning=True)
        else:
            self._confirm(
                dialogs.Confirm(
                    "allow", f"{stop.caller} once", stop.call, f"This passes: {stop.rules}"
                ),
                lambda state: f"{state.allow(stop.allow_id).caller} may make that call once.",
            )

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

        def retract(state: State) -> str:
            was_live = state.retract(broadcast.id)
            return (
                f"Retracted {broadcast.id}." if was_live else f"{broadcast.id} had already ended."
            )

        effect = f"This lifts: {', '.join(broadcast.holds)}" if broadcast.holds else ""
        self._confirm(dialogs.Confirm("retract", broadcast.id, broadcast.message, effect), retract)

    def _confirm(self, question: dialogs.Confirm, job: Callable[[State], str]) -> None:
        self.app.push_screen(question, lambda is_sure: self._do(job) if is_sure else None)

    def _do(self, job: Callable[[State], str]) -> None:
        """Run an action in the background, and then show the line that it returns."""

        async def run() -> None:
            try:
                self._tell(await _with_state(job))
            except AgentStateError as error:
                self._tell(str(error), is_warning=True)

        self.run_worker(run())

    def _tell(self, text: str, *, is_warning: bool = False) -> None:
        """Say what came of an action, until the cursor next moves."""
        self._outcome.update(rows.plain(text))
        self._outcome.set_class(is_warning, "-warning").display = True
        self._outdated.set()
