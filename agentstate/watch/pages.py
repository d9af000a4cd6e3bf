"""What the detail pane says of the selected line, and `enter` shows in full."""

from dataclasses import dataclass, field

from rich.text import Text

from agentstate.api import (
    Agent,
    Branch,
    Broadcast,
    Change,
    Claim,
    Decision,
    Lock,
    Prompt,
    Question,
    RecentCall,
    label,
    tree,
)
from agentstate.base.text import count
from agentstate.base.times import iso, until
from agentstate.watch.source import View
from agentstate.watch.text import AMBER, BLUE, CYAN, block, cell, from_home, plain, word

_LONGEST_BODY = 20_000
_FILE_MARKS = {"modified": "M", "deleted": "D"}


@dataclass(frozen=True)
class Page:
    title: str = ""
    body: list[Text] = field(default_factory=list)
    """All of this must have been in view before a prompt is approved."""
    aside: list[Text] = field(default_factory=list)
    """One line each, for whatever room is left."""
    prompt: Prompt | None = None
    ends_with_point: bool = False
    """If the body does not fit, its end is shown and not its start."""


def of(subject: object, view: View, prompt: Prompt | None) -> Page:
    now = view.snapshot.taken_at
    match subject:
        case Agent():
            return _agent(subject, view, prompt)
        case Broadcast():
            return _broadcast(subject, view)
        case Decision():
            title = f"{subject.caller} · {subject.verdict} · {iso(subject.decided_at)}"
            return Page(title, stopped_call(subject))
        case Claim():
            held = f"{subject.holder_name} holds {subject.pattern} {until(subject.expires_at, now)}"
            return Page(f"Claim {subject.id}", block(f"{held}\n{subject.reason or ''}"))
        case Lock():
            return Page(f"Lock {subject.name}", block(subject.describe(now)))
        case Branch():
            return Page(subject.name, block(_branch(subject)))
    return Page()


def request(prompt: Prompt) -> list[Text]:
    """All that the person is asked."""
    if prompt.questions:
        lines = [line for each in prompt.questions for line in question(each)]
    else:
        lines = block(f"{prompt.tool}, in {from_home(prompt.cwd)}", "dim")
        lines += block(prompt.request, "bold")
    if prompt.objection:
        lines += block(f"A guard asked: {prompt.objection}", AMBER)
    if not prompt.is_answerable:
        lines.insert(0, Text("Only its own terminal can answer this: g goes there.", AMBER))
    return lines


def question(part: Question) -> list[Text]:
    lines = block(part.text + " (any of these, with commas between)" * part.takes_several, "bold")
    for number, (option, about) in enumerate(zip(part.options, part.descriptions, strict=True), 1):
        first, *rest = block(option + f": {about}" * (about not in ("", option)))
        lines += (Text.assemble((f" {number} ", f"bold {BLUE}"), first), *rest)
    return lines


def stopped_call(stop: Decision) -> list[Text]:
    heading = block(f"{stop.tool}, in {from_home(stop.cwd)}", "dim")
    return [*heading, *block(stop.call, "bold"), *block(f"{stop.rules}: {stop.reason}", AMBER)]


def _agent(agent: Agent, view: View, prompt: Prompt | None) -> Page:
    ports = " ".join(f":{port}" for port in view.ports(agent.key, agent.handle))
    facts = (label(agent) + tree.remark(agent), tree.state(agent), agent.branch, ports)
    title, aside = " · ".join(filter(None, facts)), _aside(agent, view)
    if prompt:
        return Page(title, request(prompt), aside, prompt)
    body = []
    if agent.status == "idle" and agent.said:
        body = [line for line in block(agent.said) if line.plain.strip()]
    elif agent.doing:
        body = block(agent.doing)
    if agent.is_blocked:
        body.append(Text("g goes to its terminal.", AMBER))
    if agent.stopped_by:
        body += block(f"It stopped at {agent.stopped_by}.", BLUE)
    return Page(title, body, aside, ends_with_point=True)


def _aside(agent: Agent, view: View) -> list[Text]:
    """The most telling first, since a small pane shows only the first few."""
    sections = {"Task": [plain(agent.task)] if agent.task else []}
    if not agent.host and (branch := view.branches.get(agent.worktree or "")):
        sections["Branch"] = [plain(_branch(branch))]
    if view.details and view.details.agent.key == agent.key:
        sections["Files"] = _files(view.details.changes)
        sections["Calls"] = [_call(each) for each in reversed(view.details.calls)]
    return [
        cell(Text("" if place else name, CYAN), 7) + line
        for name, lines in sections.items()
        for place, line in enumerate(lines)
    ]


def _files(changes: list[Change]) -> list[Text]:
    """As few lines as will do, so that the calls below them stay in view."""
    names = [
        f"{_FILE_MARKS.get(each.status, 'A')} {each.path.removeprefix(each.checkout + '/')}"
        for each in changes[:9]
    ]
    lines = [plain(", ".join(names[start : start + 3])) for start in range(0, len(names), 3)]
    more = len(changes) - len(names)
    return [*lines, Text(f"and {more} more", "dim")] if more else lines


def _call(call: RecentCall) -> Text:
    state = "running" if call.state == "judged" else call.state
    return cell(word(state), max(len(state) + 1, 8)) + plain(call.summary)


def _branch(branch: Branch) -> str:
    counts = f"{branch.ahead} ahead, {branch.behind} behind"
    merges = "merges cleanly" if branch.merges == "cleanly" else branch.merges
    return f"{merges}; {counts}, {count(branch.uncommitted, 'file')} uncommitted"


def _broadcast(message: Broadcast, view: View) -> Page:
    snapshot, body = view.snapshot, message.message
    if len(body) > _LONGEST_BODY:
        body = f"{body[:_LONGEST_BODY]}\n\n(For the rest, run: agentstate show {message.id})"
    holds = f", holding {', '.join(message.holds)}" if message.holds else ""
    aside = [plain(f"To {', '.join(message.to)}{holds}, {message.life(snapshot.taken_at)}", "dim")]
    if snapshot.selected and snapshot.selected.id == message.id:
        aside += (
            cell(word(each.state), 8) + plain(label(each.agent)) for each in snapshot.receipts
        )
    return Page(f"{message.id} · {message.severity} · from {message.speaker}", block(body), aside)
