"""The lines of the two lists: the agents, and whatever else is unread, held or in conflict."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from rich.text import Text

from agentstate.api import (
    Agent,
    Branch,
    Broadcast,
    Claim,
    Decision,
    Lock,
    Reach,
    Snapshot,
    label,
    short_label,
    tree,
)
from agentstate.base.text import count
from agentstate.base.times import HOUR, span
from agentstate.watch.panel import Row
from agentstate.watch.source import View
from agentstate.watch.text import (
    AMBER,
    BLUE,
    GREEN,
    RED,
    STYLES,
    age,
    cell,
    from_home,
    line,
    plain,
    word,
)

_MEDIUM, _WIDE = 96, 110
"""Widths of a list, at which its lines gain columns."""
_KIND = 9
"""The width of the word with which each line of the lower list begins."""


def headline(snapshot: Snapshot) -> Text:
    statuses = Counter("waiting" if agent.needs else agent.status for agent in snapshot.agents)
    needy = (
        f"{count(statuses['waiting'], 'needs you', 'need you')} · " if statuses["waiting"] else ""
    )
    facts = [f"{statuses['working']} working", f"{statuses['idle']} idle"]
    if holding := sum(bool(broadcast.holds) for broadcast in snapshot.broadcasts):
        facts.append(count(holding, "hold"))
    return Text.assemble(
        ("agentstate", f"bold {BLUE}"), "  ", (needy, f"bold {AMBER}"), " · ".join(facts)
    )


def agents(view: View) -> list[Row]:
    """A heading for each project, if there are several."""
    projects, rows = tree.by_project(view.snapshot.agents), []
    members = [member for each in projects.values() for member in each]
    longest = (
        max((2 * depth + len(_name(agent, depth)) for depth, agent in members), default=0),
        max((len(agent.branch or "") for _, agent in members), default=0),
        max((len(_standing(each)[0]) for each in view.branches.values()), default=0),
    )
    for project, listed in projects.items():
        if len(projects) > 1:
            rows.append(Row(("project", project), None, partial(_project, project)))
        for depth, agent in listed:
            rows.append(Row(agent.key, agent, partial(_agent, view, agent, depth, longest)))
    return rows


def others(view: View, *, everything: bool) -> list[Row]:
    """Without `everything`, only what is unread, held, locked or in conflict."""
    snapshot, now = view.snapshot, view.snapshot.taken_at
    rows = [
        Row(each.id, each, partial(_message, now, each))
        for each in reversed(snapshot.inbox)
        if everything or (each.is_live(now) and each.id not in snapshot.answered)
    ]
    for each in snapshot.broadcasts:
        reach = snapshot.reach.get(each.id, Reach())
        if everything or each.holds or reach.read < reach.total:
            rows.append(Row(("sent", each.id), each, partial(_broadcast, now, each, reach)))
    for stop in snapshot.decisions if everything else open_stops(snapshot):
        rows.append(Row((stop.decided_at, stop.caller), stop, partial(_decision, now, stop)))
    rows += (Row(each.id, each, partial(_lock, now, each)) for each in snapshot.locks)
    listed = set()
    for branch in view.branches.values():
        rivals = {each["with"] for each in (*branch.conflicts, *branch.breaks)}
        if branch.agents and any((branch.repository, name) not in listed for name in rivals):
            listed.add((branch.repository, branch.name))  # A pair needs only one line.
            rows.append(Row(branch.worktree, branch, partial(_conflict, branch)))
    holders = {agent.key: agent for agent in snapshot.agents}
    for claim in snapshot.claims:
        holder = holders.get(claim.holder or "")
        rows.append(Row(claim.id, claim, partial(_claim, now, claim, holder)))
    return rows


def open_stops(snapshot: Snapshot) -> Iterator[Decision]:
    """Each running agent's latest denial, while the person might still want to allow it."""
    running = {agent.key for agent in snapshot.agents}
    for each in snapshot.decisions:
        if (key := each.agent_id or each.session_id) in running and each.verdict == "deny":
            running.remove(key)
            is_recent = snapshot.taken_at - each.decided_at < HOUR / 4
            if is_recent and each.allow_id and not each.allowed_until:
                yield each


def _project(path: str, width: int) -> Text:
    name = plain(from_home(path), "bold")
    return name if len(name) <= width else Text("…") + name[1 - width :]


def _name(agent: Agent, depth: int) -> str:
    return (short_label if depth else label)(agent) + tree.remark(agent)


def _agent(view: View, agent: Agent, depth: int, longest: tuple[int, ...], width: int) -> Text:
    """`longest` is of all names, of all branches, and of all their standings."""
    state, unread = tree.state(agent), view.snapshot.unread.get(agent.key)
    dot = Text("●" if agent.needs or agent.status != "idle" else "○", STYLES.get(state, "dim"))
    name = plain(_name(agent, depth), "bold" if agent.needs else "")
    branch = None if depth or agent.host else view.branches.get(agent.worktree or "")
    columns = [
        cell(
            Text.assemble("  " * min(depth, 6), dot, " ", name), min(longest[0] + 2, width // 4 + 2)
        ),
        cell(word(state), 14) + " " + age(view.snapshot.taken_at - tree.since(agent)),
    ]
    if longest[1] and width >= _MEDIUM:
        branch_name = plain("" if depth else agent.branch or "", BLUE)
        columns.append(cell(branch_name, min(longest[1], width // 6)))
    if longest[2]:
        columns.append(cell(Text(*_standing(branch)) if branch else Text(), longest[2]))
    notes = []
    if not depth and (ports := view.ports(agent.key, agent.handle)):
        notes.append(Text(f":{ports[0]}" + "+" * (len(ports) > 1), GREEN))
    if unread and (width >= _MEDIUM or not agent.needs):
        notes.append(Text(f"{unread} {'unread' if width >= _WIDE else 'new'}", AMBER))
    start = Text("  ").join(columns) + "  "
    doing = plain(tree.activity(agent), "" if agent.doing or agent.needs else "dim")
    return start + line(width - start.cell_len, doing, *notes)


def _standing(branch: Branch) -> tuple[str, str]:
    """A branch's line of the board in a few characters, and their style."""
    if branch.conflicts or branch.breaks:
        return "conflict" if branch.conflicts else "breaks", RED
    if branch.operation:
        return branch.operation, AMBER
    counts = {"↑": branch.ahead, "↓": branch.behind, "±": branch.uncommitted}
    shown = " ".join(f"{sign}{number}" for sign, number in counts.items() if number)
    is_squashed = branch.merged and branch.ahead and not branch.uncommitted
    return "merged" if is_squashed else shown, "dim"


def _kind(name: str) -> Text:
    return cell(word(name), _KIND)


def _message(now: float, message: Broadcast, width: int) -> Text:
    said = plain(message.speaker, "bold") + " " + plain(message.message)
    kind = _kind("question" if message.question else "message")
    return line(width, kind + said, age(now - message.created_at))


def _broadcast(now: float, broadcast: Broadcast, reach: Reach, width: int) -> Text:
    is_wide = width >= _WIDE
    channel = plain(f"#{broadcast.channel}", "dim") + " " if broadcast.channel else ""
    columns = [Text.assemble(_kind(broadcast.severity), channel, plain(broadcast.message))]
    if broadcast.holds:
        holds = plain(f"holds {', '.join(broadcast.holds)}", RED)
        columns.append(cell(holds, min(holds.cell_len, width // 4)))
    if is_wide:
        left = f"{span(broadcast.expires_at - now)} left" if broadcast.expires_at else "no end"
        columns += (plain(broadcast.speaker[:26], "dim"), Text(left, "dim"))
    read = cell(Text(f"{reach.read}/{reach.total}"), 2 * len(str(reach.total)) + 1, right=True)
    return line(width, *columns, _bar(reach, 20 if is_wide else 8), read)


def _bar(reach: Reach, width: int) -> Text:
    """It is full only when everyone has read it, and empty only when nobody has."""

    def cells(number: int) -> int:
        return max(width * number // reach.total, 1) if number else 0

    read, out = cells(reach.read), cells(reach.read + reach.sent)
    return Text.assemble(
        ("━" * read, GREEN), ("╍" * (out - read), BLUE), ("┈" * (width - out), "dim")
    )


def _decision(now: float, decision: Decision, width: int) -> Text:
    """Who was stopped always shows, since `a` lets that agent through."""
    tool = "" if decision.tool == "Bash" else decision.tool
    call = plain(f"{tool} {from_home(decision.call)}")
    who = plain(decision.caller.split()[-1] if width < _MEDIUM else decision.caller, "bold")
    start = _kind(decision.verdict) + cell(who, min(who.cell_len, width // 3)) + " " + call
    return line(width, start, plain(decision.rules[:20], "dim"), age(now - decision.decided_at))


def _lock(now: float, lock: Lock, width: int) -> Text:
    verb = "held" if lock.state == "held" else "awaited"
    text = plain(lock.name, "bold") + " " + plain(f"{verb} by {lock.holder} {lock.command}")
    return line(width, _kind("lock") + text, age(now - lock.since))


def _conflict(branch: Branch, width: int) -> Text:
    text = plain(branch.name, "bold") + " " + plain(branch.merges)
    return line(width, _kind(_standing(branch)[0]) + text)


def _claim(now: float, claim: Claim, holder: Agent | None, width: int) -> Text:
    place, name = (holder.worktree, label(holder)) if holder else (None, claim.holder_name)
    pattern = plain(from_home(claim.shown_from(place) if place else claim.pattern))
    left = Text(f"{span(claim.expires_at - now)} left", "dim")
    return line(width, _kind("claim") + pattern, plain(name[:26], "dim"), left)
