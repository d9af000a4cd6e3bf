"""What the tools that only read have to say. Each answer is inert text of a bounded size."""

from agentstate.api import Agent, Branch, Broadcast, Clash, label, tree
from agentstate.api.tool_calls import ToolCallState
from agentstate.base.errors import InputError
from agentstate.base.text import count, inert, one_line
from agentstate.base.times import span

MAX_LINES = 50
PAGE_CHARACTERS = 16_000
_EXCERPT_BYTES = 80
_LINE_LENGTH = 600


def inbox(state: ToolCallState, now: float) -> str:
    """Unread entries are counted, not quoted.

    The hook that follows this very call delivers them, and can prove that it did. Quoting them
    here would make a second copy, and consuming them here would lose them if the result is dropped.
    """
    unread, earlier = state.own_messages()
    if not unread:
        news = "No unread messages. New ones reach you by themselves, so there is no need to poll."
    elif state.is_delivering:
        news = f"{count(unread, 'unread message follows', 'unread messages follow')} this result."
    else:
        news = f"{unread} unread, but the user has turned delivery off."
    lines = [_inbox_line(*each, now) for each in earlier]
    return "\n".join((news, *_section("Earlier messages that still apply:", lines)))


def _inbox_line(broadcast: Broadcast, state: str, token: str | None, now: float) -> str:
    if state in ("pending", "lost"):
        remark = " (never delivered: read it with show)"
    elif broadcast.persistent and state != "acked" and token:
        remark = f" (to acknowledge: token {token})"
    else:
        remark = ""
    return f"{_heading(broadcast, now)}: {one_line(broadcast.message, _EXCERPT_BYTES)}{remark}"


def show(broadcast: Broadcast, offset: int, now: float) -> str:
    text = inert(broadcast.message)
    if not 0 <= offset < len(text):
        raise InputError(f"the message has {len(text)} characters: use an offset below that")
    lines = [one_line(_heading(broadcast, now), _LINE_LENGTH) + ":"]
    lines.append(text[offset : (stop := offset + PAGE_CHARACTERS)])
    if stop < len(text):
        lines.append(f"(Cut at {stop} of {len(text)} characters. For more, use offset={stop}.)")
    if broadcast.holds and broadcast.is_live(now):
        lines.append(f"(It holds: {one_line(', '.join(broadcast.holds), 2000)})")
    return "\n".join(lines)


def _heading(broadcast: Broadcast, now: float) -> str:
    sender = broadcast.speaker
    life = broadcast.life(now) if broadcast.is_live(now) else "no longer in force"
    return f"{broadcast.id}, {broadcast.severity} from {sender}, {life}"


def who(state: ToolCallState, everywhere: bool, now: float) -> str:
    running, caller, directory = state.agents(), state.caller, state.directory
    listed = [each for each in running if everywhere or not caller or _are_near(each, caller)]
    lines = []
    for project, members in tree.by_project(listed).items():
        lines.append(f"In {project}:")
        for depth, agent in members:
            is_caller = caller is not None and agent.key == caller.key
            lines.append("  " * (depth + 1) + _describe(agent, is_caller, now))
    report = _section("Running agents:", lines) or ["No agent is running."]
    if elsewhere := len(running) - len(listed):
        report.append(f"{elsewhere} more in other projects: set everywhere=true to see them.")
    keys = {None, *(agent.key for agent in listed)}
    claims = state.claims()
    relevant = [each for each in claims if each.holder in keys or each.base.startswith(directory)]
    report += _section("Claims:", [state.describe_claim(claim) for claim in relevant])
    return "\n".join(report)


def _describe(agent: Agent, is_caller: bool, now: float) -> str:
    address = label(agent) if agent.handle else f"agent:{agent.key}"
    facts = (
        label(agent) + tree.remark(agent),
        "this is you" if is_caller else f"address {address}" if address != label(agent) else "",
        f"{tree.state(agent)} for {span(now - tree.since(agent))}",
        agent.branch and f"on {agent.branch}",
        agent.worktree != agent.project and agent.worktree and f"in {agent.worktree}",
        agent.model,
        agent.task and f'task "{agent.task}"',
        agent.doing and f"doing {agent.doing}",
    )
    return ", ".join(fact for fact in facts if fact)


def branches(rows: list[Branch]) -> str:
    lines = []
    for row in rows:
        agents = " ".join(f"@{handle}" for handle in row.agents)
        facts = f"{row.ahead} ahead, {row.behind} behind, {row.uncommitted} uncommitted"
        here = f"{agents} {row.state}" if agents else "no agent"
        lines.append(f"{row.name} ({here}): {facts}; merges: {row.merges}")
    return "\n".join(_section("Branches:", lines)) or "There is no git checkout with a commit here."


def clashes(found: list[Clash]) -> str:
    text = inert("\n\n".join(map(str, found))) or "They merge cleanly."
    cut = "\n(Cut here. For the rest, run `agentstate branches --show A B`.)"
    return text[:PAGE_CHARACTERS] + cut * (len(text) > PAGE_CHARACTERS)


def _are_near(one: Agent, other: Agent) -> bool:
    same_remote = one.repository is not None and one.repository == other.repository
    return same_remote or (one.project, one.host) == (other.project, other.host)


def _section(heading: str, lines: list[str]) -> list[str]:
    shown = [inert(line).replace("\n", " ")[:_LINE_LENGTH] for line in lines[:MAX_LINES]]
    more = [f"And {len(lines) - MAX_LINES} more."] if len(lines) > MAX_LINES else []
    return [heading, *shown, *more] if lines else []
