"""A discard that is let through loses nothing, whatever goes wrong just before it or just after."""

import errno
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest

from agentstate.journal import contents, queue

WORK = "a.py\nan hour's work\n"


@contextmanager
def full_disk():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contents, "free_on_disk", lambda _: -1)
        yield


@contextmanager
def clock_off_by(seconds):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda real=time.time: real() + seconds)
        yield


def kept(box):
    box.state.rescue_copies()
    rows = box.sql("SELECT content FROM versions WHERE content NOT NULL")
    return [contents.read(str(box.state_home), content).decode() for (content,) in rows]


def test_a_file_that_a_full_disk_left_out_is_kept_before_it_is_removed(box, repo, ann, monkeypatch):
    monkeypatch.setattr(queue, "is_settled", lambda _: True)
    box.write("a.py", WORK)
    with full_disk():
        ann.fake.prompt()
    assert ann.run("rm a.py").verdict is None
    assert WORK in kept(box)
    box.state.rescue(box.state.rescue_copies()[0].id)
    assert (box.project / "a.py").read_text() == WORK


def test_a_disk_that_fills_while_a_file_is_removed_loses_nothing(box, repo, ann):
    box.write("a.py", WORK)
    call, _ = ann.begin("Bash", command="rm a.py")
    repo.sh("rm a.py")
    with full_disk():
        ann.end(call)
    assert WORK in kept(box)


def test_a_full_disk_drops_no_version_that_was_never_committed(box, repo, ann):
    ann.edit("a.py", "an hour's work")
    ann.edit("a.py", "more")
    with full_disk():
        ann.edit("b.py")
    assert WORK in kept(box)


def test_a_removal_asks_if_its_file_can_be_neither_queued_nor_stored(box, repo, ann, monkeypatch):
    def no_space(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    box.write("a.py", WORK)
    monkeypatch.setattr(queue, "add", no_space)
    with full_disk():
        assert "NOT-KEPT" in ann.begin("Bash", command="rm a.py")[1].reason


def test_a_removal_is_kept_while_the_database_is_locked(box, repo, ann):
    repo.sh("true")
    box.write("a.py", WORK)
    box.sql("UPDATE checkouts SET looked_at = 1")  # A look is overdue, and cannot be saved.
    with closing(sqlite3.connect(box.database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        call, answer = ann.begin("Bash", command="rm a.py")
        repo.sh("rm a.py")
    ann.end(call)
    assert answer.verdict is None and WORK in kept(box)


def test_what_an_agent_wrote_with_an_edit_tool_is_not_its_output(box, repo, ann):
    with full_disk():
        ann.edit("new.py")
        assert "NOT-KEPT" in ann.ask("git clean -f").reason


def test_a_clock_that_is_set_back_and_then_right_loses_nothing(box, repo, ann):
    ann.edit("a.py")
    box.write("a.py", WORK)
    with clock_off_by(-5):
        call, _ = ann.begin("Bash", command="rm a.py")
    repo.sh("rm a.py")
    ann.end(call)
    assert WORK in kept(box)


def test_files_whose_times_lag_the_clock_are_not_taken_for_clean(box, repo):
    with clock_off_by(600):
        ann = repo.agent("ann")
        ann.edit("a.py", "an hour's work")
        assert ann.run("git checkout .").verdict is None
        assert WORK in kept(box)
