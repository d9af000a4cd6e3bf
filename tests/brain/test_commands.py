import json
import signal
import subprocess
import sys

from filelock import FileLock

from agentstate import State
from agentstate.api.feeds import sync_for_hook
from tests.brain.support import counts


def test_sync_and_status_report_a_feed_and_its_bad_file(box, feed):
    feed.copy_samples()
    assert box.json("brain", "sync") == counts(added=4)
    feed.write("release", "Edited", ttl="soon")
    done = box.cli("brain", "sync", check=False)
    assert (done.returncode, done.stdout) == (1, "0 added, 4 kept, 0 removed.\n")
    assert done.stderr.count("\n") == 1 and "release.md: unknown TTL" in done.stderr
    (status,) = box.json("brain", "status")
    assert (status["name"], status["entries"]) == ("brain", 4)
    assert status["last_success_at"] == status["last_error_at"]
    assert "release.md: unknown TTL" in box.cli("brain", "status").stdout


def test_with_no_feed_sync_says_where_to_put_one(box, feed):
    done = box.cli("brain", "sync", check=False)
    assert done.returncode == 1 and f"put Markdown files in {feed.directory}" in done.stderr
    assert feed.status() is None


def test_a_source_named_only_in_the_environment_is_synced_with_a_warning(box, feed):
    box.write("notes/a.md", "Note")
    done = box.cli("brain", "sync", env={"BRAIN_SOURCE_PATH": "notes"})
    assert "hooks sync by" in done.stderr and feed.messages == ["[a]\nNote"]


def test_a_signal_that_is_on_with_nowhere_to_read_it_is_a_warning(box, feed):
    feed.configure(AMYGDALA_ENABLED="true")
    assert "no signal is read" in box.cli("brain", "status").stderr


def test_a_settings_file_that_cannot_be_used_is_named_as_the_cause(box, feed):
    box.write(box.state_home / ".env", "BRAIN_SOURCE_PATH: notes\n")
    assert ".env: line 1" in box.cli("brain", "sync", check=False).stderr


def test_a_hooks_sync_fetches_nothing_while_another_is_running(box, server):
    with FileLock(box.state_home / "brain.lock"):
        sync_for_hook()
    assert server.requests == box.errors() == []
    sync_for_hook()
    assert len(server.requests) == 1


def test_a_home_that_a_sync_makes_is_private(box):
    with State(box.root / "new", lazy=True) as state:
        state.sync_feeds()
    assert (box.root / "new").stat().st_mode & 0o777 == 0o700


def test_watch_prints_a_line_for_each_change_until_interrupted(box, feed):
    feed.write("a", "one")
    command = [sys.executable, "-m", "agentstate", "brain", "sync", "--watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        try:
            assert json.loads(watcher.stdout.readline()) == counts(added=1)
            box.write("new.md", "two").replace(feed.directory / "a.md")
            assert json.loads(watcher.stdout.readline()) == counts(added=1, removed=1)
            watcher.send_signal(signal.SIGINT)
            assert watcher.wait(60) == 130
        finally:
            watcher.kill()
