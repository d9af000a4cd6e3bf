"""Keeps what this version writes, for later versions to be tested against.

It pins the digests of new migrations. For a new version it also keeps a database and a settings
file, and adds the names that its manual shows to the public surface. It never replaces a version's
files, since users have them.
"""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from agentstate import __version__
from tests.relay.wire import Wire
from tests.release import building, scene, surface
from tests.support.sandbox import Sandbox


def dump(database):
    with closing(sqlite3.connect(database)) as connection:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        pragmas = ("PRAGMA journal_mode = WAL;", f"PRAGMA user_version = {version};")
        return "\n".join((*pragmas, *connection.iterdump(), ""))


def installed_settings(box):
    venv = box.root / "venv"
    building.run(building.install(venv, building.wheel(box.root)), "install")
    return (box.config / "settings.json").read_text().replace(str(venv), "{venv}")


def keep_release(folder):
    with tempfile.TemporaryDirectory(prefix="as-") as root, Wire(Path(root)) as wire:
        box = Sandbox(root)
        os.environ.clear()
        os.environ.update(box.env)
        played = scene.play(wire)
        box.write(folder / "state.sql", dump(played.home.database).replace(root, "/scratch"))
        box.write(folder / "settings.json", installed_settings(box))
        lines = surface.kept() | surface.shown(surface.describe(played))
        surface.FILE.write_text("".join(f"{line}\n" for line in sorted(lines)))


def main():
    if not (folder := building.KEPT / __version__).exists():
        keep_release(folder)
    digests = building.migration_digests() | building.kept_digests()
    text = "".join(f"{digests[name]}  {name}\n" for name in sorted(digests))
    building.MIGRATIONS.write_text(text)


main()
