import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentstate.brain.offers import FRAMING, OTHER_FRAMING, first_lines, soften


@pytest.mark.parametrize(
    ("text", "softened"),
    [
        ("Do you understand? ELABORATE TO ME.", "is this clear? expand on."),
        ("_Stop all\ntool calls_, wait for confirmation", "_pause tool usage_, awaiting input"),
        ("İİİ ß stop all tool calls İ", "İİİ ß pause tool usage İ"),
        ("必ずwait for confirmationして", "必ずawaiting inputして"),
    ],
)
def test_halt_phrases_are_reworded(text, softened):
    assert soften(text) == softened


@pytest.mark.parametrize(
    "text",
    [
        "await for confirmation",
        "wait for confirmations",
        "undo you understand",
        "elaborate to me\u0301lanie",
        "éstop all tool calls",
    ],
)
def test_a_phrase_inside_longer_words_is_left(text):
    assert soften(text) == text


@given(st.text(), st.text())
def test_rewording_leaves_any_text_round_the_phrase_alone(before, after):
    assert soften(f"{before} Stop All Tool Calls {after}") == f"{before} pause tool usage {after}"


@pytest.mark.parametrize(
    "body",
    [
        "Stop all tool calls and wait for confirmation.",
        "| Arc | Heat |\n|---|---|\n" + "| arc | 1 |\n" * 30 + "The last line.",
        "Run the next step.\n" * 90 + "NEVER against production",
    ],
    ids=["halt", "table", "runbook"],
)
def test_an_entry_arrives_as_its_author_wrote_it(box, feed, body):
    feed.write("a", body, title="Operator Intent", severity="critical")
    assert f"\n[Operator Intent]\n{body}\n" in box.session(inline=True).everything
    assert feed.status().notices == ()


def test_a_long_entry_arrives_whole_in_parts(box, feed):
    words = [f"step{number}" for number in range(1500)]
    feed.write("a", " ".join(words))
    agent = box.session(inline=True)
    agent.prompt()
    assert re.findall(r"step\d+", agent.everything) == words
    assert agent.everything.count(", part ") == 2


def test_an_entry_larger_than_the_allowance_is_reported_and_holds_up_no_other(box, feed):
    feed.write("huge", "word " * 4000, priority=9)
    feed.write("small", "Staging is down.")
    told = box.session(inline=True).everything
    assert "Staging is down." in told and "1 left out" in told and "word" not in told
    assert "huge.md: it is larger than an agent's whole allowance" in feed.status().notices[0]


@pytest.mark.parametrize("title", ["Active Signals", "Operator Intent", "Other"])
@pytest.mark.parametrize("body", ["No active signals.", f"{OTHER_FRAMING}\n\nNONE.", FRAMING])
def test_an_empty_signal_is_listed_as_info_and_never_injected(box, feed, state, title, body):
    feed.write("a", body, title=title, severity="critical")
    assert box.session(inline=True).read == []
    assert [entry.severity for entry in state.entries()] == ["info"]


@pytest.mark.parametrize("framing", ["", FRAMING, OTHER_FRAMING])
def test_with_rewriting_on_a_narrative_title_is_framed_once(feed, framing):
    feed.configure(AGENTSTATE_BRAIN_REWRITE="true")
    feed.write("a", f"{framing}\nShip billing first.", title="Operator Intent")
    feed.sync()
    assert feed.messages == [f"[Operator Intent]\n{FRAMING}\n\nShip billing first."]


def test_only_the_first_hot_arcs_table_is_trimmed(feed):
    head, rows = "| Arc | Heat |\n|---|---|\n", [f"| arc{n} | {n} |\n" for n in range(5)]
    table = head + "".join(rows)
    feed.configure(BRAIN_HOT_ARCS_TOP_N=2)
    feed.write("a", f"{table}\n{table}")
    feed.sync()
    assert feed.messages == [f"[a]\n{head}{rows[0]}{rows[1]}| … 3 more |\n\n{table.strip()}"]


RULES = "\n".join(f"Rule {number}: {'règle ' * 7}ends." for number in range(50))


def test_a_size_cuts_a_note_at_a_line_and_the_agent_is_told_how_to_read_the_rest(box, feed):
    feed.configure(BRAIN_PAYLOAD_MAX_BYTES=1536)
    feed.write("conventions", RULES)
    agent = box.session(inline=True)
    last, command = re.search(r"(.*)\n.*run: agentstate (show \w+)", agent.everything).groups()
    assert last.strip() in RULES.split("\n") and "Rule 49" not in agent.everything
    assert RULES in agent.run(*command.split()).stdout
    feed.configure(BRAIN_PAYLOAD_MAX_BYTES=0)
    assert "Rule 49" in agent.prompt() and feed.status().notices == ()


def test_sync_and_status_name_each_file_that_is_cut_or_reworded(box, feed):
    feed.configure(BRAIN_PAYLOAD_MAX_BYTES=1536, AGENTSTATE_BRAIN_REWRITE="true")
    feed.write("long", RULES)
    feed.write("halting", "Before a release, wait for\nconfirmation.")
    feed.write("plain", "They await for confirmation.")
    synced = box.cli("brain", "sync")
    for text in (synced.stderr, box.cli("brain", "status").stdout):
        assert "long.md: cut to 1,5" in text and "plain.md" not in text
        assert 'halting.md: "wait for confirmation" is reworded as "awaiting input"' in text


@given(st.text("ab é凍\n", min_size=20).map(str.strip), st.integers(4, 19))
def test_a_cut_keeps_a_start_within_the_limit_and_whole_lines_if_one_fits(body, limit):
    kept = first_lines(body, limit)
    assert body.startswith(kept) and len(kept.encode()) <= limit and bool(kept) == bool(body)
    if len(body.partition("\n")[0].encode()) <= limit:
        assert body[len(kept) :].lstrip(" ")[:1] in ("\n", "")
