"""What the journal keeps, for how long and in how much room, and what it does when it cannot."""

import os
import random
import time
from collections import namedtuple

import pytest

from agentstate.journal import contents, looks, retention, survey
from agentstate.settings import Settings
from tests.changes.scene import Repository

pytestmark = pytest.mark.slow
DAY = 86400


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def stored(box):
    """Everything in the journal's directory and the database, unpacked."""
    objects = box.state_home / "journal/objects"
    ids = (path.parent.name + path.name for path in objects.glob("*/*"))
    others = [path for path in box.state_home.rglob("*") if path.is_file()]
    kept = [contents.read(str(box.state_home), each) for each in ids]
    return b"".join(kept + [path.read_bytes() for path in others if "state.db" not in path.name])


def bytes_on_disk(box):
    return sum(path.stat().st_size for path in (box.state_home / "journal").rglob("*/*/*"))


def tidy(box, now, **environ):
    with box.store() as store:
        retention.tidy_if_due(store, Settings(None, {**box.env, **environ}, "/"), now)


def test_a_content_is_stored_once_however_often_it_is_lost(box, repo, ann):
    for _ in range(3):
        for number in range(4):
            box.write(f"data/{number}", noise(100_000, number))
        ann.run("rm -rf data")
    assert len(box.state.rescue_copies()) == 3
    assert bytes_on_disk(box) < 420_000


def test_caches_and_build_output_are_not_kept_but_other_ignored_files_are(box, repo):
    box.write(".gitignore", "build/\nnotes/\nnode_modules/\n.env\n*.log\ntools/\n")
    for name in ("build/app", "node_modules/a/b.js", "x/__pycache__/a.pyc", "run.log", ".coverage"):
        box.write(name, "GENERATED")
    box.write("tools/env/pyvenv.cfg", "GENERATED")
    box.write("notes/plan.md", "PLAN"), box.write(".env", "KEY")
    ann = repo.agent("ann")
    assert ann.run("git clean -fdx").verdict is None
    assert b"PLAN" in stored(box) and b"KEY" in stored(box) and b"GENERATED" not in stored(box)


@pytest.mark.parametrize("path", ["notes/log/monday.md", "src/out/tools/local.py", "src/out/.env"])
def test_a_name_is_output_only_where_git_ignores_that_name(box, repo, path):
    box.write(".gitignore", "notes/\n.env\nlocal.py\n/dist/*\n")
    box.write("dist/app.js", "GENERATED"), box.write("dist/assets/app.css", "GENERATED")
    box.write(path, "MINE")
    repo.agent("ann").script("git clean -qfdx")
    assert b"MINE" in stored(box) and b"GENERATED" not in stored(box)


def test_much_output_in_an_ignored_directory_hides_no_work_there(box, repo, monkeypatch):
    monkeypatch.setattr(survey, "MAX_IN_IGNORED", 3)
    box.write(".git/info/exclude", "scratch/\n"), box.write("scratch/plan.md", "MINE")
    for number in range(5):
        box.write(f"scratch/dist/{number}", "GENERATED")
    repo.agent("ann")
    assert b"MINE" in stored(box) and b"GENERATED" not in stored(box)


def test_a_large_ignored_directory_is_kept_only_when_it_is_about_to_go(box, repo, monkeypatch):
    monkeypatch.setattr(survey, "MAX_IN_IGNORED", 3)
    box.write(".git/info/exclude", "data/\n")
    for number in range(5):
        box.write(f"data/{number}", f"SAMPLE {number}")
    ann = repo.agent("ann")
    assert b"SAMPLE" not in stored(box)
    ann.run("rm -r data")
    assert len(box.state.rescue_copies()[0].paths) == 5


@pytest.mark.parametrize("command", ["rm big", "git clean -f", "cp a.py big", "echo x > big"])
@pytest.mark.parametrize("limit", ["AGENTSTATE_RESCUE_MAX_BYTES", "AGENTSTATE_JOURNAL_MAX_BYTES"])
def test_a_call_that_would_destroy_what_cannot_be_kept_asks(box, repo, command, limit):
    box.write("big", noise(50_000)), box.write("small", "x")
    ann = repo.agent("ann", env={limit: "40000"})
    answer = ann.ask(command)
    assert answer.verdict == "ask" and "destroy big, " in answer.reason and limit in answer.reason
    assert ann.ask("rm small; echo x >> big").verdict is None


def test_check_foresees_that_and_an_agents_own_output_needs_no_asking(box, repo):
    limit = {"AGENTSTATE_RESCUE_MAX_BYTES": "1000"}
    ann, bob = repo.agent("ann", env=limit), repo.agent("bob", env=limit)
    box.write("big", noise(5000))
    assert box.json("check", "rm big", env=limit, check=False)["verdict"] == "ask"
    ann.fake.prompt()
    ann.script("head -c 5000 /dev/urandom > dump")
    assert ann.ask("rm dump").verdict is None
    ann.fake.end()
    assert bob.ask("rm dump").verdict == "ask"


def test_the_disk_is_never_filled_and_the_guard_still_stands(box, repo, ann, bob, monkeypatch):
    ann.edit("a.py")
    usage = namedtuple("usage", "total free")
    monkeypatch.setattr(contents.shutil, "disk_usage", lambda _: usage(10**12, 10**8))
    used = bytes_on_disk(box)
    ann.edit("b.py"), box.write("mine", "the person's")
    assert bob.ask("git checkout b.py").verdict == "deny"
    assert "the disk is nearly full" in bob.ask("git clean -f").reason
    assert bytes_on_disk(box) == used


def test_past_the_bound_what_has_been_committed_goes_first(box, repo, ann):
    for name, seed in (("lost", 1), ("replaced", 2), ("replaced", 3), ("committed", 4)):
        box.write(name, noise(100_000, seed))
        ann.fake.prompt()
    ann.run("rm lost; git add committed; git commit -qm big")

    def kept():
        query = "SELECT path FROM versions WHERE content NOT NULL"
        return [os.path.basename(path) for (path,) in box.sql(query)]

    assert kept() == ["lost", "replaced", "replaced", "committed"]
    for bound, left in (
        (400_000, ["lost", "replaced", "replaced"]),
        (300_000, ["lost", "replaced"]),
        (1000, ["replaced"]),
    ):
        tidy(box, time.time(), AGENTSTATE_JOURNAL_MAX_BYTES=str(bound))
        assert kept() == left
    assert box.sql("SELECT * FROM rescues") == []


def test_after_seven_days_only_what_files_still_hold_is_left(box, repo, ann):
    ann.edit("a.py", "PRESENT"), ann.edit("b.py", "LOST")
    ann.run("git checkout b.py")
    box.write(box.state_home / "journal/objects/new-left-by-a-kill", "LITTER")
    tidy(box, time.time() + 6 * DAY)
    assert b"LOST" in stored(box) and b"LITTER" not in stored(box)
    tidy(box, time.time() + 8 * DAY)
    assert b"LOST" not in stored(box) and b"PRESENT" in stored(box)
    assert repo.owners() == {"a.py": ["ann"]}
    ann.fake.end()
    tidy(box, time.time() + 16 * DAY)
    assert stored(box).count(b"PRESENT") == 0
    assert box.sql("SELECT * FROM versions") == box.sql("SELECT * FROM changes") == []


def test_an_excluded_file_has_an_author_but_no_copy(box, repo):
    box.write(box.state_home / "config.toml", '[journal]\nexclude = ["*.pem", "~/project/vault"]\n')
    ann = repo.agent("ann")
    for name in ("src/key.pem", "vault/token"):
        call, _ = ann.begin("Write", file_path=str(repo.top / name))
        box.write(name, "SECRET")
        assert b"SECRET" not in stored(box)
        ann.end(call)
    assert repo.owners() == {"src/key.pem": ["ann"], "vault/token": ["ann"]}
    assert ann.run("git stash -qu; git stash pop -q; rm -r vault").verdict is None
    assert b"SECRET" not in stored(box)


def test_shred_drops_a_files_versions_and_only_the_operator_may(box, repo, ann):
    for number in range(3):
        box.write(".env", f"SECRET={number}\n")
        ann.edit(".env", "MORE=1")
    ann.edit("a.py", "OTHER")
    assert "only the operator" in ann.fake.run("shred", ".env", check=False).stderr
    assert box.cli("shred", ".env").stdout.startswith("Deleted 6 versions of .env.")
    ann.script("touch .env"), ann.fake.prompt()
    assert b"SECRET" not in stored(box) and b"OTHER" in stored(box)
    assert not any(each.kept for each in box.state.history(".env"))
    assert "SECRET" in (repo.top / ".env").read_text()


@pytest.mark.parametrize("reason", ["home directory", "too long", "uncommitted files"])
def test_a_home_or_a_slow_checkout_falls_back_to_named_paths_and_says_so_once(
    box, monkeypatch, reason
):
    repo = Repository(box)
    env = {"HOME": str(repo.top)} if "home" in reason else {}
    box.write("private", "UNNAMED"), box.write("more", "UNNAMED")
    if reason == "too long":
        slow = 'case "$*" in *" -- "*) ;; *status*) exec sleep 60;; esac; exec /usr/bin/git "$@"'
        box.write(box.root / "bin/git", f"#!/bin/sh\n{slow}\n").chmod(0o755)
        env["PATH"] = f"{box.root}/bin:{box.env['PATH']}"
        monkeypatch.setattr(looks, "SLOW", 1.5)
    monkeypatch.setattr(looks, "MAX_FILES", 1 if "files" in reason else 100)
    ann = box.session(inline=True, session_title="ann", env=env)
    warnings = [ann.event("UserPromptSubmit", prompt="go").output for _ in range(2)]
    assert reason in warnings[0]["systemMessage"] and warnings[1] == {}
    for command in ("echo NAMED >> a.py", "git checkout a.py"):
        ann.tool("Bash", command=command), repo.sh(command), ann.batch()
    assert b"UNNAMED" not in stored(box)
    assert box.sql("SELECT paths FROM rescues") == [(f'["{repo.top}/a.py"]',)]


def test_a_home_inside_the_checkout_is_not_journalled(box, repo):
    home = repo.top / "state"
    ann = repo.agent("ann", env={"AGENTSTATE_HOME": str(home)})
    ann.script("true"), ann.script("true")
    assert not list((home / "journal/objects").glob("*/*"))
