"""Answering from the screen, through real hook processes that wait beside their prompts."""

import asyncio

import pytest

from agentstate.watch import app
from tests.agents.test_turns import run
from tests.calls.test_answers import ATTENDED, PAY, WHERE, Open
from tests.watch.test_screen import on_a_loop, watching


@pytest.fixture
def ask(terminal, monkeypatch):
    monkeypatch.setattr(app, "GLANCE", 0)
    opened, terminals = [], {}

    def open_prompt(name, tool="Bash", **tool_input):
        if name not in terminals:
            terminals[name] = terminal(session_title=name, env=ATTENDED)
        opened.append(Open(terminals[name], terminals[name].session, tool, tool_input))
        return opened[-1].listening()

    yield open_prompt
    for each in opened:
        each.hook.kill()
        each.hook.communicate()


async def decision(prompt):
    return await asyncio.to_thread(prompt.decision)


@on_a_loop
async def test_yes_and_no_act_on_the_prompt_on_screen_though_rows_move(ask):
    first, second = ask("auth", command="make first"), ask("billing", command="make [b]\x1b[2J")
    async with watching((80, 24)) as viewer:
        await viewer.sees("command: make first")
        await viewer.press("space")
        await viewer.sees(r"command: make [b]\x1b[2J")
        first.terminal.kill()
        third = ask("cart", command="make third")
        await viewer.sees("@cart", without="@auth")
        await viewer.press("y")
        assert (await decision(second))["behavior"] == "allow"
        await viewer.sees("Approved, once, for @billing")
        await viewer.press("space")
        await viewer.sees("command: make third")
        await viewer.press("n", *"Use staging", "enter")
        assert "Use staging" in (await decision(third))["message"]


@on_a_loop
async def test_a_prompt_that_has_only_just_appeared_takes_no_key(ask, monkeypatch, state):
    ask("auth", command="make first")
    monkeypatch.setattr(app, "GLANCE", 600)
    async with watching() as viewer:
        await viewer.sees("command: make first")
        await viewer.press("y")
        await viewer.sees("only just appeared")
    assert len(state.prompts()) == 1


@on_a_loop
async def test_a_dialog_for_a_prompt_that_has_gone_approves_no_other(ask, state):
    first = ask("auth", command="make first")
    async with watching() as viewer:
        await viewer.sees("command: make first")
        await viewer.press("enter")
        await viewer.sees("y approve")
        first.terminal.session.batch()
        second = ask("auth", command="make second")
        await viewer.press("y")
        await viewer.sees("that prompt has gone", "command: make second")
    assert [each.id for each in state.prompts()] == [second.id]


@pytest.mark.parametrize("gap", ["\n", "word " * 14, "x" * 70])
@on_a_loop
async def test_yes_waits_until_every_line_of_a_long_request_has_been_in_view(ask, state, gap):
    prompt = ask("auth", command=f"true{gap * 25}; rm middle;{gap * 25}; echo last")
    async with watching((80, 24)) as viewer:
        await viewer.sees("enter shows all of it")
        await viewer.press("y")
        await viewer.sees("y approve")
        await viewer.press("end")
        await viewer.sees("last")
        await viewer.press("y")
        await viewer.sees("more to read")
        assert len(state.prompts()) == 1
        seen = ""
        while not viewer.pilot.app.screen.query_one("Scroll").was_all_seen:
            await viewer.press("space")
            await viewer.pilot.pause()
            seen += viewer.text
        await viewer.press("y")
        assert (await decision(prompt))["behavior"] == "allow"
    assert gap != "\n" or "rm middle" in seen


@on_a_loop
async def test_a_number_picks_an_option_and_several_parts_get_a_form(ask):
    one = ask("auth", "AskUserQuestion", questions=[PAY])
    two = ask("billing", "AskUserQuestion", questions=[PAY, WHERE])
    async with watching((80, 24)) as viewer:
        await viewer.sees("1 Stripe: Cards")
        await viewer.press("3")
        await viewer.sees("There is no option 3.")
        await viewer.press("2")
        assert (await decision(one))["updatedInput"]["answers"] == {PAY["question"]: "Adyen"}
        await viewer.press("space")
        await viewer.sees("Where?")
        await viewer.press("1", "9", "enter")
        await viewer.sees("there is no option 9")
        await viewer.press("backspace", *"1,US", "enter")
        answers = (await decision(two))["updatedInput"]["answers"]
    assert list(answers.values()) == ["Stripe", "EU, US"]


@on_a_loop
async def test_finished_work_is_shown_diffed_undone_and_dismissed(box, worktree, state):
    agent = box.session(inline=True, cwd=(top := worktree("docs")))
    agent.event("UserPromptSubmit", prompt="Write the notes")
    run(agent, "echo '[red]hello' > notes.md")
    run(agent, "echo old > a; git add a; git -c user.name=t -c user.email=t@t commit -qm 'Add a'")
    agent.stop(last_assistant_message="I wrote [/b] them.\x1b[2J")
    async with watching((80, 24)) as viewer:
        await viewer.sees("needs review", r"I wrote [/b] them.\x1b[2J", "A notes.md", "Bash: echo")
        await viewer.press("d")
        await viewer.sees("Add a", "+old")
        await viewer.press("end")
        await viewer.sees("Not committed:", "+[red]hello")
        await viewer.press("escape", "u")
        await viewer.sees("y undo", "delete")
        await viewer.press("y")
        await viewer.sees("Undone.", without="A notes.md")
        await viewer.press("x")
        await viewer.sees("Dismissed @docs", without="needs review")
        await viewer.press("t", *"Try again", "enter")
        await viewer.sees("Told @docs")
    assert not (top / "notes.md").exists() and "Try again" in agent.prompt()
