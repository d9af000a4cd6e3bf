"""PACT's teammate registry and block's subagent tracker."""

import json
import os

import pytest


def line(session_id, value):
    return json.dumps({"session_id": session_id, "value": value}).encode()


def test_pacts_last_line_for_a_session_names_it_and_the_lead_is_never_named(box, bring):
    box.team("t", "lead", {"alice": {}, "bob": {}})
    lines = [line("s1", "bob@t"), b"", b"\xff", b"{", line("s1", "alice@t")]
    lines += [line("lead", "bob@t"), line("s2", "bob"), line(None, "bob@t")]
    box.write(box.config / "pact-sessions/.teammate-registry.jsonl", b"\r\n".join(lines))
    report = bring()
    assert report.imported == {"teammates": 1}
    assert sorted(skip.record for skip in report.skipped) == [f"line {n}" for n in "134678"]
    assert box.cli("team", "resolve", "s1").stdout == "alice@t\n"
    assert bring().imported == {}


def test_a_name_that_was_registered_here_stays(box, bring):
    box.team("t", "lead", {"alice": {}, "bob": {}})
    box.cli("team", "register", "bob@t", env={"CLAUDE_CODE_SESSION_ID": "s1"})
    bring(box.write("old.jsonl", line("s1", "alice@t")))
    assert box.sql("SELECT name FROM registrations") == [("bob",)]


@pytest.fixture
def tracker(box):
    types = {"a1": "Explore", "a2": "unknown", "a3": 7}
    return box.write(box.config / "projects/p/subagents/.agent_types.json", types)


def test_blocks_subagents_join_their_sessions_with_their_types(box, bring, state, tracker):
    lead = box.session(inline=True)
    lead.subagent(agent_id="a1", start=False).log("user")
    report = bring()
    assert [skip.record for skip in report.skipped] == ["agent a3"]
    assert {a.agent_id: (a.agent_type, a.session_id, a.project) for a in state.agents()[:2]} == {
        "a1": ("Explore", lead.session_id, str(box.project)),
        "a2": (None, "unknown", None),
    }
    assert state.publish("Hello", to="type:Explore").recipients == 1
    assert bring().imported == {}


def test_an_old_tracker_starts_nobody(bring, state, tracker):
    os.utime(tracker, (0, 0))
    assert bring().imported == {"agents": 2}
    assert {agent.status for agent in state.agents(ended=True)} == {"stopped"}


def test_a_damaged_tracker_is_named_and_the_others_come_in(box, tracker):
    bad = box.write(box.config / "projects/o/subagents/.agent_types.json", "{")
    done = box.cli("import", check=False)
    assert done.returncode == 1 and f"{bad} is not valid JSON" in done.stderr
    assert "skipped agent a3: its type" in done.stdout and "Imported: agents 2." in done.stdout
