"""Showing one session's changes, and taking them out."""

import os
import signal
import subprocess
import sys
import time

import pytest
from freezegun import freeze_time

from agentstate import InputError
from tests.journal.scene import numbered, replace, tree


@pytest.fixture
def shared(repo):
    """A committed file with twenty lines."""
    repo.box.write("a.py", numbered(20))
    repo.sh("git commit -qam lines")
    return repo.top / "a.py"


def undo(box, handle, **options):
    return box.state.undo(box.state.plan_undo(handle, **options))


def test_a_diff_has_one_sessions_changes_and_git_applies_it(box, repo, shared, ann, bob):
    replace(ann, "a.py", "line 3\n", "ann 3\n")
    replace(bob, "a.py", "line 4\n", "bob 4\n")
    ann.script("printf 'no end' > 'new é.txt'; rm b.py; chmod +x c.py; ln -s a.py link")
    ann.script(r"printf '\0\1\2' > blob; : > empty; echo noise > run.log")
    (helper := ann.subagent()).edit("src/x.py", "helper")
    helper.fake.stop()
    bob.edit("src/y.py")
    repo.sh("echo person >> a.py; git clone -q . ../clean")
    clean = box.home / "clean"

    patch = subprocess.run(
        [sys.executable, "-m", "agentstate", "diff", "@ann"], capture_output=True, check=True
    ).stdout
    subprocess.run(["git", "apply"], input=patch, cwd=clean, check=True)

    expected = tree(repo.top)
    expected["a.py"] = (numbered(20).replace("line 3\n", "ann 3\n").encode(), False)
    expected["src/y.py"] = (b"src/y.py\n", False)
    del expected["run.log"]
    assert tree(clean) == expected
    assert "8 files changed" in box.cli("diff", "@ann", "--stat").stdout
    assert box.state.diff("ann", ["src"])[0].paths == (str(repo.top / "src/x.py"),)


def test_undo_reverses_edits_and_commands_and_keeps_everyone_elses(box, repo, shared, ann, bob):
    repo.sh("echo mine > notes.txt; echo mine >> c.py")
    ann.fake.prompt()
    replace(ann, "a.py", "line 3\n", "ann 3\n")
    ann.edit("a.py", "ann's end")
    ann.script("mkdir new; echo x > new/gen.txt; rm b.py notes.txt; git checkout -q c.py")
    ann.run("chmod +x src/x.py; mv src/y.py z.py; echo KEY=1 > .env")
    replace(bob, "a.py", "line 4\n", "bob 4\n")
    bob.edit("a.py", "bob's end")
    repo.sh("sed -i 's/line 9/person 9/' a.py")
    before, head = tree(repo.top), repo.sh("git rev-parse HEAD")
    ann.fake.batch()

    done = box.cli("undo", "@ann", stdin=b"y\n")

    assert "-ann 3\n+line 3\n" in done.stdout and "delete  new/gen.txt" in done.stdout
    left = numbered(20).replace("line 4\n", "bob 4\n").replace("line 9", "person 9")
    assert shared.read_text() == left + "bob's end\n"
    assert repo.sh("git status --porcelain --ignored") == " M a.py\n M c.py\n?? notes.txt\n"
    assert repo.owners() == {"a.py": ["bob"], "c.py": [], "notes.txt": []}
    assert repo.sh("git rev-parse HEAD") == head
    assert "The user undid your changes to .env, a.py, " in ann.fake.batch()
    assert "nothing to undo" in box.cli("undo", "@ann", check=False).stderr

    box.cli("rescue", done.stdout.split()[-1])
    assert tree(repo.top) == before
    assert repo.owners()["a.py"] == ["ann", "bob"]
    undo(box, "bob"), undo(box, "ann")
    assert shared.read_text() == numbered(20).replace("line 9", "person 9")


def test_a_turn_or_a_time_limits_both(box, repo, shared, ann):
    replace(ann, "a.py", "line 3\n", "first\n")
    ann.edit("b.py")
    ann.fake.stop(), ann.fake.prompt()
    replace(ann, "a.py", "first\n", "second\n")
    ann.run("git checkout -- b.py")
    (diff,) = box.state.diff("ann", turn=True)
    assert b"-first\n+second\n" in diff.patch and b"b.py" not in diff.patch
    assert box.state.diff("ann", since="1h") == box.state.diff("ann")
    with freeze_time(time.strftime("%F %T", time.gmtime(time.time() + 7200))):
        assert box.state.diff("ann", since="1h") == []
    undo(box, "ann", turn=True)
    assert "first\n" in shared.read_text()
    assert repo.owners() == {"a.py": ["ann"], "b.py": ["ann"]}


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        ("two\n", "bob's two\n", "line 5"),
        ("two\n", "two\ninside\n", "line 6"),
        ("two\n", "", "line 5"),
    ],
)
def test_tangled_lines_are_named_and_nothing_changes(box, repo, shared, ann, bob, old, new, where):
    replace(ann, "a.py", "line 3\n", "line 3\none\ntwo\nthree\n")
    ann.edit("b.py")
    replace(bob, "a.py", old, new)
    before = tree(repo.top)
    done = box.cli("undo", "@ann", "--yes", check=False)
    assert done.returncode == 1 and tree(repo.top) == before
    assert f"a.py: {where}: tangled with the work of @bob" in done.stderr
    undo(box, "bob"), undo(box, "ann")
    assert repo.owners() == {}


def test_a_new_file_that_another_has_added_to_stays(box, repo, ann, bob):
    ann.edit("new.py"), bob.edit("new.py")
    assert "@bob" in box.state.plan_undo("ann").obstacles[str(repo.top / "new.py")]


@pytest.mark.parametrize("command", ["make test", "pytest tests/b.py | tail"])
def test_what_the_person_may_have_saved_is_not_undone_unless_they_say(box, repo, ann, command):
    ann.edit("a.py")
    ann.run(command, does="echo saved >> b.py")
    done = box.cli("undo", "@ann", "--yes", check=False)
    assert done.returncode == 1
    assert "b.py: line 2: the author is uncertain, and may be @ann or the user" in done.stderr
    assert "b.py" in box.cli("diff", "@ann").stderr
    box.cli("undo", "@ann", "a.py", "--yes")
    assert list(repo.owners()) == ["b.py"]
    undo(box, "ann", uncertain=True)
    assert repo.owners() == {}


def test_a_formatter_does_not_tangle_what_it_lays_out(box, repo, shared, ann, bob):
    replace(ann, "a.py", "line 3\n", "line 3\ncall('a',b)\n")
    bob.script(r"""sed -i "s/call('a',b)/call(\n    \"a\", b,\n)/" a.py""")
    assert repo.owners() == {"a.py": ["ann"]}
    undo(box, "ann")
    assert shared.read_text() == numbered(20)


def test_what_has_been_committed_stays(box, repo, shared, ann):
    replace(ann, "a.py", "line 3\n", "committed\n")
    ann.run("git add a.py")
    replace(ann, "a.py", "line 9\n", "not yet\n")
    ann.run("git commit -qm part")
    undo(box, "ann")
    assert repo.sh("git status --porcelain; git log --format=%s -1") == "part\n"


def test_line_ends_that_git_converts_come_back_as_they_were(box, repo, shared):
    repo.sh("git config core.autocrlf true; rm a.py b.py; git checkout -q .")
    before, ann = tree(repo.top), repo.agent("ann")
    ann.script(r"printf 'more\r\n' >> a.py; rm b.py")
    assert b"+more\r\n" in box.state.diff("ann")[0].patch
    undo(box, "ann")
    assert tree(repo.top) == before


def test_a_binary_file_is_undone_only_if_nobody_has_changed_it_since(box, repo, ann, bob):
    ann.run(r"printf 'one\0' > blob")
    bob.run(r"printf 'two\0' >> blob")
    assert repo.owners() == {"blob": ["ann?", "bob?"]}
    assert "changed since by @bob" in box.state.plan_undo("ann").obstacles[f"{repo.top}/blob"]
    undo(box, "bob")
    assert (repo.top / "blob").read_bytes() == b"one\0"
    assert repo.owners() == {"blob": ["ann?"]}


def test_a_session_that_has_ended_can_be_undone_in_all_its_worktrees(box, repo, ann):
    repo.sh("git worktree add -q ../side")
    ann.edit("a.py"), ann.edit("../side/b.py")
    ann.fake.end()
    assert len(box.state.diff("@ann")) == 2
    undo(box, "@ann")
    assert box.state.changes(box.home / "side") == box.state.changes() == []


def test_a_relative_path_names_the_file_in_the_sessions_own_worktree(box, repo, ann):
    repo.sh("git worktree add -q ../side")
    ann.edit("../side/src/x.py", "ann"), ann.edit("../side/b.py", "ann")
    there = box.home / "side/src/x.py"
    assert "+ann" in box.cli("diff", "@ann", "x.py", cwd=repo.top / "src").stdout
    assert "+ann" in box.cli("diff", "@ann", "src", cwd=box.home).stdout
    with pytest.raises(InputError, match="no uncommitted change there"):
        box.state.plan_undo("@ann", [repo.top / "src/x.py"])
    loss = undo(box, "@ann", paths=["src/x.py"])
    assert [change.path for change in box.state.changes(there.parents[1])] == [
        str(box.home / "side/b.py")
    ]
    assert box.state.rescue(loss, paths=["src/x.py"]).restored == (str(there),)


def test_an_agent_may_undo_only_its_own_work_and_read_only_its_own_project(box, repo, ann, bob):
    ann.edit("a.py", "SECRET"), bob.edit("b.py")
    assert "only what is surely its own" in bob.fake.run("undo", "@ann", "-y", check=False).stderr
    assert "SECRET" in bob.fake.run("diff", "@ann").stdout
    bob.fake.run("undo", "@bob", "--yes")
    assert repo.owners() == {"a.py": ["ann"]}

    repo.sh("git init -q ../elsewhere; git checkout -q a.py")
    ann.edit("a.py", "SECRET")
    stranger, loss = repo.agent("cat", box.home / "elsewhere"), box.state.rescue_copies()[0].id
    for command in (["diff", "@ann"], ["rescue", "--diff", loss], ["history", "a.py"]):
        done = stranger.fake.run(*command, check=False)
        assert (done.returncode, done.stdout) == (1, "") and "another project" in done.stderr


@pytest.mark.slow
def test_bad_input_gets_one_line_and_touches_nothing(box, repo, ann, bob):
    ann.edit("a.py")
    before = tree(repo.top)
    for arguments, cause in (
        (["undo", "@anne", "--yes"], "no running agent is '@anne'"),
        (["undo", "@bob", "--yes"], "nothing to undo"),
        (["undo", "@ann", "--since", "soon"], "unknown --since 'soon'"),
        (["undo", "@ann", "--turn", "--since", "1m"], "not both"),
        (["undo", "@ann"], "nothing was undone"),
        (["diff", "@ann", "/"], "not in a git checkout"),
        (["diff", "@ann", "missing.py"], "missing.py does not exist"),
        (["undo", "@ann", "a.py", "missing.py", "--yes"], "missing.py does not exist"),
        (["undo", "@ann", "", "--yes"], "a path is empty"),
        (["shred", ""], "a path is empty"),
        (["rescue", "nosuchid"], "no rescue copy has the id"),
        (["history", "missing.py"], "does not exist"),
        (["history", "b.py"], "has no uncommitted version"),
    ):
        done = box.cli(*arguments, check=False)
        assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1
    assert tree(repo.top) == before


def test_a_file_that_changes_while_we_ask_stops_the_undo(box, repo, ann):
    ann.edit("a.py"), ann.edit("b.py")
    plan = box.state.plan_undo("ann")
    repo.sh("echo saved >> b.py")
    before = tree(repo.top)
    with pytest.raises(InputError, match=r"b\.py has changed meanwhile"):
        box.state.undo(plan)
    assert tree(repo.top) == before


KILLED_AT = """
import os, signal, sys
from agentstate import State
real, left = os.replace, [int(sys.argv[1])]
def replace(source, target):
    left[0] -= target.endswith(".py")
    if left[0] < 0:
        os.kill(os.getpid(), signal.SIGKILL)
    real(source, target)
os.replace = replace
with State() as state:
    state.undo(state.plan_undo("ann"))
"""


@pytest.mark.slow
@pytest.mark.parametrize("written", [0, 2])
def test_an_undo_that_is_killed_loses_nothing(box, repo, ann, written):
    for name in ("a.py", "b.py", "c.py"):
        ann.edit(name)
    before = tree(repo.top)
    done = subprocess.run([sys.executable, "-c", KILLED_AT, str(written)], env=os.environ)
    assert done.returncode == -signal.SIGKILL
    (copy,) = (each for each in box.state.rescue_copies() if "undo" in each.command)
    assert len(box.state.rescue(copy.id).restored) == written
    assert tree(repo.top).items() >= before.items()


def test_a_diff_names_the_files_that_lost_lines_which_were_never_committed(box, repo):
    repo.sh(r"printf 'one\ntwo\n' > notes; echo mine > gone; echo mine >> b.py")
    repo.agent("ann").script("sed -i /two/d notes; rm gone; git checkout -q b.py")
    (diff,) = box.state.diff("ann")
    names = [os.path.basename(path) for path in diff.removed_from]
    assert (diff.patch, names) == (b"", ["b.py", "gone", "notes"])


def test_a_symlink_stands_for_the_file_that_it_leads_to(box, repo):
    repo.sh("ln -s a.py link; git add link; git commit -qm link")
    repo.agent("ann").edit("link")
    assert len(box.state.history(repo.top / "link")) == 1
    undo(box, "ann", paths=[repo.top / "link"])
    assert repo.owners() == {}


def test_undo_keeps_a_mode_that_git_is_told_to_ignore(box, repo):
    repo.sh("chmod +x b.py; git commit -qam mode; git config core.fileMode false")
    repo.sh("chmod +x a.py; chmod -x b.py; sleep 0.05")
    before, ann = tree(repo.top), repo.agent("ann")
    ann.script("echo ann | tee -a a.py b.py")
    ann.run("chmod +x c.py; echo ann >> c.py")
    assert box.state.diff("ann")[0].patch.count(b"new mode") == 1
    undo(box, "ann")
    assert tree(repo.top) == before


def test_an_undo_that_cannot_write_one_file_puts_the_others_back(box, repo, ann, monkeypatch):
    ann.edit("a.py"), ann.edit("b.py"), ann.edit("new.py"), ann.script("rm c.py")
    before, owners, real = tree(repo.top), repo.owners(), os.replace

    def refuse(source, target):
        if str(target).endswith("b.py"):
            raise PermissionError(1, "Operation not permitted")
        real(source, target)

    with monkeypatch.context() as patched, pytest.raises(InputError, match="nothing was undone"):
        patched.setattr(os, "replace", refuse)
        undo(box, "ann")
    assert (tree(repo.top), repo.owners(), box.state.rescue_copies()) == (before, owners, [])
    undo(box, "ann")
    assert repo.owners() == {}


@pytest.mark.parametrize("folder", ["new", "src"])
def test_files_keep_their_authors_when_their_directory_becomes_a_repository(box, repo, folder):
    repo.sh(f"mkdir -p {folder}; echo mine >> {folder}/x.py")
    before, ann = tree(repo.top), repo.agent("ann")
    ann.edit(f"{folder}/x.py"), ann.edit(f"{folder}/made.py")
    ann.run(f"git init -q {folder}")
    ann.run(f"cd {folder} && ./generate", does="true")
    undo(box, "ann")
    assert tree(repo.top) == before


def test_what_a_new_repository_has_committed_stays(box, repo, ann):
    ann.edit("new/made.py")
    ann.script("cd new; git init -q; git add -A; git commit -qm first")
    assert box.state.diff("ann") == []


def test_a_file_that_was_edited_before_git_init_may_hold_the_persons_lines(box, repo, ann):
    path = box.write(box.home / "plain/notes.txt", "mine\n")
    ann.edit(path)
    ann.run("git init -q ../plain")
    ann.edit(path.with_name("later.txt"))
    box.state.changes(path.parent)
    assert list(box.state.plan_undo("ann").obstacles) == [str(path)]


@pytest.mark.parametrize("is_new_seen_first", [False, True])
@pytest.mark.parametrize("move", ["git worktree move ../side ../far/away", "mv ../side ../away"])
def test_a_worktree_that_moves_loses_nothing(box, repo, ann, move, is_new_seen_first):
    repo.sh("git worktree add -q ../side; mkdir ../far")
    ann.edit("../side/c.py", "lost"), ann.run("cd ../side && git checkout -q c.py")
    ann.edit("../side/a.py"), ann.edit("../side/new.py")
    (loss,), top = box.state.rescue_copies(), (repo.top / move.split()[-1]).resolve()
    if is_new_seen_first:
        repo.sh(move), box.state.changes(top)
    else:
        assert ann.run(move).verdict is None
    assert [each.checkout for each in box.state.diff("ann")] == [str(top)]
    assert [each.id for each in box.state.rescue_copies()] == [loss.id]
    undo(box, "ann")
    assert repo.sh("git status -s", top) == ""
    assert box.state.rescue(loss.id).restored == (str(top / "c.py"),)


@pytest.mark.parametrize(
    "move", ["mv project renamed", "mv project renamed; ln -s renamed project"]
)
def test_a_repository_that_the_person_renames_is_followed_at_once(box, repo, ann, move):
    ann.edit("a.py")
    repo.sh(move, repo.top.parent)
    (found,) = box.state.diff("ann")
    assert found.paths == (str(repo.top.with_name("renamed") / "a.py"),)
    assert box.state.rescue_copies() == []


def test_a_worktree_that_goes_is_not_taken_for_the_one_that_got_its_directory(box, repo, ann, bob):
    repo.sh("git worktree add -q ../side")
    bob.edit("../side/pkg/new.py"), bob.edit("../side/a.py"), ann.edit("a.py")
    ann.script("mv ../side/pkg . && git worktree remove --force ../side")
    assert repo.owners()["a.py"] == ["ann"]
    lost = [path for each in box.state.rescue_copies() for path in each.paths]
    assert str(repo.top.with_name("side") / "a.py") in lost


def test_a_scripts_edit_of_an_ignored_file_is_undone_and_its_output_is_named(box, repo):
    repo.sh(r"printf 'report.xml\ndev.db\n' >> .git/info/exclude; printf 'db\0' > dev.db")
    repo.sh(r"printf 'KEY=1\nURL=2\n' > .env")
    before, ann = tree(repo.top), repo.agent("ann")
    ann.script("sed -i s/KEY=1/KEY=ann/ .env; echo x | tee -a report.xml dev.db")
    shown = box.cli("diff", "@ann")
    assert "+KEY=ann" in shown.stdout and "dev.db, report.xml" in shown.stderr.replace(" and", ",")
    assert "report.xml" in box.cli("undo", "@ann", "--yes").stderr
    assert tree(repo.top)[".env"] == before[".env"] and (repo.top / "report.xml").exists()
    with pytest.raises(InputError, match=r"dev\.db: add --uncertain"):
        undo(box, "ann")
    undo(box, "ann", uncertain=True)
    assert tree(repo.top) == before


@pytest.mark.parametrize(
    "change",
    [
        "mv src lib",
        "rm -r docs; ln -s src docs",
        "mv src lib; ln -s lib src",
        "rm link; mkdir link; echo other > link/x.py",
    ],
)
def test_a_directory_that_a_script_moves_or_swaps_with_a_link_comes_back(box, repo, change):
    repo.sh("ln -s src link; git add link; git commit -qm link; echo mine > src/notes; sleep 0.05")
    before, ann = tree(repo.top), repo.agent("ann")
    ann.script(change)
    after, loss = tree(repo.top), undo(box, "ann")
    assert tree(repo.top) == before
    box.state.rescue(loss)
    assert tree(repo.top) == after
