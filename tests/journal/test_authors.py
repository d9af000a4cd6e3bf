"""Whose lines a file holds after git, a formatter or an odd kind of file has had its say."""

import pytest

from agentstate.journal import queue
from tests.changes.scene import Worker
from tests.journal.scene import numbered, replace, tree
from tests.support import wait_for


def patch_of(box, handle):
    return b"".join(each.patch for each in box.state.diff(handle))


@pytest.mark.parametrize("how", ["--soft", "--mixed"])
def test_commits_that_are_taken_back_leave_their_lines_to_their_authors(box, repo, ann, bob, how):
    repo.sh("echo person >> b.py")
    bob.fake.prompt()
    ann.edit("a.py", "ann's line")
    ann.script("git commit -qam one")
    bob.edit("a.py", "bob's line")
    bob.script(r"printf '\0' > blob")
    bob.script("git stash -qu")
    ann.script("git stash pop")
    repo.sh("git add -A; git commit -qm two")
    assert repo.owners() == {}

    ann.script(f"git reset -q {how} HEAD~2")

    assert repo.owners() == {"a.py": ["ann", "bob"], "b.py": [], "blob": ["bob?"]}
    box.state.undo(box.state.plan_undo("ann"))
    assert (repo.top / "a.py").read_text() == "a.py\nbob's line\n"


@pytest.mark.parametrize(
    "setup",
    [
        "rm a.py; ln -s b.py a.py; git commit -qam link",
        "git config core.fileMode false; chmod +x a.py; sleep 0.05",
    ],
)
def test_removing_a_clean_file_is_no_loss_whatever_its_mode(box, repo, setup):
    repo.sh(setup)
    repo.agent("ann").run("rm a.py")
    assert box.state.rescue_copies() == []
    assert [each.effect for each in box.state.history(repo.top / "a.py")] == ["deleted"]


def test_dropping_a_byte_order_mark_changes_no_author(box, repo, ann, bob):
    ann.edit("new.py", "\ufefffirst line")
    bob.script("echo 'first line' > new.py")
    assert repo.owners() == {"new.py": ["ann"]}
    assert box.state.rescue_copies() == []


def test_brackets_that_an_edit_tool_adds_are_work(repo, ann, bob):
    ann.edit("a.py", "return total")
    replace(bob, "a.py", "total", "total()")
    assert repo.owners() == {"a.py": ["ann", "bob"]}


def test_a_formatters_diff_has_none_of_anothers_lines(box, repo, ann, bob):
    box.write("a.py", numbered(3))
    repo.sh("git commit -qam lines")
    replace(ann, "a.py", "line 2", "ann 2")
    bob.script(r"sed 's/ /  /' a.py > ../laid; cat ../laid > a.py")
    assert b"+line  1\n line 2\n-line 3\n+line  3\n" in patch_of(box, "bob")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_diff_does_not_join_lines_in_a_file_with_no_final_newline(box, repo, ann, bob, end):
    box.write("a.py", f"first{end}last")
    repo.sh("git commit -qam lines")
    ann.script(f"printf '{end}ann' >> a.py")
    bob.script(f"printf '{end}bob' >> a.py")
    assert f"+last{end}+bob\n".encode() in patch_of(box, "bob")


def test_a_script_works_in_submodules_too_and_its_patch_applies_at_the_top(box, repo):
    repo.sh("git clone -q . ../lib; git -c protocol.file.allow=always submodule add -q ../lib lib")
    repo.sh("git commit -qm lib")
    repo.agent("ann").script("echo ann >> lib/a.py")
    box.write(box.home / "patch", patch_of(box, "ann"))

    box.state.undo(box.state.plan_undo("ann"))

    assert repo.sh("git status -s; git apply ../patch; cat a.py lib/a.py") == "a.py\na.py\nann\n"


@pytest.mark.parametrize(("text", "is_told"), [("fresh", True), ("KEY=1\nURL=2\nAT=later", False)])
def test_the_person_is_told_when_a_script_replaces_most_of_an_ignored_file(repo, text, is_told):
    repo.sh(r"printf 'KEY=1\nURL=2\nbuilt on monday\n' > .env")
    ann = repo.agent("ann")
    ann.script(f"echo '{text}' > .env")
    ann.fake.batch()
    assert ("removed uncommitted work of the user (.env)" in ann.fake.everything) == is_told


def test_a_command_that_may_have_destroyed_work_is_told_as_its_callers(repo, ann, bob):
    bob.edit("a.py")
    ann.run("pytest", does="git checkout -q a.py")
    bob.fake.batch()
    assert "@ann's `pytest` may have removed your uncommitted work in a.py" in bob.fake.everything


@pytest.mark.parametrize("theirs", ["bob 7\n", ""])
def test_a_commit_is_judged_by_whose_lines_are_staged(box, repo, ann, bob, theirs):
    box.write("a.py", numbered(9))
    repo.sh("git commit -qam lines")
    replace(ann, "a.py", "line 2", "ann 2")
    ann.run("git add a.py")
    replace(bob, "a.py", "line 7\n", theirs)
    assert ann.ask("git commit -m mine").verdict is None
    assert ann.ask("git commit -am mine").verdict == "deny"
    assert "@ann" in bob.ask("git commit -m mine").reason

    repo.sh("git add a.py")
    replace(ann, "a.py", "line 4", "ann 4")
    assert "@bob" in ann.ask("git commit -m mine").reason


def test_a_look_in_the_middle_of_a_call_takes_no_move_for_a_loss(box, repo, ann, bob):
    repo.sh("echo 'the plan' > notes.txt; sleep 0.05")
    ann.fake.prompt()
    call, _ = ann.begin("Bash", command="mv notes.txt docs/ && make")
    repo.sh("mv notes.txt docs/")
    bob.edit("a.py")
    ann.end(call)
    assert box.state.rescue_copies() == []
    assert repo.owners()["docs/notes.txt"] == []


@pytest.mark.parametrize(("setting", "end"), [("true", "\n"), ("input", "\r\n"), ("false", "\n")])
def test_undo_keeps_line_ends_that_git_would_not_have_written(box, repo, setting, end):
    path = box.write("a.py", text := f"one{end}two{end}")
    repo.sh(f"git config core.autocrlf {setting}; git commit -qam lines")
    other = end if setting != "false" else "\r\n"
    repo.agent("ann").script(f"printf 'one{other}two{other}ann{other}' > a.py")

    assert (b"-one" in patch_of(box, "ann")) == (other != end)
    box.state.undo(box.state.plan_undo("ann"))

    assert path.read_bytes() == text.encode()
    assert repo.sh("git status -s") == ""


@pytest.mark.parametrize("change", ["rm a.py", "echo more >> a.py"])
def test_a_committed_change_that_the_person_makes_again_is_theirs(repo, ann, change):
    ann.script(change)
    ann.script("git commit -qam change")
    ann.script("git revert --no-edit HEAD")
    repo.sh(f"sleep 0.05; {change}")
    assert repo.owners() == {"a.py": []}


@pytest.mark.parametrize("files", [0, 500])
def test_a_save_just_before_a_script_that_changes_the_same_file_stays_the_persons(box, repo, files):
    repo.sh(f"mkdir bin; echo run > bin/run; seq -f bin/%050g {files} | xargs -r touch")
    repo.sh("git add -A; git commit -qm more; sleep 0.05")
    ann, names = repo.agent("ann"), "a.py src/x.py bin/run src/new.py"
    repo.sh(f"echo saved | tee -a {names}")
    before = tree(repo.top)
    ann.script(f"echo ann | tee -a {names} b.py")
    assert b"+saved" not in patch_of(box, "ann")
    box.state.undo(box.state.plan_undo("ann"))
    assert tree(repo.top) == before


def test_a_branch_that_the_person_visits_just_before_a_script_is_nobodys_work(box, repo):
    repo.sh("git checkout -qb side; echo side >> a.py; git commit -qam side; git checkout -q main")
    ann = repo.agent("ann")
    repo.sh("sleep 0.02; git checkout -q side")
    ann.script("git checkout -q main")
    assert box.state.diff("ann") == []


def test_with_script_hooks_a_large_checkout_is_checked_while_the_command_starts(box, repo):
    repo.sh("seq -f src/%050g 500 | xargs touch; git add -A; git commit -qm more; sleep 0.05")
    ann = Worker(repo, box.session(session_title="ann"), repo.top)
    box.state.changes()
    wait_for(lambda: not queue.pending(str(box.state_home), str(repo.top)))
    repo.sh("echo saved >> a.py")
    call, _ = ann.begin("Bash", command="./generate")
    wait_for(
        lambda: box.sql("SELECT 1 FROM versions") or queue.waiting_checkouts(str(box.state_home))
    )
    repo.sh("echo ann >> a.py")
    ann.end(call)
    box.state.undo(box.state.plan_undo("ann", uncertain=True))
    assert (repo.top / "a.py").read_text() == "a.py\nsaved\n"
