import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from agentstate import State, StoreError
from agentstate.store import connection, upgrade
from agentstate.store.connection import SCHEMA_VERSION, WAL_LIMIT, Store


def test_the_schema_version_is_the_last_migration():
    numbers = [int(script.name[:4]) for script in upgrade.scripts()]
    assert numbers == list(range(1, SCHEMA_VERSION + 1))


def test_a_new_home_is_private_and_in_wal_mode(box, state):
    assert stat.S_IMODE(box.state_home.stat().st_mode) == 0o700
    assert box.sql("PRAGMA journal_mode") == [("wal",)]


def test_32_first_ever_hooks_all_register(box):
    sessions = [box.session(start=False) for _ in range(32)]
    answers = box.race([session.payload("SessionStart", source="startup") for session in sessions])
    assert {(answer.returncode, answer.stderr) for answer in answers} == {(0, b"")}
    assert len(box.state.agents()) == 32, box.errors()
    assert not list(box.state_home.glob("*.bak"))


def test_8_processes_publishing_50_each_store_400(box):
    code = """
import sys
from agentstate import State
with State() as state:
    for number in range(50):
        state.publish(f"{sys.argv[1]} {number}")
"""
    publishers = [subprocess.Popen([sys.executable, "-c", code, str(n)]) for n in range(8)]
    assert [publisher.wait(120) for publisher in publishers] == [0] * 8
    assert box.sql("SELECT count(DISTINCT message) FROM live_broadcasts") == [(400,)]


def test_a_publish_is_synced_in_full(box):
    with closing(Store(str(box.state_home))) as store, store.write():
        assert store.value("PRAGMA synchronous") == 2


def old_database(box):
    box.state_home.mkdir()
    with closing(connection.connect(str(box.database), 1)) as old:
        upgrade.migrate(old, upgrade.scripts()[:1])
        old.execute("INSERT INTO registrations VALUES ('s', 'alice', 't', NULL, 1)")


def test_an_older_file_is_backed_up_and_then_upgraded_whole(box):
    old_database(box)
    State().close()
    assert box.sql("PRAGMA user_version") == [(SCHEMA_VERSION,)]
    assert box.sql("SELECT name FROM registrations") == [("alice",)]
    with closing(sqlite3.connect(f"{box.database}.v1.bak")) as backup:
        assert backup.execute("PRAGMA user_version").fetchall() == [(1,)]
        assert backup.execute("SELECT name FROM registrations").fetchall() == [("alice",)]


def test_an_upgrade_that_fails_changes_nothing(box):
    old_database(box)
    box.sql("CREATE TABLE pieces (in_the_way)")
    with pytest.raises(StoreError, match="pieces already exists"):
        State()
    assert box.sql("PRAGMA user_version") == [(1,)]
    assert box.sql("SELECT name FROM sqlite_master WHERE name = 'broadcasts'") == []


def test_a_newer_file_is_left_untouched(box):
    box.cli("broadcast", "From the future")
    box.sql("PRAGMA user_version = 99")
    before = box.database.read_bytes()
    refusal = box.cli("broadcast", "x", check=False)
    assert (refusal.returncode, refusal.stderr.count("\n")) == (1, 1)
    assert "newer agentstate" in refusal.stderr
    assert box.session().everything == ""
    assert "newer agentstate" in box.errors()[0]
    assert box.database.read_bytes() == before


def test_a_pinned_store_never_goes_on_in_another_file(box):
    with box.store() as store:
        store.pin("start again")
        store.open()
        box.database.rename(box.database.with_name("old.db"))
        for _ in range(2):
            with pytest.raises(StoreError, match="was replaced or upgraded; start again"):
                store.execute("DELETE FROM subscriptions")
    assert not box.database.exists()


def test_a_failed_transaction_leaves_nothing_and_runs_no_follow_up(box):
    ran = []
    with closing(Store(str(box.state_home))) as store:
        with pytest.raises(KeyError), store.write():
            store.execute("INSERT INTO subscriptions VALUES ('a', 'all', 0)")
            store.after_commit(lambda: ran.append("rolled back"))
            raise KeyError
        with store.write():
            store.after_commit(lambda: ran.append("committed"))
        assert (store.rows("SELECT * FROM subscriptions"), ran) == ([], ["committed"])


def wal_size(box):
    return (box.state_home / "state.db-wal").stat().st_size


def test_hooks_that_never_close_the_file_keep_the_wal_bounded(box):
    box.cli("broadcast", "Something for each to write")
    sizes = [box.session() and wal_size(box) for _ in range(25)]
    assert WAL_LIMIT / 2 < max(sizes) <= WAL_LIMIT


def test_the_wal_shrinks_once_a_reader_lets_go(box, state):
    with closing(sqlite3.connect(box.database, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM broadcasts").fetchall()
        for number in range(20):
            state.publish(f"{number} " + "x" * 30_000)
        assert wal_size(box) > 4 * WAL_LIMIT
        reader.execute("COMMIT")
        state.publish("One more")
        assert wal_size(box) < WAL_LIMIT
    assert len(state.entries()) == 21


def test_nobody_can_commit_while_a_checkpoint_runs(box, state, monkeypatch):
    """That is what keeps clear of SQLite's WAL-reset bug."""
    locked, real_connect = [], connection.connect

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(box.database, timeout=0)) as rival:
                try:
                    rival.execute("BEGIN IMMEDIATE")
                    locked.append(False)
                except sqlite3.OperationalError:
                    locked.append(True)

    def connect(*arguments):
        opened = real_connect(*arguments)
        assert opened.execute("PRAGMA wal_autocheckpoint").fetchall() == [(0,)]
        opened.set_trace_callback(try_to_write)
        return opened

    monkeypatch.setattr(connection, "connect", connect)
    with State() as publisher:
        publisher.publish("x" * 2 * WAL_LIMIT)
    assert locked == [True]


def test_a_dry_run_inside_a_transaction_is_undone_and_the_rest_is_kept(box):
    done = []
    with box.store() as store, store.write():
        store.execute("INSERT INTO subscriptions VALUES ('kept', 'all', 0)")
        with store.write(commit=False):
            store.execute("INSERT INTO subscriptions VALUES ('undone', 'all', 0)")
            store.after_commit(lambda: done.append("undone"))
        store.after_commit(lambda: done.append("kept"))
    assert (box.sql("SELECT channel FROM subscriptions"), done) == ([("kept",)], ["kept"])
