"""The real screen on a real home, driven by Textual's pilot."""

import asyncio
import functools
import shutil
import sqlite3
import sys
import time
from contextlib import asynccontextmanager, closing

import pytest

from agentstate import State
from agentstate.agents import registry
from agentstate.events import Agent
from agentstate.watch.app import Watch
from tests.support import missing
from tests.support.terminal import Terminal


def on_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run


class Viewer:
    def __init__(self, pilot):
        self.pilot, self.press = pilot, pilot.press

    @property
    def text(self):
        """What is on the screen, top dialog included."""
        screen = self.pilot.app.screen
        return "\n".join(strip.text for strip in screen._compositor.render_strips())

    async def sees(self, *texts, without=None):
        """Wait for all that a test expects, since rows are drawn a frame before a panel grows."""
        deadline = time.monotonic() + 60
        while not all(text in self.text for text in texts) or (without and without in self.text):
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.02)


@asynccontextmanager
async def watching(size=(160, 50)):
    async with Watch(interval=0.1).run_test(size=size) as pilot:
        yield Viewer(pilot)


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
@on_a_loop
async def test_only_what_is_unread_held_or_locked_takes_room_below(box, state, size):
    async with watching(size) as viewer:
        await viewer.sees("No agent is running.", without="Unread")
        main = box.session("11111111-main", inline=True)
        helper = main.subagent("Explore", "a2222222222222222")
        state.publish("Schema v7")
        freeze = state.publish("Deploy freeze", severity="critical", ttl="3h", hold="git push")
        unread = "2 new" if size[0] < 100 else "2 unread"
        await viewer.sees("Deploy freeze", "Schema v7", "0/2", unread, "  ● Explore a2222222")
        await viewer.press("tab")
        helper.batch()
        await viewer.sees(freeze.id, "pending @project", "seen    Explore a2222222 of @project")
        main.prompt()
        await viewer.sees("Deploy freeze", "2/2", without="Schema v7")
        with state.lock("e2e"):
            helper.tool("Bash", command="git push origin")
            await viewer.sees("deny ", "@project git push", "HOLD", "e2e held by")
        main.end()
        await viewer.sees("No agent is running.", "in conflict (1)")
        await viewer.press("b")
        await viewer.sees("Everything else (3)", "Schema v7", "git push origin")


@on_a_loop
async def test_the_selection_stays_on_its_line_and_in_view_when_others_come_before_it(box, state):
    box.session(inline=True)
    state.publish("First")
    second = state.publish("Second")
    async with watching((80, 24)) as viewer:
        await viewer.sees("Second")
        await viewer.press("tab", "down")
        for number in range(10):
            state.publish(f"Urgent {number}", severity="critical")
        await viewer.sees("in conflict (12)", "▌info     Second", second.id)
        await viewer.pilot.click("#others", offset=(5, 1))
        await viewer.sees("▌critical", without=second.id)


@on_a_loop
async def test_the_form_says_when_a_target_may_not_be_what_was_meant(box):
    async with watching((200, 24)) as viewer:
        await viewer.press("p", "x", "tab", "tab", *"worktree:typo", "enter")
        await viewer.sees("there is no directory", without="esc cancel")


@on_a_loop
async def test_the_form_publishes_and_keeps_what_was_typed_after_a_mistake(box, state):
    agent = box.session(inline=True)
    async with watching((80, 24)) as viewer:
        await viewer.press("p", *"quip", "tab", "tab", "tab", "m", "enter")
        await viewer.sees("unknown TTL 'm'", "quip")
        assert state.entries() == []
        await viewer.press("home", "5", "tab", *"rm", "enter")
        await viewer.sees("1 running agent matches", without="esc cancel")
    (entry,) = state.entries()
    assert (entry.message, entry.sender, entry.holds) == ("quip", "the operator", ("rm",))
    assert entry.expires_at - entry.created_at == pytest.approx(300)
    assert "quip" in agent.prompt()


@on_a_loop
async def test_an_outcome_goes_once_it_is_old(state, monkeypatch):
    async with watching() as viewer:
        await viewer.sees("No agent is running.")
        await viewer.press("space")
        await viewer.sees("No agent needs you.")
        monkeypatch.setattr("agentstate.watch.board._OUTCOME_LIFE", 0)
        await viewer.sees(without="No agent needs you.")


@on_a_loop
async def test_opening_an_agent_addresses_the_form_to_it(box, state):
    first, _ = box.session(inline=True), box.session(inline=True)
    async with watching() as viewer:
        await viewer.sees("Agents (2)")
        await viewer.press("enter")
        await viewer.sees("esc cancel")
        await viewer.press("x", "tab", "enter", "up", "enter", "tab", "enter")
        await viewer.sees("Published")
    (entry,) = state.entries()
    assert (entry.to, entry.severity) == ((f"terminal:{first.key}",), "warning")


@on_a_loop
async def test_retracting_asks_first_and_takes_the_entry_that_was_asked_about(state):
    state.publish("Deploy freeze", hold="git push")
    async with watching() as viewer:
        await viewer.sees("Deploy freeze")
        await viewer.press("r", "n", "r")
        await viewer.sees("This lifts: git push")
        urgent = state.publish("Urgent", severity="critical")
        assert len(state.entries()) == 2
        await viewer.press("y")
        await viewer.sees("Retracted", without="Deploy freeze")
    assert [entry.id for entry in state.entries()] == [urgent.id]


@on_a_loop
async def test_markup_and_control_codes_stay_text_everywhere(box, state):
    box.session(inline=True).subagent("[red]x\x1b[2J")
    state.publish("[bold]a[/] [/oops] \x1b[31m\nsecond line")
    shown = r"[bold]a[/] [/oops] \x1b[31m"
    async with watching() as viewer:
        await viewer.sees(shown, "red")
        await viewer.press("tab")
        for key, hint in (("enter", "esc close"), ("r", "y retract")):
            await viewer.press(key)
            await viewer.sees(hint, shown, "second line")
            assert "\x1b" not in viewer.text
            await viewer.press("escape")


@on_a_loop
async def test_it_holds_no_transaction_and_keeps_moving_while_a_write_waits(box, state):
    box.session(inline=True)
    state.publish("First")
    second = state.publish("Second")
    async with watching() as viewer:
        await viewer.sees("Second")
        with closing(sqlite3.connect(box.database, timeout=30, isolation_level=None)) as other:
            assert other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
            other.execute("BEGIN IMMEDIATE")
            await viewer.press("r")
            await viewer.sees("y retract", "│ First")
            await viewer.press("y", "tab", "down")
            await viewer.sees(second.id, "First")
        await viewer.sees("Retracted", without="First")


@on_a_loop
async def test_it_says_when_it_cannot_read_and_recovers(box, state):
    state.publish("Still here", hold="make")
    async with watching() as viewer:
        await viewer.sees("Still here")
        box.sql("ALTER TABLE leases RENAME TO aside")
        await viewer.sees("Not updating", "Still here")
        box.sql("ALTER TABLE aside RENAME TO leases")
        await viewer.sees("0 working", without="Not updating")


@on_a_loop
async def test_it_follows_a_database_that_is_replaced(box):
    box.state.publish("In the old", hold="make")
    async with watching() as viewer:
        await viewer.sees("In the old")
        box.close()
        with State(other := box.home / "other") as there:
            there.publish("In the new", hold="make")
        for leftover in box.state_home.glob("state.db-*"):
            leftover.unlink()
        (other / "state.db").replace(box.database)
        await viewer.sees("In the new", without="In the old")


@on_a_loop
async def test_the_last_of_a_thousand_agents_can_be_reached(box, state):
    with box.store() as store, store.write():
        for number in range(1000):
            agent = Agent(
                f"{number:08}",
                handle=f"agent-{number + 1}",
                running_since=number,
                last_seen_at=time.time(),
            )
            registry.save(store, agent)
    state.publish("To everyone")
    async with watching((80, 24)) as viewer:
        await viewer.sees("Agents (1000)", "0/1000")
        await viewer.press("end")
        await viewer.sees("▌● @agent-1000")


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
@on_a_loop
async def test_those_who_need_you_come_first_and_their_words_stay_text(box, size):
    box.write(".git/HEAD", "ref: refs/heads/[red]x\n")
    for _ in range(11):
        box.session(inline=True).prompt()
    needy = box.session(inline=True)
    needy.event("UserPromptSubmit", prompt="[/b] \x1b[31m", session_title="billing")
    helper = needy.subagent("Plan", "a\x1b[2J")
    async with watching(size) as viewer:
        await viewer.sees("Agents (13)", "· [red]x", without="needs you")
        call = {"tool_name": "Bash", "tool_input": {"command": "make [b]migrate"}}
        needy.event("PreToolUse", tool_use_id="t", **call), needy.event("PermissionRequest", **call)
        await viewer.sees("1 needs you", "needs approval", "Bash: make [b]")
        await viewer.press("space", "g")
        assert "@billing" in viewer.text.splitlines()[2]
        await viewer.sees("tmux")
        await viewer.press("down", "enter")
        await viewer.sees("esc cancel", rf"agent:{helper.key[0]}\x1b[2J")
        assert "\x1b" not in viewer.text


@on_a_loop
async def test_a_question_for_the_person_is_shown_and_can_be_answered(box, state):
    agent = box.session(inline=True)
    agent.run("ask", "--to", "operator", "Stripe or Adyen?")
    async with watching() as viewer:
        await viewer.sees("question agent @project Stripe or Adyen?")
        await viewer.press("tab", "enter")
        await viewer.sees("Reply to agent @project")
        await viewer.press(*"Adyen", "enter")
        await viewer.sees("Published", without="question ")
    assert "\nAdyen\n" in agent.batch()


@on_a_loop
async def test_a_stopped_call_can_be_allowed_once(box, state):
    agent = box.session(inline=True)
    state.publish("Freeze", hold="git push")
    assert agent.tool("Bash", command="git push").verdict == "deny"
    async with watching() as viewer:
        await viewer.sees("deny     @project git push")
        await viewer.press("a")
        await viewer.sees("Allow @project once?", "HOLD: Freeze")
        await viewer.press("y")
        await viewer.sees("may make that call once")
    assert [agent.tool("Bash", command="git push").verdict for _ in range(2)] == [None, "deny"]


def test_in_a_real_terminal_it_draws_without_colour_and_quits(box, state):
    if not shutil.which("tmux"):
        missing("tmux is not installed")
    state.publish("Deploy freeze", hold="make")
    terminal = Terminal(box.root / "tmux", {**box.env, "NO_COLOR": "1"}, box.project)
    try:
        script = f'"$0" -m agentstate watch; echo $? > {box.root}/status'
        terminal.start(["sh", "-c", script, sys.executable], 80, 24)
        terminal.wait("info     Deploy freeze")
        status = box.root / "status"
        assert terminal.press("q", until=lambda: status.exists() and status.read_text()) == "0\n"
    finally:
        terminal.close()


def test_without_a_terminal_it_points_to_json(box, state):
    agent = box.session(inline=True)
    state.publish("Deploy freeze")
    agent.prompt()
    assert "watch --json" in box.cli("watch", check=False).stderr
    view = box.json("watch")
    assert view["broadcasts"][0]["receipts"] == {"read": 1, "sent": 0, "total": 1}
    assert view["agents"][0]["session_id"] == agent.session_id


@on_a_loop
async def test_a_row_has_its_sessions_port(machine):
    _, port = machine.agent("billing").serve("web")
    machine.agent("search")
    async with watching((80, 24)) as viewer:
        await viewer.sees("Agents (2)", f":{port}")
        (row,) = (line for line in viewer.text.splitlines()[:4] if f":{port}" in line)
    assert "@billing" in row
