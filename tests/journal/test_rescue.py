"""Rescue copies, with real git. Each command is announced to the hook, and then really run."""

import json
import os
import random
import sqlite3
import stat
import subprocess
import tarfile
import time
from contextlib import closing, suppress
from datetime import timedelta

import pytest
from freezegun import freeze_time

from agentstate import AgentStateError, InputError
from agentstate.journal import contents


def sh(box, command):
    subprocess.run(["sh", "-ec", command], cwd=box.project, check=True, capture_output=True)


@pytest.fixture
def ann(box):
    box.write(box.home / ".gitconfig", "[user]\nname = t\nemail = t@example.invalid\n")
    box.write(".gitignore", ".env\nbuild/\n")
    for name in ("a.txt", "b.txt", "src/c.txt"):
        box.write(name, "committed\n")
    sh(box, "git init -qb main; git add -A; git commit -qm first")
    return box.session(inline=True)


def do(agent, command):
    """Returns what the person was told."""
    answer = agent.tool("Bash", command=command)
    assert answer.verdict is None, answer.reason
    sh(agent.box, command)
    agent.batch()
    return answer.output.get("systemMessage", "")


def tree(top):
    """Every file and link outside `.git`, with its mode and content."""
    paths = (path for path in top.rglob("*") if ".git" not in path.parts)
    return {
        path: (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else path.read_bytes())
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def kept_names(state):
    (copy,) = state.rescue_copies()
    return [os.path.relpath(path) for path in copy.paths]


def test_a_hard_reset_and_a_clean_pass_and_every_byte_comes_back(box, ann):
    ann = box.session()
    box.write("a.txt", b"\xef\xbb\xbfedited\r\n\0\xff")
    box.write("staged.txt", "new and staged")
    sh(box, "git add staged.txt; chmod +x b.txt")
    box.write("new dir/café\n.bin", random.Random(1).randbytes(300_000)).chmod(0o640)
    box.write(os.fsdecode(b"latin-\xe9"), "")
    box.write("deep/" * 40 + "long", "x")
    (box.project / "new dir").chmod(0o700)
    (box.project / "dangling").symlink_to("nowhere")
    (box.project / "to-src").symlink_to("src")
    before = tree(box.project)

    assert do(ann, "git reset --hard") == do(ann, "git clean -fd") == ""
    assert len(tree(box.project)) == 4
    for copy in box.json("rescue"):
        assert box.cli("rescue", copy["id"]).stdout.startswith("Put back ")
    assert tree(box.project) == before
    assert stat.S_IMODE((box.project / "new dir").stat().st_mode) == 0o700
    assert len(box.cli("rescue").stdout.splitlines()) == 3
    assert box.errors() == []


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("git checkout -- .", ["a.txt", "src/c.txt"]),
        ("git restore src", ["src/c.txt"]),
        ("git clean -fdx", [".env", "src/new.txt"]),
        ("rm -r src build", ["src/c.txt", "src/new.txt"]),
        ("git stash -u && git stash drop", ["a.txt", "src/c.txt", "src/new.txt"]),
        ("rm .env b.txt", [".env"]),
        ("git reset --hard && git clean -fd", ["a.txt", "src/c.txt", "src/new.txt"]),
    ],
)
def test_a_copy_has_just_the_uncommitted_files_that_the_call_takes(box, state, ann, command, kept):
    for name in ("a.txt", "src/c.txt", "src/new.txt", ".env", "build/out.o"):
        box.write(name, f"mine in {name}")
    before = tree(box.project)
    do(ann, command)
    assert kept_names(state) == kept
    state.rescue(state.rescue_copies()[0].id)
    assert all(tree(box.project)[box.project / name] == before[box.project / name] for name in kept)


def test_nothing_is_copied_unless_a_discard_is_let_through(box, state, ann):
    do(ann, "git reset --hard")
    box.write("a.txt", "mine")
    do(ann, "git status; git clean -n; git reset --soft HEAD")
    assert state.check("git reset --hard", agent=ann.key).verdict == "allow"
    box.write("vault/.block", "")
    assert ann.tool("Bash", command="git reset --hard; touch vault/x").verdict == "deny"
    assert state.rescue_copies() == []


def test_with_rescue_off_no_content_is_kept(box, state, ann):
    ann.env["AGENTSTATE_RESCUE"] = "false"
    box.write("a.txt", "mine")
    ann.prompt()
    do(ann, "git reset --hard")
    assert box.sql("SELECT * FROM rescues") == []
    assert not [
        each
        for each in (box.state_home / "journal").rglob("*")
        if each.is_file() and each.stat().st_size
    ]


def test_copying_is_private_and_writes_nothing_into_the_repository(box, state, ann):
    def everything():
        return {path: path.lstat().st_mtime_ns for path in box.project.rglob("*")}

    box.write("a.txt", "mine").chmod(0o666)
    before = everything()
    ann.tool("Bash", command="git reset --hard")
    assert everything() == before
    kept = list((box.state_home / "journal").rglob("*"))
    assert len([each for each in kept if each.parent.parent.name == "objects"]) == 1
    assert {each.stat().st_mode & 0o077 for each in kept} == {0}
    do(ann, "git reset --hard")
    assert state.rescue_copies() and "mine" not in box.cli("export").stdout


@pytest.mark.parametrize(
    "since",
    [
        "echo newer > a.txt",
        "echo newer > a.txt; git add a.txt",
        "echo newer > a.txt; git commit -qam newer; touch -d 2001-01-01 a.txt",
        "echo newer > a.txt; rm -rf .git",
    ],
)
def test_newer_work_is_overwritten_only_by_force_and_is_then_kept_too(box, state, ann, since):
    file, other = box.write("a.txt", "mine"), box.write("b.txt", "also mine")
    do(ann, "git reset --hard")
    sh(box, since)
    (copy,) = state.rescue_copies()
    assert str(file) in state.rescue(copy.id).newer
    assert file.read_text() == "newer\n"
    assert other.read_text() == "also mine"
    forced = state.rescue(copy.id, force=True)
    assert file.read_text() == "mine"
    state.rescue(forced.replaced_in, force=True)
    assert file.read_text() == "newer\n"


def test_an_ignored_file_that_was_made_again_is_newer(box, ann):
    box.write(".env", "old")
    do(ann, "rm .env")
    file = box.write(".env", "new")
    done = box.cli("rescue", box.json("rescue")[0]["id"], check=False)
    assert (done.returncode, file.read_text()) == (1, "new")
    assert "without --force: .env" in done.stderr


@pytest.mark.parametrize(
    ("earlier", "command"),
    [
        ("echo staged > a.txt; git add a.txt", "git restore a.txt"),
        ("echo second > a.txt; git commit -qam second", "git reset --hard HEAD~1"),
        (
            "git switch -qc b; echo b > a.txt; git commit -qam b; git switch -q main",
            "git switch -f b",
        ),
    ],
)
def test_what_the_discarding_call_left_is_not_newer(box, state, ann, earlier, command):
    sh(box, earlier)
    file = box.write("a.txt", "mine")
    do(ann, command)
    copy = state.rescue_copies()[0]
    assert state.rescue(copy.id).restored == (str(file),)
    assert file.read_text() == "mine"
    assert state.rescue(copy.id).unchanged == (str(file),)


def test_nothing_is_written_through_a_link_or_over_a_repository(box, state, ann):
    (outside := box.home / "outside").mkdir()
    for name in ("new/x", "y", "z"):
        box.write(name, "mine")
    do(ann, "git clean -fd")
    (box.project / "new").symlink_to(outside)
    (box.project / "y").symlink_to(outside / "y")
    (box.project / "z/.git").mkdir(parents=True)
    result = state.rescue(state.rescue_copies()[0].id, force=True)
    assert sorted(map(os.path.relpath, result.failed)) == ["new/x", "z"]
    assert (box.project / "y").read_text() == "mine"
    assert list(outside.iterdir()) == []


def test_a_file_and_a_directory_that_changed_places_change_back(box, state, ann):
    sh(box, "rm -r a.txt src; mkdir a.txt; echo mine > a.txt/z; echo mine > src")
    before = tree(box.project)
    do(ann, "git clean -fd && git reset --hard")
    (copy,) = state.rescue_copies()
    newer = box.write("src/newer", "since")
    assert state.rescue(copy.id).newer == (str(box.project / "src"),)
    assert (newer.read_text(), (box.project / "a.txt/z").read_text()) == ("since", "mine\n")
    newer.unlink()
    state.rescue(copy.id)
    assert tree(box.project) == before


@pytest.mark.parametrize("command", ["git clean -ffd", "rm -rf nest", "rm -rf nest/.git"])
def test_deleting_the_only_copy_of_a_repository_asks_unless_the_session_made_it(box, ann, command):
    making = "git init -q nest; git -C nest commit -q --allow-empty -m local"
    sh(box, "git clone -q . nest")
    do(ann, command), do(ann, making), do(ann, command)
    time.sleep(0.02)
    sh(box, making)
    answer = ann.tool("Bash", command=command)
    assert answer.verdict == "ask" and "nest/.git, of which no copy" in answer.reason


def test_a_copy_is_made_while_the_database_is_locked_and_is_listed_later(box, state, ann):
    file = box.write("a.txt", "mine")
    with closing(sqlite3.connect(box.database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        do(ann, "git reset --hard")
    (copy,) = state.rescue_copies()
    state.rescue(copy.id)
    assert file.read_text() == "mine"


@pytest.mark.parametrize("writes_fail", (False, True))
def test_a_copy_that_waits_for_the_database_outlasts_a_full_disk(box, state, ann, writes_fail):
    file = box.write("a.txt", "mine")
    with closing(sqlite3.connect(box.database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        do(ann, "git reset --hard")
    for stored in box.state_home.glob("journal/objects/*/*"):
        stored.unlink()  # Only the queue has it, as when another look held the checkout.
    with pytest.MonkeyPatch.context() as patch, suppress(AgentStateError):
        patch.setattr(contents, "free_on_disk", lambda _: -1)
        if writes_fail:
            patch.setattr(contents.Adder, "_write", lambda *_: None)
        state.rescue_copies()
    (copy,) = state.rescue_copies()
    state.rescue(copy.id)
    assert file.read_text() == "mine"


DISCARDS = (
    *("git reset --hard", "git checkout -f", "git checkout -- .", "git restore -SW ."),
    *("git clean -fdx", "git clean -f", "rm -rf src new", "cd src && git checkout HEAD -- ."),
    "git add -A && git reset --hard",
)


@pytest.mark.parametrize("seed", range(2))
def test_whatever_a_discard_takes_of_random_work_comes_back(box, state, ann, seed):
    chance = random.Random(seed)
    names = ("a.txt", "b.txt", "src/c.txt", "src/d e", "new/f", "new/g/h", "-i", ".env")
    for command in chance.sample(DISCARDS, 5):
        work = {box.project / name for name in chance.sample(names, 4)}
        for path in sorted(work):
            if chance.random() < 0.3:
                box.write(path, chance.randbytes(9))
                sh(box, f"git add -f '{path}'")
            box.write(path, chance.randbytes(chance.randrange(1, 2000)))
            path.chmod(chance.choice((0o600, 0o644, 0o755)))
        before = tree(box.project)
        do(ann, command)
        for copy in state.rescue_copies()[:1]:  # Any others have what was only staged.
            result = state.rescue(copy.id)
            assert not (result.newer or result.failed), command
        after = tree(box.project)
        assert [after.get(path) for path in work] == [before[path] for path in work], command
        state.delete_rescue_copies(None)
        sh(box, "git reset -q --hard; git clean -qfdx")


def test_copies_last_seven_days_or_until_the_operator_deletes_them(box, state, ann):
    for name in "xyz":
        box.write(name, "mine")
        do(ann, f"rm {name}")
    first, *_ = state.rescue_copies()
    assert "only the operator" in ann.run("rescue", "--delete", "--all", check=False).stderr
    box.cli("rescue", "--delete", first.id)
    with pytest.raises(InputError, match="no rescue copy has the id"):
        state.rescue(first.id)
    later = time.time()
    with freeze_time("2100-01-01") as clock:
        clock.tick(later - time.time() + timedelta(days=6.9).total_seconds())
        assert len(state.rescue_copies()) == 2
        clock.tick(timedelta(days=0.2))
        assert state.rescue_copies() == []
    box.write("w", "mine")
    do(ann, "rm w")
    assert box.cli("rescue", "--delete", "--all").stdout == "Deleted 1 copy.\n"
    assert box.sql("SELECT * FROM versions WHERE content NOT NULL") == []


def test_a_damaged_copy_is_not_put_back(box, state, ann):
    box.write("x", "1" * 2000), box.write("y", "2" * 3000)
    do(ann, "git clean -f")
    ((content,),) = box.sql("SELECT content FROM versions WHERE size = 2000")
    os.truncate(box.state_home / "journal/objects" / content[:2] / content[2:], 20)
    result = state.rescue(state.rescue_copies()[0].id)
    assert "damaged" in result.failed[str(box.project / "x")]
    assert sorted(os.listdir(box.project)) == [".git", ".gitignore", "a.txt", "b.txt", "src", "y"]


@pytest.mark.parametrize(
    ("guard", "verdict"), [("block", "deny"), ("hold", "deny"), ("claim", "ask")]
)
def test_an_agents_rescue_passes_the_write_guards(box, state, ann, guard, verdict):
    file = box.write("src/new.txt", "mine")
    do(ann, "git clean -fd")
    (copy,) = state.rescue_copies()
    if guard == "block":
        box.write("src/.block", "")
    elif guard == "hold":
        state.publish("Frozen", hold="path:src/**")
    else:
        state.claim("src/**")
    command = f"agentstate rescue {copy.id}"
    assert ann.tool("Bash", command=command).verdict == verdict
    as_agent = {"CLAUDE_CODE_SESSION_ID": ann.key}
    assert "nothing was put back" in box.cli("rescue", copy.id, env=as_agent, check=False).stderr
    assert not file.exists()
    if verdict == "ask":
        ann.event("PermissionRequest", tool_name="Bash", tool_input={"command": command})
    box.cli("rescue", copy.id, env=as_agent if verdict == "ask" else None)
    assert file.read_text() == "mine"


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_tar_copy_from_an_earlier_release_keeps_its_id_and_restores(box, state, ann, is_listed):
    paths = [str(box.write(name, "mine")) for name in ("a.txt", "b.txt", "new/f")]
    (box.project / "new").chmod(0o700)
    (box.project / "link").symlink_to("a.txt")
    paths.append(str(box.project / "link"))
    before, archive = tree(box.project), box.write(box.state_home / "rescue/0ld1d.tar", "")
    with tarfile.open(archive, "w") as tar:
        for path in (*paths, box.project / "new"):
            tar.add(path, recursive=False)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=box.project).decode().strip()
    checkouts = json.dumps({str(box.project): {"commits": [head], "staged": {}}})
    row = ["0ld1d", time.time(), None, "@ann", "git reset", 17, 0, json.dumps(paths), checkouts]
    if is_listed:
        box.sql("INSERT INTO rescue_copies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)", *row)
    else:
        box.write(f"{archive}.row", row)
    sh(box, "git reset -q --hard; git clean -qfd; echo newer > b.txt")

    assert state.rescue("0ld1d").newer == (paths[1],)
    state.rescue("0ld1d", force=True)
    assert tree(box.project) == before
    assert stat.S_IMODE((box.project / "new").stat().st_mode) == 0o700
    state.delete_rescue_copies("0ld1d")
    assert list(archive.parent.iterdir()) == []
