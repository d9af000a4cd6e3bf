"""Runs a test in a process namespace of its own, where no signal can reach anything else."""

import shutil
import subprocess
import sys
from functools import cache

from tests.support import OUTER_ENVIRONMENT, REPOSITORY, missing

UNSHARE = ("unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc")
_INSIDE = "TESTS_HAVE_OWN_PROCESSES"


@cache
def _is_possible():
    probe = [*UNSHARE, "true"]
    return shutil.which("unshare") and not subprocess.run(probe, capture_output=True).returncode


def is_inside():
    return bool(OUTER_ENVIRONMENT.get(_INSIDE))


def run_inside(test):
    """Run one of pytest's items there. The shell stays as the first process, to adopt orphans."""
    if not _is_possible():
        missing("this test needs Linux user namespaces, and unshare")
    pytest = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test.nodeid)
    done = subprocess.run(
        [*UNSHARE, "sh", "-c", '"$@"; exit', "sh", *pytest],
        cwd=REPOSITORY,
        env={**OUTER_ENVIRONMENT, _INSIDE: "1"},
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stdout + done.stderr
    if " skipped" in done.stdout:
        missing(done.stdout)
