"""Real relays on a real server, through the failures that a fleet meets."""

import re
import shutil
import sqlite3
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.nats import Fleet


def receipt_states(machine, entry_id):
    return {(each.agent.host, each.state) for each in machine.state.receipts(entry_id)}


def back_up(database, target):
    with closing(sqlite3.connect(database)) as live, closing(sqlite3.connect(target)) as copy:
        live.backup(copy)


def read_everything(agent):
    while agent.prompt():
        pass
    return agent.everything


@pytest.mark.slow
def test_1000_broadcasts_arrive_once_through_kills_and_an_absence(fleet):
    machines = a, b, c = [fleet.machine(name) for name in "abc"]
    agents = [machine.session(inline=True) for machine in machines]
    faults = {
        100: c.relay.kill,
        250: fleet.server.kill,
        350: fleet.server.start,
        500: lambda: a.relay.restart(wait=False),
        650: fleet.server.restart,
        800: lambda: b.relay.restart(wait=False),
        950: lambda: c.relay.start(wait=False),
    }
    for number in range(1000):
        if number + 20 in faults and fleet.server.is_running:  # So that a kill lands mid-flow.
            fleet.eventually(lambda: b.status().outbox + a.status().outbox < 20)
        faults.get(number, lambda: None)()
        machines[number % 3].state.publish(f"news-{number:04}")
        if number % 100 == 50:
            agents[number // 100 % 3].prompt()
    expected = [f"news-{number:04}" for number in range(1000)]
    for machine, agent in zip(machines, agents, strict=True):
        fleet.eventually(lambda machine=machine: len(machine.live()) >= 1000)
        assert machine.live() == expected
        assert Counter(re.findall(r"news-\d+", read_everything(agent))) == Counter(expected)
    seen = "SELECT count(*) FROM receipts WHERE state = 'seen'"
    for machine, agent in zip(machines, agents, strict=True):
        fleet.eventually(lambda machine=machine: machine.sql(seen) == [(3000,)])
        assert agent.prompt() == ""
        assert (machine.status().skipped, machine.errors()) == (0, [])


def test_a_freeze_on_a_stops_a_push_on_b_and_a_sees_the_receipt(fleet):
    a, b = fleet.machine("a"), fleet.machine("b")
    agent = b.session()
    assert agent.tool("Bash", command="git push origin topic").verdict is None
    fleet.eventually(lambda: [each.status for each in a.state.agents()] == ["working"])

    entry = a.json("broadcast", "-s", "critical", "--hold", "git push", "Deploy freeze")
    fleet.eventually(b.live)
    answer = agent.tool("Bash", command="git push origin topic")
    assert (entry["recipients"], answer.verdict) == (1, "deny")
    assert "Deploy freeze" in answer.reason and "the operator on a" in answer.reason
    assert a.cli("receipts", "--wait", "--timeout", "0.1", check=False).returncode == 3

    assert "CRITICAL from the operator on a" in agent.batch()
    (receipt,) = a.json("receipts", entry["id"], "--wait")
    assert (receipt["session_id"], receipt["host"]) == (agent.session_id, "b")
    assert receipt["state"] == "seen"

    a.cli("retract", entry["id"])
    fleet.eventually(lambda: not b.live())
    assert agent.tool("Bash", command="git push origin topic").verdict is None
    assert "retracted" in agent.batch()


def test_a_hook_that_is_locked_out_leaves_relayed_mail_for_the_next_event(fleet):
    a, b = fleet.machine("a"), fleet.machine("b")
    agent = b.session()
    a.state.publish("from afar")
    fleet.eventually(b.live)
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(b.database, timeout=60)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        reading = pool.submit(agent.prompt)
        fleet.eventually(b.lockouts)
        rival.rollback()
        assert reading.result().count("from afar") == 1
    assert agent.prompt() == ""


def test_a_machine_that_was_away_gets_only_what_is_still_live(fleet):
    a, b = fleet.machine("a"), fleet.machine("b")
    agent = b.session(inline=True)
    assert b.relay.stop() == 0
    brief, retracted = a.state.publish("brief", ttl=0.3), a.state.publish("a mistake")
    a.state.publish("lasting")
    fleet.settle()
    a.state.retract(retracted.id)
    fleet.settle()
    fleet.eventually(lambda: time.time() > brief.expires_at)
    b.relay.start()
    text = read_everything(agent)
    assert "lasting" in text and "brief" not in text
    assert b.sql("SELECT id FROM broadcasts WHERE id = ?", retracted.id) == []


def test_what_was_live_before_the_first_relay_goes_out(fleet):
    a, b = fleet.machine("a", start=False), fleet.machine("b")
    agent = a.session(inline=True)
    entry = a.state.publish("from before")
    a.state.publish("private", local=True)
    agent.prompt()
    a.relay.start()
    fleet.eventually(lambda: b.live() and receipt_states(b, entry.id) == {("a", "seen")})
    assert b.live() == ["from before"]


@pytest.mark.parametrize("loss", ["purge", "disk"])
def test_a_lost_stream_is_filled_again(fleet, loss):
    a, away = fleet.machine("a"), fleet.machine("away")
    a.state.publish("stands", ttl="never")
    lifted = a.state.publish("lifted", ttl="never")
    fleet.settle()
    assert away.live() == ["lifted", "stands"]
    away.relay.kill()
    a.state.retract(lifted.id)
    a.state.publish("missed")
    fleet.settle()
    if loss == "purge":
        fleet.server.call(lambda jetstream: jetstream.purge_stream("AGENTSTATE"))
    else:
        fleet.server.kill()
        shutil.rmtree(fleet.server.storage)
        fleet.server.start()
    away.relay.start()
    fleet.eventually(lambda: away.live() == ["missed", "stands"])


def test_a_home_restored_from_backup_learns_what_it_did_since(fleet):
    a, b = fleet.machine("a"), fleet.machine("b")
    lifted = a.state.publish("lifted", ttl="never")
    a.state.publish("extended", ttl="1h")
    fleet.settle()
    back_up(a.database, "backup")
    a.state.retract(lifted.id)
    extended = a.state.publish("extended", ttl="9h")
    a.state.publish("ours")
    b.state.publish("theirs")
    fleet.settle()
    a.relay.kill()
    a.close()
    for file in a.state_home.glob("state.db*"):
        file.unlink()
    shutil.copy("backup", a.database)

    a.relay.start()
    a.state.publish("after")
    fleet.settle()
    assert a.live() == b.live() == ["after", "extended", "ours", "theirs"]
    assert b.state.entry(extended.id).expires_at == extended.expires_at


def test_a_running_copy_of_a_home_becomes_a_machine_of_its_own(fleet):
    first, second = fleet.machine("same"), fleet.machine("same", start=False)
    back_up(first.database, second.database)
    second.relay.start()
    first.state.publish("one", to="host:same")
    second.state.publish("two")
    fleet.eventually(lambda: first.live() == second.live() == ["one", "two"])
    fleet.eventually(lambda: "Another is named same too" in first.relay.log + second.relay.log)
    assert first.sql("SELECT machine FROM relay") != second.sql("SELECT machine FROM relay")


def test_a_wrong_clock_does_not_change_how_long_an_entry_lives(fleet):
    right, fast = fleet.machine("right"), fleet.machine("fast", start=False)
    fast.relay.argv[:3] = (
        sys.executable,
        "-c",
        "import time; real = time.time; time.time = lambda: real() + 7200\n"
        "from agentstate.cli import main; main()",
    )
    fast.relay.start()
    fleet.eventually(lambda: fast.status().skew)
    outward, inward = right.state.publish("out", ttl="1h"), fast.state.publish("in", ttl="3h")
    fleet.settle()
    assert fast.state.entry(outward.id).expires_at == pytest.approx(
        outward.expires_at + 7200, abs=3
    )
    assert right.state.entry(inward.id).expires_at == pytest.approx(inward.expires_at - 7200, abs=3)
    assert "2h ahead of the server's" in fast.relay.log


def test_an_entry_of_1_mib_passes_a_small_payload_limit(box):
    message = ('"\x01é日' * (1 << 20)).encode()[: (1 << 20) // 7 * 7].decode()
    with Fleet(box.root, "max_payload: 65536") as fleet:
        a, b = fleet.machine("a"), fleet.machine("b")
        entry = a.state.publish(message)
        fleet.eventually(b.state.entries)
        arrived = b.state.entry(entry.id)
        assert arrived.content_hash == entry.content_hash and len(arrived.message) == len(message)


def test_a_bad_record_is_skipped_and_counted_once(fleet):
    a, b = fleet.machine("a"), fleet.machine("b")
    fleet.server.call(lambda jetstream: jetstream.publish("agentstate.v1.broadcast.x", b"{oops"))
    a.state.publish("after it")
    fleet.eventually(lambda: b.live() and "Skipped" in b.relay.log)
    b.relay.restart()
    fleet.settle()
    assert b.status().skipped == 1
    assert b.status().last_skipped == "it is not JSON (on agentstate.v1.broadcast.x)"
    assert b.relay.log.count("Skipped 1 bad record") == 1


def test_status_shows_an_outage_and_the_recovery(fleet):
    a = fleet.machine("a", start=False)
    assert a.status() is None
    fleet.server.kill()
    a.relay.start(wait=False)
    fleet.eventually(lambda: "is nats-server running" in a.relay.log)
    assert "refused" in a.status().error
    a.state.publish("waiting")
    down = fleet.eventually(lambda: (now := a.status()).lag > 0 and now)
    assert (down.running, down.connected, down.outbox, down.contact_at) == (True, False, 1, None)

    fleet.server.start()
    up = fleet.eventually(lambda: not (now := a.status()).lag and now.connected and now)
    assert (up.outbox, up.error, up.server) == (0, None, fleet.server.url)
    a.relay.kill()
    assert (a.status().running, a.status().connected) == (False, False)


def test_a_home_has_one_relay_and_can_leave_once_that_stops(fleet):
    a, b = fleet.machine("a"), fleet.machine("b")
    a.session(inline=True)
    a.state.publish("freeze", hold="git push")
    fleet.eventually(lambda: b.live() and b.state.agents())
    for arguments in (("--url", fleet.server.url), ("--leave",)):
        refused = b.cli("relay", *arguments, check=False)
        assert refused.returncode == 1 and "already running" in refused.stderr
    assert b.relay.stop() == 0
    assert (b.live(), b.state.agents()) == (["freeze"], [])

    assert "Left the fleet" in b.cli("relay", "--leave").stdout
    b.state.publish("alone")
    assert (b.live(), b.status(), b.sql("SELECT * FROM relay_outbox")) == (["alone"], None, [])
    b.relay.start()
    fleet.eventually(lambda: b.live() == ["alone", "freeze"] and b.state.agents())


def test_a_relay_stops_when_its_database_is_replaced(fleet):
    a = fleet.machine("a")
    a.database.rename(a.database.with_name("damaged.db"))
    fleet.eventually(lambda: not a.relay.is_running)
    assert a.relay.process.returncode == 1
    assert a.relay.log.endswith("was replaced or upgraded; start the relay again\n")
