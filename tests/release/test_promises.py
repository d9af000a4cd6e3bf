"""What earlier releases wrote, and what programs written against them rely on."""

import sqlite3
from contextlib import closing

import pytest

from agentstate import __version__
from tests.relay.wire import Wire
from tests.release import scene, surface
from tests.release.building import KEPT, RELEASES, columns, kept_digests, migration_digests, rows


def test_every_name_that_a_released_manual_shows_is_still_there(box):
    with Wire(box.root) as wire:
        current = surface.describe(scene.play(wire))
    assert surface.kept() - current == set(), "a release promised these"


def test_this_version_has_kept_its_files():
    assert __version__ in RELEASES, "run python -m tests.release.keep"


def test_no_migration_that_has_landed_is_edited():
    current, kept = migration_digests(), kept_digests()
    assert {name: current.get(name) for name in kept} == kept, "add a new migration instead"
    assert current.keys() == kept.keys(), "to pin a new one, run python -m tests.release.keep"


def restore(box, release):
    box.state_home.mkdir(mode=0o700)
    with closing(sqlite3.connect(box.database)) as database:
        database.executescript((KEPT / release / "state.sql").read_text(encoding="utf-8"))


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_database_opens_with_all_that_users_stored(box, release):
    restore(box, release)
    tables = columns(box)
    before = rows(box, tables)
    assert all(before[name] for name in ("agents", "broadcasts", "decisions", "receipts"))
    box.state.entries()
    assert rows(box, tables) == before
    assert scene.FREEZE in [each["message"] for each in box.json("list")]
    checks = {check["name"]: check["ok"] for check in box.json("doctor", check=False)["checks"]}
    assert checks["integrity"] and checks["schema"]


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_database_still_knows_who_has_read_what(box, release):
    restore(box, release)
    box.write(box.state_home / ".env", "AGENTSTATE_RETENTION_DAYS=36500")
    reader, late = box.session("reader", start=False), box.session("late", start=False)
    assert scene.FREEZE not in reader.batch()
    assert scene.FREEZE in late.batch()
    assert late.tool("Bash", command="git push").verdict == "deny"
    assert box.errors() == []
