"""A message to a named agent waits until it is read, or else its sender hears."""

import time

import pytest

HOUR = 3600


@pytest.fixture
def idle(box, clock):
    agent = box.session(inline=True, session_title="idle")
    agent.stop()
    return agent


def test_it_outlasts_its_severity_until_read_and_then_has_its_usual_life(state, idle, clock):
    sent = state.publish("Rebase first", to="@idle", severity="critical")
    assert sent.life(time.time()) == "until it is read"
    clock.tick(20 * HOUR)
    told = idle.prompt()
    assert "Rebase first" in told and "until retracted" not in told
    assert state.entry(sent.id).expires_at == pytest.approx(time.time() + 1800, abs=5)
    idle.end()
    assert state.inbox() == []


@pytest.mark.parametrize("options", [{"to": "@idle", "ttl": "1h"}, {"to": "main"}])
def test_a_ttl_or_a_wider_audience_still_lapses(state, idle, clock, options):
    state.publish("Rebase first", **options)
    clock.tick(5 * HOUR)
    assert idle.prompt() == ""


def test_it_waits_for_each_of_several(box, state, idle, clock):
    quick = box.session(inline=True, session_title="quick")
    sent = state.publish("Rebase first", to=["@idle", "@quick"])
    assert "Rebase first" in quick.prompt()
    clock.tick(5 * HOUR)
    state.refresh()
    assert "Rebase first" in idle.prompt()
    state.refresh()
    assert not state.entry(sent.id).awaits_reader and state.inbox() == []


def test_the_operator_hears_once_and_a_resumed_session_still_gets_it(state, idle):
    sent = state.publish("Rebase first", to="@idle")
    idle.end()
    state.refresh()
    (notice,) = state.inbox()
    assert notice.message == f'@idle ended without reading your message {sent.id}: "Rebase first"'
    assert state.latest().id == sent.id
    assert "Rebase first" in idle.start("resume")


def test_an_agent_hears_of_its_own(box, state, idle):
    sender = box.session(inline=True)
    sender.run("broadcast", "--to", "@idle", "Rebase first")
    idle.end()
    assert "@idle ended without reading your message" in sender.prompt()
    assert state.inbox() == []


def test_clearing_is_not_an_end(box, state, idle):
    state.publish("Rebase first", to="@idle")
    idle.end("clear")
    state.refresh()
    successor = box.session(start=False, inline=True)
    assert "Rebase first" in successor.start("clear")
    state.refresh()
    assert state.inbox() == []


def test_repeating_one_that_was_read_does_not_make_it_last_for_ever(state, idle, clock):
    state.publish("Rebase first", to="@idle")
    idle.prompt()
    assert state.publish("Rebase first", to="@idle").duplicate
    state.refresh()
    clock.tick(5 * HOUR)
    assert state.entries() == []
