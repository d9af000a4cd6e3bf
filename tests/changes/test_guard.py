"""Stopping the harm, and only the harm."""

import time
from datetime import UTC, datetime

import pytest
from freezegun import freeze_time

from tests.changes.scene import Worker, suggestion, verdicts

TAKING = """
git stash
git stash push -m 'later' -- src
git stash -u
git stash save wip
git stash --all
git -C src stash
cd docs && git stash -q
/usr/bin/git --no-pager -c color.ui=false stash
bash -c 'git reset --hard'
git reset --hard HEAD
git reset -q --har
git reset --hard other
git checkout .
git checkout -- src/x.py
git checkout src
git checkout HEAD -- '*.py'
git checkout other src
git checkout -f
git checkout -f other
git checkout -fb fresh
git switch -f other
git switch --discard-changes other
git restore .
git restore -SW :/
git restore --source=other ':(glob)**/x.py'
git restore ':(icase)SRC'
git restore ':!docs'
echo src/x.py | git restore --pathspec-from-file=-
git clean -fd
git clean -f
git clean -xdf src
git clean -fX
git rm -rf src
git read-tree --reset -u HEAD
git checkout-index -fa
git rebase --autostash other
git pull --rebase --autostash
git merge --autostash other
git -c rebase.autoStash=true rebase other
git wipe
rm -rf src
rm -r ./src/
rm src/x.py
rm -rf ../project
rm -rf *
rm -rf build
find . -name 'new.*' -delete
git add src && git reset --hard
git rm -q --cached src/x.py && git clean -f src/x.py
git mv -f a.py src/x.py
"""
HARMLESS = """
git status
git stash list
git stash show -p
git stash push -- b.py
git stash --staged
git stash pop
git reset
git reset --soft HEAD
git reset --keep other
git checkout docs
git checkout -- b.py
git checkout -- ':!src'
git restore --staged .
git restore b.py docs
git restore ':(glob)*.py'
git clean -n
git clean -d
git clean -fd docs
git clean -fd -e 'new.*'
cd docs && git clean -fdx
git rm -r --cached src
git rm -r src
git rebase other
git rebase --abort
git -c rebase.autoStash=true rebase --no-autostash other
git stash --help
echo git reset --hard
rm -rf docs missing run.log
rm src
mv src lib
git add b.py && git commit -m mine
git add src/x.py
git add -A docs
git add -n .
git commit -m mine b.py
git commit --amend --no-edit
git clone . copy && cd copy && git reset --hard
"""


@pytest.fixture
def busy(repo, ann, bob):
    """Ann has changed a file in `src`, made one there, and made ignored ones. Bob has `b.py`."""
    repo.sh("git branch other && git config alias.wipe 'reset --hard'")
    for name in ("src/x.py", "src/new.py", "src/.env", "build/notes.md"):
        ann.edit(name)
    ann.script("echo noise > run.log")
    bob.edit("b.py")


def test_every_spelling_that_takes_anothers_work_is_denied(bob, busy):
    found = verdicts(bob, TAKING)
    assert found == dict.fromkeys(found, "deny")


def test_what_takes_none_of_it_passes(bob, busy):
    found = verdicts(bob, HARMLESS)
    assert found == dict.fromkeys(found)


def test_a_lone_agent_a_clean_tree_and_another_worktree_are_never_stopped(repo, ann):
    everything = "git add -A; git commit -am x; git stash -u; git reset --hard; git clean -fdx"
    ann.edit("a.py")
    repo.sh("echo person >> b.py; git worktree add -q .claude/worktrees/side")
    assert ann.ask(everything).verdict is None
    side = repo.agent("side", repo.top / ".claude/worktrees/side")
    side.edit("a.py")
    assert side.ask(everything).verdict is None
    assert ann.ask(everything).verdict is None
    ann.run("git commit -qam done")
    assert repo.agent("late").ask(everything).verdict is None


def test_removing_a_worktree_takes_the_work_in_it(repo, ann):
    repo.sh("git worktree add -q .claude/worktrees/side")
    repo.agent("side", repo.top / ".claude/worktrees/side").edit("a.py")
    found = verdicts(
        ann,
        """
        git worktree remove --force .claude/worktrees/side
        git worktree remove -f side
        git -C .claude/worktrees/side reset --hard
        git clean -ffd
        rm -rf .claude
        """,
    )
    assert found == dict.fromkeys(found, "deny")


def test_a_submodule_is_a_checkout_of_its_own(repo, ann, bob):
    repo.sh(
        "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library"
    )
    ann.edit("library/a.py")
    found = verdicts(
        bob,
        """git reset --hard --recurse-submodules
        git submodule foreach --recursive 'git stash'
        git submodule update --force
        git submodule deinit -f library
        rm -rf library""",
    )
    assert found == dict.fromkeys(found, "deny")
    assert bob.ask("git stash -u; git reset --hard; git submodule update").verdict is None


@pytest.mark.parametrize(
    ("command", "narrower"),
    [
        ("git stash", "git stash push -- b.py"),
        ("git stash -u -m 'try it'", "git stash push -u -m 'try it' -- b.py 'my new.py'"),
        ("git reset --hard", "git restore --source=HEAD --staged --worktree -- b.py"),
        (
            "git reset --hard other",
            "git restore --source=HEAD --staged --worktree -- b.py && git reset --keep other",
        ),
        ("cd src && git checkout ..", "git checkout -- b.py"),
        ("git clean -fd", "git clean -f -- 'my new.py'"),
        ("rm -rf *", "rm -- b.py 'my new.py'"),
        ("git add .", "git add -- b.py 'my new.py'"),
        ("git commit -am 'Fix it'", "git commit -m 'Fix it' -- b.py"),
    ],
)
def test_the_suggested_command_passes_and_takes_only_the_callers_files(
    repo, bob, busy, command, narrower
):
    bob.edit("my new.py")
    repo.sh("echo person >> c.py")

    def state(paths):
        return repo.sh(f"git status --short -- {paths}; git diff HEAD -- {paths}")

    others, everything = state("src c.py"), state(".")
    answer = bob.run(command)
    assert "@ann (src/" in answer.reason or "@ann (build/" in answer.reason
    assert suggestion(answer) == narrower
    assert bob.run(narrower).verdict is None
    assert state("src c.py") == others and state(".") != everything


def test_a_long_list_of_files_is_given_by_directory(repo, ann, bob):
    ann.edit("a.py")
    bob.script("mkdir gen; for n in $(seq 300); do echo x > gen/file-$n.txt; done")
    assert suggestion(bob.ask("git stash -u")) == "git stash push -u -- gen"
    assert "and 296 more files" in ann.ask("git stash -u").reason


def test_no_command_is_offered_for_a_file_that_both_changed(ann, bob):
    ann.edit("a.py")
    bob.edit("a.py")
    answer = bob.ask("git stash")
    assert "No command takes only your part of a.py: you both changed it." in answer.reason
    assert suggestion(answer) is None


def test_an_inferred_author_is_marked_and_doubt_stops_neither_suspect(repo, ann, bob):
    ann.script("echo x >> a.py")
    assert "@ann (a.py [inferred])" in bob.ask("git stash").reason
    ann.run("git commit -qam done")

    call, _ = ann.begin("Bash", command="make")
    bob.script("echo x >> c.py")
    ann.end(call)
    answer = bob.ask("git stash")
    assert answer.verdict is None
    assert "cannot be told whether @bob or @ann changed c.py" in answer.output["systemMessage"]
    assert "c.py [inferred, author uncertain]" in repo.agent("cat").ask("git stash").reason


def test_a_command_that_is_known_only_in_part_asks(bob, busy):
    found = verdicts(
        bob,
        """git diff --name-only | xargs git checkout --
        cd "$(./where)" && git stash
        git diff | git apply -R
        find . -type f -mtime +30 -delete""",
    )
    assert found == dict.fromkeys(found, "ask")
    assert bob.ask('git checkout -- "docs/$(./which)"').verdict is None


def test_deleting_what_git_lists_asks_if_that_holds_anothers_file(ann, bob):
    ann.edit("src/new.py"), ann.edit("docs/guide.md")
    found = verdicts(
        bob,
        """git ls-files -o | xargs rm
        rm -f $(git ls-files --others --exclude-standard src)
        git ls-files -mz | xargs -0 rm
        git ls-files -o docs | xargs rm
        git ls-files -oi --exclude-standard | xargs rm
        git ls-files -o | xargs wc""",
    )
    assert list(found.values()) == ["ask"] * 3 + [None] * 3


def test_a_lone_agents_delete_of_what_git_lists_is_rescued(box, bob):
    bob.edit("new.py")
    bob.run("git ls-files -o | xargs rm")
    assert [copy.paths for copy in box.state.rescue_copies()] == [(str(box.project / "new.py"),)]


def test_idle_agents_siblings_parents_and_children_are_protected(ann, bob):
    first, second = bob.subagent(), bob.subagent()
    first.edit("a.py")
    assert second.ask("git restore a.py").verdict == bob.ask("git restore a.py").verdict == "deny"
    first.fake.stop()
    assert (bob.ask("git stash").verdict, second.ask("git stash").verdict) == (None, "deny")
    ann.edit("c.py")
    ann.fake.stop()
    assert bob.ask("git restore c.py").verdict == "deny"


def test_a_forced_move_takes_a_new_file_that_the_target_has_too(repo, ann, bob):
    repo.sh("git switch -qc other; echo x > new.py; git add .; git commit -qm new; git switch -q -")
    ann.edit("new.py")
    assert bob.ask("git reset --hard; git stash").verdict is None
    for command in ("git reset --hard other", "git checkout -f other", "git checkout other -- ."):
        assert bob.ask(command).verdict == "deny"


def test_a_plain_switch_would_overwrite_an_ignored_file(repo, bob):
    repo.sh("git switch -qc other; echo x > .env; git add -f .env; git commit -qm env")
    repo.sh("git switch -q main")
    bob.subagent().edit(".env")
    for command in ("git checkout other", "git merge other", "git checkout -f other"):
        answer = bob.ask(command)
        assert (answer.verdict, suggestion(answer)) == ("deny", None)


@pytest.mark.parametrize(("removed", "made"), [("c.py", "c.py/z"), ("docs", "docs")])
def test_putting_a_file_back_takes_what_is_in_its_place(repo, ann, bob, removed, made):
    repo.sh(f"rm -r {removed}")
    ann.edit(made)
    found = verdicts(bob, "git reset --hard\ngit checkout .\ngit stash")
    assert found == dict.fromkeys(found, "deny")


def test_a_file_that_the_call_first_moves_would_be_cleaned(ann, bob):
    ann.edit("a.py")
    assert bob.ask("mv a.py z.py && git clean -f").verdict == "deny"


def test_the_suggested_stash_works_after_git_rm_and_git_mv(repo, ann, bob):
    ann.edit("a.py")
    bob.run("git mv b.py moved.py && git rm -q c.py")
    bob.run(suggestion(bob.run("git stash")))
    assert repo.owners() == {"a.py": ["ann"]}


def test_a_merge_is_finished_by_adding_only_the_callers_files(repo, ann, bob):
    repo.sh("git switch -qc other; echo 1 > b.py; git commit -qam one; git switch -q main")
    repo.sh("echo 2 > b.py; git commit -qam two")
    bob.run("git merge other", check=False)
    ann.edit("a.py")
    bob.run(suggestion(bob.run("git commit -am done")))
    assert repo.owners() == {"a.py": ["ann"]}


def test_clean_enters_a_new_directory_only_when_told_to(ann, bob):
    ann.edit("fresh/new.py")
    assert (bob.ask("git clean -f").verdict, bob.ask("git clean -fd").verdict) == (None, "deny")


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_an_abort_is_denied_when_it_would_take_anothers_work(repo, ann, bob, operation):
    repo.sh("git switch -qc other; echo 1 > a.py; git commit -qam one; git switch -q main")
    repo.sh("echo 2 > a.py; git commit -qam two")
    bob.run(f"git {operation} other", check=False)
    assert bob.ask(f"git {operation} --abort").verdict is None
    ann.edit("c.py")  # Only a rebase takes what was never staged.
    assert bob.ask(f"git {operation} --abort").verdict == (
        "deny" if operation == "rebase" else None
    )
    ann.edit("a.py")
    for flag in ("--abort", "--skip")[: 1 if operation == "merge" else 2]:
        assert "No form of this command" in bob.ask(f"git {operation} {flag}").reason


def test_blanket_staging_of_another_sessions_changes_is_denied(repo, ann, bob, busy):
    blanket = "git add -A\ngit add .\ngit add -u\ngit add src\ngit add src/*\ngit commit -am x"
    found = verdicts(bob, blanket)
    assert found == dict.fromkeys(found, "deny")

    ann.run("git add src/x.py")
    found = verdicts(bob, "git commit -m x\ngit commit --amend\ngit add b.py && git commit -m x")
    assert found == dict.fromkeys(found, "deny")
    assert bob.ask("git reset && git add b.py && git commit -m x").verdict is None

    bob.edit("mine.py")
    answer = bob.run("git add mine.py && git commit -m \"$(printf 'One\\nTwo')\"")
    bob.run(suggestion(answer))
    assert repo.sh("git show --name-only --format=").split() == ["mine.py"]


def test_staging_is_denied_only_within_half_an_hour_of_the_sessions_work(ann, bob):
    ann.edit("a.py")
    ann.fake.stop()
    for minutes, verdict in ((29, "deny"), (31, None)):
        with freeze_time(datetime.fromtimestamp(time.time() + minutes * 60, UTC), tick=True):
            assert bob.ask("git add -A").verdict == verdict
            assert bob.ask("git stash").verdict == "deny"


def test_a_session_and_a_team_each_commit_as_one(box, repo, ann):
    box.team("crew", ann.fake.key, {"alice": {}, "carl": {"tmuxPaneId": "%7"}})
    alice = Worker(repo, ann.fake.teammate("alice"), repo.top)
    carl = repo.agent("carl", env={"TMUX_PANE": "%7"})
    for worker, name in ((ann.subagent(), "a.py"), (alice, "b.py"), (carl, "c.py")):
        worker.edit(name)
    for worker in (ann, alice, carl):
        assert worker.ask("git add -A && git commit -m all").verdict is None
        assert worker.ask("git stash").verdict == "deny"


def test_saying_that_one_is_a_teammate_gives_no_right_to_commit_the_teams_work(box, repo, ann):
    box.team("crew", ann.fake.key, {"carl": {"tmuxPaneId": "%7"}, "eve": {}})
    repo.agent("carl", env={"TMUX_PANE": "%7"}).edit("c.py")
    eve = repo.agent("eve")
    box.cli("team", "register", "eve@crew", env={"CLAUDE_CODE_SESSION_ID": eve.fake.key})
    assert eve.ask("git add -A && git commit -m all").verdict == "deny"
    assert box.cli("team", "resolve", eve.fake.key).stdout == "eve@crew\n"


def test_anothers_stash_cannot_be_popped_or_dropped_from_any_worktree(repo, ann):
    repo.sh("git worktree add -q ../side; echo person >> c.py; git stash -q")
    bob = repo.agent("bob", repo.box.home / "side")
    bob.edit("b.py")
    bob.run("git stash -q")
    ann.edit("a.py")
    ann.run("git stash -q")

    taking = "git stash pop\ngit stash drop 0\ngit stash clear\ngit stash branch new stash@{0}"
    found = verdicts(bob, f"{taking}\ngit stash && make; git stash pop")
    assert found == dict.fromkeys(found, "deny")
    assert bob.ask("git stash apply; git stash drop 2").verdict is None
    answer = bob.run("git stash pop")
    assert "@ann made" in answer.reason and suggestion(answer) == "git stash pop 'stash@{1}'"
    assert bob.run(suggestion(answer)).verdict is None
    assert bob.ask("git stash && ls; git stash pop").verdict is None
    ann.fake.end()
    assert bob.ask("git stash pop").verdict is None


def test_a_stash_is_protected_while_its_call_runs_and_when_a_script_made_it(repo, ann, bob):
    ann.edit("a.py")
    call, _ = ann.begin("Bash", command="git stash && make test; git stash pop")
    repo.sh("git stash -q")
    bob.run("make", does="true")
    assert bob.ask("git stash pop").verdict == "deny"
    repo.sh("git stash pop -q")
    ann.end(call)

    ann.script("echo more >> a.py; git stash -q")
    assert "@ann made [inferred]" in bob.ask("git stash pop").reason


def test_the_switch_turns_it_off(repo, ann):
    ann.edit("a.py")
    bob = repo.agent("bob", env={"AGENTSTATE_GUARD_OTHERS_WORK": "off"})
    assert bob.ask("git reset --hard").verdict is None


def test_check_gives_the_verdict_and_writes_nothing(box, repo, ann):
    ann.begin("Bash", command="./generate")
    repo.sh("echo x >> a.py")
    assert box.json("check", "git stash", check=False)["verdict"] == "deny"
    assert box.sql("SELECT * FROM changes") == []


def test_commands_that_name_no_path_respect_block_by_what_would_change(box, repo, ann):
    box.write("docs/.block", "")
    repo.sh("git add -A; git commit -qm block; git switch -qc other")
    repo.sh("echo x >> docs/guide.md; git commit -qam docs; git switch -q main")
    ann.edit("a.py")
    whole = "git stash\ngit reset --hard\ngit checkout -f\ngit clean -fd"
    assert set(verdicts(ann, whole).values()) == {None}
    assert ann.ask("git reset --hard other").verdict == "deny"
    assert ann.ask("git switch other").verdict == ann.ask("git merge other").verdict == "ask"
    repo.sh("echo x >> docs/guide.md; echo x > docs/new.md")
    assert set(verdicts(ann, whole).values()) == {"deny"}
    repo.sh("git stash -qu")
    assert ann.ask("git stash pop").verdict == "deny"


def test_and_claims(repo, ann, bob):
    ann.fake.run("claim", "src/**")
    ann.fake.batch()
    bob.edit("b.py")
    whole = "git stash\ngit reset --hard\ngit clean -fd\ngit add -A"
    assert set(verdicts(bob, whole).values()) == {None}
    repo.sh("echo x >> src/x.py; echo x > src/new.py")
    assert set(verdicts(bob, whole).values()) == {"ask"}


def test_a_forced_checkout_of_a_name_that_is_yet_to_be_fetched_discards_everything(repo, bob):
    repo.sh("rm c.py")
    bob.subagent().edit("a.py")
    assert "(a.py)" in bob.ask("git fetch && git checkout -f topic").reason
    assert "(a.py)" in bob.ask("git fetch && git checkout topic a.py").reason
    assert bob.ask("git checkout -f c.py; git checkout -f b.py").verdict is None


def test_an_unforced_checkout_of_an_unknown_commit_discards_nothing(bob):
    first, second = bob.subagent(), bob.subagent()
    first.edit("src/x.py")
    found = verdicts(
        second,
        """git checkout $commit
        for c in $(git rev-list HEAD); do git checkout -q $c && make; done
        git checkout "origin/$(./which)"
        git checkout "src/$(./which)"
        git checkout $(git diff --name-only | grep py)
        git checkout -f $commit""",
    )
    assert list(found.values()) == [None] * 3 + ["ask"] * 2 + ["deny"]
