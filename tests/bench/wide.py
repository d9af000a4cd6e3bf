"""Every command, hook event and main `State` method, the MCP server and `watch`, at several sizes.

Run `python -m tests.bench.wide [SCENE]...`, where a scene is one of `SIZES` or the path of a
repository, which is only read. The scenes take turns at each case. The status is 1 if ten times the
agents, worktrees or files costs over eleven times as much.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack, chdir, closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from tests.agents.conftest import Terminal as Session
from tests.bench import wide_cases
from tests.bench.branches import build
from tests.bench.scenarios import switch_on
from tests.branches.scene import Scene, Worker
from tests.support.sandbox import Sandbox

GROWTH_LIMIT = 11


class Size(NamedTuple):
    agents: int
    worktrees: int
    files: int
    changed: int


SIZES = {
    "small": Size(3, 3, 200, 8),
    "base": Size(30, 3, 5000, 200),
    "agents": Size(300, 3, 5000, 200),
    "worktrees": Size(30, 30, 5000, 200),
    "files": Size(30, 3, 50_000, 2000),
    "large": Size(200, 30, 50_000, 2000),
    "quiet": Size(30, 30, 50_000, 8),
}
TENFOLD = ("agents", "worktrees", "files")
IN_A_REAL_REPOSITORY = Size(12, 12, 0, 200)


class Fleet:
    """Agents in worktrees. Each has an edit, and the one called `formatter` has changed many."""

    def __init__(self, name, stack):
        root = stack.enter_context(tempfile.TemporaryDirectory(prefix="as-"))
        self.box, self.stack = stack.enter_context(closing(Sandbox(root))), stack
        size = SIZES.get(name, IN_A_REAL_REPOSITORY)
        source = None if name in SIZES else Path(name).resolve()
        self.box.ready_database()
        with self.entered(self.box.project):
            self.scene = (
                clone(self.box, source, size)
                if source
                else build(self.box, size.files, size.worktrees)
            )
            switch_on(self.box).end()
            self._populate(size)

    @contextmanager
    def entered(self, directory=None):
        environ = mock.patch.dict(os.environ, self.box.env, clear=True)
        with environ, chdir(directory or self.scene.top("w0")):
            yield

    def _populate(self, size):
        names = ("formatter", "editor", *(f"agent{number}" for number in range(2, size.agents)))
        no_looks = mock.patch("agentstate.hook.handlers.looking.look_after_reply")
        with no_looks, mock.patch.dict(self.box.env, AGENTSTATE_OVERLAPS="false"):
            self.agents = [self._agent(n % size.worktrees, name) for n, name in enumerate(names)]
            self.box.state.changes()
            for number, agent in enumerate(self.agents):
                agent.only_write(f"notes{number}.md", f"Step {number}\n")
        self.box.state.changes()
        formatter = self.agents[0]
        tracked = self.scene.sh("w0", "git ls-files -z '*.py' '*.ts' '*.js' '*.md'").split("\0")
        paths = [formatter.top / path for path in tracked[: size.changed]]
        formatter.call("Bash", {"command": "make format"}, lambda: list(map(add_line, paths)))
        self.box.state.branches(reread=True)

    def _agent(self, worktree, name):
        process = self.stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        options = {"cwd": self.scene.top(f"w{worktree}"), "env": {"CLAUDE_CODE_ENTRYPOINT": "cli"}}
        session = Session(self.box, process, session_title=name, **options)
        session.session.prompt()
        session.shows("busy")
        agent = Worker(self.scene, session.session)
        agent.terminal = session
        return agent


def clone(box, source, size):
    subprocess.run(["git", "clone", "-q", source, box.project], check=True)
    scene = Scene(box, {})
    for number in range(size.worktrees):
        scene.commit(f"w{number}", f"echo 1 > own{number}.py")
    time.sleep(1.1)  # Until an index is newer than its files, git reads them all each time.
    for branch in ("main", *(f"w{number}" for number in range(size.worktrees))):
        scene.sh(branch, "git update-index -q --refresh --force-write-index")
    return scene


def add_line(path):
    """The worktrees share their files by hard links, so this makes a new one."""
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content + f"# {uuid.uuid4()}\n".encode())


def measure(fleets, groups, rounds):
    """The median milliseconds of each case in each scene."""
    samples = defaultdict(lambda: defaultdict(list))
    for group in groups * rounds:
        running = {name: wide_cases.GROUPS[group](fleet) for name, fleet in fleets.items()}
        while running:
            for name, cases in list(running.items()):
                with fleets[name].entered():
                    if case := next(cases, None):
                        samples[case[0]][name].append(case[1] * 1000)
                    else:
                        del running[name]
    assert not (errors := [line for each in fleets.values() for line in each.box.errors()]), errors
    return {
        case: {name: statistics.median(each) for name, each in times.items()}
        for case, times in samples.items()
    }


def report(medians, names):
    print(f"| CPU, ms | {' | '.join(names)} |\n{'|---' * (1 + len(names))}|")
    growth = []
    for case, times in medians.items():
        print(f"| {case} | {' | '.join(f'{times[name]:.0f}' for name in names)} |")
        if "base" in times:
            growth += ((times[n] / times["base"], case, n) for n in TENFOLD if n in times)
    for name in dict.fromkeys(name for *_, name in growth):
        ratio, case, _ = max(each for each in growth if each[2] == name)
        print(f"Ten times the {name} costs at most {ratio:.1f}x, in {case}.")
    return all(ratio <= GROWTH_LIMIT for ratio, *_ in growth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=["small", "base", *TENFOLD])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", action="append", choices=wide_cases.GROUPS)
    options = parser.parse_args()
    with ExitStack() as stack:
        fleets = {name: Fleet(name, stack) for name in options.scenes}
        medians = measure(fleets, options.only or list(wide_cases.GROUPS), options.rounds)
        return report(medians, options.scenes)


if __name__ == "__main__":
    sys.exit(not main())
