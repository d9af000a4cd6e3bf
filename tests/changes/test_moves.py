"""Nobody moves another's branch, or takes its worktree."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from agentstate.hook import admission
from tests.changes.scene import Worker, assert_denied, suggestion, verdicts

SWITCHING = """
git switch other
git switch -
git switch -c fresh
git switch -qC other
git switch --det
git switch --orphan empty
git checkout other
git checkout -b fresh
git checkout -B other main
git checkout --detach
git checkout HEAD~0
git checkout $commit
git checkout -t origin/topic
git fetch && git checkout topic
git -C src checkout other
cd docs && bash -c 'git switch other'
git go other
git symbolic-ref HEAD refs/heads/other
git update-ref --no-deref HEAD other
git update-ref -d HEAD
git branch -m renamed
git branch -M main renamed
git rebase main other
git stash branch fresh
git bisect start main other
gh pr checkout 12
gh co -R org/app 12
gh issue develop 3 --checkout
gh pr merge --squash -d
glab mr checkout 12
"""
STAYING = """
git switch main
git checkout main
git checkout
git checkout HEAD
git checkout -B main
git checkout other -- b.py
git checkout b.py
git checkout missing.py; git checkout --theirs missing
git checkout -p other -- docs
git branch fresh
git branch -m other renamed
git branch -D other
git symbolic-ref --short HEAD
git rebase other
git bisect log
git switch --help
git worktree add -b fresh ../fresh
git clone . ../copy && cd ../copy && git switch -c fresh
git commit -m 'git switch other' b.py
gh pr view 12
gh pr merge 12 --squash
"""


def later(minutes):
    return freeze_time(datetime.now(UTC) + timedelta(minutes=minutes), tick=True)


def in_worktree(repo, name):
    repo.sh(f"git worktree add -q -b {name} ../{name}")
    return repo.agent(name, repo.top.parent / name)


def branch(repo):
    return repo.sh("git branch --show-current").strip()


def test_every_way_off_a_branch_that_another_session_works_on_is_denied(repo, ann, bob):
    repo.sh("git branch other; git config alias.go switch")
    ann.edit("a.py")
    assert_denied(bob, SWITCHING, "@ann")
    found = verdicts(bob, STAYING)
    assert found == dict.fromkeys(found)


@pytest.mark.parametrize(
    ("command", "lands_on"),
    [
        ("git checkout -b fix/tax other", "fix/tax"),
        ("git switch other", "other"),
        ("git switch -C other", "other"),
        ("git switch -", "other"),
        ("git checkout --detach other", ""),
        ("git branch -m renamed", "renamed"),
    ],
)
def test_the_worktree_that_is_suggested_has_the_branch_that_was_wanted(
    repo, ann, bob, command, lands_on
):
    repo.sh("git switch -qc other; git switch -q main")
    ann.edit("a.py")
    line = suggestion(bob.run(command))
    assert bob.ask(line).verdict is None
    assert repo.sh(f"({line} && echo && git branch --show-current)").split("\n")[-2] == lands_on
    assert branch(repo) == "main"


def test_the_callers_own_changes_can_follow_it_to_the_new_worktree(repo, ann, bob):
    ann.edit("a.py"), bob.edit("b.py"), bob.edit("new.py")
    steps = re.findall(r"`(.*?)`", bob.run("git switch -c fix").reason)[:2]
    assert bob.run(" && ".join(steps)).verdict is None
    status = repo.sh("git status --short", repo.top.with_name("project-fix"))
    assert status.split() == ["M", "b.py", "??", "new.py"]


def test_only_another_session_that_has_work_there_and_is_at_work_stops_a_switch(repo, ann, bob):
    switch = "git switch -c fresh"
    bob.subagent().edit("b.py"), in_worktree(repo, "cat").edit("a.py"), ann.run("git log")
    assert bob.ask(switch).verdict is None
    ann.subagent().edit("a.py")
    assert bob.ask(switch).verdict == "deny"
    ann.fake.stop(background_tasks=[])
    repo.sh("git commit -qm done a.py")
    assert bob.ask(switch).verdict == "deny"
    with later(31):
        assert bob.ask(switch).verdict is None
    ann.fake.end()
    assert bob.ask(switch).verdict is None


def test_a_worktree_that_another_agent_is_in_stays_even_when_clean(repo, ann):
    repo.sh("git worktree add -q -b side .trees/side; git worktree add -q .trees/empty")
    side = repo.agent("side", repo.top / ".trees/side/src")
    removing = """git worktree remove side
        git worktree remove -f .trees/side
        git -C .trees/empty worktree move side ../../elsewhere
        for each in .trees/*; do git worktree remove $each; done
        rm -rf .trees
        rm -rf .trees/side && git worktree prune
        rm .trees/side/.git
        rm -r .git/worktrees/side
        rm -rf .git
        mv .trees/side /tmp/side
        git clean -ffd
        git branch -D side
        git branch -m side renamed
        git branch -f side HEAD
        git checkout -B side
        git update-ref -d refs/heads/side
        echo delete refs/heads/side | git update-ref --stdin
        git push . :side
        git fetch -u origin +main:side"""
    assert_denied(ann, removing, "@side")
    assert ann.ask('git worktree remove "$(./which)"').verdict == "ask"
    assert ann.ask('git worktree remove side; git worktree remove "$(./which)"').verdict == "deny"
    harmless = "git worktree remove empty; git worktree prune; git clean -fd; rm -r .trees/empty"
    assert ann.ask(harmless).verdict is None
    assert ann.ask("git branch --merged | xargs git branch -D").verdict is None
    assert side.ask("git worktree remove ..").verdict is None
    side.fake.end()
    stopped = {line.strip(): each for line, each in verdicts(ann, removing).items() if each}
    assert stopped == {"rm -rf .git": "ask"}  # Its commits are nowhere else.


def test_the_way_to_ask_for_a_worktree_reaches_its_agent(repo, ann):
    side = in_worktree(repo, "side")
    repo.sh(suggestion(ann.ask("git worktree remove side")))
    assert "Tell me when your worktree can go" in side.fake.batch()


def test_pruning_a_worktree_that_was_moved_is_denied_until_it_is_repaired(repo, ann):
    repo.sh("git worktree add -q ../old; mv ../old ../new")
    repo.agent("side", repo.top.parent / "new")
    ann.run(suggestion(ann.run("git worktree prune")))
    assert ann.run("git worktree prune").verdict is None
    repo.sh("git -C ../new status")


def test_writing_from_ones_own_worktree_into_another_sessions_asks(repo, ann):
    one, _ = in_worktree(repo, "one"), in_worktree(repo, "two")
    repo.sh("git worktree add -q ../unused")
    answer = one.edit("../two/a.py")
    assert answer.verdict == "ask" and "@two" in answer.reason and str(one.cwd) in answer.reason
    assert one.edit(repo.top / "a.py").verdict == "ask"
    found = verdicts(
        one,
        """echo x >> ../two/a.py
        cd ../two && sed -i s/a/b/ a.py
        cp a.py ../two/new.py
        git -C ../two commit -am x
        cd ../two; git merge one
        git -C ../two pull
        git -C ../two switch -c fresh""",
    )
    assert found == dict.fromkeys(found, "ask")
    found = verdicts(
        one,
        """cp ../two/a.py . && git -C ../two diff > a.diff
        echo x > ../unused/a.py; echo x > ../notes
        git -C ../two stash list; git -C ../two fetch
        git merge two; git config user.name x
        git worktree add ../project/.trees/new""",
    )
    assert found == dict.fromkeys(found)
    assert ann.edit("../two/a.py").verdict is None


def test_a_session_may_write_wherever_one_of_its_agents_is(repo, ann):
    repo.agent("bob")
    repo.sh("git worktree add -q ../helper")
    helper = Worker(repo, ann.fake.subagent(), repo.top.parent / "helper")
    helper.fake.base["cwd"] = str(helper.cwd)
    assert helper.edit("a.py").verdict is helper.edit(repo.top / "a.py").verdict is None


AROUND = "git stash && make test; git stash pop"


def test_a_pop_after_a_slow_command_is_a_call_of_its_own_if_commands_are_not_recorded(repo):
    ann = repo.agent("ann", env={"AGENTSTATE_ACTIVITY": "false"})
    ann.edit("a.py", "ann")
    assert ann.ask(AROUND).verdict is None
    side = in_worktree(repo, "side")
    assert ann.ask(AROUND).verdict is None
    side.edit("b.py", "side")
    assert ann.ask("git stash && git log -1 | cat; git stash pop").verdict is None
    answer = ann.ask(AROUND)
    assert answer.verdict == "deny" and "@side" in answer.reason

    ann.run("git stash && true"), side.run("git stash")
    ann.run(suggestion(ann.run(suggestion(answer))))
    assert re.findall(r"^\+(\w+)", repo.sh("git diff"), re.MULTILINE) == ["ann"]


def test_nobody_stashes_while_a_call_has_yet_to_pop(repo, ann):
    ann.edit("a.py")
    side = in_worktree(repo, "side")
    side.edit("b.py")
    call, answer = ann.begin("Bash", command=AROUND)
    assert answer.verdict is None
    answer = side.ask("git stash")
    assert answer.verdict == "deny" and "@ann" in answer.reason
    assert side.ask("git stash list").verdict is None
    with later(5):
        assert side.ask("git stash").verdict == "deny"
    ann.end(call)
    assert side.ask("git stash").verdict is None
    ann.begin("Bash", command="git stash && git stash pop && make serve")
    with later(5):
        assert side.ask("git stash").verdict is None


def test_of_two_calls_that_are_judged_at_once_only_one_stashes(repo, ann, monkeypatch):
    side = in_worktree(repo, "side")
    ann.edit("a.py"), side.edit("b.py")

    def after_the_other(hook):
        monkeypatch.setattr(admission, "admit", admit)
        assert side.begin("Bash", command=AROUND)[1].verdict is None
        return admit(hook)

    admit = admission.admit
    monkeypatch.setattr(admission, "admit", after_the_other)
    answer = ann.ask(AROUND)
    assert answer.verdict == "deny" and "@side" in answer.reason


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".git/hooks/pre-commit", "lefthook run pre-commit"),
        (".husky/pre-commit", "npx lint-staged"),
    ],
)
def test_a_commit_whose_hook_stashes_takes_turns_with_a_pop(box, repo, ann, file, text):
    side = in_worktree(repo, "side")
    ann.edit("a.py"), side.edit("b.py")
    call, _ = side.begin("Bash", command=AROUND)
    assert ann.ask("git commit -am x").verdict is None
    box.write(file, text)
    assert "@side" in ann.ask("git commit -am x").reason
    assert ann.ask("git commit --no-verify -am x").verdict is None
    side.end(call)
    assert ann.begin("Bash", command="git commit -am x")[1].verdict is None
    with later(10):
        assert "@ann" in side.ask(AROUND).reason
        assert side.ask("git commit -am y").verdict is None


DROPPING = """
git reset --hard HEAD~2
git reset --soft HEAD^^
git reset @~2
git reset --keep other
git reset --soft HEAD~1 && git commit --amend --no-edit
git commit -m x b.py && git reset HEAD~3
git checkout -B main HEAD~2
git update-ref HEAD HEAD~2
git update-ref refs/heads/main other
git rebase other
git rebase -i HEAD~2
git rebase --onto HEAD~2 HEAD~1 && git rebase --root
git rebase --onto HEAD~2 HEAD~2
git fetch && git rebase origin/main
git pull --rebase
git pull -r origin main
git -c pull.rebase=true pull
git -C src reset --hard HEAD~2
git filter-branch --msg-filter cat HEAD
"""
KEEPING = """
git commit --amend -m better
git reset --hard HEAD~1
git reset HEAD~2 -- a.py
git reset $(git diff --name-only)
git reset --hard
git commit -m x b.py && git reset HEAD~2
git rebase -i HEAD~1
git rebase HEAD~2
git merge other
git pull --no-rebase
git pull --rebase --ff-only
git revert HEAD~1
git branch -f other HEAD~2
"""


@pytest.fixture
def history(repo, ann, bob):
    """On main, a commit of Ann's and then one of Bob's. `other` has parted from it before those."""
    repo.sh("git switch -qc other; echo x > c.py; git commit -qam other; git switch -q main")
    ann.edit("a.py"), ann.run("git commit -qam by-ann")
    bob.edit("b.py"), bob.run("git commit -qam by-bob")


def subjects(repo, cwd=None):
    return repo.sh("git log --format=%s", cwd).split()


def test_every_way_to_drop_or_rewrite_anothers_commit_is_denied(box, ann, bob, history):
    assert_denied(bob, DROPPING, "@ann made")
    found = verdicts(bob, KEEPING)
    assert found == dict.fromkeys(found)
    assert_denied(ann, "git commit --amend\ngit commit -a --am -m x", "@bob made")
    assert ann.ask("git commit -m x a.py && git commit --amend").verdict is None
    assert bob.ask("git reset --soft $(git merge-base HEAD other)").verdict == "ask"
    box.cli("changes", "--release", "@bob")
    assert ann.ask("git commit --amend").verdict is None
    ann.fake.end()
    found = verdicts(bob, DROPPING)
    assert found == dict.fromkeys(found)


@pytest.mark.parametrize(
    ("command", "newest"),
    [
        ("git commit --amend -m more docs", "more"),
        ("git commit --amend --no-edit docs", "YOUR"),
        ("git rebase other", "Merge"),
        ("git pull --rebase . other", "Merge"),
        ("git reset --hard HEAD~2", "Revert"),
    ],
)
def test_the_way_that_is_suggested_keeps_the_others_commit(repo, ann, history, command, newest):
    if "amend" in command:
        ann.edit("docs/guide.md")
    assert ann.run(suggestion(ann.run(command))).verdict is None
    assert subjects(repo)[0] == newest and "by-bob" in subjects(repo)


def test_history_can_be_rewritten_in_the_worktree_that_is_suggested(repo, bob, history):
    command = "git reset --soft HEAD~2"
    assert bob.run(f"{suggestion(bob.run(command))} && {command}").verdict is None
    assert subjects(repo) == ["by-bob", "by-ann", "first"]
    assert subjects(repo, repo.top.with_name("project-bob")) == ["first"]


def test_a_commit_is_known_however_it_was_made_and_follows_its_makers_rebase(repo, ann, bob):
    amend = "git commit --amend -m mine"
    ann.script("echo x >> a.py; git commit -qam by-script")
    assert bob.ask(amend).verdict == "deny"
    ann.run("git commit -q --amend -m reworded && git rebase -qf HEAD~1")
    assert bob.ask(amend).verdict == "deny"
    call, _ = ann.begin("Bash", command="pytest")
    repo.sh("git commit -q --allow-empty -m by-person")
    ann.end(call)
    assert bob.ask(amend).verdict is None
    call, _ = ann.begin("Bash", command="git commit --allow-empty -m slow && pytest")
    repo.sh("git commit -q --allow-empty -m slow")
    assert bob.ask(amend).verdict == "deny"
    made = repo.box.sql("SELECT handle FROM commits ORDER BY made_at")
    assert made[-3:] == [("ann",), (None,), ("ann",)]


def test_a_commit_that_was_made_in_another_worktree_and_merged_stops_nothing(repo, ann, bob):
    side = in_worktree(repo, "side")
    side.edit("a.py"), side.run("git commit -qam by-side")
    ann.run("git merge -q side")
    assert bob.ask("git reset --hard HEAD~1").verdict is None
    assert bob.ask("git -C ../side commit --amend -m x").verdict == "deny"


def test_a_branch_that_alone_has_anothers_commits_stays(repo, ann, bob):
    ann.run("git switch -qc topic; echo x > a.py; git commit -qam by-ann; git switch -q main")
    assert_denied(bob, "git branch -D topic\ngit branch -f topic main", "@ann made")
    assert bob.run(suggestion(bob.run("git branch -f topic main"))).verdict is None
    repo.sh("git merge -q --squash topic; git commit -qm squashed")
    assert bob.ask("git branch -D topic").verdict is None


def test_an_agent_is_told_once_when_the_person_switches_its_branch(box, repo, ann):
    assert "switched" not in ann.fake.batch()
    repo.sh("git switch -qc theirs")
    box.sql("UPDATE conversations SET branch = 'theirs'")  # As any listing of agents would.
    told = ann.fake.batch()
    assert "The user" in told and "switched this checkout from branch main to branch theirs" in told
    assert "switched" not in ann.fake.batch()
    ann.fake.stop()
    repo.sh("git switch -q --detach")
    assert "from branch theirs to a detached HEAD" in ann.fake.prompt()


def test_an_agent_is_told_who_else_switched_and_never_of_its_own_switch(repo, ann, bob):
    bob.run("git switch -qc fresh"), bob.script("git switch -qc fresher")
    assert "@bob switched this checkout from branch main to branch fresher" in ann.fake.batch()
    assert "switched" not in bob.fake.everything


def test_exit_worktree_is_the_removal_that_it_is(box, repo):
    side = in_worktree(repo, "side")
    side.edit("notes.md", "keep me")
    guest = repo.agent("guest", side.cwd)
    call, answer = side.begin("ExitWorktree", action="remove", discard_changes=True)
    assert answer.verdict == "deny" and "@guest" in answer.reason and '"keep"' in answer.reason
    assert side.begin("ExitWorktree", action="keep")[1].verdict is None
    guest.fake.end()
    (side.cwd / "late.md").write_text("by the person")
    call, answer = side.begin("ExitWorktree", action="remove", discard_changes=True)
    assert answer.verdict is None
    repo.sh("git worktree remove --force side")
    side.fake.base["cwd"] = str(repo.top)
    side.end(call)
    kept = {path for copy in box.state.rescue_copies() for path in copy.paths}
    assert kept == {str(side.cwd / "late.md"), str(side.cwd / "notes.md")}
