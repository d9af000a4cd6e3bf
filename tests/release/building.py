"""Building and installing the package, and reading what a release has left."""

import hashlib
import subprocess
import sys
import sysconfig
from collections import Counter
from pathlib import Path

from tests.support import OUTER_ENVIRONMENT, REPOSITORY, missing

KEPT = Path(__file__).with_name("data")
"""A folder for each release, with files that it wrote."""
RELEASES = sorted(folder.name for folder in KEPT.glob("*"))
COMMITS = {"0.1.0": "d868f05", "0.2.0": "cd23386"}
MIGRATIONS = Path(__file__).with_name("migrations.sha256")
FREE_TO_MOVE = {
    *("background_calls", "calls", "lock_requests", "relay_outbox", "replayed", "runs"),
    *("authorship", "edits", "rescue_copies", "stashes"),
    *("branch_hazards", "branch_states", "contents_total", "tool_calls", "warnings"),
}
"""A migration may reshape these tables. They hold passing state, or a view shows what they hold."""


def migration_digests():
    """By file name. Line ends are left out, since git may change them at checkout."""
    return {
        path.name: hashlib.sha256(path.read_text(encoding="utf-8").encode()).hexdigest()
        for path in sorted((REPOSITORY / "migrations").glob("*.sql"))
    }


def kept_digests():
    return dict(reversed(line.split()) for line in MIGRATIONS.read_text().splitlines())


def columns(box):
    """Those of each public view, and of each table that holds what users stored."""
    found = box.sql(
        "SELECT m.name, m.type, group_concat(c.name)"
        " FROM sqlite_master m, pragma_table_info(m.name) c"
        " WHERE m.type IN ('table', 'view') AND m.name NOT GLOB '_*' GROUP BY 1"
    )
    return {
        name: names for name, kind, names in found if kind == "view" or name not in FREE_TO_MOVE
    }


def rows(box, columns):
    return {
        name: Counter(box.sql(f"SELECT {names} FROM {name}")) for name, names in columns.items()
    }


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(directory, source=REPOSITORY):
    run(sys.executable, "-m", "build", "--no-isolation", "--wheel", "-o", directory, source)
    return next(directory.glob("*.whl"))


def check_out(commit, directory):
    """An earlier release's tree, from the history."""
    archive = subprocess.run(["git", "-C", REPOSITORY, "archive", commit], capture_output=True)
    if archive.returncode:
        missing(f"commit {commit} is not in this checkout")
    directory.mkdir()
    subprocess.run(["tar", "-xC", directory], input=archive.stdout, check=True)
    return directory


def install(venv, source):
    """Install the project alone, and lend it this environment's copies of its dependencies."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (libraries,) = venv.glob("lib/python*/site-packages")
    ours = Path(sysconfig.get_path("purelib"))
    for library in ours.iterdir():
        if "agentstate" not in library.name and library.suffix != ".pth":
            (libraries / library.name).symlink_to(library)
    return upgrade(venv, source)


def upgrade(venv, source):
    pip = [venv / "bin" / "python", "-m", "pip", "install", "--no-build-isolation", "--no-deps"]
    run(
        *pip,
        "--no-index",
        "--force-reinstall",
        source,
        env={"PATH": OUTER_ENVIRONMENT["PATH"], "HOME": venv},
    )
    return venv / "bin" / "agentstate"
