"""What `agentstate watch` costs while nothing happens. Exits 1 past the limit.

Each agent has a live process, a session file and a worktree, as a real one has.
Run it as `python -m tests.bench.watch [AGENTS [SECONDS]]`.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing

import psutil

from tests.agents.conftest import Terminal as Session
from tests.agents.conftest import git
from tests.support.sandbox import Sandbox
from tests.support.terminal import Terminal

LIMIT = 0.03
WORKTREES = 20


def populate(box, stack, agents):
    git(box.project, "init", "-b", "main")
    git(box.project, "commit", "--allow-empty", "-m", "first")
    for number in range(WORKTREES):
        git(box.project, "worktree", "add", str(box.home / f"tree{number}"))
    for number in range(agents):
        process = stack.enter_context(subprocess.Popen(["sleep", "600"]))
        stack.callback(process.kill)
        session = Session(box, process, cwd=box.home / f"tree{number % WORKTREES}")
        session.session.event("UserPromptSubmit", prompt=f"Work on ticket {number}")
        if number % 2:
            session.session.tool("Read", file_path="README.md")
        else:
            session.session.stop(last_assistant_message="Done.\n\nShall I commit?")
        session.shows("busy" if number % 2 else "idle")
    box.cli("broadcast", "Deploy freeze", "--hold", "git push")


def main(agents=200, seconds=60):
    with tempfile.TemporaryDirectory() as root, ExitStack() as stack:
        box = stack.enter_context(closing(Sandbox(root)))
        populate(box, stack, agents)
        terminal = stack.enter_context(closing(Terminal(box.root / "tmux", box.env, box.project)))
        terminal.start([sys.executable, "-m", "agentstate", "watch"], 160, 50)
        terminal.wait(f"Agents ({agents})")
        process = psutil.Process(int(terminal._tmux("list-panes", "-F", "#{pane_pid}")))
        process = (process.children() or [process])[0]
        time.sleep(5)
        before = sum(process.cpu_times()[:4])
        time.sleep(seconds)
        share = (sum(process.cpu_times()[:4]) - before) / seconds
        memory = process.memory_info().rss >> 20
    print(f"{agents} agents at 160x50: {share:.1%} of a core (limit {LIMIT:.0%}), {memory} MB")
    return share > LIMIT


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
