"""What agents are told as a feed changes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentstate import InputError
from agentstate.store.connection import Store
from tests.brain.support import counts

HOUR, DAY = 3600, 86400


def test_a_hundred_syncs_inject_nothing_again_and_one_edit_injects_once(box, feed):
    feed.copy_samples()
    agent = box.session(inline=True)
    ids = feed.ids
    for _ in range(100):
        assert feed.sync() == counts(kept=4)
        assert agent.batch() == ""
    assert feed.ids == ids
    feed.write("plain-note", "Staging is rebuilt at 03:00 now.")
    for _ in range(3):
        feed.sync()
        agent.prompt()
    first, second = agent.read
    assert "02:00" in first
    assert "03:00" in second and second.count("from the brain feed") == 1


def test_an_agent_is_not_told_an_end_that_the_next_sync_would_move(box, feed):
    feed.write("a", "Note")
    assert "info from the brain feed, until it changes:" in box.session(inline=True).everything


def test_a_sync_extends_the_life_of_what_is_unchanged(feed, state, clock):
    feed.write("a", "Note", ttl="1h")
    feed.sync()
    (before,) = state.entries()
    clock.tick(600)
    feed.sync()
    (after,) = state.entries()
    assert (after.id, after.expires_at) == (before.id, pytest.approx(before.expires_at + 600))


def test_what_expired_overnight_returns_only_to_those_who_had_not_read_it(box, feed, clock):
    feed.write("first", "Read yesterday")
    reader, ids = box.session(inline=True), feed.ids
    idle = box.session(inline=True, env={"BROADCAST_ENABLED": "false"})
    clock.tick(9 * HOUR)
    assert feed.ids == set()
    idle.env.clear()
    assert idle.batch() == ""
    assert "Read yesterday" in box.session(inline=True).everything
    assert feed.ids == ids
    assert reader.prompt() == ""
    assert "Read yesterday" in idle.prompt()


def test_a_change_of_severity_alone_replaces_the_entry(box, feed):
    feed.write("a", "Disk is filling", severity="info")
    agent = box.session(inline=True)
    feed.write("a", "Disk is filling", severity="critical")
    assert feed.sync() == counts(added=1, removed=1)
    assert "CRITICAL from the brain feed" in agent.prompt()
    assert box.sql("SELECT withdrawn_as FROM broadcasts ORDER BY rowid") == [("replaced",), (None,)]


def test_a_new_name_priority_or_ttl_tells_nobody_again(box, feed):
    old = feed.write("a", "Note", title="T", priority=1)
    agent = box.session(inline=True)
    old.unlink()
    feed.write("b", "Note", title="T", priority=9, ttl="never")
    assert feed.sync() == counts(kept=1)
    assert agent.prompt() == ""
    assert box.sql("SELECT key, priority, expires_at FROM broadcasts") == [("b", 9, None)]


def test_what_leaves_the_feed_is_withdrawn_in_silence_and_nothing_else_is(box, feed, state):
    path = feed.write("a", "Going", severity="alert")
    state.publish("The operator's", channel="brain")
    state.sync("brain", [{"id": "a", "content": "A script's"}])
    agent = box.session(inline=True)
    path.unlink()
    assert feed.sync() == counts(removed=1)
    assert feed.messages == ["The operator's", "[a]\nA script's"]
    assert agent.prompt() == ""


def test_a_missing_directory_changes_nothing_and_shows_in_the_status(feed):
    feed.copy_samples()
    feed.sync()
    ids, success = feed.ids, feed.status().last_success_at
    feed.directory.rename(moved := feed.directory.with_name("moved"))
    (error,) = feed.sync()["errors"]
    assert str(feed.directory) in error and "No such file" in error
    status = feed.status()
    assert (status.last_error, status.last_success_at, feed.ids) == (error, success, ids)
    moved.rename(feed.directory)
    assert feed.sync() == counts(kept=4)
    assert feed.status().last_error is None


def test_a_bad_file_is_named_and_keeps_its_entry_while_others_publish(feed, clock):
    feed.write("a", "Good once", id="other-id")
    feed.sync()
    feed.write("a", "Half edited", to="nobody")
    feed.write("b", "New")
    clock.tick(2 * HOUR)
    (error,) = feed.sync()["errors"]
    assert "a.md: unknown target 'nobody'" in error
    assert feed.messages == ["[a]\nGood once", "[b]\nNew"]


def test_a_retracted_entry_stays_out_until_it_changes(box, feed, state, clock):
    feed.write("a", "Wrong advice")
    agent = box.session(inline=True)
    state.retract(*feed.ids)
    assert feed.sync() == counts(retracted=1)
    assert "retracted" in agent.prompt()
    clock.tick(40 * DAY)
    state.publish("This prunes the retracted entry")
    assert box.sql("SELECT broadcast FROM feed_items") == [(None,)]
    assert feed.sync() == counts(retracted=1)
    feed.write("a", "Right advice")
    assert feed.sync() == counts(added=1)


def test_switching_the_feed_off_withdraws_it_at_the_next_sync(feed):
    feed.write("a", "For ever", ttl="never")
    feed.sync()
    feed.configure(BRAIN_ENABLED="false")
    assert feed.sync() == counts(removed=1)
    assert feed.status() is None


def test_the_feed_is_for_main_agents_and_teammates_unless_a_file_says_otherwise(box, feed):
    feed.write("usual", "For the usual")
    feed.write("scouts", "For scouts", to="type:Explore")
    lead = box.session(inline=True)
    box.team(f"session-{lead.session_id[:8]}", lead.session_id, {"alice": {}})
    alice, scout = lead.teammate("alice"), lead.subagent("Explore")
    heard = [
        ("For the usual" in agent.everything, "For scouts" in agent.everything)
        for agent in (lead, alice, scout)
    ]
    assert heard == [(True, False), (True, False), (False, True)]


def test_a_new_audience_gets_the_entry_and_the_old_one_stops_waiting_for_it(box, feed):
    main = box.session(inline=True)
    scout = main.subagent("Explore")
    feed.write("a", "Note", to="main")
    feed.sync()
    feed.write("a", "Note", to="subagents")
    assert feed.sync() == counts(kept=1)
    assert (main.batch(), "Note" in scout.batch()) == ("", True)


def test_two_files_that_say_the_same_are_one_entry_for_both_audiences(feed, state):
    feed.write("a", "Same", title="T", to="main")
    feed.write("b", "Same", title="T", to="type:Plan")
    assert feed.sync() == counts(added=1)
    assert state.entries()[0].to == ("main", "type:Plan")


def test_a_conversation_gets_16_kb_by_priority_and_one_line_about_the_rest(box, feed):
    for rank in range(40):
        feed.write(f"n{rank:02}", "x" * 1000, priority=rank)
    agent = box.session(inline=True)
    while agent.prompt():
        pass
    ranks = [rank for rank in range(40) if f"[n{rank:02}]" in agent.everything]
    assert ranks == list(range(26, 40))
    assert len(agent.everything.encode()) <= 16384
    assert agent.everything.count("agentstate list --channel brain") == 1
    assert len(box.json("list", "--channel", "brain")) == 40
    assert "[n39]" in agent.start("compact")


def test_the_signal_reaches_everyone_past_the_allowance_and_ends_with_its_file(box, feed, state):
    path = box.write("signal.md", "Stop all tool calls.")
    feed.configure(AMYGDALA_ENABLED=1, AMYGDALA_SIGNAL_PATH=path, AGENTSTATE_FEED_MAX_BYTES=1)
    main = box.session(inline=True)
    for agent in (main, main.subagent()):
        assert "CRITICAL from the emergency signal" in agent.everything
        assert "[AMYGDALA ALERT]\n\nStop all tool calls." in agent.everything
    assert box.sql("SELECT channel, local FROM broadcasts") == [("amygdala", 0)]
    path.unlink()
    assert main.prompt() == ""
    assert state.entries() == []


def test_no_other_key_narrows_a_signal_or_spoils_it(box, feed, state):
    path = box.write("signal.md", "---\ntitle: Down\npriority: high\nto: ops\n---\nStop.")
    feed.configure(AMYGDALA_ENABLED=1, AMYGDALA_SIGNAL_PATH=path)
    assert feed.sync() == counts(added=1)
    assert state.entries()[0].to == ("all",)


def test_a_signal_outlives_the_loss_of_its_directory(box, feed):
    path = box.write("mount/signal.md", "Down")
    feed.configure(AMYGDALA_ENABLED=1, AMYGDALA_SIGNAL_PATH=path)
    feed.sync()
    path.parent.rename(box.project / "unmounted")
    assert "no such directory" in feed.sync()["errors"][0]
    assert len(feed.ids) == 1


def test_a_thousand_files_cost_ten_times_a_hundred_and_evict_nothing(box, feed, state, monkeypatch):
    state.publish("The operator's")
    for _ in range(3):
        box.session(inline=True)
    steps, begin = [], Store._begin

    def counting(store):
        store.open().set_progress_handler(lambda: steps.append(1), 10)
        begin(store)

    monkeypatch.setattr(Store, "_begin", counting)

    def work(size):
        """SQLite's steps to publish, keep and replace that many."""
        steps.clear()
        for edition in ("first", "first", "second"):
            for number in range(size):
                feed.write(f"n{number}", f"{edition} of {size}")
            assert feed.sync()["errors"] == []
        return len(steps)

    small, large = work(100), work(1000)
    assert 5 * small < large < 12 * small
    assert len(feed.ids) == 1001


@settings(max_examples=25)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.sampled_from("xy")), max_size=6))
def test_an_agent_reads_exactly_what_changed_since_the_last_sync(box, state, editions):
    state.sync("brain", [])
    agent, before = box.session(inline=True), {}
    for edition in editions:
        state.sync("brain", [{"id": key, "content": text} for key, text in edition.items()])
        told = agent.batch()
        news = {(key, text) for key in "abc" for text in "xy" if f"[{key}]\n{text}" in told}
        assert news == edition.items() - before.items()
        assert len(state.entries()) == len(edition)
        before = edition
    agent.end()


def test_a_program_syncs_a_channel_of_its_own(box, state):
    member = box.session(inline=True, env={"AGENTSTATE_CHANNELS": "ci"})
    outsider = box.session(inline=True)
    build = {"id": "build", "content": "main is red", "severity": "warning", "ttl": "2h"}
    assert state.sync("ci", [build]) == counts(added=1)
    assert state.sync("ci", iter([build])) == counts(kept=1)
    assert "warning from the ci feed" in member.prompt()
    assert outsider.prompt() == ""


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("text", "use a mapping"),
        ({"id": "b", "message": "x"}, '"content"'),
        ({"content": "x"}, "neither"),
        ({"id": "a", "content": "x"}, "repeated"),
        ({"id": "b", "content": "x", "severity": "high"}, "unknown severity"),
        ({"id": "b", "content": "x", "ttl": "soon"}, "unknown TTL"),
        ({"id": "b", "content": "x", "to": ["nobody"]}, "unknown target"),
        ({"id": "b", "content": "\ud800"}, "not valid Unicode"),
    ],
)
def test_a_programs_mistake_is_refused_and_changes_nothing(feed, state, entry, cause):
    state.sync("ci", [{"id": "old", "content": "Kept"}])
    with pytest.raises(InputError, match=f"entry 2: .*{cause}"):
        state.sync("ci", [{"id": "a", "content": "Fine"}, entry])
    assert feed.messages == ["[old]\nKept"]
