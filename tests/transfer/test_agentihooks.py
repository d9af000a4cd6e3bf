"""Moving from agentihooks, with files that both of its versions wrote."""

import json
import os
import shutil
from pathlib import Path

import pytest
from freezegun import freeze_time
from hypothesis import given, settings
from hypothesis import strategies as st

from agentstate.settings import Settings
from tests.brain.support import AS_AGENTIHOOKS, DATA, Feed, counts

SAMPLES = Path(__file__).with_name("data")
MESSAGES = ("Deploy freeze", "Déploiement", "billing-retry", "The 4.2 tag", "Staging database")


@pytest.fixture(autouse=True)
def clock():
    with freeze_time("2026-12-25T04:10:00Z", ignore=["_pytest.timing"]) as frozen:
        yield frozen


@pytest.fixture(params=["1.11", "2.17"])
def theirs(box, request):
    folder = shutil.copytree(SAMPLES / f"agentihooks-{request.param}", box.home / ".agentihooks")
    shutil.copytree(DATA / "brain-feed", folder / "brain-feed")
    return folder


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def skips(report):
    return {skip.record: skip.reason for skip in report.skipped}


def test_broadcasts_keep_their_ids_and_times_and_get_our_hashes(theirs, bring, state):
    report = bring()
    assert (report.imported["broadcasts"], report.skipped, report.errors) == (7, [], [])
    written = json.loads((theirs / "broadcast.json").read_text())
    assert {entry.id for entry in state.entries()} == {entry["id"] for entry in written}
    freeze = state.entry(written[0]["id"])
    assert (freeze.content_hash, freeze.persistent) == ("a318b55fd5932928", True)
    assert freeze.expires_at - freeze.created_at == 1800
    assert {r.session_id: r.state for r in state.receipts(freeze.id)} == {
        "sess-a": "acked",
        "sess-b": "sent",
    }
    assert [(agent.key, agent.project, agent.status) for agent in state.agents(ended=True)] == [
        ("sess-a", "/srv/api", "ended"),
        ("sess-b", "/srv/web", "ended"),
    ]


def test_nobody_is_told_again_and_a_newcomer_is_told_once(box, theirs, bring):
    Feed(box).configure(**AS_AGENTIHOOKS)
    bring()
    for session_id in ("sess-a", "sess-b"):
        agent = box.session(session_id, start=False, inline=True)
        assert agent.start("resume") == agent.prompt() == ""
    told = box.session(inline=True).everything
    assert [told.count(message) for message in MESSAGES] == [1] * 5
    assert "No active signals" not in told
    assert Feed(box).sync() == counts(kept=4)


def test_nobody_is_told_again_when_our_feed_was_synced_first(box, theirs, bring):
    Feed(box).configure(**AS_AGENTIHOOKS)
    Feed(box).copy_samples()
    Feed(box).sync()
    agent = box.session("sess-a", inline=True, env={"BROADCAST_ENABLED": "0"})
    bring()
    agent.env.clear()
    assert agent.prompt() == ""
    assert len(box.state.entries("brain")) == 4


def test_an_agent_that_is_already_running_gets_what_it_has_not_read(box, theirs, bring):
    agent = box.session(inline=True)
    bring()
    assert "Deploy freeze" in agent.prompt()


def test_an_import_does_not_widen_an_audience_that_was_fixed(box, bring, state):
    first = box.session(inline=True)
    state.publish("For those running", now=True)
    mistake = state.publish("For the first", severity="alert", to=f"session:{first.key}")
    first.prompt()
    state.retract(mistake.id)
    later = box.session(inline=True)
    bring(box.write("ah/active-sessions.json", {"theirs": {}}))
    assert later.prompt() == "" and "retracted" in first.prompt()


def test_their_feed_is_used_unless_we_have_one_and_then_it_is_reported(box, theirs, bring):
    own = Feed(box).write("mine", "Note")
    assert "copy them" in skips(bring())["its files"] and not Settings.of_process().brain_path
    own.unlink()
    assert bring().skipped == [] and Settings.of_process().brain_path == str(theirs / "brain-feed")


def test_expired_entries_are_reported_but_a_feeds_stay_read(box, theirs, bring, clock):
    Feed(box).configure(**AS_AGENTIHOOKS)
    clock.tick(9 * 3600)
    assert [reason[:13] for reason in skips(bring()).values()] == ["it expired at"] * 3
    assert box.session("sess-a", inline=True).read == []
    assert "billing-retry" in box.session(inline=True).everything


def test_a_second_import_changes_nothing_and_neither_touches_the_source(box, theirs, bring, state):
    before = snapshot(theirs)
    first = bring()
    state.retract(state.entries()[0].id)
    rows = box.sql("SELECT * FROM broadcasts"), box.sql("SELECT * FROM deliveries")
    second = bring()
    assert (second.imported, second.present) == ({}, first.imported)
    assert (box.sql("SELECT * FROM broadcasts"), box.sql("SELECT * FROM deliveries")) == rows
    assert snapshot(theirs) == before


def test_a_dry_run_reports_the_same_and_leaves_no_trace(box, theirs, bring):
    imagined = bring(dry_run=True)
    assert not box.state_home.exists()
    assert box.state.entries() == []
    assert bring(dry_run=True) == imagined == bring()


def test_naming_one_state_file_brings_the_others(theirs, bring):
    assert bring(theirs / "broadcast.json").imported.keys() == {"agents", "broadcasts", "receipts"}


def test_delivery_state_is_found_in_a_home_of_its_own(box, theirs, bring, monkeypatch):
    (elsewhere := box.home / "ah").mkdir()
    shutil.move(theirs / "broadcast_delivery_state.json", elsewhere)
    monkeypatch.setenv("AGENTIHOOKS_HOME", str(elsewhere))
    assert str(elsewhere / "broadcast_delivery_state.json") in bring().files


@pytest.mark.parametrize("content", ["", '{"sess-a": {', "[]", "[" * 100_000], ids=len)
def test_without_its_delivery_state_no_broadcast_comes_in(theirs, bring, state, content):
    (theirs / "broadcast_delivery_state.json").write_text(content)
    (error,) = bring().errors
    assert "broadcast_delivery_state.json" in error and state.entries() == []


def test_each_skipped_record_is_reported_and_odd_ones_are_read_as_they_were(box, bring, state):
    entries = [
        {"id": "old", "message": " No hash ", "severity": "loud", "expires_at": "soon"},
        {"id": "blank", "message": " "},
        {"id": "target", "message": "x", "target_session": "s"},
        {"id": "spaced", "message": "x", "channel": "a b"},
        {"message": "x"},
        7,
    ]
    box.write("ah/broadcast.json", json.dumps(entries).encode("utf-16"))
    box.write("ah/active-sessions.json", {"bad": []})
    box.write("ah/broadcast_delivery_state.json", {"s": {"cleared": {"ts": 1}}})
    assert list(skips(bring("ah"))) == [
        "session bad",
        *(f"entry {name}" for name in ("blank", "target", "spaced", 5, 6)),
        "deliveries of cleared (1)",
    ]
    (entry,) = state.entries()
    assert (entry.message, entry.severity, entry.expires_at) == ("No hash", "alert", None)


def test_a_session_is_running_only_if_its_process_is(box, bring, state):
    pids = {"alive": os.getpid(), "dead": 2**30}
    box.write("ah/active-sessions.json", {k: {"status": "alive", "pid": pids[k]} for k in pids})
    bring("ah")
    assert [agent.key for agent in state.agents()] == ["alive"]


def test_a_subagent_that_was_filed_as_a_session_stays_a_subagent(box, bring, state):
    agent_id = "a0123456789abcdef"
    box.write("ah/broadcast.json", [{"id": "1", "message": "Read", "delivered_to": [agent_id]}])
    bring("ah")
    lead = box.session(inline=True)
    scout = lead.subagent(agent_id=agent_id)
    assert "Read" in lead.everything and scout.batch() == ""
    assert {(a.kind, a.session_id) for a in state.agents()} == {
        ("main", lead.session_id),
        ("subagent", lead.session_id),
    }


ANYTHING = st.sampled_from([None, True, -1, 1e300, 10**30, "", "x", "\ud800", "/\0", [], [[]], {}])


@settings(max_examples=60)
@given(data=st.data())
def test_a_field_of_any_type_is_read_or_reported(box, bring, data):
    def fields(*names):
        return data.draw(st.dictionaries(st.sampled_from(names), ANYTHING, min_size=1))

    key = os.urandom(4).hex()
    odd = fields("severity", "source", "channel", "created_at", "expires_at", "delivered_to")
    source = data.draw(st.sampled_from(["operator", "brain-adapter"]))
    box.write("ah/broadcast.json", [{"id": key, "message": key, "source": source, **odd}])
    session = {"status": "alive", **fields("pid", "cwd", "last_seen", "started_at")}
    box.write("ah/active-sessions.json", {key: session})
    box.write("ah/broadcast_delivery_state.json", {key: {key: fields("ts")}})
    report = bring("ah")
    assert report.imported["agents"] == 1
    assert report.imported["broadcasts"] + len(report.skipped) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_come_over_and_the_rest_are_named_without_their_values(box, bring, encoding):
    lines = [
        "",
        "export BROADCAST_MIN_INTERVAL_SEC='300' # five minutes",
        "BROADCAST_MIN_INTERVAL_SEC=1",
        'KB_ROUTER_TOKEN="it\'s #s3cret"',
        "AGENTIHOOKS_BASE_CHANNELS=brain,ops",
        "BROADCAST_CRITICAL_ON_PRETOOL=Yes",
        "BROADCAST_MAX_BYTES_PROMPT=s3cret",
        "BROADCAST_MAX_MESSAGES=50",
        "BRAIN_CHANNEL=theirs",
        "AGENTSTATE_GUARD_BLOCK=false",
        "OTHER_KEY=s3cret",
        "",
        "s3cret words",
    ]
    box.write(box.state_home / ".env", "# Mine\nBRAIN_CHANNEL=mine\n")
    report = bring(box.write("ah/.env", "\r\n".join(lines).encode(encoding)))
    ours = Settings.of_process()
    assert (ours.reminder_interval, ours.brain_token) == (300, "it's #s3cret")
    assert (ours.channels, ours.critical_on_pretool) == (("brain", "ops"), True)
    assert (ours.brain_channel, ours.guard_block, ours.problems()) == ("mine", True, [])
    assert skips(report).keys() == {"line 3", "line 13", *(x.split("=")[0] for x in lines[6:11])}
    assert "s3cret" not in repr(report)
    assert (box.state_home / ".env").read_text().startswith("# Mine\n")
    assert (box.state_home / ".env").stat().st_mode & 0o777 == 0o600


def test_between_settings_files_each_version_has_its_own_winner(theirs, bring):
    (theirs / ".env").write_text("BRAIN_CHANNEL=first")
    (theirs / "z.env").write_text("BRAIN_CHANNEL=last")
    assert "overrides it" in skips(bring())["BRAIN_CHANNEL"]
    is_version_2 = "account" in (theirs / "active-sessions.json").read_text()
    assert Settings.of_process().brain_channel == ("last" if is_version_2 else "first")
