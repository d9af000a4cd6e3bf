"""The resident worker, as a real process."""

from tests.support.worker import Shim


def receipt(box):
    return box.sql("SELECT state FROM deliveries")[0][0]


def test_a_broadcast_counts_as_sent_only_once_the_shim_says_so(box, state):
    agent = box.session(inline=True)
    state.publish("Freeze")
    with Shim(box) as shim:
        shim.send(agent.payload("PostToolBatch", tool_calls=[]))
        answer = shim.read()
        assert "Freeze" in answer["reply"]["hookSpecificOutput"]["additionalContext"]
        assert shim.ask(agent.payload("Stop")).output == {}
        assert receipt(box) == "claimed"
        shim.write({"received": answer["token"]})
        assert shim.leave() == 0
    assert (receipt(box), box.errors()) == ("sent", [])
