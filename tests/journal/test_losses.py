"""Whose lines a file holds, what counts as a loss, and who is told of it."""

import json
import random
import subprocess
import time
from unittest import mock

import pytest

from agentstate.git import status
from agentstate.journal import looks
from tests.changes.scene import suggestion
from tests.git.test_letter_case import caseless  # noqa: F401
from tests.journal.scene import numbered, replace

PARKING = "#!/bin/sh\ngit diff > ../p; git checkout -q -- .; eval $MEANWHILE; git apply ../p\n"


def told(worker):
    """What an agent has read of losses since this was last asked, with a further step."""
    worker.fake.batch()
    text, worker.fake.read[:] = worker.fake.everything, []
    return "\n".join(line for line in text.splitlines() if "removed" in line)


def test_both_agents_are_told_of_a_loss_and_its_command_brings_the_work_back(box, repo, ann, bob):
    ann.edit("a.py", "ann's work")
    bob.run("./deploy --token hunter2", does="git checkout -q a.py")
    (copy,) = box.state.rescue_copies()
    way_back = f"`agentstate rescue {copy.id}` brings it back."
    assert f"removed uncommitted work of @ann (a.py). {way_back}" in bob.fake.everything
    assert f"removed your uncommitted work in a.py. {way_back}" in (line := told(ann))
    assert "@bob" in line and "hunter2" not in line
    assert "+ann's work" in box.cli("rescue", "--diff", copy.id).stdout
    ann.fake.run("rescue", copy.id)
    assert repo.owners() == {"a.py": ["ann"]}
    assert told(ann) == ""


def test_the_person_is_told_when_it_was_theirs(box, repo, bob):
    repo.sh("echo mine >> a.py")
    bob.fake.prompt()
    call, _ = bob.begin("Bash", command="make reset")
    repo.sh("git checkout -q .")
    warning = bob.fake.event("PostToolBatch", tool_calls=[call]).output["systemMessage"]
    assert "@bob's `make reset` removed your uncommitted work in a.py" in warning
    assert "systemMessage" not in bob.fake.stop().output


def test_ordinary_editing_and_reformatting_tell_nobody(box, repo, ann, bob):
    ann.edit(
        "a.py", "def get_user(id, cache=None):\n    return lookup(id)\nimport zlib\nimport abc"
    )
    ann.edit("src/x.py", "def helper():\n    return 42")
    replace(bob, "a.py", "return lookup(id)", "raise NotImplementedError")
    bob.script("sed -i s/get_user/fetch_user/ a.py")
    bob.script(r"sed -i 's/(id, cache=None)/(\n  id,\n  cache = None,\n)/' a.py")
    bob.script(r"sed -i '/zlib/d; s/import abc/&\nimport zlib/' a.py")
    bob.script("tail -2 src/x.py >> src/y.py; git checkout -q src/x.py")
    bob.run("mv a.py renamed.py")
    bob.script("git add -A; git commit -qm all; git checkout -q HEAD~1")
    assert told(ann) == told(bob) == ""
    assert box.sql("SELECT * FROM warnings") == []
    assert [copy.paths for copy in box.state.rescue_copies()] == [(f"{repo.top}/a.py",)] * 2


@pytest.mark.parametrize("meanwhile", ["true", "agentstate changes"])
def test_a_hook_that_parks_and_restores_files_changes_no_author(box, repo, ann, bob, meanwhile):
    box.write(".git/hooks/pre-commit", PARKING).chmod(0o755)
    ann.edit("a.py"), bob.edit("b.py")
    bob.run(f"MEANWHILE='{meanwhile}' git commit -qm mine b.py")
    assert repo.owners() == {"a.py": ["ann"]}
    assert box.state.rescue_copies() == [] and told(ann) == ""
    assert bob.ask("git reset --hard").verdict == "deny"
    assert ann.ask("git commit -am mine").verdict is None


def test_authors_come_back_with_a_stash_even_over_a_new_commit(box, repo, ann):
    box.write("a.py", numbered(20))
    repo.sh("git commit -qam lines")
    replace(ann, "a.py", "line 3\n", "ann's work\n")
    for meanwhile in ("true", "echo upstream >> a.py; git commit -qam next"):
        repo.sh("git stash -q")
        assert repo.owners() == {}
        repo.sh(f"{meanwhile}; git stash pop -q")
        assert repo.owners() == {"a.py": ["ann"]}


def test_an_author_whose_lines_are_all_gone_or_committed_is_one_no_more(box, repo, ann, bob):
    ann.edit("a.py", "ann's"), ann.edit("b.py", "ann's")
    repo.sh("git add b.py")
    replace(bob, "a.py", "ann's", "bob wrote something else")
    bob.edit("b.py")
    repo.sh("git commit -qm part")
    assert repo.owners() == {"a.py": ["bob"], "b.py": ["bob"]}


@pytest.mark.parametrize("command", ["git rev-parse HEAD", "cat a.py | jq ."])
def test_a_command_that_only_reads_is_never_blamed_for_a_save(repo, ann, command):
    ann.run(command, does="echo saved >> a.py")
    assert repo.owners() == {"a.py": []}


def test_a_save_just_before_or_after_a_call_is_not_the_agents(box, repo):
    """With script hooks the look comes later, in another process."""
    ann = repo.agent("ann")
    ann.fake.inline = False
    repo.sh("echo before >> a.py")
    ann.edit("a.py", "ann's")
    repo.sh("echo after >> a.py")
    box.cli("undo", "@ann", "--yes")
    assert (repo.top / "a.py").read_text() == "a.py\nbefore\nafter\n"


def test_a_file_that_may_hold_the_persons_work_is_never_offered_for_discarding(repo, ann, bob):
    ann.edit("a.py"), bob.edit("b.py"), bob.edit("c.py")
    bob.script("echo saved >> src/x.py")
    repo.sh("echo saved >> c.py")
    assert suggestion(bob.ask("git checkout -- .")).endswith(" -- b.py")


def test_history_lists_versions_with_authors_and_rescue_takes_each(box, repo, ann, bob):
    ann.edit("a.py", "one")
    bob.script("echo two >> a.py")
    repo.sh("echo three >> a.py")
    versions = box.json("history", "a.py")
    assert [(each["authors"], each["evidence"]) for each in versions] == [
        ([], "unknown"),
        (["@bob"], "script"),
        (["@ann"], "edit"),
    ]
    assert "@bob (inferred)" in box.cli("history", "a.py").stdout
    assert box.cli("rescue", versions[2]["id"], check=False).returncode == 1
    box.cli("rescue", versions[2]["id"], "--force")
    assert (repo.top / "a.py").read_text() == "a.py\none\n"

    ((agents, content),) = box.sql(
        "SELECT agents, content FROM versions WHERE id = ?", versions[1]["id"]
    )
    objects = f"GIT_OBJECT_DIRECTORY={box.state_home}/journal/objects"
    assert json.loads(agents) == [bob.fake.key]
    assert repo.sh(f"{objects} git cat-file blob {content}") == "a.py\none\ntwo\n"


def test_one_file_of_a_loss_can_be_put_back(box, repo, ann):
    ann.edit("a.py"), ann.edit("src/x.py")
    ann.run("git reset -q --hard")
    (copy,) = box.state.rescue_copies()
    assert "does not have" in box.cli("rescue", copy.id, "b.py", check=False).stderr
    box.cli("rescue", copy.id, "x.py", cwd=repo.top / "src")
    assert list(repo.owners()) == ["src/x.py"]


@pytest.mark.parametrize("has_worker", [True, False])
def test_what_is_saved_while_a_discard_waits_at_its_prompt_is_kept(box, repo, ann, has_worker):
    call, _ = ann.begin("Bash", command="git checkout -- .")
    if not has_worker:
        ann.fake.event("PermissionRequest", tool_name="Bash", tool_input=call["tool_input"])
    time.sleep(0.6 * has_worker)
    repo.sh("echo saved >> a.py")
    if has_worker:
        ann.fake.event("BeforeToolRun", **call)
    else:
        queue = f"until grep -rq saved {box.state_home}/journal/queue; do sleep .05; done"
        subprocess.run(["sh", "-c", queue], timeout=60, check=True)
    repo.sh("git checkout -- .")
    ann.fake.event("PostToolUse", **call, tool_response={}, duration_ms=5)
    box.state.rescue(box.state.rescue_copies()[0].id)
    assert (repo.top / "a.py").read_text() == "a.py\nsaved\n"


def test_a_stash_is_news_to_nobody_until_it_is_dropped(box, repo, ann):
    bob = repo.agent("bob", env={"AGENTSTATE_GUARD_OTHERS_WORK": "off"})
    ann.edit("a.py")
    bob.run("git stash -q"), bob.run("git stash pop -q"), bob.run("git stash -q")
    assert told(ann) == ""
    bob.run("git stash drop -q")
    assert "removed your uncommitted work in a.py" in told(ann)


_STOPPED_REBASE = """git checkout -qb topic && echo 1 > b.py && git commit -qam one
    git checkout -q main && echo 2 > b.py && git commit -qam two
    echo MINE >> a.py && ! git rebase -q --autostash topic"""


@pytest.mark.parametrize(
    ("setup", "wreck", "path"),
    [
        (_STOPPED_REBASE, "rm -r .git/rebase-merge", "a.py"),
        (
            "git clone -q . build/lib && echo MINE >> build/lib/a.py",
            "rm -rf build",
            "build/lib/a.py",
        ),
        (
            "git -c protocol.file.allow=always submodule -q add ./ lib && git commit -qm lib"
            " && git submodule -q deinit lib && echo MINE > lib/plan.md",
            "rm -r lib",
            "lib/plan.md",
        ),
    ],
    ids=["autostash", "clone among output", "submodule that is not checked out"],
)
def test_work_that_git_status_does_not_list_comes_back(box, repo, setup, wreck, path):
    repo.sh(setup)
    repo.agent("ann").script(wreck)
    (loss,) = box.state.rescue_copies()
    box.cli("rescue", loss.id)
    assert "MINE" in (box.project / path).read_text()


def test_a_directory_that_is_no_longer_a_submodule_is_like_any_other(box, repo):
    repo.sh("git config -f .gitmodules submodule.src.path src; git add -A; git commit -qm vendor")
    repo.agent("ann").script("echo more >> src/x.py")
    assert repo.owners() == {"src/x.py": ["ann?"]}
    assert box.sql("SELECT path FROM file_versions") == [("src/x.py",)]


def test_output_that_is_written_just_before_a_script_is_neither_kept_nor_lost(box, repo):
    repo.sh("mkdir about dist env out; touch about/page dist/.gitkeep env/pyvenv.cfg")
    repo.sh(r"printf 'out/\nenv/\ndist/*\n' >> .gitignore; git add -f .gitignore about dist")
    repo.sh("git commit -qm more")
    ann = repo.agent("ann")
    repo.sh("echo built | tee dist/app.js env/six.py out/app.js")
    ann.script("rm -r dist/app.js env out")
    assert box.sql("SELECT path FROM file_versions") == []


@pytest.mark.parametrize(("waited", "statuses"), [(False, 1), (True, 2)])
def test_a_discard_is_judged_and_kept_by_one_status_while_that_is_fresh(
    box, repo, ann, monkeypatch, waited, statuses
):
    monkeypatch.setattr(looks, "_FRESH", 0 if waited else 60)
    repo.sh("echo MINE >> a.py")
    with mock.patch.object(status, "listing", wraps=status.listing) as listing:
        call, _ = ann.begin("Bash", command="git reset --hard")
    assert listing.call_count == statuses
    repo.sh("git reset -q --hard"), ann.end(call)
    box.cli("rescue", box.state.rescue_copies()[0].id)
    assert "MINE" in (box.project / "a.py").read_text()


def test_an_autostash_that_comes_back_is_no_loss(box, repo):
    repo.sh(f"{_STOPPED_REBASE}\ngit worktree add -q --detach ../other")
    repo.agent("bob", box.project.parent / "other")
    repo.agent("ann").script("git rebase --abort")
    lost = [path for each in box.state.rescue_copies() for path in each.paths]
    assert lost == [str(box.project / "b.py")]  # It held the conflict, and may have held more.


@pytest.mark.parametrize("command", ["python3 fix.py a.py", "./generate"])
def test_a_save_with_no_prompt_after_it_is_seen_before_a_script_runs(box, repo, ann, command):
    if "a.py" not in command:
        box.sql("UPDATE checkouts SET looked_at = looked_at - 100")
    repo.sh("echo saved >> a.py")
    ann.run(command, does="echo generated >> a.py")
    box.cli("undo", "@ann", "--yes")
    assert (repo.top / "a.py").read_text() == "a.py\nsaved\n"


def test_where_letter_case_does_not_count_two_spellings_are_one_file(box, repo, ann, caseless):  # noqa: F811
    for spelled in ("DOCS/Guide.MD", "docs/guide.md"):
        call, _ = ann.begin("Edit", file_path=str(repo.top / spelled))
        repo.sh("echo more >> docs/guide.md")
        ann.end(call)
    ann.edit("readme.md")
    ann.script("mv readme.md README.md")
    assert repo.owners() == {"docs/guide.md": ["ann"], "README.md": ["ann"]}
    assert [each.authors for each in box.state.history("Docs/GUIDE.md")] == [("@ann",)] * 2


def test_clean_files_that_one_call_changes_and_commits_are_no_loss(box, repo, ann):
    ann.run("echo new > a.py; rm b.py; git commit -qam both")
    ann.run("rm -f c.py; git checkout -qf HEAD~1")
    assert box.state.rescue_copies() == [] and repo.owners() == {}
    assert box.sql("SELECT path FROM edits ORDER BY 1") == [("a.py",), ("b.py",)]


@pytest.mark.parametrize("verb", ["pop", "apply"])
def test_the_persons_stash_stays_theirs_when_an_agent_takes_it_out(repo, verb):
    repo.sh("echo mine >> a.py; git stash -q")
    ann = repo.agent("ann", env={"AGENTSTATE_GUARD_OTHERS_WORK": "off"})
    ann.run(f"git stash {verb}; echo new > b.py")
    assert repo.owners() == {"a.py": [], "b.py": ["ann?"]}


@pytest.mark.parametrize("writer", ["person", "bob"])
def test_work_that_is_stashed_round_a_new_commit_keeps_its_author(box, repo, bob, writer):
    box.write("a.py", numbered(20)), repo.sh("git commit -qam numbered")
    does = "sed -i.bak 's/^line 3$/my own/' a.py; rm a.py.bak"
    repo.sh(does) if writer == "person" else bob.script(does)
    ann = repo.agent("ann", env={"AGENTSTATE_GUARD_OTHERS_WORK": "off"})
    ann.run("git stash"), ann.run("echo end >> a.py; git commit -qam end"), ann.run("git stash pop")
    assert repo.owners() == {"a.py": [] if writer == "person" else ["bob?"]}


def test_a_worktree_that_the_person_removes_is_not_blamed_on_a_call_elsewhere(box, repo, ann):
    repo.sh("git worktree add -q ../side")
    bob = repo.agent("bob", cwd=box.home / "side")
    bob.edit("a.py"), ann.run("echo more >> b.py")
    repo.sh("git worktree remove --force ../side")
    ann.fake.stop(), ann.fake.prompt()
    assert [copy.caller for copy in box.state.rescue_copies()] == ["unknown"]


def test_a_removed_repository_is_not_told_as_a_switch_of_branch(repo, ann):
    repo.sh("rm -rf .git")
    assert "switched" not in ann.fake.prompt() + ann.fake.batch()


@pytest.mark.parametrize("command", ["cd ../other && ./reset", "make -C ../other reset"])
def test_a_checkout_is_looked_at_before_the_first_script_runs_in_it(box, repo, ann, command):
    repo.sh("git clone -q . ../other; echo mine >> ../other/a.py")
    ann.run(command, does="git -C ../other checkout -q .")
    (copy,) = box.state.rescue_copies()
    assert copy.paths == (str(box.home / "other/a.py"),)


def test_a_large_file_is_stored_again_when_it_changes_but_not_without_end(box, repo, ann):
    for number in range(6):
        box.write("model.bin", bytes([number]) * 2_200_000)
        ann.fake.prompt()
    found = box.sql("SELECT content NOT NULL FROM versions ORDER BY seen_at")
    assert [is_kept for (is_kept,) in found] == [1, 1, 1, 1, 0, 0]


def test_a_small_ignored_file_is_kept_when_the_journal_is_over_half_full(box, repo):
    box.write("data", random.Random(0).randbytes(60_000))
    ann = repo.agent("ann", env={"AGENTSTATE_JOURNAL_MAX_BYTES": "100000"})
    box.write(".env", "KEY=1\n"), ann.fake.prompt()
    ann.script("rm .env")
    assert box.state.rescue_copies()[0].paths == (str(box.project / ".env"),)


def test_resolving_a_conflict_that_the_person_ran_into_tells_nobody(box, repo, ann):
    repo.sh("git switch -qc side; echo side > a.py; git commit -qam side; git switch -q main")
    repo.sh("echo main > a.py; git commit -qam main; git merge side", check=False)
    ann.fake.prompt()
    ann.run("echo both > a.py")
    assert "rescue" not in ann.fake.everything + ann.fake.prompt()
