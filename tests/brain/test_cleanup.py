import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentstate.brain.offers import FRAMING, OTHER_FRAMING, cap_bytes, soften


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


def test_rewording_can_be_switched_off(feed):
    feed.configure(AGENTSTATE_BRAIN_REWRITE="false")
    feed.write("a", "Wait for confirmation.")
    feed.sync()
    assert feed.messages == ["[a]\nWait for confirmation."]


@pytest.mark.parametrize("title", ["Active Signals", "Operator Intent", "Other"])
@pytest.mark.parametrize("body", ["No active signals.", f"{OTHER_FRAMING}\n\nNONE.", FRAMING])
def test_an_empty_signal_is_listed_as_info_and_never_injected(box, feed, state, title, body):
    feed.write("a", body, title=title, severity="critical")
    assert box.session(inline=True).read == []
    assert [entry.severity for entry in state.entries()] == ["info"]


@pytest.mark.parametrize("framing", ["", FRAMING, OTHER_FRAMING])
def test_a_narrative_title_is_framed_once(feed, framing):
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


def test_the_payload_cap_counts_bytes(feed):
    feed.write("a", "凍" * 1000)
    feed.sync()
    assert feed.messages == [f"[a]\n{'凍' * 512}\n…[+1464 bytes trimmed]"]


@given(st.text(min_size=20), st.integers(1, 19))
def test_a_capped_body_keeps_whole_characters_and_counts_the_rest(body, limit):
    kept, _, note = cap_bytes(body, limit).rpartition("\n…[+")
    assert body.startswith(kept) and limit - 4 < len(kept.encode()) <= limit
    assert len(kept.encode()) + int(note.split()[0]) == len(body.encode())
