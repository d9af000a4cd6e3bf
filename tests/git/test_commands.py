"""What guards assume of git's command line, each shown on the real git too."""

import shlex
import shutil

import pytest

from agentstate.shell.options import stands_for
from tests.changes.scene import suggestion
from tests.support import missing


@pytest.fixture
def ann(repo):
    return repo.agent("ann", env={"AGENTSTATE_GUARD_DEFAULTS": "true"})


@pytest.fixture
def bob(repo):
    return repo.agent("bob")


def test_checkout_prefers_a_branch_to_a_file_of_that_name(box, repo, ann):
    repo.sh("touch main; git add main; git commit -qm main; git switch -qc topic")
    assert ann.ask("git checkout main && git push -f").verdict == "deny"
    assert ann.ask("git -C . checkout -q main -f; git push -f").verdict == "deny"
    assert ann.ask("git checkout a.py && git push -f").verdict is None
    assert ann.ask("git symbolic-ref HEAD refs/heads/main && git push -f").verdict == "deny"
    assert ann.ask("git switch main && git stash branch fix && git push -f").verdict is None
    box.write(".block", {"blocked": ["main", "b.py"]})
    assert ann.ask("git checkout main a.py").verdict is None
    assert ann.ask("git checkout main b.py").verdict == "deny"
    assert repo.sh("git checkout -q main; git branch --show-current") == "main\n"


def test_checkout_guesses_a_branch_from_any_remote(repo, ann, bob):
    repo.sh("git remote add fork .; git update-ref refs/remotes/fork/fix HEAD")
    bob.edit("a.py")
    assert "@bob" in ann.ask("git checkout -f fix").reason
    assert repo.sh("git checkout -qf fix; git status --porcelain") == ""


@pytest.mark.parametrize(
    "command",
    [
        "git reset --h",
        "git checkout --forc",
        "git restore --sou HEAD --work a.py",
        "git switch --disc main",
        "git stash push --mess a.txt",
        "git commit --mess b.py --all",
        "rm --recur --forc ../project",
        "$SHELL -c 'git stash'",
        '"${SHELL:-sh}" -lc "git stash"',
        "$(command -v bash) -c 'git stash'",
        "timeout --sig KILL 5 git stash",
        "git config alias.wipe 'reset --hard' && git wipe",
        "git -c help.autocorrect=immediate stahs",
    ],
)
def test_other_spellings_take_the_same_work(ann, bob, command):
    bob.edit("a.py")
    assert "@bob" in ann.ask(command).reason


@pytest.mark.parametrize("subcommand", ["push", "reset", "checkout", "switch", "commit", "rebase"])
def test_no_whole_option_is_taken_for_the_start_of_another(current_git, repo, subcommand):
    options = repo.sh(f"git {subcommand} --git-completion-helper-all").replace("=", "").split()
    plain = [option for option in options if not option.startswith("--no-")]
    assert len(plain) > 10
    assert [(a, b) for a in plain for b in plain if a != b and stands_for(a, b)] == []


def test_an_alias_may_be_a_subsection(current_git, repo, ann, bob):
    repo.sh("git config alias.Säubern.command 'reset --hard'")
    bob.edit("a.py")
    assert "@bob (a.py)" in ann.ask("git Säubern").reason
    assert ann.ask("git -c alias.go.command='push -f' go").verdict == "deny"
    assert repo.sh("git Säubern -q; git status --porcelain") == ""


def test_sparse_checkout_takes_what_is_outside_the_cone(current_git, repo, ann, bob):
    bob.edit("docs/.env")
    assert "@bob (docs/.env)" in ann.ask("git sparse-checkout set src").reason
    assert ann.ask("git sparse-checkout set docs").verdict is None
    repo.sh("git sparse-checkout set src; test ! -e docs/.env")
    bob.edit("docs/new.md"), bob.edit("src/new.py")
    assert "@bob (docs/new.md)." in ann.ask("git sparse-checkout clean -f").reason
    assert ann.ask("git sparse-checkout clean").verdict is None
    repo.sh("git sparse-checkout clean -f; test ! -e docs/new.md -a -e src/new.py")


def test_a_path_inside_an_ignored_directory_is_seen(box, repo, ann, bob):
    box.write("build/other/a.o", "")
    bob.edit("build/notes/todo.md")
    for command in ("rm build/notes/todo.md", "rm -r build/notes", "git clean -fX build/other"):
        assert "@bob (build/notes/todo.md)" in ann.ask(command).reason, command
    for command in ("rm -r build/other", "git clean -fx build/other"):
        assert ann.ask(command).verdict is None
    repo.sh("git clean -fX build/other; test ! -e build")


@pytest.mark.parametrize(
    ("afterwards", "verdict"),
    [
        ("echo other >> a.py", "ask"),
        ("git stash apply; git checkout a.py; echo other >> a.py", "ask"),
        ("git stash apply; echo other > new.py", "ask"),
        ("git stash apply; git checkout b.py; echo other >> b.py", "ask"),
        ("git stash apply; echo more >> a.py", None),
        ("git stash apply; git add -A; git commit -m kept; echo later > a.py", None),
        ("echo other >> a.py; git commit -am other; git stash pop", None),
        (
            "echo x >> a.py; git commit -am x; git stash pop; echo both > a.py; git commit -am y",
            None,
        ),
    ],
)
def test_a_stash_may_be_dropped_only_once_its_changes_are_back(repo, ann, afterwards, verdict):
    repo.sh("echo stashed >> a.py; : > b.py; rm c.py; echo new > new.py; git stash -u")
    repo.sh(afterwards, check=False)
    assert repo.sh("git stash list; touch -t 202001010000 src/x.py")
    index = (repo.top / ".git/index").read_bytes()
    assert ann.ask("git stash drop").verdict == verdict
    assert (repo.top / ".git/index").read_bytes() == index


def test_a_drop_is_judged_after_the_calls_own_pops(repo, ann):
    repo.sh("echo one >> a.py; git stash; echo two >> b.py; git stash")
    assert "a.py" in ann.ask("git stash pop; git stash drop").reason
    assert "b.py" in ann.ask("git stash apply 1 && git stash drop").reason
    assert ann.ask("git stash apply stash@{1} && git stash drop 1").verdict is None


def test_a_suggested_command_takes_the_same_files_in_zsh(repo, ann, bob):
    if not shutil.which("zsh"):
        missing("zsh is not installed")
    ann.edit("=ls"), bob.edit("a.py")
    repo.sh(f"zsh -c {shlex.quote(suggestion(ann.ask('git add -A')))}")
    assert repo.sh("git diff --cached --name-only") == "=ls\n"


def test_find_is_followed_into_the_objects_that_it_names(ann):
    assert ann.ask("find .git/objects -type f -delete").verdict == ann.ask("rm -r .git").verdict


def test_a_hold_knows_an_abbreviation_from_another_option(box, ann):
    holds = ("git push --force-with-lease", "git commit --allow-empty", "rm --recursive")
    box.cli("broadcast", "Freeze", *(word for hold in holds for word in ("--hold", hold)))
    for command in ("git push --force-w origin x", "git commit --allow-empty", "rm --recur x"):
        assert ann.ask(command).verdict == "deny", command
    for command in ("git push --force origin x", "git commit --all -m x"):
        assert ann.ask(command).verdict is None, command


def test_refs_delete_loses_a_branch_as_update_ref_does(current_git, repo, ann):
    repo.sh("git switch -qc topic; echo x > a.py; git commit -qam x; git switch -q main")
    for command in ("git refs delete refs/heads/topic", "git refs update refs/heads/topic main"):
        assert "drops 1 commit of topic" in ann.ask(command).reason
    assert repo.sh("git refs delete refs/heads/topic; git branch") == "* main\n"


def test_deleting_the_only_copy_of_a_remote_branch_asks_however_it_is_spelled(repo, ann):
    repo.sh("echo x > a.py; git commit -qam x; git update-ref refs/remotes/origin/fix HEAD")
    repo.sh("git reset -q --hard HEAD^")
    for command in (
        "git push origin :fix",
        "git push --del origin fix",
        "vpn git push -d origin fix",
    ):
        assert "drops 1 commit of origin/fix" in ann.ask(command).reason, command
    assert ann.ask('cd "$dir" && git push origin topic').verdict is None
