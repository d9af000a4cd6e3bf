"""Keeps what this version writes, for later versions to be tested against.

It pins the digests of new migrations. For a new version it also keeps a database, the journal's
contents and a settings file, and adds the names that its manual shows to the public surface. It
never replaces a version's files, since users have them.
"""

import os
import shutil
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


def keep_home(home, folder):
    """Paths in the database are kept as if the home's sandbox had been at `/scratch`."""
    shutil.copytree(home.state_home / "journal/objects", folder / "objects")
    script = dump(home.database).replace(str(home.root), "/scratch")
    home.write(folder / "state.sql", script.replace(str(home.root.parent), "/scratch/peers"))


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
        keep_home(played.home, folder)
        box.write(folder / "settings.json", installed_settings(box))
        lines = surface.kept() | surface.shown(surface.describe(played))
        surface.FILE.write_text("".join(f"{line}\n" for line in sorted(lines)))


def main():
    if not (folder := building.KEPT / __version__).exists():
        keep_release(folder)
    digests = building.migration_digests() | building.kept_digests()
    text = "".join(f"{digests[name]}  {name}\n" for name in sorted(digests))
    building.MIGRATIONS.write_text(text)


if __name__ == "__main__":
    main()
