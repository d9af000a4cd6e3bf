"""Hooks keep the feed fresh, with no daemon."""

import os
from contextlib import closing

import pytest
from filelock import FileLock

from agentstate.brain.schedule import start_sync
from agentstate.settings import Settings
from tests.brain.support import TOKEN, Server, hang
from tests.support import wait_for


def wait_until_idle(box, feed, condition):
    wait_for(lambda: feed.status() and condition(feed.status()), feed.status)
    with FileLock(box.state_home / "brain.lock", timeout=60):
        pass


def test_the_very_event_after_a_change_carries_it(box, feed):
    path = feed.write("a", "one")
    agent = box.session()
    assert "[a]\none" in agent.everything
    was = path.stat()
    path.write_text("two")
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert "[a]\ntwo" in agent.prompt()
    assert box.errors() == []


def test_a_changed_setting_counts_as_a_change(box, feed, clock):
    feed.write("a", "Wait for confirmation.")
    agent = box.session(inline=True)
    feed.configure(AGENTSTATE_BRAIN_REWRITE="on")
    assert "awaiting input." in agent.prompt()


def test_a_working_agent_hears_of_a_change_through_a_detached_sync(box, feed):
    feed.write("a", "one")
    agent = box.session(inline=True)
    agent.inline = False
    feed.write("a", "two")
    box.sql("UPDATE feed_sources SET attempted_at = 0")
    assert agent.batch() == ""
    wait_until_idle(box, feed, lambda _: feed.messages == ["[a]\ntwo"])
    assert "[a]\ntwo" in agent.batch()


def test_a_source_is_due_after_the_interval_or_half_its_shortest_life(box, feed, clock, started):
    feed.write("a", "Note")
    agent = box.session(inline=True)
    for seconds, total in ((59, 0), (2, 1), (59, 1)):
        clock.tick(seconds)
        agent.batch()
        assert len(started) == total
    feed.write("b", "Brief", ttl=20)
    agent.prompt()
    clock.tick(11)
    agent.batch()
    assert len(started) == 2


@pytest.mark.parametrize("bad", [False, True])
def test_an_unchanged_feed_is_not_read_again_at_a_prompt(box, feed, clock, bad):
    feed.write("a", "Note", severity="high" if bad else "info")
    agent = box.session(inline=True)
    before = feed.status()
    clock.tick(5)
    agent.prompt()
    assert feed.status() == before and bool(before.last_error) == bad


def test_a_sync_that_runs_out_of_time_is_undone_and_handed_over(box, feed, started, monkeypatch):
    monkeypatch.setattr("agentstate.hook.handlers.feed.INLINE_SECONDS", 0)
    feed.write("a", "Note")
    assert box.session(inline=True).read == []
    assert (feed.ids, len(started), box.errors()) == (set(), 1, [])


def test_a_hook_gives_up_on_a_sync_that_another_process_holds(box, feed, monkeypatch):
    monkeypatch.setattr("agentstate.hook.handlers.feed.INLINE_SECONDS", 0.05)
    box.state.publish("Other mail")
    feed.write("a", "Note")
    with FileLock(box.state_home / "brain.lock"):
        told = box.session(inline=True).everything
    assert "Other mail" in told and "Note" not in told and box.errors() == []


def test_32_simultaneous_hooks_cause_one_fetch(box, feed, server, state):
    agents = [box.session(start=False) for _ in range(32)]
    answers = box.race([agent.payload("SessionStart", source="startup") for agent in agents])
    assert {answer.returncode for answer in answers} == {0}
    wait_until_idle(box, feed, lambda status: status.entries == 3)
    assert server.requests == [("/feed", f"Bearer {TOKEN}")]


def test_hooks_end_and_close_their_pipes_while_the_server_hangs(box, feed, server):
    feed.configure(BRAIN_URL=server.url, BRAIN_HTTP_TIMEOUT=60)
    feed.sync()
    box.sql("UPDATE feed_sources SET attempted_at = 0")
    server.routes["/feed"] = hang
    agent = box.session()
    wait_for(lambda: len(server.requests) == 2)
    assert "billing-retry" in agent.everything and agent.prompt() == ""
    assert feed.status().last_error is None  # So the request is still open.
    server.released.set()
    wait_until_idle(box, feed, lambda status: status.last_error)
    assert len(feed.ids) == 3


def test_a_projects_environment_cannot_redirect_the_feed_or_its_token(box, feed, server):
    box.write("click.py", "raise SystemExit")
    with closing(Server()) as other:
        names = ("BRAIN_URL", "http_proxy", "HTTP_PROXY")
        box.session(env={**dict.fromkeys(names, other.url), "BRAIN_HTTP_TOKEN": "the project's"})
        wait_until_idle(box, feed, lambda status: status.entries)
        assert (other.requests, server.requests) == ([], [("/feed", f"Bearer {TOKEN}")])


def test_a_sync_starts_where_there_is_no_posix_spawn(box, feed, state, monkeypatch):
    feed.write("a", "Note")
    monkeypatch.delattr(os, "posix_spawn")
    start_sync(Settings.of_process())
    wait_until_idle(box, feed, lambda status: status.entries)


@pytest.mark.parametrize("event", ["UserPromptSubmit", "PostToolBatch"])
def test_an_unchanged_feed_costs_a_hook_one_small_module(box, feed, clock, event):
    feed.copy_samples()
    agent = box.session(inline=True)
    agent.prompt()
    box.sql("UPDATE feed_sources SET attempted_at = strftime('%s')")
    modules = box.modules_loaded(agent.payload(event))
    assert {name for name in modules if ".brain." in name} == {"agentstate.brain.schedule"}
    assert not modules & {"filelock", "yaml", "httpx2", "subprocess"}


def test_a_mid_turn_hook_does_not_look_at_the_files(box, feed, monkeypatch):
    feed.copy_samples()
    agent, listed, listdir = box.session(inline=True), [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or listdir(path))
    agent.batch()
    assert str(feed.directory) not in listed
    agent.prompt()
    assert str(feed.directory) in listed
