"""What earlier releases wrote, and what programs written against them rely on."""

import sqlite3
from contextlib import closing

import pytest

from agentstate import __version__
from tests.relay.wire import Wire
from tests.release import scene, surface
from tests.release.building import KEPT, RELEASES


def test_the_public_surface_is_the_recorded_one(box):
    with Wire(box.root) as wire:
        current = surface.describe(scene.play(wire))
    assert surface.kept() - current == set(), "a release promised these"
    assert current - surface.kept() == set(), "to promise these, run python -m tests.release.keep"


def test_this_version_has_kept_its_files():
    assert __version__ in RELEASES, "run python -m tests.release.keep"


def restore(box, release):
    """Returns the columns of each table."""
    box.state_home.mkdir(mode=0o700)
    with closing(sqlite3.connect(box.database)) as database:
        database.executescript((KEPT / release / "state.sql").read_text(encoding="utf-8"))
    return dict(
        box.sql(
            "SELECT m.name, group_concat(c.name) FROM sqlite_master m, pragma_table_info(m.name) c"
            " WHERE m.type = 'table' AND m.name NOT GLOB '_*' GROUP BY 1"
        )
    )


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_database_opens_with_every_row(box, release):
    tables = restore(box, release)
    before = {name: box.sql(f"SELECT {columns} FROM {name}") for name, columns in tables.items()}
    assert all(before.values())
    box.state.entries()
    assert {name: box.sql(f"SELECT {tables[name]} FROM {name}") for name in tables} == before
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
