"""Who changed what."""

import json

import pytest

from agentstate import InputError
from tests.changes.scene import REFUSED


def test_edits_are_exact_scripts_are_inferred_and_the_person_is_unknown(box, repo, ann, bob):
    ann.edit("a.py")
    bob.script("echo made > 'gen é.txt'; echo more >> src/x.py; echo noise > run.log")
    repo.sh("echo mine >> c.py")

    listed = {row["path"]: (row["agents"], row["inferred"]) for row in box.json("changes")}
    assert listed == {
        str(repo.top / "a.py"): (["ann"], False),
        str(repo.top / "c.py"): ([], False),
        str(repo.top / "gen é.txt"): (["bob"], True),
        str(repo.top / "src/x.py"): (["bob"], True),
    }
    rows = box.sql("SELECT path, agents, inferred FROM changes")
    assert {path: (json.loads(agents), bool(flag)) for path, agents, flag in rows} == listed
    assert [line.split() for line in box.cli("changes", "src").stdout.splitlines()[1:]] == [
        ["src/x.py", "modified", "@bob", "(inferred)"]
    ]


def test_the_view_has_an_edit_at_once_and_loses_it_at_the_first_look_after_a_commit(box, repo, ann):
    ann.edit("a.py")
    assert box.sql("SELECT path, agents FROM changes") == [(str(repo.top / "a.py"), '["ann"]')]
    ann.run("git commit -qam done")
    assert repo.owners() == {}
    assert box.sql("SELECT * FROM changes") == []


@pytest.mark.parametrize("afterwards", ["true", "git add a.py", "git add a.py && git reset -q"])
def test_a_committed_change_is_not_counted_when_the_file_changes_again(repo, ann, bob, afterwards):
    ann.edit("a.py")
    repo.sh("git commit -qam done")
    bob.edit("a.py")
    repo.sh(afterwards)
    assert repo.owners() == {"a.py": ["bob"]}


@pytest.mark.parametrize("delay", [0, 1])
@pytest.mark.parametrize("move", ["git reset -q --soft", "git commit -qm next --allow-empty"])
def test_a_commit_divides_the_changes_of_its_second_though_head_moves(repo, ann, bob, move, delay):
    cat = repo.agent("cat")
    ann.edit("a.py")
    second = int((repo.top / "a.py").stat().st_ctime)
    repo.sh(f"GIT_COMMITTER_DATE='{second} +0000' git commit -qam done")
    bob.edit("a.py")
    cat.edit("a.py")
    repo.sh(f"sleep {delay} && {move} && git add a.py")
    assert repo.owners() == {"a.py": ["bob", "cat"]}


@pytest.mark.parametrize("undo", ["git restore a.py", "git stash -q", "git reset -q --hard"])
def test_nor_is_one_that_was_restored(repo, ann, bob, undo):
    ann.edit("a.py")
    repo.sh(undo)
    bob.edit("a.py")
    assert repo.owners() == {"a.py": ["bob"]}


def test_what_a_partial_commit_leaves_is_still_its_authors(repo, ann, bob):
    ann.edit("a.py")
    repo.sh("git add a.py")
    ann.edit("a.py")
    repo.sh("git commit -qm part")
    bob.edit("a.py")
    assert repo.owners() == {"a.py": ["ann", "bob"]}


def test_a_later_change_does_not_hide_an_earlier_one(repo, ann, bob):
    ann.script("echo 1 >> a.py; echo 1 >> b.py")
    ann.run("echo 1 >> c.py")
    bob.edit("a.py")
    bob.run("echo 2 >> b.py")
    bob.script("echo 2 >> c.py")
    assert repo.owners() == {
        "a.py": ["ann?", "bob"],
        "b.py": ["ann?", "bob?"],
        "c.py": ["ann?", "bob?"],
    }


def test_moves_deletes_and_backdated_files_are_inferred(repo, ann, bob):
    ann.script("mv a.py moved.py; echo x > old.txt; touch -d 2001-01-01 old.txt")
    bob.script("rm docs/guide.md")
    bob.run("mv src lib")
    owners = repo.owners()
    assert "ann?" in owners.pop("a.py")  # Its directory has changed since, which leaves doubt.
    assert owners == {
        "moved.py": ["ann?"],
        "old.txt": ["ann?"],
        "docs/guide.md": ["bob?"],
        **{f"{folder}/{name}": ["bob?"] for folder in ("lib", "src") for name in ("x.py", "y.py")},
    }


def test_a_moved_file_keeps_its_author(repo, ann, bob):
    ann.edit("src/new.py")
    bob.run("mv src lib")
    assert "ann" in repo.owners()["lib/new.py"]


def test_a_change_made_while_two_commands_ran_is_said_to_be_uncertain(box, repo, ann, bob):
    call, _ = ann.begin("Bash", command="make test")
    bob.script("echo x > gen.txt")
    bob.run("echo x > named.txt")
    ann.end(call)
    assert repo.owners() == {"gen.txt": ["ann?", "bob?"], "named.txt": ["bob?"]}
    assert "author uncertain" in box.cli("changes", "gen.txt").stdout


def test_a_save_is_not_blamed_on_a_command_that_reads_waits_or_runs_elsewhere(repo, ann, bob):
    repo.sh("git worktree add -q ../side")
    cat = repo.agent("cat")
    calls = [
        (ann, ann.begin("Bash", command="sleep 60; git status | head")[0]),
        (bob, bob.begin("Bash", command="cd ../side && make")[0]),
        (cat, cat.begin("Bash", command="make")[0]),
    ]
    cat.fake.event("PermissionRequest", tool_name="Bash", tool_input={"command": "make"})
    repo.sh("echo saved >> a.py")
    assert repo.owners() == {"a.py": []}
    for worker, call in calls:
        worker.end(call, ran=worker is not cat, response=REFUSED * (worker is cat))
    assert repo.owners() == {"a.py": []}


def test_a_command_counts_in_the_checkout_that_it_moves_to(box, repo, ann):
    repo.sh("git worktree add -q ../side")
    ann.run("cd ../side && ./generate", does="echo x > ../side/gen.txt")
    (change,) = box.state.changes()
    assert (change.path, change.agents) == (str(box.home / "side/gen.txt"), ("ann",))


def test_a_background_command_counts_until_its_client_says_that_it_has_ended(repo, ann):
    call, _ = ann.begin("Bash", command="npm run watch", run_in_background=True)
    ann.end(call, ran=False, response="Command running in background with ID: b1.")
    repo.sh("echo x > during.txt")
    ann.fake.stop(background_tasks=[])
    repo.sh("echo x > after.txt")
    assert repo.owners() == {"after.txt": [], "during.txt": ["ann?"]}


def test_the_end_of_a_batch_is_enough_and_a_refused_edit_does_not_count(repo, ann):
    for name, response in (
        ("a.py", "The file has been updated."),
        ("b.py", REFUSED),
    ):
        call, _ = ann.begin("Edit", file_path=str(repo.top / name))
        repo.sh(f"echo x >> {name}")
        ann.end(call, ran=False, response=response)
    call, _ = ann.begin("Bash", command="./generate")
    repo.sh("echo x > gen.txt")
    ann.end(call, ran=False)
    assert repo.owners() == {"a.py": ["ann"], "b.py": [], "gen.txt": ["ann?"]}


def test_a_finished_subagents_work_passes_to_its_parent(box, repo, ann):
    helper = ann.subagent()
    helper.edit("a.py")
    assert [each.agent.key for each in box.state.changes()[0].authors] == [helper.fake.key]
    helper.fake.stop()
    assert [each.agent.key for each in box.state.changes()[0].authors] == [ann.fake.key]


def test_ownership_follows_clear_and_a_resume(box, repo, ann, bob):
    ann.edit("a.py")
    ann.fake.end()
    assert bob.ask("git stash").verdict is None
    ann.fake.start("resume")
    assert bob.ask("git stash").verdict == "deny"

    ann.fake.end("clear")
    heir = repo.agent("ann", start=False, source="clear")
    assert "@ann" in bob.ask("git stash").reason
    assert heir.ask("git stash").verdict is None


def test_the_operator_can_end_ownership_and_an_agent_cannot(box, repo, ann, bob):
    ann.script("echo x > gen.txt")
    ann.run("git stash -qu")
    ann.subagent().edit("a.py")
    ann.script("echo x >> b.py")
    refused = bob.fake.run("changes", "--release", "@ann", check=False)
    assert refused.returncode == 1 and "only the user" in refused.stderr
    bob.fake.batch()

    assert "2 uncommitted files" in box.cli("changes", "--release", "@ANN").stdout
    assert repo.owners() == {"a.py": [], "b.py": []}
    assert bob.ask("git reset --hard; git stash drop").verdict is None
    ann.edit("c.py")
    assert bob.ask("git reset --hard").verdict == "deny"


def test_bad_input_is_named(box, repo, ann):
    with pytest.raises(InputError, match=r"no running agent is '@anne'.*@ann"):
        box.state.release_changes("anne")
    with pytest.raises(InputError, match="not in a git checkout"):
        box.state.changes(box.root / "tmp")


def test_a_name_that_is_not_utf8_is_listed_and_protected(box, repo, ann, bob):
    ann.script("echo x > $'caf\\xe9.txt'")
    assert [change.agents for change in box.state.changes()] == [("ann",)]
    assert bob.ask("git clean -fd").verdict == "deny"
