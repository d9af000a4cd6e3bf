import sqlite3
from contextlib import closing

import pytest

from agentstate.doctor import storage
from agentstate.store import upgrade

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


def test_a_damaged_page_costs_only_its_own_rows(box, doctor, filled):
    damaged = damage(box, wipe_page_of(b"Entry 30"))
    assert "is damaged" in doctor.problems()["integrity"]
    assert doctor.examine(fix=True).ok
    assert set_aside(box) == damaged
    kept = {entry.message[:8] for entry in box.state.entries()}
    assert {"Entry 00", "Entry 59"} <= kept and 56 <= len(kept) < 60
    assert box.sql("PRAGMA foreign_key_check") == []
    box.state.publish("Afterwards")
    assert "Afterwards" in (context := filled.prompt()) and "Entry" not in context


def test_lost_receipts_mean_a_repeat_and_never_a_miss(box, doctor, filled):
    entry = box.state.publish("Not yet read", severity="nuclear")
    box.close()
    ((root,),) = box.sql("SELECT rootpage FROM sqlite_master WHERE name = 'deliveries'")
    damage(box, lambda data: data.__setitem__((root - 1) * PAGE, 0xFF))
    assert doctor.examine(fix=True).ok
    assert entry.id in filled.prompt()


def test_a_file_cut_short_keeps_its_beginning(box, doctor, filled):
    damage(box, lambda data: data.__delitem__(slice(data.rindex(b"Entry 50") // PAGE * PAGE, None)))
    assert doctor.examine(fix=True).ok
    assert 40 <= len(box.state.entries()) < 60


def test_a_file_that_is_no_database_is_kept_too(box, doctor):
    box.write(box.database, b"not a database" * 100)
    doctor.names("integrity", "file is not a database", fixes=True)
    assert set_aside(box) == b"not a database" * 100


def test_a_missing_table(box, doctor, filled):
    box.sql("DROP TABLE calls")
    doctor.names("schema", "has lost or changed calls", fixes=True)
    assert len(box.state.entries()) == 60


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
