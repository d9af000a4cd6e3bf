"""What agents are told of conflicts, and when."""

import fcntl
import re
import time

import pytest

from agentstate.base.times import DAY
from tests.branches.scene import NUMBERED, USERS, after, line
from tests.support import wait_for


def test_both_agents_are_told_once_who_and_where_and_once_when_it_clears(box, scene):
    ann, ben = scene.agent("ann"), scene.agent("ben")
    assert ann.run(line(5, "x")) == ben.run(line(30, "y")) == ""
    told = ben.write("a.txt", "top\n" + NUMBERED.replace("line 5\n", "y\n"))
    assert "Your work conflicts with @ann (branch ann) in a.txt (line 6)." in told
    assert "conflicts with @ben (branch ben) in a.txt (line 5)." in ann.step()
    command = re.search("`agentstate (.*?)`", told)[1].split()
    assert "y\n=======\nx\n" in box.cli(*command, cwd=ben.top).stdout
    with after(700):
        assert ann.run(line(6, "x"), "git commit -qam work") == ben.step() == ""
        assert "no longer conflicts with @ann (branch ann) over a.txt" in ben.write(
            "a.txt", NUMBERED
        )
        assert "no longer conflicts with @ben" in ann.step()
    with after(1400):
        assert ann.step() == ben.step() == ""


@pytest.mark.slow
def test_hooks_alone_find_the_conflict_and_deliver_it(scene):
    ann, ben = (scene.agent(name, inline=False) for name in ("ann", "ben"))
    ann.only_run(line(5, "x"))
    ben.only_run(line(5, "y"))
    deadline = time.monotonic() + 60
    while not all("conflicts with" in each.fake.everything for each in (ann, ben)):
        assert time.monotonic() < deadline
        ann.fake.batch()
        ben.fake.batch()


def test_no_step_waits_for_a_merge_or_loads_its_code(box, scene):
    ann = scene.agent("ann", inline=False)
    scene.sh("other", line(5, "y"))
    scene.board()
    (lock,) = box.state_home.glob("cache/branches/*/lock")
    with lock.open() as survey_under_way:
        fcntl.flock(survey_under_way, fcntl.LOCK_EX)
        assert ann.only_run(line(5, "x")) == ann.fake.batch() == ""
        call = {"tool_name": "Bash", "tool_input": {"command": "git checkout lib"}}
        for event in (ann.fake.payload("PreToolUse", **call), ann.fake.payload("PostToolBatch")):
            assert not [name for name in box.modules_loaded(event) if ".branches." in name]
    wait_for(lambda: box.sql("SELECT 1 FROM conflicts"))
    assert "conflicts with branch other" in ann.fake.batch()


def test_many_files_make_one_message_and_the_next_waits_ten_minutes(scene):
    ann, ben = scene.agent("ann"), scene.agent("ben")
    ann.run("for n in $(seq 30) late; do echo x > f$n; done")
    told = ben.run("for n in $(seq 30); do echo y > f$n; done")
    assert told.count("conflicts with") == 1
    assert "f1 (add/add, line 1), f10 (add/add, line 1), f11 (add/add, line 1) and 27 more" in told
    assert ben.run("echo y > flate") == ""
    with after(420):
        assert ben.fake.batch() == ""
    with after(610):
        assert " in flate (" in ben.fake.batch()


def test_an_idle_agent_is_not_woken_and_never_hears_of_what_has_passed(scene):
    ann, ben = scene.agent("ann"), scene.agent("ben")
    ann.run(line(5, "x"), "echo x > new")
    assert ann.fake.stop().output == {}
    ben.run(line(5, "y"), "echo y > new")
    ben.run("rm new")
    assert ann.fake.event("FileChanged", file_path="x").returncode == 0
    assert "(branch ben) in a.txt (line 5)." in ann.fake.prompt()


def test_when_main_moves_only_those_whose_work_conflicts_or_breaks_are_told(scene):
    names = ("ann", "ben", "cat", "main")
    ann, ben, cat, lander = (scene.agent(name, f"{name}-agent") for name in names)
    ann.run(line(5, "x"))
    ben.run(line(30, "x"))
    cat.write("api.py", "import users\nusers.get_user(1)\n")
    scene.write("main", {"users.py": USERS.replace("get_user", "fetch_user")})
    scene.commit("main", line(5, "y"))
    assert "conflicts with new commits on main in a.txt (line 5)" in ann.step()
    assert "would break: api.py:2 uses get_user, which they removed from users.py" in cat.step()
    assert ben.step() == lander.step() == ""


def test_both_sides_of_a_clean_merge_that_breaks_are_told(scene):
    ann, ben = scene.agent("ann"), scene.agent("ben")
    ann.run("rm users.py; mkdir migrations; echo > migrations/02_a.sql")
    told = ben.run("echo 'get_user()' > api.py; mkdir migrations; echo > migrations/02_b.sql")
    assert "migrations/02_b.sql and migrations/02_a.sql have the same migration number 2" in told
    assert "api.py:1 uses get_user, which you removed from users.py" in ann.step()


def test_a_conflict_whose_other_side_lands_has_not_cleared(scene):
    ann = scene.agent("ann")
    scene.commit("other", line(5, "y"))
    assert "conflicts with branch other in" in ann.run(line(5, "x"))
    scene.sh("main", "git merge -q other")
    with after(700):
        told = ann.step()
    assert "new commits on main" in told
    assert "Cleared" not in told


def test_a_worktree_untouched_for_a_day_is_on_the_board_and_causes_no_notice(scene):
    scene.sh("old", line(5, "y"))
    scene.board()
    with after(DAY + 60):
        ann = scene.agent("ann")
        assert ann.run(line(5, "x")) == ""
        assert scene.conflicts("ann") == {"old": ["a.txt"]}
        scene.sh("old", "echo > touched")
        assert "conflicts with branch old" in ann.step()


def test_an_agent_that_returns_after_a_day_hears_that_main_has_moved(box, scene):
    ann, ben = scene.agent("ann"), scene.agent("ben")
    ann.run(line(5, "x"))
    with after(DAY + 60):
        scene.commit("main", line(5, "y"))
        ben.fake.prompt()
        assert box.sql("SELECT * FROM conflicts") == []
        assert "new commits on main" in ann.fake.prompt() + ann.fake.batch()


def test_in_a_shared_checkout_only_the_files_author_is_told(scene):
    ann, neighbour = scene.agent("main", "ann"), scene.agent("main", "neighbour")
    helper = ann.fake.subagent()
    assert ann.write("a.txt", NUMBERED.replace("line 5\n", "x\n")) == ""
    assert "conflicts with @ann (branch main)" in scene.agent("ben").run(line(5, "y"))
    assert neighbour.step() == helper.batch() == ""
    assert "conflicts with @ben" in ann.step()


def test_the_skip_list_and_the_switch_apply(box, scene):
    box.write(box.state_home / "config.toml", '[overlaps]\nskip = ["lib", "*.snap"]\n')
    names = "uv.lock package-lock.json CHANGELOG.md Changes lib/a.md x.snap"
    ann, ben = scene.agent("ann"), scene.agent("ben", env={"AGENTSTATE_OVERLAPS": "false"})
    ben.run(f"for f in {names} changes.py; do echo x > $f; done")
    assert ann.run(f"for f in {names}; do echo y > $f; done") == ""
    assert " in changes.py (add/add, line 1). " in ann.run("echo y > changes.py")
    assert ben.step() == ""


def test_overlaps_lists_shell_edits_and_says_which_conflict(box, state, scene):
    ann, ben, cat = scene.agent("ann"), scene.agent("ben"), scene.agent("cat")
    ann.run(line(5, "x"))
    ben.run(line(5, "y"))
    cat.write("a.txt", NUMBERED + "more\n")
    pairs = {"+".join(sorted(row["agents"])): row["conflict"] for row in box.json("overlaps")}
    assert pairs == {"ann+ben": True, "ann+cat": False, "ben+cat": False}
    assert sorted(box.sql("SELECT conflict, path FROM overlaps")) == [
        (n, "a.txt") for n in (0, 0, 1)
    ]
    assert box.cli("overlaps").stdout.count("a.txt") == 3
    ben.fake.end()
    assert [sorted(pair.branches) for pair in state.overlaps()] == [["ann", "cat"]]
