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

from tests.faults.checker import HookRun, Journal, Message, Pass, violations
from tests.faults.editing import Editor
from tests.faults.machine import FAULTS

TYPES = ("Explore", "Plan", "reviewer", "general-purpose")
SEVERITIES = ("critical", "warning", "info", "info")
KILL_RATE, DROP_RATE, STOP_RATE, COMPACT_RATE = 0.2, 0.03, 0.15, 0.004
HELD = "terraform apply"
WAL_BOUND = 256 << 10


class Recipient:
    """Plays the client for one agent. With no transcript, nothing sent to it can be confirmed."""

    def __init__(self, machine, agent, has_transcript):
        self.machine, self.agent, self.has_transcript = machine, agent, has_transcript
        self.key, self.busy = agent.key, threading.Lock()
        self.is_idle = False
        self.working_since = None
        """Since when agentstate has had every chance to know that it is working."""
        kind = "subagents" if agent.agent_id else "main"
        self.targets = {"all", kind, f"session:{agent.session_id}", f"agent:{agent.key}"}
        self.targets.add(f"host:{machine.name}")
        if agent.agent_id:
            self.targets.add(f"type:{agent.base['agent_type']}")

    def step(self, event, hooks=1, kill=None, drop=False, source="startup"):
        """Run hooks at once for one event, and then let the model take its turn.

        `kill` ends the first hook: after so many seconds, or "before" or "after" its print.
        """
        if event == "Stop":
            self.working_since = None
        with self.machine.in_use():
            outages = self.machine.outages
            runs = self._hooks(self.agent.payload(event, source=source), hooks, kill, drop)
        had_storage = outages == self.machine.outages and outages % 2 == 0
        for run in runs:
            run.compacts, run.had_storage = source == "compact", had_storage
        self.is_idle = event == "Stop" or (event, source) == ("SessionStart", "startup")
        if event in ("UserPromptSubmit", "PostToolBatch") and had_storage and not runs[-1].killed:
            self.working_since = self.working_since or time.monotonic()
        if self.has_transcript and event != "Stop":
            self._log(event, [run.text for run in runs if run.text and run.accepted])
        return runs

    def _hooks(self, payload, hooks, kill, drop):
        started, event = time.monotonic(), payload["hook_event_name"]
        stdout = self.machine.full_pipe if kill == "before" else subprocess.PIPE
        processes = [self.machine.start_hook(payload, stdout)]
        processes += (self.machine.start_hook(payload) for _ in range(hooks - 1))
        if kill == "after":
            select.select([processes[0].stdout], [], [], 5)
        elif kill:
            time.sleep(0.2 if kill == "before" else kill)
        if kill:
            processes[0].kill()
        runs = []
        for process in processes:
            output = json.loads(process.communicate()[0] or "{}")
            text = output.get("hookSpecificOutput", {}).get("additionalContext", "")
            accepted = not self.has_transcript or not (drop or process.returncode)
            runs.append(HookRun(self.key, event, started, process.returncode, text, accepted))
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
        self._rest = 1 if hook_runs < 2000 else 5
        """The most seconds between an actor's commands, which cost far more than hooks."""
        self.journal, self.faults = Journal(), Counter()
        self.recipients, self.waits, self.closed_files, self.refusals = [], Counter(), 0, 0
        self._feed, self._homes, self._tags = {}, {}, itertools.count()
        self._done, self._rounds = threading.Event(), itertools.count()
        for number in range(recipients // (1 + len(TYPES))):
            machine = machines[number % len(machines)]
            main = machine.box.session(f"session-{number}", start=False)
            helpers = [main.subagent(name, f"a{number}{name}", start=False) for name in TYPES]
            self.recipients += (
                Recipient(machine, each, number % 3 > 0) for each in (main, *helpers)
            )
        for recipient in self.recipients:
            event = "SubagentStart" if recipient.agent.agent_id else "SessionStart"
            self.journal.runs += recipient.step(event)
        self._editor = Editor(machines[0])
        self._probes = {
            each: each.box.session(f"probe-{each.name}", start=False) for each in machines
        }
        for machine, probe in self._probes.items():
            machine.start_hook(probe.payload("SessionStart", source="startup")).communicate()
            machine.start_hook(probe.payload("Stop")).communicate()
            options = ("--local", "-t", "never", "--hold", HELD, f"--to=agent:{probe.key}")
            assert machine.command("broadcast", "-s", "critical", *options, "A standing freeze")

    def run(self, *, sabotage=True):
        """Until there have been enough hook runs and, with `sabotage`, every kind of fault."""
        kinds = len(FAULTS) + len(self._scenes()) + (2 if self.network else 0)
        self._kinds = kinds if sabotage else 0
        actors = [self._client] * 6 + [self._publisher] * 2
        actors += [self._gatekeeper, self._brain, self._edit, *[self._saboteur] * sabotage]
        if self.network:
            actors.append(lambda random: self.network.sabotage(random, self._done, self.faults))
        with ThreadPoolExecutor(len(actors)) as pool:
            jobs = [
                pool.submit(self._repeat, actor, Random(f"{self.seed} {number}"))
                for number, actor in enumerate(actors)
            ]
            try:
                self._done.wait()
            finally:
                self._done.set()  # So that Ctrl-C ends the actors too.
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
        hooks, roll = random.choice((1, 1, 2, 4)), random.random()
        moment = random.choice(("before", "after", random.uniform(0.001, 0.02)))
        kill = moment if random.random() < KILL_RATE else None
        is_main, drop = not recipient.agent.agent_id, random.random() < DROP_RATE
        with recipient.busy:
            if is_main and (recipient.is_idle or roll > 0.7):
                runs = recipient.step("UserPromptSubmit", hooks, kill, drop)
            elif roll < COMPACT_RATE:
                runs = recipient.step("SessionStart", source="compact")
            elif is_main and roll < STOP_RATE:
                runs = recipient.step("Stop", kill=kill)
            else:
                runs = recipient.step("PostToolBatch", hooks, kill, drop)
            self.journal.runs += runs
        if len(self.journal.runs) >= self.hook_runs and len(self.faults) >= self._kinds:
            self._done.set()
        elif len(self.journal.runs) >= self.hook_runs:
            self._done.wait(1)  # Leave the processor to the faults that are still to come.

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
        message.returns = message.words <= 10 and random.random() < 0.15
        options.append("--persistent" if message.returns else "--once")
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
        self._done.wait(random.uniform(0, self._rest))

    def _brain(self, random):
        machine = self.machines[0]
        mains = [r for r in self.recipients if r.machine is machine and "main" in r.targets]
        name, message = f"{random.randrange(4)}.md", self._message(20, mains)
        draft = machine.box.write(machine.box.root / "draft", f"---\nttl: 1d\n---\n{message.text}")
        draft.replace(machine.feed / name)
        self._feed[name], message.returns = message, True
        machine.command("brain", "sync", kill_after=random.choice((None, None, 0.4)))
        self._done.wait(random.uniform(0, 3 * self._rest))

    def _edit(self, random):
        self._editor.act(random)
        self._done.wait(random.uniform(0, self._rest / 5))

    def _freeze(self, recipient, *options):
        """Publish a hold to one agent. Returns its message, and the command's exit status."""
        message, machine = self._message(1, [recipient]), recipient.machine
        message.returns = True
        hold = (
            "-s",
            "critical",
            "-t",
            "1d",
            "--hold",
            f"deploy {message.tag}",
            "--local",
            "--json",
        )
        with machine.in_use():
            to = f"--to=agent:{recipient.key}"
            status, output = machine.execute("broadcast", message.text, *hold, to, *options)
        if output:
            message.entry_id, message.owed = json.loads(output)["id"], True
            self._homes[message.entry_id] = [machine]
        return message, status

    def _note_wait(self, recipient, message, status, started):
        self.waits[status == 0] += 1
        if status == 0:
            is_working = (recipient.working_since or started) < started
            working = {recipient.key} if is_working else set()
            self.journal.passes.append(Pass(message.tag, working, time.monotonic()))

    def _gatekeeper(self, random):
        self._freeze_over_a_detached_process(random)
        recipient, started = random.choice(self.recipients), time.monotonic()
        self._note_wait(recipient, *self._freeze(recipient, "--wait", "--timeout=3s"), started)
        self._done.wait(random.uniform(0, self._rest))

    def _freeze_over_a_detached_process(self, random):
        """An idle agent has left it, as with `nohup`. It ends before it would run what is held."""
        machine, held = random.choice(self.machines), f"deploy p{next(self._tags)}"
        key = self._probes[machine].key
        options = ("--local", "--key=detached", f"--to=agent:{key}", "--wait", "--timeout=3s")
        with subprocess.Popen(
            ["sh", "-c", f"sleep {random.uniform(0.5, 2.5):.1f}; exit; {held}"],
            env={**machine.box.env, "CLAUDE_CODE_SESSION_ID": key},
            start_new_session=True,
        ) as process:
            if machine.command("broadcast", "--hold", held, *options, held):
                left_running = process.poll() is None
                self.journal.passes.append(Pass(held, set(), time.monotonic(), left_running))

    def _saboteur(self, random):
        for fault in random.sample(FAULTS, len(FAULTS)):
            with fault(random.choice(self.machines), random):
                time.sleep(random.uniform(0.3, 2.0))
            if self._tally(fault, random):
                return
        # These take longer, and stop a machine for a moment, so later rounds have one each.
        scenes, number = self._scenes(), next(self._rounds)
        for scene in (scenes[0], scenes[1 + number % (len(scenes) - 1)]) if number else scenes:
            scene(random.choice(self.machines), random)
            if self._tally(scene, random):
                return

    def _tally(self, fault, random):
        """Count a fault and rest. Returns whether the soak is over."""
        self.faults[fault.__name__.replace("_", " ").strip()] += 1
        return self._done.wait(0.2 + random.uniform(0, self._rest - 1))

    def _scenes(self):
        return (
            self._stop_prompt_and_compaction_under_a_held_lock,
            self._repair_during_publishes,
            self._wal_index_deleted_under_a_long_lived_process,
            self._full_disk_after_a_command_closed_the_file,
            self._full_disk_during_looks,
        )

    def _mains(self, machine):
        return [
            each for each in self.recipients if each.machine is machine and "main" in each.targets
        ]

    def _stop_prompt_and_compaction_under_a_held_lock(self, machine, random):
        """An idle agent starts work unseen, so a wait that goes by the database alone passes."""
        waking, compacting = random.sample(self._mains(machine), 2)
        with waking.busy, compacting.busy:
            self.journal.runs += waking.step("Stop")
            message, _ = self._freeze(waking)
            self._freeze(compacting)
            self.journal.runs += compacting.step("UserPromptSubmit")
            with machine.writer_holding_the_lock(random):
                self.journal.runs += waking.step("UserPromptSubmit")
                if message.entry_id:
                    started = time.monotonic()
                    status, _ = machine.execute(
                        "receipts", message.entry_id, "--wait", "--timeout=0.2"
                    )
                    self._note_wait(waking, message, status, started)
                self.journal.runs += compacting.step("SessionStart", source="compact")
                self.journal.runs += compacting.step("Stop")

    def _repair_during_publishes(self, machine, _):
        machine.repair()

    def _wal_index_deleted_under_a_long_lived_process(self, machine, random):
        def publish():
            message = self._message(3, self._mains(machine))
            process.stdin.write(f"{message.text}\n".encode())
            process.stdin.flush()
            line = process.stdout.readline()
            assert line, process.stderr.read().decode()
            if line == b"refused\n":
                self.refusals += 1
                return
            message.entry_id, message.owed = line.decode().strip(), True
            self._homes[message.entry_id] = [machine]

        with machine.long_lived_publisher() as process:
            publish()
            with machine.paused():
                (machine.home / "state.db-shm").unlink()
            time.sleep(random.uniform(0.2, 1.0))
            publish()

    def _full_disk_after_a_command_closed_the_file(self, machine, random):
        call = {"tool_name": "Bash", "tool_input": {"command": HELD}, "tool_use_id": "held"}
        with machine.paused():
            self.closed_files += machine.close_the_file()
            with machine.full_disk(random, spare=0):
                process = machine.start_hook(self._probes[machine].payload("PreToolUse", **call))
                said = json.loads(process.communicate()[0] or "{}")
        verdict = said.get("hookSpecificOutput", {}).get("permissionDecision")
        self.journal.held_calls.append(verdict or str(said))

    def _full_disk_during_looks(self, _, random):
        self._editor.act_on_a_full_disk(random)

    def drain(self):
        """With the faults over, give everyone events until nothing more comes."""
        for machine in self.machines:
            machine.set_skew(3601)  # Past every time that a reservation can bear.
        assert self.machines[0].command("brain", "sync")
        for message in self._feed.values():
            message.owed = True
        time.sleep(5.1)  # Until the reservations of killed hooks lapse.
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
        yield from self._editor.problems()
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
            "of those, launched afresh": sum(machine.launches for machine in self.machines),
            "compactions": sum(run.compacts for run in runs),
            "stops": sum(run.event == "Stop" for run in runs),
            "hooks killed": sum(run.killed for run in runs),
            "of those, after printing": sum(run.killed and bool(run.text) for run in runs),
            "reservations left by killed hooks and sent anew": sum(
                machine.sql("SELECT count(*) FROM injections WHERE state = 'abandoned'")[0][0]
                for machine in self.machines
            ),
            "injections": sum(bool(run.text) for run in runs),
            "of those, dropped by the client": sum(
                bool(run.text) and not run.accepted for run in runs
            ),
            "messages": len(messages),
            "deliveries owed": sum(len(message.audience) for message in messages if message.owed),
            "waits that passed": self.waits[True],
            "of those, for a working agent": sum(
                bool(each.working) for each in self.journal.passes
            ),
            "waits that passed after a detached process": sum(
                each.left_running is not None for each in self.journal.passes
            ),
            "waits that did not": self.waits[False],
            "lines that discards took": len(self._editor.discarded),
            "discards that asked instead": self._editor.asked,
            "looks killed or failed": self._editor.killed,
            **self.faults,
            "publishes that the long-lived process refused": self.refusals,
            "full disks with no WAL left": self.closed_files,
        }
