"""The soak's agent that writes work and discards it, while its looks are killed and disks fill."""

import json
import subprocess
import threading
import time
import uuid

from agentstate.journal import contents
from tests.changes.scene import GIT_CONFIG

DISCARDS = ("git checkout -q -- .", "git reset -q --hard", "rm -f work.txt", "git clean -fq")


class Editor:
    """A discard that is let through must lose nothing. Asking instead is always allowed."""

    def __init__(self, machine):
        self.machine, self.top = machine, machine.box.root / "checkout"
        self.discarded, self.asked, self.killed = {}, 0, 0
        self._busy = threading.Lock()
        machine.box.write(machine.box.home / ".gitconfig", GIT_CONFIG)
        machine.box.write(self.top / "work.txt", "first\n")
        self._sh("git init -q; git add .; git commit -qm first")
        self._agent = machine.box.session("editor", start=False, cwd=self.top)
        self._hook("SessionStart", source="startup")

    def _sh(self, command):
        subprocess.run(["sh", "-c", command], cwd=self.top, env=self.machine.box.env, check=True)

    def _hook(self, event, kill_after=None, **fields):
        with self.machine.in_use():
            process = self.machine.start_hook(self._agent.payload(event, **fields))
            if kill_after:
                time.sleep(kill_after)
                process.kill()
            output = json.loads(process.communicate()[0] or "{}")
        return output.get("hookSpecificOutput", {}).get("permissionDecision")

    def _words(self):
        return {word for path in self.top.glob("*.txt") for word in path.read_text().split()}

    def act(self, random):
        with self._busy:
            self._write_and_look(random)
            if random.random() < 0.5:
                self._discard(random.choice(DISCARDS))

    def act_on_a_full_disk(self, random):
        with self._busy, self.machine.full_disk(random):
            self._write_and_look(random)
            self._discard("git checkout -q -- . && git clean -fq")

    def _write_and_look(self, random):
        self._write(random)
        if random.random() < 0.6:
            kill_after = random.uniform(0.05, 1.2)
            done = self.machine.command("changes", str(self.top), kill_after=kill_after)
            self.killed += done is None

    def _write(self, random):
        path = self.top / random.choice(("work.txt", "new.txt"))
        call = {"tool_name": "Edit", "tool_input": {"file_path": str(path)}}
        call["tool_use_id"] = uuid.uuid4().hex
        self._hook("PreToolUse", **call)
        with path.open("a") as file:
            file.write(f"{uuid.uuid4().hex}\n")
        self._hook("PostToolBatch", random.choice((None, None, 0.01)), tool_calls=[call])

    def _discard(self, command):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        call["tool_use_id"] = uuid.uuid4().hex
        if self._hook("PreToolUse", **call):
            self.asked += 1
        else:
            before = self._words()
            self._sh(f"{command} || true")
            self.discarded |= dict.fromkeys(before - self._words() - {"first"}, command)
        self._hook("PostToolBatch", tool_calls=[call])

    def problems(self):
        done = subprocess.run(
            self.machine.argv("rescue", "--json"), env=self.machine.box.env, capture_output=True
        )
        if done.returncode:
            yield f"`rescue` fails: {done.stderr.decode()}"
        kept, home = set(), str(self.machine.home)
        for (content,) in self.machine.sql("SELECT content FROM versions WHERE content NOT NULL"):
            try:
                kept.update(contents.read(home, content).decode().split())
            except contents.MissingError as error:
                yield f"the journal lists a version, but {error}"
        for word in sorted(self.discarded.keys() - kept):
            yield f"a discard that was let through lost {word}: {self.discarded[word]}"
