"""What opens over the panels: forms to publish and to reply, a question, and details."""

import time
from collections.abc import Awaitable, Callable
from typing import ClassVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Label, Select, Static

from agentstate.api import SEVERITIES, Broadcast, Claim, Decision, Published, Severity, State
from agentstate.base.errors import AgentStateError
from agentstate.base.text import printable
from agentstate.base.times import iso, until
from agentstate.watch.rows import plain

_LONGEST_BODY = 20_000
_WAKING = (("no", False), ("idle sessions too, which costs tokens", True))

Submit = Callable[[Callable[[State], Published]], Awaitable[Published]]


class _Form(ModalScreen[Published]):
    """It stays open, with what was typed, until the broadcast is stored."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "cancel", "Cancel")]

    def __init__(self, submit: Submit) -> None:
        super().__init__()
        self._submit, self._is_busy = submit, False

    def job(self) -> Callable[[State], Published]:
        """What to do with the fields as they now stand."""
        raise NotImplementedError

    def action_cancel(self) -> None:
        if not self._is_busy:  # A write that is waiting for the lock cannot be called back.
            self.dismiss()

    def on_input_submitted(self) -> None:
        if not self._is_busy:
            self._is_busy = True
            self.query_one("#fault", Static).update("Publishing…")
            self.run_worker(self._send())

    async def _send(self) -> None:
        try:
            self.dismiss(await self._submit(self.job()))
        except AgentStateError as error:
            self.query_one("#fault", Static).update(plain(str(error)))
            self._is_busy = False


class ReplyForm(_Form):
    def __init__(self, submit: Submit, message: Broadcast) -> None:
        super().__init__(submit)
        self._message = message

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = plain(f"Reply to {self._message.speaker}")
            dialog.border_subtitle = "enter send · esc cancel"
            yield Static(Text(printable(self._message.message[:2000]) + "\n"))
            yield Input(compact=True)
            yield Static(id="fault")

    def job(self) -> Callable[[State], Published]:
        words = self.query_one(Input).value
        return lambda state: state.reply(self._message.id, words)


class Publish(_Form):
    def __init__(self, submit: Submit, to: str = "") -> None:
        super().__init__(submit)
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

    def job(self) -> Callable[[State], Published]:
        typed = {field.id: field.value.strip() for field in self.query(Input)}
        chosen = {field.id: field.value for field in self.query(Select)}

        def publish(state: State) -> Published:
            return state.publish(
                typed["message"],
                severity=cast("Severity", chosen["severity"]),
                to=_items(typed["to"]) or None,
                ttl=typed["ttl"] or None,
                hold=_items(typed["hold"]),
                wake=chosen["wake"] is True,
            )

        return publish


def _items(text: str) -> list[str]:
    return [item for part in text.split(",") if (item := part.strip())]


class Confirm(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", "Yes"),
        Binding("n,escape", "dismiss(False)", "No"),
    ]

    def __init__(self, verb: str, what: str, text: str, effect: str) -> None:
        super().__init__()
        self._verb, self._what, self._text, self._effect = verb, what, text, effect

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = plain(f"{self._verb.capitalize()} {self._what}?")
            dialog.border_subtitle = f"y {self._verb} · n cancel"
            yield Static(plain(self._text))
            yield Static(plain(self._effect), id="fault")


class Details(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,enter,q", "dismiss", "Close")]

    def __init__(self, subject: Broadcast | Decision | Claim) -> None:
        super().__init__()
        self._subject = subject

    def compose(self) -> ComposeResult:
        facts, body = _describe(self._subject, time.time())
        text = Text()
        for name, value in facts.items():
            if value:
                text += Text.assemble((f"{name:10}", "dim"), plain(value), "\n")
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_subtitle = "esc close"
            yield Static(text + Text(f"\n{printable(body)}"))


def _describe(
    subject: Broadcast | Decision | Claim, now: float
) -> tuple[dict[str, str | None], str]:
    if isinstance(subject, Decision):
        facts = {"Verdict": subject.verdict, "At": iso(subject.decided_at), "Tool": subject.tool}
        facts |= {"Call": subject.call, "Agent": subject.caller, "In": subject.cwd}
        return {**facts, "Rules": subject.rules}, subject.reason
    if isinstance(subject, Claim):
        facts = {"Id": subject.id, "Pattern": subject.pattern, "Holder": subject.holder_name}
        return {**facts, "Held": until(subject.expires_at, now)}, subject.reason or "No reason."
    body = subject.message
    if len(body) > _LONGEST_BODY:
        body = f"{body[:_LONGEST_BODY]}\n\n(For the rest, run: agentstate show {subject.id})"
    return {
        "Id": subject.id,
        "Severity": subject.severity,
        "From": subject.speaker,
        "To": ", ".join(subject.to),
        "Channel": subject.channel,
        "Holds": ", ".join(subject.holds),
        "Live": subject.life(now),
    }, body
