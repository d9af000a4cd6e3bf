"""What the keys do. Each acts on what was on the screen when it was pressed."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen

from agentstate.api import Agent, Broadcast, Decision, Prompt, State, label, tree
from agentstate.base.errors import AgentStateError, InputError
from agentstate.base.text import count
from agentstate.watch import pages, rows
from agentstate.watch.board import Board
from agentstate.watch.dialogs import Pager, Publish, Words
from agentstate.watch.source import once
from agentstate.watch.text import AMBER, BLUE, block, from_home, patch

INTERVAL = 1.0
GLANCE = 0.4
"""Seconds for which a prompt must have been on screen. A quicker key was meant for another."""
_KEYS = {
    "space": ("next", "Go to the next agent that needs you"),
    "enter": ("open", "Show the line in full, or answer it in your own words"),
    "y": ("yes", "Approve the request, once"),
    "n": ("no", "Refuse it, with a reason"),
    "t": ("tell", "Tell the agent something"),
    "d": ("diff", "Show its uncommitted changes, and its latest turn's commits"),
    "u": ("undo", "Take its uncommitted changes out"),
    "x": ("dismiss_need", "Dismiss its need for a reply or a review"),
    "g": ("go", "Go to its tmux pane"),
    "a": ("allow", "Allow a denied call, once"),
    "p": ("publish", "Publish a broadcast"),
    "r": ("retract", "Retract a broadcast"),
    "b": ("everything", "Show or hide what has been read, and earlier stops"),
    "tab": ("app.focus_next", "Change list"),
    "?": ("help", "Show these keys"),
    "q": ("app.quit", "Quit"),
}
_BEFORE_A_DIALOG = 12
"""How many lines of what is being answered a form repeats."""


class Watch(App[None]):
    TITLE = "agentstate watch"
    CSS_PATH = "watch.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, interval: float = INTERVAL) -> None:
        super().__init__()
        self.theme = "tokyo-night"
        self.animation_level = "none"  # Lines that fly past must not count as read.
        self.fleet = Fleet(interval)

    def get_default_screen(self) -> Screen[None]:
        return self.fleet


class Fleet(Board):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, action) for key, (action, _) in _KEYS.items()),
        *(Binding(str(number), f"pick({number})") for number in range(1, 10)),
        Binding("ctrl+c", "app.quit"),
    ]

    _passed: frozenset[tuple[str, tuple[int, float]]] = frozenset()

    def hints(self) -> Text:
        subject, prompt = self.selected, self.pane.page.prompt
        if prompt and prompt.is_answerable:
            own = ["1-9 pick", "enter answer", "n no"] if prompt.questions else ["y yes", "n no"]
            own += ("t tell", "g go")
        elif isinstance(subject, Agent):
            is_over = subject.needs and not subject.is_blocked
            own = ["t tell", "d diff", "u undo", *(["x dismiss"] if is_over else []), "g go"]
        elif isinstance(subject, Broadcast):
            own = ["enter reply" if "operator" in subject.to else "enter open", "r retract"]
        else:
            own = ["enter open", "a allow"] if isinstance(subject, Decision) else ["p publish"]
        pairs = (hint.split(" ") for hint in (*own, "space next", "? keys", "q quit"))
        return Text("  ").join(
            Text.assemble((key, f"bold {BLUE}"), " ", does) for key, does in pairs
        )

    def action_help(self) -> None:
        keys = {"1-9": "Pick an option"} | {key: does for key, (_, does) in _KEYS.items()}
        lines = [Text.assemble((f"{key:7}", f"bold {BLUE}"), does) for key, does in keys.items()]
        self.app.push_screen(Pager("Keys", lines))

    def action_next(self) -> None:
        """The most urgent need that has not been passed over, and then round again."""
        waiting = tree.waiting(self.view.snapshot.agents) if self.view else []
        if isinstance(here := self.selected, Agent):
            self._passed |= {(here.key, here.urgency)}
        ahead = [each for each in waiting if (each.key, each.urgency) not in self._passed]
        if not ahead:
            self._passed = frozenset()
        if target := next(iter(ahead or waiting), None):
            self.set_focus(self.agents)
            self.agents.select(target.key)
        else:
            self.tell("No agent needs you.")

    def action_everything(self) -> None:
        self.shows_everything = not self.shows_everything
        self.redraw()
        self.set_focus(self.others if self.shows_everything else self.agents)

    def action_open(self) -> None:
        subject, page = self.selected, self.pane.page
        if page.prompt and page.prompt.is_answerable:
            (self._answer if page.prompt.questions else self._read_request)(page.prompt)
        elif isinstance(subject, Agent) and subject.needs in ("reply", "review"):
            self._tell_agent(subject, page.body)
        elif isinstance(subject, Agent) and self.pane.shows_whole_body and not page.prompt:
            is_named = subject.handle and not subject.host
            self.action_publish(f"@{subject.handle}" if is_named else f"agent:{subject.key}")
        elif isinstance(subject, Broadcast) and "operator" in subject.to:

            def reply(state: State, typed: list[str]) -> str:
                return f"Published {state.reply(subject.id, typed[0]).id}."

            self._open(Words(f"Reply to {subject.speaker}", [page.body], reply))
        elif subject:
            self.app.push_screen(Pager(page.title, [*page.body, Text(), *page.aside]))

    def action_yes(self) -> None:
        if prompt := self._prompt_on_screen():
            if prompt.questions:
                self.tell("That is a question: press its number, or enter.", is_warning=True)
            elif self.pane.shows_whole_body:
                self._approve(prompt)
            else:
                self._read_request(prompt)

    def action_no(self) -> None:
        if prompt := self._prompt_on_screen():
            self._refuse(prompt)

    def action_pick(self, number: int) -> None:
        if not (prompt := self._prompt_on_screen()):
            return
        first, *more = prompt.questions or [None]
        if first is None or number > len(first.options):
            self.tell(f"There is no option {number}.", is_warning=True)
        elif more or first.takes_several or not self.pane.shows_whole_body:
            self._answer(prompt, first.options[number - 1])
        else:
            self._do(lambda state: _answered(state, prompt, [first.options[number - 1]]))

    def _prompt_on_screen(self) -> Prompt | None:
        if (prompt := self.pane.page.prompt) is None:
            self.tell("No prompt is selected. space goes to whoever needs you.", is_warning=True)
        elif time.monotonic() - self.pane.prompt_since < GLANCE or self._has_left(prompt):
            self.tell("That prompt has only just appeared, so nothing was sent.", is_warning=True)
        elif not prompt.is_answerable:
            self.tell("Only its own terminal can answer that: g goes there.", is_warning=True)
        else:
            return prompt
        return None

    def _has_left(self, prompt: Prompt) -> bool:
        """Whether the cursor has moved on, and the pane has yet to follow."""
        return getattr(self.selected, "key", None) != prompt.agent.key

    def _read_request(self, prompt: Prompt) -> None:
        def act(is_approved: bool | None) -> None:
            if is_approved is not None:
                (self._approve if is_approved else self._refuse)(prompt)

        title = f"{label(prompt.agent)} needs approval"
        self.app.push_screen(Pager(title, pages.request(prompt), "approve", "refuse"), act)

    def _approve(self, prompt: Prompt) -> None:
        def approve(state: State) -> str:
            state.answer(prompt.id, yes=True)
            return f"Approved, once, for {label(prompt.agent)}: {prompt.summary}"

        self._do(approve)

    def _refuse(self, prompt: Prompt) -> None:
        def refuse(state: State, typed: list[str]) -> str:
            state.answer(prompt.id, no=typed[0])
            return f"Refused for {label(prompt.agent)}: {prompt.summary}"

        lines = [*block(prompt.summary, "bold"), Text("Why? The agent reads this.", "dim")]
        self._open(Words(f"Refuse {label(prompt.agent)}", [lines], refuse))

    def _answer(self, prompt: Prompt, first: str = "") -> None:
        def answer(state: State, typed: list[str]) -> str:
            return _answered(state, prompt, typed)

        parts = [pages.question(each) for each in prompt.questions]
        self._open(Words(f"Answer {label(prompt.agent)}: a number, or words", parts, answer, first))

    def action_tell(self) -> None:
        if agent := self._agent():
            self._tell_agent(agent, self.pane.page.body[-_BEFORE_A_DIALOG:])

    def _tell_agent(self, agent: Agent, lines: list[Text]) -> None:
        def tell(state: State, typed: list[str]) -> str:
            sent = state.tell(agent.key, typed[0])
            (reader, *_) = (receipt.agent for receipt in state.receipts(sent.id))
            return f"Told {label(reader)}, {tree.when_read(reader, state.can_wake(reader))}."

        self._open(Words(f"Tell {label(agent)}", [lines], tell))

    def action_dismiss_need(self) -> None:
        if agent := self._agent():
            self._do(lambda state: f"Dismissed {label(state.dismiss(agent.key))}.")

    def action_go(self) -> None:
        if agent := self._agent():
            self._do(lambda state: state.jump(agent.key))

    def action_diff(self) -> None:
        if agent := self._agent():
            self._attempt(self._show_diff(agent))

    async def _show_diff(self, agent: Agent) -> None:
        diffs = await once(lambda state: state.diff(_session(agent)))
        commits = await once(lambda state: state.committed(_session(agent)))
        patches = [each.patch for each in diffs if each.patch]
        if commits:
            patches = [commits, *([b" ", b"Not committed:", *patches] if patches else [])]
        lines = [line for each in patches for line in patch(each)]
        for path in (path for each in diffs for path in each.uncertain):
            lines += block(f"Left out, since its author is uncertain: {path}", AMBER)
        if lines:
            self.app.push_screen(Pager(f"Changes of {_session(agent)}", lines))
        else:
            self.tell(f"{_session(agent)} has no uncommitted change, and no new commit.")

    def action_undo(self) -> None:
        if agent := self._agent():
            self._attempt(self._offer_undo(agent))

    async def _offer_undo(self, agent: Agent) -> None:
        plan = await once(lambda state: state.plan_undo(_session(agent)))
        if plan.obstacles:
            reasons = "\n".join(f"{path}: {why}" for path, why in plan.obstacles.items())
            self.app.push_screen(Pager("Nothing can be undone", block(reasons)))
            return

        def undo(state: State) -> str:
            copy = state.undo(plan)
            with suppress(AgentStateError):  # No hook follows this change to bring the board on.
                state.branches(everywhere=True)
            return f"Undone. To bring it back: agentstate rescue {copy}"

        files = "\n".join(f"{action:8}{from_home(path)}" for path, action in plan.files.items())
        self._confirm(
            f"Undo what {_session(agent)} changed in {count(len(plan.files), 'file')}?",
            block(files),
            "undo",
            undo,
        )

    def action_allow(self) -> None:
        stop = self.selected
        if isinstance(agent := stop, Agent) and self.view:
            stops = rows.open_stops(self.view.snapshot)
            stop = next((s for s in stops if (s.agent_id or s.session_id) == agent.key), None)
        if not isinstance(stop, Decision):
            self.tell("Choose a denied call first. b lists the earlier ones.", is_warning=True)
        elif stop.allow_id is None:
            self.tell("That call cannot be allowed.", is_warning=True)
        else:
            lines = pages.stopped_call(stop)
            if stop.call.endswith("…") or not stop.call:
                lines.append(
                    Text("Not all of the call is on record: read it in its terminal.", AMBER)
                )
            self._confirm(
                f"Allow {stop.caller} once?",
                lines,
                "allow",
                lambda state: f"{state.allow(stop.allow_id).caller} may make that call once.",
            )

    def action_publish(self, to: str = "") -> None:
        self._open(Publish(to))

    def action_retract(self) -> None:
        """The selected broadcast or, from the list of agents, the first that is live."""
        live = self.view.snapshot.broadcasts if self.view else []
        broadcast = self.selected if self.focused is self.others else next(iter(live), None)
        if not isinstance(broadcast, Broadcast):
            self.tell("Choose a broadcast first. b lists them all.", is_warning=True)
            return

        def retract(state: State) -> str:
            was_live = state.retract(broadcast.id)
            return (
                f"Retracted {broadcast.id}." if was_live else f"{broadcast.id} had already ended."
            )

        lines = block(broadcast.message)[:_BEFORE_A_DIALOG]
        lines += block(f"This lifts: {', '.join(broadcast.holds)}", AMBER) * bool(broadcast.holds)
        self._confirm(f"Retract {broadcast.id}?", lines, "retract", retract)

    def _agent(self) -> Agent | None:
        if isinstance(agent := self.selected, Agent):
            return agent
        self.tell("Choose an agent first.", is_warning=True)
        return None

    def _open(self, form: Words | Publish) -> None:
        self.app.push_screen(form, self.tell)

    def _confirm(
        self, title: str, lines: list[Text], verb: str, job: Callable[[State], str]
    ) -> None:
        def act(is_sure: bool | None) -> None:
            if is_sure:
                self._do(job)

        self.app.push_screen(Pager(title, lines, verb), act)

    def _do(self, job: Callable[[State], str]) -> None:
        self._attempt(once(job))

    @work
    async def _attempt(self, action: Awaitable[str | None]) -> None:
        """Run an action in the background, and then show the line that it returns, or its error."""
        try:
            self.tell(await action)
        except AgentStateError as error:
            self.tell(str(error), is_warning=True)


def _answered(state: State, prompt: Prompt, choices: list[str]) -> str:
    state.answer(prompt.id, *choices)
    return f"Answered {label(prompt.agent)}: {', '.join(choices)}"


def _session(agent: Agent) -> str:
    """Changes belong to a session, with its subagents."""
    if agent.host:
        raise InputError(f"{label(agent)} is on another machine: run this there")
    return f"@{agent.handle or agent.session_handle}"
