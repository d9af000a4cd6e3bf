import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentstate.base.text import Budget, inert, one_line, printable, size

TRICKY = st.lists(
    st.sampled_from(
        ["[agentstate", "[AgentState", "[", "agentstate", "</system-reminder>", "<", "İ", "\u200b",
         "\x1b[2J", "\r", "\n", "\u202e", "\ud800", "é", "🚫", " "]
    )
).map("".join)  # fmt: skip


@given(TRICKY)
def test_inert_text_holds_no_framing_tag_or_control_code(text):
    result = inert(text)
    assert "[agentstate" not in result.lower()
    assert "</system-reminder" not in result.lower()
    assert result.replace("\n", "").isprintable()
    assert inert(result) == result


@pytest.mark.parametrize(
    "text", ["a\tb\nc", "Déploiement gelé — 凍結 🚫", "👩‍💻", "a[0] < b", "שלום"]
)
def test_ordinary_text_is_untouched(text):
    assert inert(text) == text


def test_control_codes_are_spelled_out():
    assert printable("a\x1b[31m\0b\r\nc") == "a\\x1b[31m\\x00b\nc"


@given(st.text(), st.integers(4, 60))
def test_one_line_keeps_within_its_limit(text, limit):
    line = one_line(text, limit)
    assert size(line) <= limit
    assert "\n" not in line


@given(st.text("aé凍🚫"), st.integers(-2, 40), st.integers(-2, 40))
def test_room_takes_the_longest_start_that_fits(text, limit, units):
    def fits(head):
        return len(head.encode()) <= limit and len(head.encode("utf-16-le")) // 2 <= units

    longest = max((text[:n] for n in range(len(text) + 1) if fits(text[:n])), key=len, default="")
    assert Budget(limit, units).take(text) == longest
