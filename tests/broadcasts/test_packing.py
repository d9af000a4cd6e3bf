"""For any entries and any legal budget, the output fits and everything arrives."""

import re
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentstate.base.text import Budget, inert, size
from agentstate.delivery.render import Item, pack
from agentstate.settings import SEVERITIES
from tests.support.sandbox import Sandbox

BODIES = st.builds(
    lambda text, times: f"<{text * times}>",
    st.text(min_size=1, max_size=12) | st.text("a é凍🚫\n", min_size=1, max_size=12),
    st.sampled_from([1, 1, 20, 300]),
)
LABELS = st.none() | st.text("w凍", min_size=1, max_size=64)
BUDGETS = st.just(0) | st.just(512) | st.integers(512, 12_000)
BLOCK = re.compile(r"\[agentstate (\w+)\] ([^\n]*):\n(.*?)\n(?=\[agentstate)", re.DOTALL)


@settings(max_examples=40)
@given(st.lists(st.tuples(BODIES, st.sampled_from(SEVERITIES), LABELS), max_size=6), BUDGETS)
def test_every_entry_arrives_whole_and_once_within_the_budget(box, entries, budget):
    scratch = Sandbox(tempfile.mkdtemp(dir=box.root))
    agent = scratch.session(inline=True, env={"BROADCAST_MAX_BYTES_PROMPT": str(budget)})
    expected = {
        scratch.state.publish(body, severity=severity, source=source).id: inert(body)
        for body, severity, source in entries
    }
    scratch.close()
    received = dict.fromkeys(expected, "")
    while text := agent.prompt():
        assert len(text.encode("utf-8")) <= (budget or 30_000)
        assert len(text.encode("utf-16-le")) // 2 <= 10_000
        for entry_id, _, part in BLOCK.findall(text):
            received[entry_id] += part
    assert received == expected


def item(text, **fields):
    plain = dict.fromkeys(("source", "channel"))
    base = {"sender_kind": "operator", "speaker": "the operator", "expires_at": 9.0, **plain}
    return Item(0, len(text), "0123456789", text, "critical", persistent=True, **{**base, **fields})


@pytest.mark.parametrize("kind", [{}, {"question": True}, {"answered": "🚫" * 200}])
def test_the_longest_framing_leaves_space_in_the_smallest_budget(kind):
    labels = dict.fromkeys(("speaker", "source", "channel"), "🚫" * 200)
    text, (part,) = pack(
        [item("🚫" * 8000, expires_at=4e9, **labels, **kind)], 10**6, Budget(512, 512), "t" * 10, 0
    )
    assert size(text) <= 512
    assert part.stop > 20


def test_framing_costs_under_100_bytes_an_entry():
    one, two = (pack([item("x")] * n, n, Budget(999, 999), "t" * 10, 0)[0] for n in (1, 2))
    assert size(two) - size(one) < 100
