"""What each panel's lines look like. Others' words enter only through `plain`."""

import os
from functools import partial

from rich.text import Text

from agentstate.agents import tree
from agentstate.agents.registry import label
from agentstate.api.guards import Decision
from agentstate.api.status import Reach, Snapshot
from agentstate.base.text import count, printable
from agentstate.base.times import span
from agentstate.broadcasts.messages import Broadcast, speaker
from agentstate.delivery.receipts import Receipt
from agentstate.events import Agent
from agentstate.watch.panel import Row
from agentstate.workspace.claims import Claim

_RED, _AMBER, _GREEN, _BLUE = "#f7768e", "#e0af68", "#9ece6a", "#7aa2f7"
_STYLES = {
    **dict.fromkeys(("nuclear", "critical", "lost", "deny"), f"bold {_RED}"),
    **dict.fromkeys(("alert", "warning", "pending", "ask"), _AMBER),
    **dict.fromkeys(("resolved", "seen", "acked", "working"), _GREEN),
    **dict.fromkeys(("info", "claimed", "sent"), _BLUE),
}
_NARROW, _MEDIUM, _WIDE = 56, 84, 110
"""Widths of a panel, at which its lines gain columns."""
_LONGEST_LINE = 1000


def plain(text: str, style: str = "") -> Text:
    """One line that is shown as it is: no markup is read, and control codes are spelled out."""
    return Text.assemble((" ".join(printable(text[:_LONGEST_LINE]).split()), style))


def headline(snapshot: Snapshot) -> Text:
    working = sum(agent.status == "working" for agent in snapshot.agents)
    facts = [f"{working} working", f"{len(snapshot.agents) - working} idle"]
    if holding := sum(bool(broadcast.holds) for broadcast in snapshot.broadcasts):
        facts.append(count(holding, "hold"))
    if snapshot.claims:
        facts.append(count(len(snapshot.claims), "claim"))
    return Text.assemble(("agentstate", f"bold {_BLUE}"), "  ", " · ".join(facts))


def agents(snapshot: Snapshot) -> list[Row]:
    rows = []
    for project, members in tree.by_project(snapshot.agents).items():
        rows.append(Row(("project", project), None, partial(_project, project)))
        for depth, agent in members:
            unread = snapshot.unread.get(agent.key, 0)
            rows.append(Row(agent.key, agent, partial(_agent, agent, depth, unread)))
    return rows


def broadcasts(snapshot: Snapshot) -> list[Row]:
    now = snapshot.taken_at
    digits = len(str(max((reach.total for reach in snapshot.reach.values()), default=0)))
    draw = partial(_broadcast, digits, now)
    return [
        Row(
            broadcast.id,
            broadcast,
            partial(draw, broadcast, snapshot.reach.get(broadcast.id, Reach())),
        )
        for broadcast in snapshot.broadcasts
    ]


def receipts(snapshot: Snapshot) -> list[Row]:
    return [
        Row(each.agent.key, each.agent, partial(_receipt, each, snapshot.taken_at))
        for each in snapshot.receipts
    ]


def decisions(snapshot: Snapshot) -> list[Row]:
    return [
        Row(each, each, partial(_decision, each, snapshot.taken_at)) for each in snapshot.decisions
    ]


def claims(snapshot: Snapshot) -> list[Row]:
    projects = {agent.key: agent.project for agent in snapshot.agents}
    draw = partial(_claim, snapshot.taken_at)
    return [Row(c.id, c, partial(draw, c, projects.get(c.holder or ""))) for c in snapshot.claims]


def _project(path: str, width: int) -> Text:
    name = plain(_from_home(path), "bold")
    return name if len(name) <= width else Text("…") + name[1 - width :]


def _agent(agent: Agent, depth: int, unread: int, width: int) -> Text:
    dot = Text("● ", _GREEN) if agent.status == "working" else Text("○ ", "dim")
    name = Text("  " * min(depth, 6)) + dot + plain(label(agent))
    if remark := tree.remark(agent):
        name += Text(" ") + plain(remark, "dim")
    if width < _NARROW:  # The dot has to stand for the status.
        return _line(width, name, *([Text(f"{unread} new", _AMBER)] if unread else []))
    news = Text(f"{unread} unread" if unread else "", _AMBER)
    return _line(width, name, _cell(news, 10, right=True), _cell(_word(agent.status), 7))


def _broadcast(digits: int, now: float, broadcast: Broadcast, reach: Reach, width: int) -> Text:
    is_wide = width >= _WIDE
    channel = plain(f"#{broadcast.channel}", "dim") + " " if broadcast.channel else ""
    columns = [
        Text.assemble(_cell(_word(broadcast.severity), 9), channel, plain(broadcast.message))
    ]
    if broadcast.holds:
        holds = plain(f"holds {', '.join(broadcast.holds)}" if is_wide else "holds", _RED)
        columns.append(_cell(holds, min(holds.cell_len, 24)))
    if is_wide:
        sender = speaker(broadcast)
        columns.append(_cell(plain(sender, "dim"), 26))
    left = Text(span(broadcast.expires_at - now) if broadcast.expires_at else "no end", "dim")
    return _line(
        width,
        *columns,
        _cell(left, 6, right=True),
        _bar(reach, 20 if is_wide else 8),
        _cell(Text(f"{reach.read}/{reach.total}"), 2 * digits + 1, right=True),
    )


def _bar(reach: Reach, width: int) -> Text:
    """It is full only when everyone has read it, and empty only when nobody has."""

    def cells(number: int) -> int:
        return max(width * number // reach.total, 1) if number else 0

    read, out = cells(reach.read), cells(reach.read + reach.sent)
    return Text.assemble(
        ("━" * read, _GREEN), ("╍" * (out - read), _BLUE), ("┈" * (width - out), "dim")
    )


def _receipt(receipt: Receipt, now: float, width: int) -> Text:
    name = _cell(_word(receipt.state), 8) + plain(label(receipt.agent))
    if width < _NARROW:
        return _line(width, name)
    when = f"sent {span(now - receipt.sent_at)} ago" if receipt.sent_at else receipt.agent.status
    return _line(width, name, Text(when, "dim"))


def _decision(decision: Decision, now: float, width: int) -> Text:
    call = _cell(_word(decision.verdict), 5) + plain(f"{decision.tool} {_from_home(decision.call)}")
    age = _cell(Text(span(now - decision.decided_at), "dim"), 3, right=True)
    rules = _cell(plain(decision.rules), 12)
    if width < _MEDIUM:
        return _line(width, call, rules, age)
    return _line(width, call, rules, _cell(plain(decision.caller, "dim"), 26), age)


def _claim(now: float, claim: Claim, project: str | None, width: int) -> Text:
    pattern = plain(_from_home(claim.shown_from(project) if project else claim.pattern))
    left = _cell(Text(span(claim.expires_at - now), "dim"), 3, right=True)
    return _line(width, pattern, _cell(plain(claim.holder_name, "dim"), min(26, width // 2)), left)


def _from_home(path: str) -> str:
    home = os.path.join(os.path.expanduser("~"), "")
    return os.path.join("~", path.removeprefix(home)) if path.startswith(home) else path


def _word(word: str) -> Text:
    return Text.assemble((word, _STYLES.get(word, "dim")))


def _cell(text: Text, width: int, *, right: bool = False) -> Text:
    text = Text.assemble(text)
    text.truncate(width, overflow="ellipsis")
    padding = Text(" " * (width - text.cell_len))
    return padding + text if right else text + padding


def _line(width: int, main: Text, *others: Text) -> Text:
    """The main text gets whatever width the others leave."""
    left = width - sum(text.cell_len + 2 for text in others)
    return Text("  ").join((_cell(main, max(left, 12)), *others))
