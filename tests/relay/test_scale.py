"""A real cluster of three servers, and a fleet too large to share every receipt."""

import pytest

from agentstate.relay import peers, records
from tests.support.nats import Fleet

pytestmark = pytest.mark.slow


def test_a_stream_is_raised_to_three_replicas_and_a_freeze_outlives_its_leader(box):
    async def create_as_0_1_0_did(jetstream):
        subjects = ["agentstate.v1.>"]
        return await jetstream.add_stream(
            name="AGENTSTATE", subjects=subjects, max_msgs_per_subject=1
        )

    with Fleet(box.root, cluster=True) as fleet:
        cluster = fleet.server
        fleet.eventually(lambda: cluster.attempt(create_as_0_1_0_did))
        a, b = fleet.machine("a"), fleet.machine("b", url=cluster.urls_from(1))
        agent = b.session(inline=True)
        members = fleet.eventually(lambda: len(found := cluster.stream_members()) == 3 and found)
        members[0].kill()
        freeze = a.state.publish("freeze", hold="git push")
        fleet.eventually(b.live)
        assert agent.tool("Bash", command="git push").verdict == "deny"
        assert agent.prompt().count("freeze") == 1
        fleet.eventually(lambda: [each.state for each in a.state.receipts(freeze.id)] == ["seen"])
        assert (agent.prompt(), a.status().warning) == ("", None)


def test_a_hold_crosses_while_the_stream_stores_nothing(fleet):
    a, b = fleet.machine("a"), fleet.machine("b")

    async def fill(jetstream):
        config = (await jetstream.stream_info("AGENTSTATE")).config
        await jetstream.update_stream(config.evolve(max_msg_size=200))

    fleet.server.call(fill)
    a.state.publish("freeze " * 20, hold="git push")
    fleet.eventually(b.live)
    assert a.sql("SELECT kind FROM relay_outbox") == [("broadcast",)]


def test_in_a_large_fleet_receipts_go_to_the_sender_and_to_whoever_asks(fleet):
    async def more_machines(jetstream):
        for number in range(peers.SMALL_FLEET):
            beat = records.Heartbeat(machine=f"m{number}", host=f"m{number}", version=1)
            await jetstream.publish(records.subject(beat.name), records.encode(beat))

    a = fleet.machine("a")
    fleet.server.call(more_machines)
    b, c = fleet.machine("b"), fleet.machine("c")
    agent = b.session(inline=True)
    sent = a.state.publish("news")
    fleet.eventually(agent.prompt)
    seen = "SELECT 1 FROM receipts WHERE state = 'seen'"
    fleet.eventually(lambda: a.sql(seen))
    fleet.settle()
    assert c.sql("SELECT 1 FROM relay_records WHERE name GLOB 'receipt *'") == []
    assert c.state.wait(sent.id, 90).passed
    assert c.sql(seen)
