"""The board, the order of landing, and the log."""

import json
import random
import re
import subprocess
from itertools import combinations, permutations

import pytest

from agentstate.branches.order import landing_order
from tests.branches.scene import line
from tests.support import REPOSITORY


def test_the_board_in_each_of_its_forms(box, scene):
    scene.commit("typo", "echo > typo")
    scene.commit("billing", line(5, "x"))
    scene.sh("billing", "echo > new")
    scene.commit("main", "git merge -q typo", line(5, "y"))
    scene.commit("auth", "echo > auth")
    scene.agent("auth").fake.stop()
    scene.agent("billing").fake.prompt()
    scene.agent("typo").fake.end()
    assert [re.split(" {2,}", row) for row in box.cli("branches").stdout.splitlines()] == [
        ["BRANCH", "AGENT", "STATE", "AHEAD", "BEHIND", "UNCOMMITTED", "MERGES"],
        ["main", "-", "-", "0", "0", "0", "cleanly"],
        ["auth", "@auth", "idle", "1", "0", "0", "cleanly"],
        ["billing", "@billing", "working", "1", "2", "1", "conflicts with main: a.txt"],
        ["typo", "-", "merged", "0", "1", "0", "safe to remove"],
    ]
    conflicts = [{"with": "main", "paths": ["a.txt"]}]
    expected = {"worktree": str(scene.top("billing")), "agents": ["billing"], "pushed": False}
    expected |= {"merged": False, "removable": False, "conflicts": conflicts}
    assert expected.items() <= box.json("branches", cwd=box.home)[2].items()
    ((stored,),) = box.sql("SELECT conflicts FROM branches WHERE branch = 'billing'")
    assert json.loads(stored) == conflicts
    assert box.sql("SELECT branch, other_branch, lines FROM conflicts") == [
        ("billing", "main", "5")
    ]


def test_the_stored_board_is_read_without_git(state, scene, monkeypatch):
    scene.sh("one", line(5, "x"))
    rows = state.branches()
    monkeypatch.delattr(subprocess, "Popen")
    assert state.branches(stored=True) == rows


@pytest.mark.usefixtures("either_git")
def test_a_squash_or_a_rebase_counts_as_merged_even_once_main_has_changed_the_lines(scene):
    for branch, number in (("squashed", 5), ("picked", 15), ("partly", 25)):
        scene.commit(branch, line(number, branch))
        scene.commit(branch, f"echo > {branch}")
    scene.commit("main", "git merge -q --squash squashed")
    scene.sh("main", "git cherry-pick picked~ picked partly~")
    scene.commit("main", "echo again > a.txt")
    board = scene.board()
    assert [name for name, row in board.items() if row.removable] == ["picked", "squashed"]
    assert (board["squashed"].ahead, board["squashed"].conflicts) == (2, ())
    scene.commit("squashed", "echo > more")
    assert not scene.board()["squashed"].merged


def test_a_merged_worktree_is_not_removable_with_work_or_an_agent_or_a_lock(scene):
    scene.sh("dirty", "echo > new")
    scene.sh("locked", "git worktree lock .")
    scene.sh("hidden", "git update-index --assume-unchanged a.txt; echo mine >> a.txt")
    scene.sh("outer", "git init -q inner; echo mine > inner/notes")
    scene.agent("busy")
    scene.top("free")
    assert [name for name, row in scene.board().items() if row.removable] == ["free"]


def test_a_merged_worktree_is_not_removable_with_the_only_copy_of_an_ignored_file(box, scene):
    box.write(".git/info/exclude", ".env*\nnotes/\ndata/\ndist/\nnode_modules/\n*.pyc\nenv/\n")
    box.write(".env", "KEY=1\n")
    commands = {
        "edited": "echo KEY=2 > .env",
        "notes": "mkdir notes; echo plan > notes/plan.md",
        "large": "mkdir data; cd data; touch $(seq 1100)",
        "target": f"echo KEY=3 > .env.test; ln -s $PWD/.env.test {box.project}",
        "copied": f"cp {box.project}/.env .",
        "linked": f"ln -s {box.project}/.env .",
        "built": "mkdir dist node_modules env; touch dist/a node_modules/b c.pyc env/pyvenv.cfg",
    }
    for branch, command in commands.items():
        scene.sh(branch, command)
    board = scene.board()
    assert [name for name, row in board.items() if row.removable] == ["built", "copied", "linked"]
    assert board["notes"].merges == "removal would lose notes/plan.md"
    scene.sh("notes", "rm -r notes")
    agent = scene.agent("copied")
    agent.only_write(".env", "KEY=4\n"), agent.fake.end()
    assert not {row.name: row for row in box.state.branches(stored=True)}["copied"].removable
    assert scene.board()["notes"].removable


def test_the_remotes_default_branch_counts_and_is_never_fetched(box, scene):
    scene.sh("main", "git branch -m develop; git clone -q --bare . ../origin.git")
    scene.sh(
        "main",
        f"git remote add origin {box.home}/origin.git; git fetch -q; git remote set-head origin -a",
    )
    scene.commit("one", line(5, "x"))
    scene.sh("main", "git clone -q ../origin.git ../trees/elsewhere")
    scene.commit("elsewhere", line(5, "y"))
    scene.sh("elsewhere", "git push -q")
    row = scene.board()["one"]
    assert (row.default_branch, row.behind, row.pushed, row.conflicts) == ("develop", 0, False, ())
    scene.sh("one", "git fetch -q; git push -q origin one")
    board = scene.board()
    assert (board["one"].behind, board["one"].pushed, board["develop"].behind) == (1, True, 1)
    assert scene.conflicts("one") == {"origin/develop": ["a.txt"]}
    scene.sh("main", "git merge -q origin/develop")
    assert scene.conflicts("one") == {"develop": ["a.txt"]}


def test_a_rebase_that_has_stopped_makes_no_conflict_with_others(scene):
    scene.commit("one", line(5, "x"))
    scene.commit("main", line(5, "y"))
    scene.sh("other", "sed 's/^y$/z/' a.txt > n; mv n a.txt; git checkout -q .", line(30, "z"))
    scene.board()
    scene.sh("one", "git rebase main || true")
    board = scene.board()
    assert (board["one"].merges, board["other"].merges) == ("in the middle of a rebase", "cleanly")
    scene.sh("one", "git rebase --skip")
    assert scene.board()["one"].merges == "safe to remove"


def test_a_bisect_or_a_stopped_patch_is_named_and_keeps_its_branch(scene):
    scene.commit("hunt", line(5, "x")), scene.commit("hunt", line(6, "x"))
    scene.commit("mail", line(6, "y"))
    scene.board()
    scene.sh("hunt", "git bisect start HEAD main")
    scene.sh("mail", "git format-patch -1 --stdout hunt | git am || true")
    board = scene.board()
    assert (board["hunt"].operation, board["mail"].operation) == ("bisect", "patch")
    assert scene.conflicts("mail") == {"hunt": ["a.txt"]}


def test_develop_stays_the_default_branch_when_the_main_checkout_leaves_it(scene):
    scene.sh("main", "git branch -m develop; git checkout -qb feature")
    assert scene.board()["feature"].default_branch == "develop"


def test_worktrees_that_are_detached_deleted_or_without_a_commit(box, state, scene):
    scene.sh("one", "git checkout -q --detach", line(5, "x"))
    scene.sh("other", line(5, "y"))
    scene.sh("unborn", "git checkout -q --orphan nothing")
    assert scene.conflicts("other") == {str(scene.top("one")): ["a.txt"]}
    scene.sh("main", f"rm -r {scene.top('one')}")
    assert {name: row.conflicts for name, row in scene.board().items()} == {"main": (), "other": ()}
    scene.sh("main", "rm -rf .git")
    assert state.branches() == box.sql("SELECT * FROM branches") == []
    assert "is in no git repository" in box.cli("branches", "--order", check=False).stderr


def test_the_order_lands_the_most_branches_untouched(box, scene):
    scene.commit("a-wide", line(5, "x"), line(15, "x"))
    scene.commit("b", line(5, "y"))
    scene.commit("c", line(15, "y"))
    scene.commit("behind", line(30, "x"))
    scene.commit("main", line(30, "y"))
    order = [(row["branch"], row["resolves"]) for row in box.json("branches", "--order")]
    assert order == [("b", []), ("c", []), ("a-wide", ["b", "c"]), ("behind", ["main"])]


def test_no_order_leaves_fewer_branches_with_a_conflict():
    chance, names = random.Random(2), list("abcdef")

    def cost(order):
        return sum(bool(n in blocked or rivals[n] & set(order[:i])) for i, n in enumerate(order))

    for _ in range(40):
        pairs = [set(pair) for pair in combinations(names, 2) if chance.random() < 0.4]
        rivals = {n: {m for pair in pairs if n in pair for m in pair - {n}} for n in names}
        blocked = set(chance.sample(names, chance.randint(0, 2)))
        assert cost(landing_order(names, rivals, blocked)) == min(map(cost, permutations(names)))


def test_the_log_has_commits_and_merges_but_no_rebase_or_reset(state, scene):
    auth, dropped = scene.agent("auth"), scene.agent("dropped")
    auth.step()
    auth.run(line(5, "x"), "git commit -qam 'Add login'")
    dropped.run(line(9, "x"), "git commit -qam Try")
    dropped.run("git reset -q --keep main")
    scene.commit("main", "echo > new")
    auth.run("git rebase -q main")
    scene.commit("main", "git merge -q --squash auth")
    scene.board()
    rows = [row for row in state.log() if row.kind in ("committed", "merged")]
    assert [(row.kind, row.handle, re.sub(r"^\w{7} on", "on", row.summary)) for row in rows] == [
        ("committed", "auth", "on auth: Add login"),
        ("committed", "dropped", "on dropped: Try"),
        ("committed", None, "on main"),
        ("committed", None, "on main"),
        ("merged", "auth", "auth into main"),
    ]


@pytest.mark.slow
def test_the_manuals_recipe_lands_branches_in_turn_and_stops_at_one_that_fails(box, scene):
    manual = (REPOSITORY / "docs/branches.md").read_text()
    recipe = re.search(r"```sh\n(agentstate lock land.*?)```", manual, re.DOTALL)[1]
    scene.commit("main", r"printf 'test:\n\t! test -e broken\n' > Makefile")
    works = {"a": line(5, "x"), "b": line(15, "x"), "c": "echo > c", "failing": "echo > broken"}
    for branch, work in (works | {"rival": line(5, "y")}).items():
        scene.commit(branch, work)

    def land(branch):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(["sh", "-c", recipe], cwd=scene.top(branch), **quiet)

    assert [bool(each.wait()) for each in list(map(land, works))] == [False, False, False, True]
    assert land("rival").wait()
    board = scene.board()
    assert [name for name, row in board.items() if row.merged] == ["a", "b", "c"]
    assert (board["rival"].merges, board["main"].uncommitted) == ("conflicts with main: a.txt", 0)
