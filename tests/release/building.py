"""Building the package, and installing it in an environment of its own."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support import OUTER_ENVIRONMENT, REPOSITORY

KEPT = Path(__file__).with_name("data")
"""A folder for each release, with files that it wrote."""
RELEASES = sorted(folder.name for folder in KEPT.glob("*"))


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(directory):
    run(sys.executable, "-m", "build", "--no-isolation", "--wheel", "-o", directory, REPOSITORY)
    return next(directory.glob("*.whl"))


def install(venv, source):
    """Install the project alone, and lend it this environment's copies of its dependencies."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (libraries,) = venv.glob("lib/python*/site-packages")
    ours = Path(sysconfig.get_path("purelib"))
    for library in ours.iterdir():
        if "agentstate" not in library.name and library.suffix != ".pth":
            (libraries / library.name).symlink_to(library)
    pip = [venv / "bin" / "python", "-m", "pip", "install", "--no-build-isolation", "--no-deps"]
    run(*pip, "--no-index", source, env={"PATH": OUTER_ENVIRONMENT["PATH"], "HOME": venv})
    return venv / "bin" / "agentstate"
