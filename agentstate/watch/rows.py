"""What each panel's lines look like. Others' words enter only through `plain`."""

import os
from collections import Counter
from functools import partial

from rich.text import Text

from agentstate.api import (
    Agent,
    Broadcast,
    Claim,
    Decision,
    Reach,
    Receipt,
    Snapshot,
    label,
    short_label,
    tree,
)
from agentstate.base.text import count, printable
from agentstate.base.times import span
from agentstate.watch.panel import Row

_RED, _AMBER, _GREEN, _BLUE = "#f7768e", "#e0af68", "#9ece6a", "#7aa2f7"
_STYLES = {
    **dict.fromkeys(("nuclear", "critical", "lost", "deny", "API error"), f"bold {_RED}"),
    **dict.fromkeys(
        ("alert", "warning", "pending", "ask", "needs approval", "has a question"), _AMBER
    ),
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
    statuses = Counter("waiting" if agent.needs else agent.status for agent in snapshot.agents)
    needy = (
        f"{count(statuses['waiting'], 'needs you', 'need you')} · " if statuses["waiting"] else ""
    )
    facts = [f"{statuses['working']} working", f"{statuses['idle']} idle"]
    if holding := sum(bool(broadcast.holds) for broadcast in snapshot.broadcasts):
        facts.append(count(holding, "hold"))
    if snapshot.claims:
        facts.append(count(len(snapshot.claims), "claim"))
    return Text.assemble(
        ("agentstate", f"bold {_BLUE}"), "  ", (needy, f"bold {_AMBER}"), " · ".join(facts)
    )


def agents(snapshot: Snapshot) -> list[Row]:
    """A heading for each project, if there are several."""
    projects, rows = tree.by_project(snapshot.agents), []
    names = (
        2 * depth + len(short_label(agent)) for each in projects.values() for depth, agent in each
    )
    branches = (len(agent.branch or "") for agent in snapshot.agents)
    longest = max(names, default=0), max(branches, default=0)
    for project, members in projects.items():
        if len(projects) > 1:
            rows.append(Row(("project", project), None, partial(_project, project)))
        for depth, agent in members:
            draw = partial(_agent, snapshot, agent, depth, longest)
            rows.append(Row(agent.key, agent, draw))
    return rows


def inbox(snapshot: Snapshot) -> list[Row]:
    """The latest first."""
    draw = partial(_message, snapshot.taken_at)
    return [Row(each.id, each, partial(draw, each)) for each in reversed(snapshot.inbox)]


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
    holders = {agent.key: agent for agent in snapshot.agents}
    draw = partial(_claim, snapshot.taken_at)
    return [Row(c.id, c, partial(draw, c, holders.get(c.holder or ""))) for c in snapshot.claims]


def _project(path: str, width: int) -> Text:
    name = plain(_from_home(path), "bold")
    return name if len(name) <= width else Text("…") + name[1 - width :]


def _agent(
    snapshot: Snapshot, agent: Agent, depth: int, longest: tuple[int, int], width: int
) -> Text:
    """The columns of `agentstate agents`. `longest` is of all names, and of all branches."""
    state, unread = tree.state(agent), snapshot.unread.get(agent.key)
    dot = Text("○ " if state == "idle" else "● ", _STYLES.get(state, "dim"))
    name = plain((short_label if depth else label)(agent), "bold" if agent.needs else "")
    if remark := tree.remark(agent):
        name += Text(" ") + plain(remark, "dim")
    columns = [
        _cell(
            Text("  " * min(depth, 6)) + dot + name,
            min(max(longest[0] + 2, 18), width // 4 + 3),
        ),
        _cell(plain("" if depth else agent.branch or "", _BLUE), min(longest[1], width // 6)),
        _cell(_word(state), 14),
        _cell(Text(span(snapshot.taken_at - tree.since(agent)), "dim"), 3, right=True),
    ]
    if agent.needs and width < _MEDIUM:
        unread = None  # What it is waiting for matters more.
    news = [Text(f"{unread} {'unread' if width >= _WIDE else 'new'}", _AMBER)] if unread else []
    start = Text("  ").join(columns) + "  "
    doing = plain(tree.activity(agent), "" if agent.doing else "dim")
    return start + _line(width - start.cell_len, doing, *news)


def _message(now: float, message: Broadcast, width: int) -> Text:
    said = plain(message.speaker, "bold") + "  " + plain(message.message)
    return _line(width, said, _cell(Text(span(now - message.created_at), "dim"), 3, right=True))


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
        sender = broadcast.speaker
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
    """Who was stopped always shows, since `a` lets that agent through."""
    tool = "" if decision.tool == "Bash" else decision.tool
    call = plain(f"{tool} {_from_home(decision.call)}")
    who = plain(decision.caller.split()[-1] if width < _MEDIUM else decision.caller, "bold")
    line = (
        _cell(_word(decision.verdict), 5) + _cell(who, min(who.cell_len, width // 3)) + " " + call
    )
    age = _cell(Text(span(now - decision.decided_at), "dim"), 3, right=True)
    return _line(width, line, _cell(plain(decision.rules), min(12, width // 6)), age)


def _claim(now: float, claim: Claim, holder: Agent | None, width: int) -> Text:
    place, name = (holder.worktree, label(holder)) if holder else (None, claim.holder_name)
    pattern = plain(_from_home(claim.shown_from(place) if place else claim.pattern))
    left = _cell(Text(span(claim.expires_at - now), "dim"), 3, right=True)
    return _line(width, pattern, _cell(plain(name, "dim"), min(26, width // 3)), left)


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
    return Text("  ").join((_cell(main, max(left, 6)), *others))
