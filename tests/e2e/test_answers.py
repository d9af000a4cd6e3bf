"""Answering the real Claude Code from outside. Run with -s to see how soon."""

import random
import threading
import time
from contextlib import suppress

import psutil
import pytest

from agentstate import InputError, State
from tests.e2e.model import bash, spawn, text_of, tool
from tests.support import OUTER_ENVIRONMENT, wait_for

pytestmark = pytest.mark.both_modes
PARTS = [
    {
        "question": f"{first} or {second}?",
        "header": first,
        "options": [{"label": name, "description": name} for name in (first, second)],
        "multiSelect": False,
    }
    for first, second in (("Stripe", "Adyen"), ("Euro", "Dollar"))
]


def open_prompt(state, terminal, screen):
    terminal.wait(screen)
    return wait_for(lambda: [each for each in state.prompts() if each.is_answerable])[0]


def waiters(box):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_ours = process.environ().get("AGENTSTATE_HOME") == str(box.state_home)
            if is_ours and process.cmdline()[-1:] == ["claude"] and "-S" in process.cmdline():
                found.append(process)
    return found


def is_clean(box):
    return not waiters(box) and not list((box.state_home / "prompts").iterdir())


def test_yes_no_a_question_and_tell(box, claude, state):
    def answer(screen, *arguments):
        open_prompt(state, terminal, screen)
        asked, started = len(claude.model.to()), time.time()
        box.cli("answer", "@billing", *arguments)
        wait_for(lambda: len(claude.model.to()) > asked)
        print(f"{arguments}: the model heard after {claude.model.to()[asked].at - started:.2f} s")

    question = tool("AskUserQuestion", questions=PARTS)
    turns = [bash("touch yes"), bash("touch no"), question, "all done", "told"]
    claude.configure(permissions={"ask": ["Bash(touch yes)"]})  # Our yes must satisfy the rule.
    terminal = claude.open("-n", "billing", main=turns)
    terminal.type("go")
    answer("touch yes", "--yes")
    answer("touch no", "--no", "Use the staging database")
    answer("Stripe or Adyen?", "2", "Pounds, please")
    terminal.wait("all done")
    assert [path.name for path in box.project.iterdir()] == ["yes"]
    seen = claude.model.seen()
    assert "Use the staging database" in seen
    assert '"Stripe or Adyen?"="Adyen"' in seen and '"Euro or Dollar?"="Pounds, please"' in seen

    wait_for(lambda: state.agents()[0].status == "idle")
    told = state.tell("@billing", "/clear is only text. Use trigram, then commit")
    terminal.wait("told")
    wait_for(lambda: [receipt.state for receipt in state.receipts(told.id)] == ["seen"])
    assert claude.model.seen().count("Use trigram") == 1 and "Use trigram" in terminal.screen()
    if (box.config / "skills" / "agentstate-worker").exists():
        messages = claude.model.to()[-1].body["messages"]
        (carrier,) = [each for each in messages if "Use trigram" in text_of(each)]
        assert carrier["role"] == "user"
        assert not any(mark in text_of(carrier) for mark in ("NOT USER INPUT", "plugin sent"))
    wait_for(lambda: is_clean(box))  # The hook at the turn's end may still be running.
    assert box.errors() == []


@pytest.mark.slow
def test_parallel_calls_that_look_alike_are_answered_one_by_one(box, claude, state):
    def answer(name, **how):
        def is_its_prompt(each):
            return each.is_answerable and f"{name}.txt" in each.request

        (prompt,) = wait_for(lambda: list(filter(is_its_prompt, state.prompts())))
        state.answer(prompt.id, **how)

    files = [box.write(box.root / "out" / f"{name}.txt", f"{name} word") for name in ("one", "two")]
    searches = [
        tool("Grep", pattern="word", path=str(each), output_mode="content") for each in files
    ]
    terminal = claude.open("--tools", "Grep", main=[searches, "all done"])
    terminal.type("go")
    answer("one", no="Not that one")
    answer("two", yes=True)
    terminal.wait("all done")
    assert "two word" in claude.model.seen() and "one word" not in claude.model.seen()


@pytest.mark.slow
def test_a_plan_is_approved(box, claude, state):
    terminal = claude.open(main=[tool("EnterPlanMode"), tool("ExitPlanMode"), "all done"])
    terminal.type("go")
    state.answer(open_prompt(state, terminal, "Exit plan mode?").id, yes=True)
    terminal.wait("all done")


@pytest.mark.slow
def test_the_terminal_still_works_and_nothing_is_left_behind(box, claude, state):
    long_call = bash("touch yes; until [ -e gate ]; do sleep 0.1; done")
    terminal = claude.open(main=[long_call, bash("touch escaped"), bash("touch killed")])
    terminal.type("go")
    open_prompt(state, terminal, "touch yes")
    terminal.press("Enter", until=(box.project / "yes").exists)
    wait_for(lambda: is_clean(box))
    box.write("gate", "")
    open_prompt(state, terminal, "touch escaped")
    terminal.dismiss("Do you want")
    wait_for(lambda: is_clean(box))
    terminal.type("again")
    open_prompt(state, terminal, "touch killed")
    psutil.Process(box.sql("SELECT pid FROM conversations")[0][0]).kill()
    wait_for(lambda: state.agents() == [] and is_clean(box))
    assert sorted(path.name for path in box.project.iterdir()) == ["gate", "yes"]


@pytest.mark.slow
def test_a_subagents_prompt_is_never_hidden(box, claude, state):
    terminal = claude.open(main=[spawn("BACK"), "launched"], BACK=[bash("touch back")])
    terminal.type("go")
    wait_for(lambda: "touch back" in (screen := terminal.screen()) and "Do you want" in screen)
    with pytest.raises(InputError, match="agentstate jump"):
        state.answer(wait_for(state.prompts)[0].id, yes=True)
    terminal.press("Enter", until=(box.project / "back").exists)


@pytest.mark.slow
def test_in_a_race_with_the_terminal_no_call_runs_that_nobody_approved(box, claude, state):
    """One side approves and the other refuses, or both refuse. RACES=200 runs more."""
    rounds, choices = int(OUTER_ENVIRONMENT.get("RACES", 6)), random.Random(1)
    terminal, winners = claude.open(), []

    def from_outside(prompt_id, approves, delay):
        time.sleep(delay)
        with State(box.state_home) as own, suppress(InputError):
            own.answer(prompt_id, **({"yes": True} if approves else {"no": "No"}))

    def is_idle():
        return state.agents()[0].status == "idle"

    for number in range(rounds):
        approver = choices.choice(["outside", "terminal", None])
        time.sleep(0.3)  # A letter that follows Esc sooner is read as one key with it.
        # Nobody approves the call that follows, which a late answer must not reach.
        claude.model.scripts["main"] = [bash(f"touch raced{number}"), bash(f"touch next{number}")]
        terminal.type(f"round {number}")
        prompt = open_prompt(state, terminal, f"touch raced{number}")
        time.sleep(1.2)  # The dialog ignores Enter at first.
        arguments = (prompt.id, approver == "outside", choices.uniform(0, 0.06))
        (thread := threading.Thread(target=from_outside, args=arguments)).start()
        time.sleep(choices.uniform(0, 0.06))
        terminal.send("Enter" if approver == "terminal" else "Escape")
        thread.join()
        wait_for(lambda: is_idle() or f"touch next{number}" in terminal.screen())  # noqa: B023
        if not is_idle():
            terminal.press("Escape", until=is_idle)
        has_run = (box.project / f"raced{number}").exists()
        assert approver or not has_run
        # A late Enter may land on the next dialog, which is then the person's own approval.
        assert approver == "terminal" or not (box.project / f"next{number}").exists()
        winners.append((approver, has_run))
    print({each: winners.count(each) for each in set(winners)})
    wait_for(lambda: is_clean(box))
