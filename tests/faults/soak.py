"""Publishers, hooks, feed syncs and retractions run together while things go wrong.

The seed fixes each actor's choices. How they interleave is up to the scheduler.
"""

import itertools
import json
import select
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

from tests.faults.checker import HookRun, Journal, Message, violations
from tests.faults.machine import FAULTS

TYPES = ("Explore", "Plan", "reviewer", "general-purpose")
SEVERITIES = ("critical", "warning", "info", "info")
KILL_RATE, DROP_RATE = 0.2, 0.03
WAL_BOUND = 256 << 10


class Addresses:
    """Plays the client for one agent. With no transcript, nothing sent to it can be confirmed."""

    def __init__(self, machine, agent, has_transcript):
        self.machine, self.agent, self.has_transcript = machine, agent, has_transcript
        self.key, self.busy = agent.key, threading.Lock()
        kind = "subagents" if agent.agent_id else "main"
        self.targets = {"all", kind, f"session:{agent.session_id}", f"agent:{agent.key}"}
        self.targets.add(f"host:{machine.name}")
        if agent.agent_id:
            self.targets.add(f"type:{agent.base['agent_type']}")

    def step(self, event, hooks=1, kill=None, drop=False):
        """Run hooks at once for one event, and then let the model take its turn.

        `kill` ends the first hook: after so many seconds, or "before" or "after" its print.
        """
        started = time.monotonic()
        payload = self.agent.payload(event, source="startup")
        stdout = self.machine.full_pipe if kill == "before" else subprocess.PIPE
        processes = [self.machine.start_hook(payload, stdout)]
        processes += (self.machine.start_hook(payload) for _ in range(hooks - 1))
        if kill == "after":
            select.select([processes[0].stdout], [], [], 5)
        elif kill:
            time.sleep(0.3 if kill == "before" else kill)
        if kill:
            processes[0].kill()
        runs = []
        for process in processes:
            output = json.loads(process.communicate()[0] or "{}")
            text = output.get("hookSpecificOutput", {}).get("additionalContext", "")
            accepted = not self.has_transcript or not (drop or process.returncode)
            runs.append(HookRun(self.key, event, started, process.returncode, text, accepted))
        if self.has_transcript:
            self._log(event, [run.text for run in runs if run.text and run.accepted])
        return runs

    def _log(self, event, texts):
        at = self.machine.now() + 0.001
        if event == "UserPromptSubmit":
            self.agent.log("user", at=at)
        for text in texts:
            attachment = {"type": "hook_additional_context", "content": [text]}
            self.agent.log("attachment", at=at, attachment=attachment)
        self.agent.log("assistant", at=at)


class Soak:
    def __init__(self, machines, network, seed, hook_runs, recipients):
        self.machines, self.network = machines, network
        self.seed, self.hook_runs = seed, hook_runs
        self.journal, self.faults = Journal(), Counter()
        self.recipients = []
        self._feed, self._homes, self._tags = {}, {}, itertools.count()
        self._done = threading.Event()
        for number in range(recipients // (1 + len(TYPES))):
            machine = machines[number % len(machines)]
            main = machine.box.session(f"session-{number}", start=False)
            helpers = [main.subagent(name, f"a{number}{name}", start=False) for name in TYPES]
            self.recipients += (
                Addresses(machine, each, number % 3 > 0) for each in (main, *helpers)
            )
        for recipient in self.recipients:
            event = "SubagentStart" if recipient.agent.agent_id else "SessionStart"
            self.journal.runs += recipient.step(event)

    def run(self):
        actors = [self._client] * 3 + [self._publisher] * 2 + [self._brain, self._saboteur]
        if self.network:
            actors.append(lambda random: self.network.sabotage(random, self._done, self.faults))
        with ThreadPoolExecutor(len(actors)) as pool:
            jobs = [
                pool.submit(self._repeat, actor, Random(f"{self.seed} {number}"))
                for number, actor in enumerate(actors)
            ]
        for job in jobs:
            job.result()

    def _repeat(self, actor, random):
        try:
            while not self._done.is_set():
                actor(random)
        finally:
            self._done.set()

    def _client(self, random):
        recipient = random.choice(self.recipients)
        is_prompt = not recipient.agent.agent_id and random.random() < 0.4
        hooks = random.choice((1, 1, 2, 4))
        moment = random.choice(("before", "after", random.uniform(0.005, 0.06)))
        kill = moment if random.random() < KILL_RATE else None
        with recipient.busy:
            event = "UserPromptSubmit" if is_prompt else "PostToolBatch"
            self.journal.runs += recipient.step(event, hooks, kill, random.random() < DROP_RATE)
        kinds = len(FAULTS) + (2 if self.network else 0)
        if len(self.journal.runs) >= self.hook_runs and len(self.faults) == kinds:
            self._done.set()

    def _message(self, words, audience):
        message = Message(f"m{next(self._tags)}", words, {each.key for each in audience})
        self.journal.messages[message.tag] = message
        return message

    def _publisher(self, random):
        machine = random.choice(self.machines)
        to = [random.choice(sorted(random.choice(self.recipients).targets)) for _ in range(2)]
        here = {each.key for each in self.recipients if each.machine is machine}
        is_local = random.random() < 0.25
        audience = [each for each in self.recipients if not each.targets.isdisjoint(to)]
        audience = [each for each in audience if each.key in here or not is_local]
        message = self._message(random.choice((1, 3, 3, 10, 10, 40, 40, 600)), audience)
        ttl = random.choice(("never", "1d", "1d", "1d", "2s"))
        options = ["-s", random.choice(SEVERITIES), "-t", ttl, *(f"--to={each}" for each in to)]
        if is_local:  # Between machines, `--now` rests on clocks, and these ones jump.
            options += random.choice((["--local"], ["--local", "--now"]))
        kill_after = random.uniform(0.1, 0.8) if random.random() < 0.15 else None
        if entry := machine.command("broadcast", message.text, *options, kill_after=kill_after):
            message.entry_id, message.owed = entry["id"], ttl != "2s"
            self._homes[entry["id"]] = [machine] if is_local else self.machines
            if random.random() < 0.2:
                self._done.wait(random.uniform(0, 1.5))
                message.owed = False
                if machine.command("retract", entry["id"]):
                    # Other machines hear of it a moment later, or when the network is back.
                    message.retracted_at = dict.fromkeys(here, time.monotonic())
        self._done.wait(random.uniform(0, 1))

    def _brain(self, random):
        machine = self.machines[0]
        mains = [r for r in self.recipients if r.machine is machine and "main" in r.targets]
        name, message = f"{random.randrange(4)}.md", self._message(20, mains)
        draft = machine.box.write(machine.box.root / "draft", f"---\nttl: 1d\n---\n{message.text}")
        draft.replace(machine.feed / name)
        self._feed[name] = message
        machine.command("brain", "sync", kill_after=random.choice((None, None, 0.4)))
        self._done.wait(random.uniform(0, 3))

    def _saboteur(self, random):
        for fault in random.sample(FAULTS, len(FAULTS)):
            with fault(random.choice(self.machines), random):
                time.sleep(random.uniform(0.3, 2.0))
            self.faults[fault.__name__.replace("_", " ")] += 1
            if self._done.wait(random.uniform(0.5, 2.0)):
                return

    def drain(self):
        """With the faults over, give everyone events until nothing more comes."""
        for machine in self.machines:
            machine.set_skew(3601)  # Past every time that a claim can bear.
        assert self.machines[0].command("brain", "sync")
        for message in self._feed.values():
            message.owed = True
        time.sleep(5.1)  # Until the claims of killed hooks lapse.
        if self.network:
            self.network.settle()

        def empty(recipient):
            quiet = 0
            while quiet < 2:
                (run,) = recipient.step("PostToolBatch")
                self.journal.runs.append(run)
                quiet = 0 if run.text else quiet + 1

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(empty, self.recipients))

    def problems(self):
        yield from violations(self.journal)
        owed = {each.entry_id for each in self.journal.messages.values() if each.owed} - {None}
        if self.network:
            self.network.settle()
        for machine in self.machines:
            assert machine.command("broadcast", "--local", "--to=type:none", "One last write")
            wal = machine.home / "state.db-wal"
            if wal.exists() and wal.stat().st_size > WAL_BOUND:
                yield f"the WAL is still {wal.stat().st_size} bytes"
            stored = {entry_id for (entry_id,) in machine.sql("SELECT id FROM broadcasts")}
            for entry_id in owed:
                if (entry_id in stored) != (machine in self._homes[entry_id]):
                    where = "wrongly on" if entry_id in stored else "not on"
                    yield f"an acknowledged publish is {where} {machine.name}: {entry_id}"
            for check, expected in (("integrity_check", [("ok",)]), ("foreign_key_check", [])):
                if (result := machine.sql(f"PRAGMA {check}")) != expected:
                    yield f"{check}: {result}"

    def figures(self):
        runs, messages = self.journal.runs, self.journal.messages.values()
        return {
            "machines": len(self.machines),
            "recipients": len(self.recipients),
            "hook runs": len(runs),
            "hooks killed": sum(run.killed for run in runs),
            "of those, after printing": sum(run.killed and bool(run.text) for run in runs),
            "claims left by killed hooks and sent anew": sum(
                machine.sql("SELECT count(*) FROM injections WHERE state = 'abandoned'")[0][0]
                for machine in self.machines
            ),
            "injections": sum(bool(run.text) for run in runs),
            "of those, dropped by the client": sum(
                bool(run.text) and not run.accepted for run in runs
            ),
            "messages": len(messages),
            "deliveries owed": sum(len(message.audience) for message in messages if message.owed),
            **self.faults,
        }
