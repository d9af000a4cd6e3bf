"""What earlier releases wrote, and what programs written against them rely on."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from freezegun import freeze_time

from agentstate import __version__
from tests.relay.wire import Wire
from tests.release import keep, scene, surface
from tests.release.building import (
    KEPT,
    RELEASES,
    columns,
    kept_digests,
    migration_digests,
    rows,
    run,
)


@pytest.fixture
def played(box):
    with Wire(box.root) as wire:
        yield scene.play(wire)


def test_every_name_that_a_released_manual_shows_is_still_there(played):
    assert surface.kept() - surface.describe(played) == set(), "a release promised these"


def test_the_next_releases_dump_would_have_rows_in_every_table_and_view(played):
    query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB '_*'"
    sql = played.home.sql
    assert [name for (name,) in sql(query) if not sql(f"SELECT 1 FROM {name}")] == []


def test_this_version_has_kept_its_files():
    assert __version__ in RELEASES, "run python -m tests.release.keep"


def test_no_migration_that_has_landed_is_edited():
    current, kept = migration_digests(), kept_digests()
    assert {name: current.get(name) for name in kept} == kept, "add a new migration instead"
    assert current.keys() == kept.keys(), "to pin a new one, run python -m tests.release.keep"


def restore(box, folder):
    box.state_home.mkdir(mode=0o700)
    script = (folder / "state.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(box.database)) as database:
        database.executescript(script.replace("/scratch/home/", f"{box.home}/"))
    if (folder / "objects").exists():
        shutil.copytree(folder / "objects", box.state_home / "journal/objects")


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_database_opens_with_all_that_users_stored(box, release):
    restore(box, KEPT / release)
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
    restore(box, KEPT / release)
    box.write(box.state_home / ".env", "AGENTSTATE_RETENTION_DAYS=36500")
    reader, late = box.session("reader", start=False), box.session("late", start=False)
    assert scene.FREEZE not in reader.batch()
    assert scene.FREEZE in late.batch()
    assert late.tool("Bash", command="git push").verdict == "deny"
    assert box.errors() == []


@pytest.mark.parametrize(
    "release", [*(path.parent.name for path in KEPT.glob("*/objects")), "next"]
)
def test_what_a_releases_journal_kept_comes_back(box, request, release):
    folder = KEPT / release
    if release == "next":
        keep.keep_home(request.getfixturevalue("played").home, folder := box.root / release)
    restore(box, folder)
    run("git", "init", "-q", box.project)
    store = {**box.env, "GIT_OBJECT_DIRECTORY": str(folder / "objects")}
    kept = box.sql("SELECT content FROM versions WHERE content NOT NULL")
    texts = {run("git", "cat-file", "blob", content, env=store) for (content,) in kept}
    losses = box.sql("SELECT id, kept_at, json_extract(paths, '$[0]') FROM rescues ORDER BY 2")
    with freeze_time(losses[-1][1], tick=True) as clock:
        clock.tick(60)
        for loss, _, path in losses:
            box.state.rescue(loss, force=True)
            texts.remove(Path(path).read_text())
