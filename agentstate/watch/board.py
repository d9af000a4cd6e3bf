"""The screen: what it shows, and how that is kept current. `app` has what the person can do."""

import asyncio
import time
from contextlib import suppress

from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Static

from agentstate.api import Agent, AgentProcess, Branch, Broadcast, Details, Prompt, Snapshot, State
from agentstate.base.errors import AgentStateError, InputError, StoreError
from agentstate.watch import pages, rows
from agentstate.watch.pane import Pane
from agentstate.watch.panel import Panel
from agentstate.watch.source import Lane, View, once, repeat
from agentstate.watch.text import AMBER, plain

_POLLS = 4
"""How often in each interval the database is asked whether it has changed."""
_STALE = 10
"""After this many intervals all is read again, since times pass and messages expire."""
_BUSY_SHARE, _CHORE_SHARE = 0.1, 0.004
"""Shares of a core: for following a database that keeps changing, and for each chore."""
_LISTENER_DELAY = 5.0
"""Seconds within which the hook of a prompt begins to listen for an answer, if it ever does."""
_OUTCOME_LIFE = 30.0
"""Seconds for which an action's outcome stays. Later, it would pass for news."""


class Board(Screen[None]):
    AUTO_FOCUS = "#agents"

    def __init__(self, interval: float) -> None:
        super().__init__()
        self.view: View | None = None
        self.agents = Panel("agents", "No agent is running.")
        self.others = Panel("others", "Nothing is live. p publishes.")
        self.pane = Pane()
        self.shows_everything = False
        self._headline, self._outcome = Static(id="headline"), Static(id="outcome")
        self._told_at = 0.0
        self._hints = Static(id="hints")
        self._interval, self._outdated = interval, asyncio.Event()
        self._branches: dict[str, Branch] = {}
        self._listening: list[AgentProcess] = []
        self._prompts: dict[str, Prompt | None] = {}

    def compose(self) -> ComposeResult:
        yield from (self._headline, self.agents, self.pane, self.others, self._outcome, self._hints)

    def on_mount(self) -> None:
        self.run_worker(self._keep_reading())
        # Killed agents and arrived messages must be noticed, and no hook may be about to do it.
        self.run_worker(repeat(State.refresh, bool, self._interval, 2 * _CHORE_SHARE))
        self.run_worker(repeat(_around, self._note, 3 * self._interval, 2 * _CHORE_SHARE))

    @property
    def selected(self) -> object:
        return (self.others if self.focused is self.others else self.agents).selected

    def hints(self) -> Text:
        """The keys that apply to what is selected."""
        raise NotImplementedError

    def tell(self, text: str | None, *, is_warning: bool = False) -> None:
        """Say what came of an action, for a while or until the cursor next moves."""
        if text:
            self._outcome.update(plain(text, AMBER if is_warning else ""))
            self._outcome.display, self._told_at = True, time.monotonic()
            self._outdated.set()

    def on_panel_moved(self) -> None:
        self._outcome.display = False
        self.redraw()
        self._outdated.set()

    def on_resize(self) -> None:
        self._outdated.set()

    def _note(self, found: tuple[list[Branch], list[AgentProcess]]) -> None:
        branches = {branch.worktree: branch for branch in found[0]}
        listening = [each.replace(memory=0) for each in found[1]]
        if (branches, listening) != (self._branches, self._listening):
            self._branches, self._listening = branches, listening
            self._outdated.set()

    async def _keep_reading(self) -> None:
        lane, revision, read_at = Lane(), None, 0.0
        try:
            while True:
                is_due = self._outdated.is_set() or time.time() - read_at > _STALE * self._interval
                self._outdated.clear()
                try:
                    if (latest := await lane.run(State.revision)) != revision or is_due:
                        await self._read(lane)
                        revision, read_at = latest, time.time()
                except StoreError as error:
                    revision = None
                    _update(self._headline, plain(f"Not updating: {error}", "bold reverse"))
                pause = max(self._interval / _POLLS, min(lane.cost / _BUSY_SHARE, self._interval))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._outdated.wait(), pause)
        finally:
            lane.close()

    async def _read(self, lane: Lane) -> None:
        subject = self.selected

        def read(state: State) -> tuple[Snapshot, Details | None]:
            snapshot = state.snapshot(subject.id if isinstance(subject, Broadcast) else None)
            with suppress(InputError):  # The agent has gone, or another agent runs this screen.
                if isinstance(subject, Agent):
                    return snapshot, state.details(subject.key)
            return snapshot, None

        snapshot, details = await lane.run(read)
        self.view = View(snapshot, details, self._branches, self._listening)
        self.redraw()
        if getattr(self.selected, "key", None) != getattr(subject, "key", None):
            self._outdated.set()

    def redraw(self) -> None:
        if (view := self.view) is None:
            return
        _update(self._headline, rows.headline(view.snapshot))
        self.agents.show(f"Agents ({len(view.snapshot.agents)})", rows.agents(view))
        others = rows.others(view, everything=self.shows_everything)
        title = "Everything else" if self.shows_everything else "Unread, held or in conflict"
        self.others.show(f"{title} ({len(others)})", others)
        self.others.display = bool(others) or self.shows_everything
        if not self.others.display and self.focused is not self.agents:
            self.set_focus(self.agents)
        self.pane.show(pages.of(self.selected, view, self._prompt(view)))
        _update(self._hints, self.hints())
        if time.monotonic() - self._told_at > _OUTCOME_LIFE:
            self._outcome.display = False

    def _prompt(self, view: View) -> Prompt | None:
        """The selected agent's, once it has been fetched from the hook that holds it."""
        agent, details = self.selected, view.details
        if not (isinstance(agent, Agent) and details and details.agent.key == agent.key):
            return None
        if not (agent.is_at_prompt and details.prompt):
            return None
        if details.prompt not in self._prompts:
            self._prompts = {details.prompt: None}
            self.run_worker(self._fetch(details.prompt))
        return self._prompts[details.prompt]

    async def _fetch(self, prompt_id: str) -> None:
        deadline = time.monotonic() + _LISTENER_DELAY
        while prompt_id in self._prompts:
            try:
                (prompt,) = await once(lambda state: state.prompts(prompt_id))
            except AgentStateError:
                return  # It has been answered meanwhile.
            if prompt_id in self._prompts:
                self._prompts[prompt_id] = prompt
                self.redraw()
            if prompt.is_answerable or time.monotonic() > deadline:
                return
            await asyncio.sleep(self._interval / _POLLS)


def _around(state: State) -> tuple[list[Branch], list[AgentProcess]]:
    return state.branches(everywhere=True, stored=True), state.processes(listening=True)


def _update(widget: Static, text: Text) -> None:
    if widget.content != text:
        widget.update(text, layout=False)
