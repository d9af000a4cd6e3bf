"""The bytes that agentstate adds to agents' context in a week: `python -m tests.bench.week [-v]`.

Six sessions in six worktrees go through the real hook and commands, on a clock that is moved on.
All but one do whatever a message tells them to. `-v` prints each text that is counted.
"""

import os
import re
import shlex
import sys
import tempfile
from collections import Counter
from datetime import date, timedelta
from unittest import mock

from click.testing import CliRunner
from freezegun import freeze_time

from agentstate.cli import cli
from tests.changes.scene import Repository, Worker
from tests.support.sandbox import Sandbox

NAMES = ("auth", "billing", "search", "docs", "perf", "deps")
STUBBORN = "deps"
DAYS, TURNS = 5, 8


def command(line, session_id=None):
    result = CliRunner(env={"CLAUDE_CODE_SESSION_ID": session_id}).invoke(cli, shlex.split(line))
    assert result.exit_code == 0, (line, result.output, result.exception)
    return result.output


class Week:
    def __init__(self, box, clock):
        self.box, self.clock, self.repository = box, clock, Repository(box)
        self.texts, self.calls, self.agents = [], 0, {}
        box.write(box.state_home / "config.toml", '[[locks]]\nname = "db"\ncommands = ["make"]\n')
        for name in NAMES:
            self.repository.sh(f"git worktree add -q -b feat/{name} ../{name}")
            self.start(name, name)

    def start(self, name, worktree):
        cwd, env = self.box.home / worktree, {"CLAUDE_CODE_ENTRYPOINT": "cli"}
        fake = self.box.session(inline=True, start=False, cwd=cwd, env=env, session_title=name)
        (fake.wake_file,) = fake.event("SessionStart", source="startup").specific["watchPaths"]
        self.agents[name] = Worker(self.repository, fake, cwd)

    def heed(self, worker):
        """Count what it has read, and run the commands that this names."""
        fake = worker.fake
        while fake.read:
            text = fake.read.pop(0)
            self.texts.append(("Messages, notes and reminders", text))
            told = re.findall(r"run: agentstate (ack \w+|reply \w+ '.*')", text)
            for line in told if fake.base["session_title"] != STUBBORN else ():
                self.run(worker, line)

    def run(self, worker, line):
        call, _ = worker.begin("Bash", command=f"agentstate {line}")
        output = command(line, worker.fake.session_id)
        self.texts.append(("Agents' own commands, with output", f"agentstate {line}\n{output}"))
        worker.end(call)

    def call(self, worker, shell_command):
        self.calls += 1
        call, answer = worker.begin("Bash", command=shell_command)
        if answer.verdict:
            self.texts.append(("Denials", answer.reason))
        worker.end(call, ran=not answer.verdict)
        self.heed(worker)

    def turn(self, name, *commands, delegates=False):
        worker = self.agents[name]
        worker.fake.prompt()
        self.heed(worker)
        for each in commands:
            self.call(worker, each)
        if delegates:
            helper = worker.subagent()
            self.call(helper, "ls")
            helper.fake.stop()
        worker.fake.stop()

    def wake(self):
        for name, worker in self.agents.items():
            if nudge := worker.fake.event("FileChanged", file_path=worker.fake.wake_file).stderr:
                self.texts.append(("Wake-ups", nudge.decode()))
                self.turn(name)

    def work(self, turns):
        """Half an hour for each turn. Every other one starts a subagent."""
        for number in range(turns):
            self.clock.tick(1800)
            for name in self.agents:
                self.turn(name, "ls", delegates=number % 2 == 0)

    def hand_over(self):
        note = "The cart query is the slow one. An index is next."
        self.run(self.agents["docs"], f"broadcast --to worktree:{self.box.home}/perf '{note}'")
        command("broadcast --to @search 'Rebase on main before you go on'")

    def share_the_database(self):
        billing = self.agents["billing"]
        billing.fake.prompt()
        call, _ = billing.begin("Bash", command="make migrate")
        self.turn("search", "make migrate")
        billing.end(call)
        self.wake()

    def freeze(self):
        command("broadcast -s critical --hold 'git push' --key freeze 'Deploy freeze'")
        self.work(TURNS // 2)
        self.turn("billing", "git push")
        command("allow --last")
        self.wake()
        self.turn("billing", "git push")
        command("retract --key freeze")

    def collide(self):
        self.start("review", "billing")
        for name in ("billing", "perf"):
            self.agents[name].edit("a.py")
        self.agents["review"].edit("b.py")
        self.turn("review", "git stash")
        self.agents.pop("review").fake.end()

    def change_the_schema(self):
        command("broadcast -s warning -t 2h 'Schema v7 is live: users.email is now users.address'")

    def play(self):
        days = (self.hand_over, self.share_the_database, self.freeze, self.collide)
        for happening in (*days, self.change_the_schema):
            command("ask 'Where are you up to?'")
            self.wake()
            happening()
            self.work(TURNS // 2 if happening == self.freeze else TURNS)
            self.clock.tick(20 * 3600)


def main(*options):
    morning = f"{date.today() + timedelta(days=1)} 09:00"
    with tempfile.TemporaryDirectory() as root, freeze_time(morning, tick=True) as clock:
        box = Sandbox(root)
        with mock.patch.dict(os.environ, box.env, clear=True):
            week = Week(box, clock)
            week.play()
        assert not box.errors(), box.errors()
    times, sizes = Counter(), Counter()
    for kind, text in week.texts:
        if "-v" in options:
            print(text.rstrip(), end="\n\n")
        for row in (kind, "All"):
            times[row] += 1
            sizes[row] += len(text.replace(root, "").encode())
    print(f"{len(NAMES)} sessions, {DAYS} days, {week.calls:,} tool calls of their own\n")
    print("| Added to context | Times | Bytes |\n|---|---|---|")
    for kind in sorted(sizes, key=lambda each: (each == "All", -sizes[each])):
        print(f"| {kind} | {times[kind]} | {sizes[kind]:,} |")
    print(f"\n{sizes['All'] // (len(NAMES) * DAYS):,} bytes for each session and day")


if __name__ == "__main__":
    main(*sys.argv[1:])
