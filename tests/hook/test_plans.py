"""No statement that a hook runs may cost more as history grows."""

import re

import pytest

from agentstate.store import connection
from tests.bench.history import add_history
from tests.bench.scenarios import furnish

SMALL_TABLES = {"subscriptions", "feed_sources", "lock_requests", "CONSTANT"}
SMALL_TABLES |= {"branch_states", "branch_hazards"}  # These have rows only for live worktrees.


@pytest.fixture
def statements(monkeypatch):
    """Every statement that hooks in this process run, with its values filled in."""
    seen, real_connect = [], connection.connect

    def connect(*arguments):
        opened = real_connect(*arguments)
        opened.set_trace_callback(seen.append)
        return opened

    monkeypatch.setattr(connection, "connect", connect)
    return seen


def a_days_work(box, agent):
    """Publishing is left to other processes, so that only the hooks' statements are seen."""
    agent.inline, agent.env["BROADCAST_MIN_INTERVAL_SEC"] = True, "0"
    helper = agent.subagent()
    box.cli("broadcast", "-s", "alert", "News")
    for each in (agent, helper):
        each.tool("Bash", command="agentstate list && terraform apply")
        each.tool("Edit", file_path="src/app.py")
        each.batch(), each.batch(), each.stop()
    agent.prompt(), agent.start("compact")
    box.session(inline=True, start=False, env={"CLAUDE_PID": "1"}).start("clear")
    assert "News" in helper.everything
    assert box.errors() == []


def plan(box, statement):
    return [row[3] for row in box.sql(f"EXPLAIN QUERY PLAN {statement}")]


def test_no_hook_scans_a_table_that_grows(box, statements):
    box.write(box.state_home / "journal/tidied", "")  # Tidying scans, once an hour.
    a_days_work(box, furnish(box))
    queries = {sql for sql in statements if re.match("SELECT|UPDATE|DELETE|INSERT", sql)}
    scans = {
        (step, sql)
        for sql in queries
        for step in plan(box, sql)
        if (scan := re.match(r"SCAN (?:TABLE )?(\w+)", step)) and scan[1] not in SMALL_TABLES
    }
    assert len(queries) > 40
    assert {scan for scan in scans if "sqlite_master" not in scan[0]} == set()


def test_with_nothing_due_a_prompt_writes_nothing_and_reads_no_broadcasts_row(box, statements):
    agent = box.session(inline=True)
    box.cli("broadcast", "Read already")
    agent.prompt(), agent.prompt()
    statements.clear()
    agent.prompt()
    tables = "inboxes|deliveries|pieces|injections|broadcasts"
    ours = [sql for sql in statements if re.search(rf"\b({tables})\b", sql)]
    assert 0 < len(ours) <= 7 and all(sql.startswith("SELECT") for sql in ours)
    assert not any(re.search(r"\b(audience|text)\b", sql) for sql in ours)


def test_a_long_history_adds_no_work(box, monkeypatch):
    """Counted in SQLite's own instructions, which an index that is not selective would multiply."""
    agent, real_connect, ticks = furnish(box), connection.connect, []

    def connect(*arguments):
        opened = real_connect(*arguments)
        opened.set_progress_handler(lambda: ticks.append(1), 10)
        return opened

    monkeypatch.setattr(connection, "connect", connect)
    a_days_work(box, agent)
    fresh = len(ticks)
    add_history(box, agent, scale=0.05)
    ticks.clear()
    a_days_work(box, agent)
    assert len(ticks) < 1.3 * fresh
