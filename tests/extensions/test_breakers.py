import time

import pytest
from freezegun import freeze_time

from agentstate.extensions import breakers

FLAKY = "echo >> runs; test -e mended"


@pytest.fixture
def runs(box):
    path = box.write("runs", "")
    return lambda: len(path.read_text())


@pytest.fixture
def clock(state):
    with freeze_time(ignore=["subprocess"]) as frozen:
        yield frozen


def call(agent, times=1):
    return [agent.tool("Read", file_path="a") for _ in range(times)][-1]


def test_a_breaker_opens_across_processes_and_shows_in_status(box, config, agent, runs):
    config.guard(FLAKY)
    answer = call(agent, 5)
    assert runs() == 3
    assert answer.verdict == "ask" and "after 3 failures in a row" in answer.reason
    (breaker,) = box.json("status")["open_breakers"]
    assert (breaker["name"], breaker["last_error"]) == ("mine", "exited 1")
    assert "mine is paused" in box.cli("status").stdout


def test_it_retries_after_a_pause_that_doubles_and_closes_on_success(box, config, runs, clock):
    config.guard(FLAKY)
    agent = box.session(inline=True)
    call(agent, 3)
    for seconds, expected in ((59, 3), (2, 4), (119, 4)):
        clock.tick(seconds)
        call(agent, 2)
        assert runs() == expected
    box.write("mended", "")
    clock.tick(2)
    assert call(agent, 2).verdict is None and runs() == 6


def test_of_racing_hooks_only_one_makes_the_retry(box, config, agent, runs):
    config.guard(FLAKY)
    call(agent, 3)
    box.sql("UPDATE breakers SET open_until = 1")
    answers = box.race([agent.payload("PreToolUse", tool_name="Read", tool_input={})] * 4)
    assert {answer.verdict for answer in answers} == {"ask"} and runs() == 4


def test_a_success_clears_the_count(box, config, runs):
    config.guard("echo >> runs; test $(wc -l < runs) -eq 3")
    call(box.session(inline=True), 8)
    assert runs() == 6


def test_editing_the_command_closes_its_breaker(box, config):
    config.guard("exit 1")
    agent = box.session(inline=True)
    call(agent, 3)
    box.write(config.path, config.text.replace("exit 1", "exit 0"))
    assert box.json("status")["open_breakers"] == []
    assert call(agent).verdict is None


def test_a_removed_handler_is_not_listed_as_paused(box, config):
    config.guard("exit 1")
    call(box.session(inline=True), 3)
    config.path.unlink()
    assert box.json("status")["open_breakers"] == []


def test_any_other_paused_handler_is_skipped_in_that_project_alone(box, config):
    config.handler("context", "UserPromptSubmit", "cat notes")
    agent = box.session(inline=True)
    answers = [agent.event("UserPromptSubmit").output for _ in range(4)]
    assert "systemMessage" in answers[2] and answers[3] == {}
    other = box.write("../other/notes", "Hello").parent
    assert box.session(inline=True, cwd=other).prompt() == "Hello"


def test_a_rate_limit_holds_across_racing_processes(box, config, agent, runs):
    config.guard("echo >> runs", max_per_minute=2)
    agent.start()
    answers = box.race([agent.payload("PreToolUse", tool_name="Read", tool_input={})] * 5)
    assert (runs(), box.errors()) == (2, [])
    assert sum("max_per_minute of 2" in answer.reason for answer in answers) == 3


def test_a_hook_that_read_the_clock_first_and_wrote_last_is_still_limited(box, state):
    breaker = breakers.Breaker("python", "mine", "", "")
    with box.store() as store:
        assert breakers.admit(store, breaker, 1, 1000.5) is None
        assert "max_per_minute" in breakers.admit(store, breaker, 1, 1000.0)


def test_a_rate_limit_lifts_after_the_minute(box, config, clock):
    config.handler("context", "UserPromptSubmit", "echo Hello", max_per_minute=1)
    agent = box.session(inline=True)
    assert [agent.prompt(), agent.prompt()] == ["Hello", ""]
    clock.tick(60)
    assert agent.prompt() == "Hello"


def test_a_healthy_handler_writes_nothing_and_old_records_are_pruned(box, config, state):
    config.guard("true", name="healthy")
    config.guard("false", name="broken")
    call(box.session(inline=True))
    breakers.prune(state._store, time.time() - 3600)
    assert box.sql("SELECT name FROM breakers") == [("broken",)]
    breakers.prune(state._store, time.time() + 1)
    assert box.sql("SELECT name FROM breakers") == []
