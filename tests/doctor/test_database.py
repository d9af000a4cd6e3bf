import operator
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentstate import State, StoreError
from agentstate.doctor import pages, recovery, storage
from agentstate.store import upgrade
from tests.support import wait_for

PAGE = 4096


@pytest.fixture
def filled(box, doctor):
    """Sixty broadcasts that one agent has read, in a file that nobody has open."""
    agent = box.session(inline=True)
    for number in range(60):
        box.state.publish(f"Entry {number:02} " + "x" * 400)
    while agent.prompt():
        pass
    box.close()
    return agent


def damage(box, change):
    data = bytearray(box.database.read_bytes())
    change(data)
    box.database.write_bytes(data)
    return bytes(data)


def wipe_page_of(text):
    def wipe(data):
        start = data.rindex(text) // PAGE * PAGE
        data[start : start + PAGE] = b"\xff" * PAGE

    return wipe


def set_aside(box):
    (path,) = box.state_home.glob("state.db.damaged-*Z-????")
    return path.read_bytes()


def zero_root_of(box, name):
    ((root,),) = box.sql("SELECT rootpage FROM sqlite_master WHERE name = ?", name)
    return lambda data: data.__setitem__(slice((root - 1) * PAGE, root * PAGE), bytes(PAGE))


def fix(doctor):
    """Repair, and return the shortfall that is reported, which is all that may still be wrong."""
    problems = doctor.problems(fix=True)
    assert problems.keys() <= {"shortfall"}, problems
    assert doctor.box.sql("PRAGMA integrity_check") == [("ok",)]
    assert doctor.box.sql("PRAGMA foreign_key_check") == []
    return problems.get("shortfall", "")


def messages(box):
    return {entry.message[:8] for entry in box.state.entries()}


def test_a_damaged_page_costs_only_its_own_rows_and_they_are_counted(box, doctor, filled):
    damaged = damage(box, wipe_page_of(b"Entry 30"))
    assert "is damaged" in doctor.problems()["integrity"]
    shortfall, kept = fix(doctor), messages(box)
    assert set_aside(box) == damaged
    assert {"Entry 00", "Entry 59"} <= kept and 56 <= len(kept) < 60
    assert f"lost {60 - len(kept)} of the 60 rows of broadcasts" in shortfall
    box.state.publish("Afterwards")
    assert "Afterwards" in (context := filled.prompt()) and "Entry" not in context


def test_a_shortfall_is_reported_until_another_fix_dismisses_it(box, doctor, filled):
    damage(box, wipe_page_of(b"Entry 30"))
    done = box.cli("doctor", "--fix", check=False)
    assert done.returncode == 1 and "of the 60 rows of broadcasts" in done.stdout
    doctor.names("shortfall", "of the 60 rows of broadcasts", fixes=True)


def test_a_table_whose_root_is_gone_is_recovered_whole(box, doctor, filled):
    before = box.sql("SELECT rowid, * FROM broadcasts")
    damage(box, zero_root_of(box, "broadcasts"))
    assert fix(doctor) == ""
    assert box.sql("SELECT rowid, * FROM broadcasts") == before
    assert filled.prompt() == ""


@pytest.mark.parametrize(
    "change",
    [
        wipe_page_of(b"CREATE TABLE broadcasts"),
        lambda data: data.__setitem__(slice(100, PAGE), bytes(PAGE - 100)),
        lambda data: data.__setitem__(slice(PAGE), bytes(PAGE)),
    ],
    ids=["a leaf", "the root", "the root and the header"],
)
def test_broadcasts_outlive_a_page_of_the_schema(box, doctor, filled, change):
    before = box.sql("SELECT * FROM broadcasts")
    damaged = damage(box, change)
    assert "may have lost rows of broadcasts (60 kept)" in fix(doctor)
    assert box.sql("SELECT * FROM broadcasts") == before
    assert box.sql("SELECT * FROM subscriptions") == [], "an index's entries are not rows"
    assert set_aside(box) == damaged


def test_a_row_that_was_deleted_does_not_come_back(box, doctor, filled):
    with closing(sqlite3.connect(box.database, isolation_level=None)) as database:
        database.executescript(
            "PRAGMA secure_delete = OFF; PRAGMA foreign_keys = ON;"
            "DELETE FROM broadcasts WHERE message > 'Entry 20'"
        )
    damage(box, zero_root_of(box, "broadcasts"))
    assert fix(doctor) == "" and len(messages(box)) == 20


def test_rows_that_are_only_in_the_wal_are_recovered_too(box, doctor, filled):
    zero = zero_root_of(box, "broadcasts")
    code = "import agentstate, os; s = agentstate.State(); s.publish('Latest'); os._exit(0)"
    subprocess.run([sys.executable, "-c", code], check=True)
    damage(box, zero)
    assert fix(doctor) == "" and len(messages(box)) == 61


VALUES = st.one_of(
    st.none(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.binary(),
    st.builds(operator.mul, st.text(), st.integers(0, 3000)),
)


@settings(max_examples=15)
@given(st.lists(st.tuples(VALUES, VALUES), max_size=30), st.sampled_from([512, 4096, 65536]))
def test_a_scan_of_the_pages_reads_what_sqlite_stored(box, rows, page_size):
    path = box.root / "scanned.db"
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"PRAGMA page_size = {page_size}")
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE plain (a, b)")
        database.execute("CREATE TABLE keyed (id PRIMARY KEY, a, b) WITHOUT ROWID")
        database.executemany("INSERT INTO plain VALUES (?, ?)", rows)
        database.execute("INSERT INTO keyed SELECT rowid, * FROM plain")
    found = list(pages.scan(str(path)))
    expected = [[number, *row] for number, row in enumerate(rows, 1)]
    assert sorted([rowid, *values] for rowid, values in found if rowid) == expected
    assert sorted(values for rowid, values in found if not rowid) == expected


def test_a_damaged_index_costs_nothing(box, doctor, filled):
    damage(box, zero_root_of(box, "broadcasts_content"))
    assert fix(doctor) == "" and len(messages(box)) == 60


def test_lost_receipts_mean_a_repeat_and_never_a_miss(box, doctor, filled):
    entry = box.state.publish("Not yet read", severity="nuclear")
    box.close()
    damage(box, zero_root_of(box, "deliveries"))
    fix(doctor)
    assert entry.id in filled.prompt()


def test_a_file_cut_short_keeps_its_beginning(box, doctor, filled):
    damage(box, lambda data: data.__delitem__(slice(data.rindex(b"Entry 50") // PAGE * PAGE, None)))
    assert "broadcasts" in fix(doctor)
    assert 40 <= len(messages(box)) < 60


def test_a_file_that_is_no_database_is_kept_too(box, doctor):
    box.write(box.database, b"not a database" * 100)
    assert "file is not a database" in doctor.problems()["integrity"]
    assert "broadcasts (0 kept)" in fix(doctor)
    assert set_aside(box) == b"not a database" * 100


def test_a_missing_table(box, doctor, filled):
    box.sql("DROP TABLE subscriptions")
    assert "has lost or changed subscriptions" in doctor.problems()["schema"]
    assert "subscriptions (0 kept)" in fix(doctor)
    assert len(messages(box)) == 60


def test_every_broadcast_accepted_during_a_repair_is_kept(box, doctor, filled):
    def publish():
        with State(box.state_home) as state:
            while not done.is_set():
                with suppress(StoreError):
                    accepted.append(state.publish(f"During {len(accepted)}").id)
                time.sleep(0.005)

    box.sql("DROP VIEW teammates")
    accepted, done = [], threading.Event()
    publisher = threading.Thread(target=publish)
    publisher.start()
    try:
        wait_for(lambda: accepted)
        assert "Rebuilt the database" in box.cli("doctor", "--fix").stdout
        so_far = len(accepted)
        wait_for(lambda: len(accepted) > so_far)
    finally:
        done.set()
        publisher.join()
    assert set(accepted) <= {id for (id,) in box.sql("SELECT id FROM broadcasts")}


def test_nothing_can_be_committed_while_the_rows_are_read(box, doctor, filled, monkeypatch):
    def carry(*arguments):
        code = "import sqlite3,sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"
        tries.append(
            subprocess.run([sys.executable, "-c", code, box.database], capture_output=True)
        )
        return real(*arguments)

    tries, real = [], recovery.carry
    monkeypatch.setattr(recovery, "carry", carry)
    box.sql("DROP VIEW teammates")
    assert fix(doctor) == ""
    assert b"database is locked" in tries[0].stderr


KILLED = """
import os, sys
from agentstate.doctor import salvage
def trace(frame, event, _):
    global calls
    if event == "call" and frame.f_code.co_name == sys.argv[2] and not (calls := calls - 1):
        os._exit(9)
calls = int(sys.argv[3])
sys.setprofile(trace)
salvage.rebuild(sys.argv[1])
"""


@pytest.mark.parametrize(("function", "call"), [("carry", 1), ("after_page", 30), ("write", 1)])
def test_a_repair_that_is_killed_loses_nothing(box, doctor, filled, function, call):
    box.sql("DROP VIEW teammates")
    done = subprocess.run([sys.executable, "-c", KILLED, box.database, function, str(call)])
    assert done.returncode == 9
    assert box.sql("SELECT count(*) FROM broadcasts") == [(60,)]
    assert fix(doctor) == "" and len(messages(box)) == 60
    assert not list(box.state_home.glob("rebuild-*"))


def test_a_full_disk_is_named_and_no_rebuild_is_started_on_it(box, doctor, monkeypatch):
    box.sql("DROP VIEW teammates")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert "has only 0 KB free" in doctor.problems()["space"]
    assert "MB of free disk space" in doctor.examine(fix=True).repairs[0]
    assert not list(box.state_home.glob("*damaged*"))


def test_a_newer_format_is_left_untouched(box, doctor):
    box.sql("PRAGMA user_version = 999")
    before = box.database.read_bytes()
    doctor.names("schema", "format 999")
    assert box.database.read_bytes() == before


def test_an_older_format(box, doctor):
    box.database.unlink()
    with closing(sqlite3.connect(box.database, isolation_level=None)) as connection:
        upgrade.migrate(connection, upgrade.scripts()[:2])
    doctor.names("schema", "format 2", fixes=True)


def test_a_wal_that_a_reader_keeps_from_being_emptied(box, doctor):
    with closing(sqlite3.connect(box.database, isolation_level=None)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM broadcasts").fetchall()
        box.sql("CREATE TABLE filler AS SELECT zeroblob(6000000)")
        doctor.names("wal", "has grown to 5 MB")
        reader.execute("COMMIT")
        doctor.names("wal", "has grown to 5 MB", fixes=True)


def test_a_write_lock_that_is_held(box, doctor, monkeypatch):
    monkeypatch.setattr(storage, "LOCK_TIMEOUT", 0.1)
    with closing(sqlite3.connect(box.database, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        doctor.names("write-lock", "has held the write lock")
