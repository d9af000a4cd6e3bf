"""The quick form of the soak, and proof that its checker can fail."""

import shutil
import subprocess
import sys

import pytest

from tests.faults.checker import HookRun, Journal, Message, Pass, violations
from tests.support import REPOSITORY, missing


def soak(*options):
    probe = ["unshare", "--map-root-user", "--mount", "setpriv", "--version"]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        missing("the soak needs Linux user namespaces, unshare and setpriv")
    command = [sys.executable, "-m", "tests.faults", *options]
    return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, timeout=500)


@pytest.mark.slow
def test_the_promise_holds_under_faults():
    done = soak("--runs", "500", "--recipients", "40")
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["violations: 0"]), done


@pytest.mark.slow
def test_the_checker_fails_when_the_reservation_has_no_transaction():
    done = soak("--runs", "600", "--recipients", "20", "--machines", "1", "--weaken=reserve")
    assert (done.returncode, "second copy" in done.stdout) == (1, True), done


def run(text, recipient="r", status=0, started_at=1.0, **more):
    return HookRun(recipient, "PostToolBatch", started_at, status, text, accepted=True, **more)


@pytest.mark.parametrize(
    ("runs", "found"),
    [
        ([run("m1w0 m1w1")], []),
        ([run("m1w0 m1w1", status=-9), run("m1w0"), run("m1w1")], []),
        ([run("m1w0")], ["missed"]),
        ([run("m1w0 m1w1"), run("m1w1")], ["second copy"]),
        ([run("m1w0 m1w1"), run("m1w0", recipient="stranger")], ["wrongly reached"]),
        ([run("m1w0 m1w1 " + "é" * 2044)], ["over budget"]),
        ([run("m1w0 m1w1", started_at=3.0)], ["sent after its retraction"]),
        ([run("m1w0 m1w1"), run("", status=2)], ["a hook exited 2"]),
    ],
)
def test_the_checker_names_each_kind_of_violation(runs, found):
    journal = Journal({"m1": Message("m1", 2, {"r"}, owed=True, retracted_at={"r": 2.0})}, runs)
    assert [line.partition(":")[0] for line in violations(journal)] == found


@pytest.mark.parametrize(
    ("runs", "more", "found"),
    [
        ([run("m1w0"), run("m1w0", compacts=True)], {}, []),
        ([run("m1w0"), run("", compacts=True)], {}, ["missed"]),
        ([run("m1w0"), run("", compacts=True, had_storage=False)], {}, []),
        ([run("m1w0")], {"passes": [Pass("m1", {"r"}, at=2.0)]}, []),
        ([run("m1w0")], {"passes": [Pass("m1", {"r"}, at=0.5)]}, ["passed wrongly"]),
        ([run("m1w0")], {"passes": [Pass("m1", set(), 2.0, True)]}, ["passed wrongly"]),
        ([run("m1w0")], {"held_calls": ["deny", "{}"]}, ["a hold was lifted"]),
    ],
)
def test_the_checker_knows_what_a_freeze_promises(runs, more, found):
    journal = Journal({"m1": Message("m1", 1, {"r"}, owed=True, returns=True)}, runs, **more)
    assert [line.partition(":")[0] for line in violations(journal)] == found
