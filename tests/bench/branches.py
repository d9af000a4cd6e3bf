"""30 worktrees of 50,000 files, and many sessions on a file: `python -m tests.bench.branches`."""

import os
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, chdir, contextmanager
from unittest import mock

from agentstate.branches import comparing
from tests.bench.scenarios import settle
from tests.branches.scene import NUMBERED, Scene, line
from tests.support import wait_for
from tests.support.sandbox import Sandbox

ROUNDS = 15
BOARD_LIMIT, NOTICE_LIMIT, CALL_LIMIT, GROWTH_LIMIT = 1.0, 2.0, 1.1, 11


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="as-") as root:
        box = Sandbox(root)
        with mock.patch.dict(os.environ, box.env, clear=True), chdir(box.project):
            yield box
            settle(box)


def seconds(action, *arguments, **options):
    started = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - started


def build(box, files, worktrees):
    """Each has a commit and an edit of its own, and each three of them share a file."""
    bulk = {f"bulk/p{n // 2500}/m{n // 50}/f{n}.py": "pass\n" for n in range(files)}
    shared = {f"shared{n}.txt": NUMBERED for n in range(worktrees)}
    scene = Scene(box, bulk | shared)
    # Hard links spare the disk, so git must not mind that they change each file's ctime.
    scene.sh("main", "git config core.trustctime false")
    for number in range(worktrees):
        top = box.home / "trees" / f"w{number}"
        scene.sh(
            "main",
            f"git worktree add -q --no-checkout -b w{number} {top}",
            f"cp -al bulk {top}; cp shared*.txt {top}; cp .git/index .git/worktrees/w{number}",
        )
        scene.sh(f"w{number}", f"echo 1 > own{number}.py; git add own*; git commit -qm own")
        scene.sh(f"w{number}", line(5 + number % 3 // 2 * 20, number, f"shared{number // 3}.txt"))
    return scene


def call_time(scene, agent, enabled):
    """Both hooks of a Write, as processes, once the work behind the last call has ended."""
    path, env = agent.top / "own0.py", {"AGENTSTATE_OVERLAPS": enabled}
    call = {"tool_name": "Write", "tool_input": {"file_path": str(path), "content": "x"}}
    call["tool_use_id"] = uuid.uuid4().hex
    settle(scene.box)
    before = seconds(scene.box.hook, agent.fake.payload("PreToolUse", **call), env=env)
    path.write_text(f"x = '{uuid.uuid4()}'\n")
    batch = agent.fake.payload("PostToolBatch", tool_calls=[{**call, "tool_response": ""}])
    return before + seconds(scene.box.hook, batch, env=env)


def time_to_notice(scene, agent, by_shell):
    """From a conflicting write until both sides can be told, with script hooks.

    No other worktree has been looked at lately, which gives a survey the most to do.
    """
    box, path = scene.box, agent.top / "shared0.txt"
    query = f"SELECT 1 FROM conflicts WHERE worktree = '{agent.top}'"
    agent.write(path.name, NUMBERED)
    assert not box.sql(query)
    with box.store() as store:
        store.execute("UPDATE checkouts SET looked_at = 1 WHERE top != ?", str(agent.top))
    call = {"tool_name": "Write", "tool_input": {"file_path": str(path), "content": "x"}}
    if by_shell:
        call = {"tool_name": "Bash", "tool_input": {"command": "./generate"}}
    call["tool_use_id"] = uuid.uuid4().hex
    box.hook(agent.fake.payload("PreToolUse", **call))
    path.write_text(NUMBERED.replace("line 5\n", f"{uuid.uuid4()}\n"))
    started = time.perf_counter()
    box.hook(agent.fake.payload("PostToolBatch", tool_calls=[{**call, "tool_response": ""}]))
    wait_for(lambda: box.sql(query))
    taken = time.perf_counter() - started
    settle(box)
    return taken


def notices(scene, agent, size):
    """Returns whether a notice can miss the second step of a model that takes a second."""
    write, script = (
        statistics.median(time_to_notice(scene, agent, by_shell) for _ in range(5))
        for by_shell in (False, True)
    )
    print(f"{size}: a notice is ready {write:.2f} s after a Write, {script:.2f} s after a script.")
    return max(write, script) > NOTICE_LIMIT


def small_repository():
    with scratch() as box:
        scene = build(box, 500, 6)
        return notices(scene, scene.agent("w0"), "6 worktrees of 500 files")


def large_repository(files, worktrees):
    with scratch() as box:
        scene = build(box, files, worktrees)
        with mock.patch.object(comparing, "merge", wraps=comparing.merge) as merge:
            first = seconds(scene.board)
        pairs, sharing = worktrees * (worktrees - 1) // 2, worktrees // 3 * 3
        print(f"The first board: {first:.1f} s. Merged {merge.call_count} of {pairs} pairs.")
        agent = scene.agent("w0")
        agent.step()
        boards = []
        for number in range(5):
            agent.only_write("shared0.txt", NUMBERED.replace("line 5\n", f"{number}!\n"))
            boards.append(seconds(box.cli, "branches"))
        board = statistics.median(boards)
        print(f"`branches` after an edit: {board:.2f} s. The limit is {BOARD_LIMIT} s.")
        scene.sh("main", "echo > new; git add new; git commit -qm new")
        print(f"`branches` after main has moved: {seconds(box.cli, 'branches'):.2f} s.")
        is_late = notices(scene, agent, f"{worktrees} worktrees of {files:,} files")
        times = {"true": [], "false": []}
        for enabled in ("true", "false", "false", "true") * ROUNDS:
            times[enabled].append(call_time(scene, agent, enabled))
        on, off = map(statistics.median, times.values())
        print(f"A Write's hooks: {on * 1000:.0f} ms, {on / off:.2f}x those with this turned off.")
        assert box.errors() == []
        is_slow = is_late or board > BOARD_LIMIT or on / off > CALL_LIMIT
        return is_slow or merge.call_count != sharing


def many_sessions(box, count):
    """Returns the last of that many sessions, which have all changed one file."""
    scene = Scene(box)
    for number in range(count):
        agent = scene.agent("main", f"s{number}")
        edit = {"file_path": str(box.project / "a.txt"), "old_string": "a", "new_string": "b"}
        agent.call("Edit", edit, lambda n=number: scene.sh("main", f"echo {n} >> a.txt"))
    assert len(box.state.overlaps()) == count * (count - 1) // 2
    return agent.fake


def growth():
    """Returns whether ten times the sessions on a file cost too much more."""
    cases = {
        "`overlaps --json`": lambda agent: seconds(agent.box.cli, "overlaps", "--json"),
        "A step": lambda agent: seconds(agent.batch),
    }
    with ExitStack() as stack:
        few, many = (many_sessions(stack.enter_context(scratch()), count) for count in (20, 200))
        ratios = {
            name: statistics.median(cost(many) / cost(few) for _ in range(ROUNDS))
            for name, cost in cases.items()
        }
    for name, ratio in ratios.items():
        print(f"{name} with 200 sessions on a file: {ratio:.1f}x 20's.")
    return max(ratios.values()) > GROWTH_LIMIT


def main(files=50_000, worktrees=30):
    return small_repository() | (large_repository(files, worktrees) if files else False) | growth()


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
