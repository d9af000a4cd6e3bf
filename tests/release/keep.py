"""Keeps what this version writes, for later versions to be tested against.

It adds to the public surface and the migrations' digests. It never replaces a version's files,
since users have them.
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


def main():
    with tempfile.TemporaryDirectory(prefix="as-") as root, Wire(Path(root)) as wire:
        box = Sandbox(root)
        os.environ.clear()
        os.environ.update(box.env)
        played = scene.play(wire)
        folder = building.KEPT / __version__
        if not folder.exists():
            files = {
                "state.sql": dump(played.home.database).replace(root, "/scratch"),
                "settings.json": installed_settings(box),
            }
            for name, text in files.items():
                box.write(folder / name, text)
        lines = surface.kept() | surface.describe(played)
        surface.FILE.write_text("".join(f"{line}\n" for line in sorted(lines)))
    digests = building.migration_digests() | building.kept_digests()
    building.MIGRATIONS.write_text("".join(f"{digests[name]}  {name}\n" for name in digests))


main()
