"""One machine of the soak: its processes, and the things that go wrong with it."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from random import Random

from agentstate.install import launcher
from tests.faults.forks import SERVER, Forker
from tests.support.sandbox import Sandbox, full_pipe

# Every process reads the clock's error afresh, so a jump also hits those that are running.
_SKEWED_CLOCK = """import time
def _skewed(true=time.time):
    with open({path!r}) as file: return true() + float(file.read())
time.time = _skewed
"""
_UNLOCKED_RESERVE = """from agentstate.delivery import reserve
exec(open(reserve.__file__).read().replace('with store.write():', 'if True:'), vars(reserve))
"""
_BLIND_TO_DEFERRED_EVENTS = """from agentstate.hook import deferred
deferred.backlog = lambda home: []
"""
_BLIND_TO_PROCESSES = """from agentstate.guards import held_processes
held_processes.find = lambda *_: []
"""
_NO_DETACHED_LOOKS = """from agentstate.base import detached
detached.call = lambda name, *rest, real=detached.call: "looking" in name or real(name, *rest)
"""
"""Looks are left to the next hook or command, which the soak can pause and kill."""
_HOOK_MODULES = """from agentstate.base.startup import hurry
hurry()
from agentstate.hook import admission, script, stops
from agentstate.hook.handlers import delivery, feed, health, journal
from agentstate.clients.claude import sessions, transcripts
from agentstate.agents import liveness
from agentstate.broadcasts import addressing
from agentstate.delivery import arrival, confirm, render, reserve
for _ in range(4):  # A module runs at its first use, which may declare others.
    [hasattr(each, "_") for name, each in [*sys.modules.items()] if "agentstate." in name]
"""
_COMMAND_MODULES = "from agentstate.cli import brain, broadcasts, delivery, main\n"
_PUBLISH_EACH_LINE = """import sys
from agentstate import State, StoreError
with State(lazy=True) as state:
    for line in sys.stdin:
        try:
            print(state.publish(line.strip(), to="main", ttl="1d", persistent=False, local=True).id)
        except StoreError:
            print("refused")
        sys.stdout.flush()
"""
_SIZE, _PAGE, _INDEX = 1 << 30, 4096, "broadcasts_content"
_WITHOUT_ROOTS_POWERS = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


class Machine:
    """Its home is a small filesystem of its own, so this needs a private mount namespace."""

    def __init__(self, root, name, *, weaken=None, launched=1.0):
        """`launched` is the share of hooks and commands that start afresh and not as forks."""
        self.name, self.box, self.skew = name, Sandbox(root / name), 0.0
        self.home, self.sql = self.box.state_home, self.box.sql
        self.home.mkdir()
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={_SIZE}", "tmpfs", self.home], check=True
        )
        self.feed = self.box.root / "feed"
        self.feed.mkdir()
        settings = (
            f"AGENTSTATE_FEED_MAX_BYTES=0\nAGENTSTATE_HOST={name}\nBRAIN_SOURCE_PATH={self.feed}"
        )
        self.box.write(self.home / ".env", settings)
        self.box.cli("install")
        self.set_skew(0)
        _, self.full_pipe = full_pipe()
        self._clock = _SKEWED_CLOCK.format(path=str(self.box.root / "skew"))
        self._hook = [*_WITHOUT_ROOTS_POWERS, *launcher.argv("claude")]
        code = self._hook.index("-c") + 1
        call = f"{launcher.MARKER}.main()"
        weakening = _UNLOCKED_RESERVE if weaken == "reserve" else ""
        start = self._clock + self._hook[code].removesuffix(call) + _NO_DETACHED_LOOKS
        self._hook[code] = start + weakening + call
        self._prelude = self._clock + _BLIND_TO_DEFERRED_EVENTS * (weaken == "gate")
        self._prelude += _BLIND_TO_PROCESSES * (weaken == "processes")
        hooks = f"{start}{SERVER}{_HOOK_MODULES}{weakening}serve_forks({launcher.MARKER}.main)"
        self._servers = {
            "hook": [*self._hook[:code], hooks, *self._hook[code + 1 :]],
            "command": self._python(f"{SERVER}{_COMMAND_MODULES}serve_forks(main)"),
        }
        self._forkers, self._launched, self._random = {}, launched, Random(name)
        self.launches = 0
        self.outages = 0
        """Odd while a fault leaves a hook nowhere to keep its event."""
        self.stop_relay = contextlib.nullcontext
        self._turn, self._active, self._is_paused = threading.Condition(), 0, False

    def close(self):
        while self._forkers:
            self._forkers.popitem()[1].close()
        if self.home.is_mount():
            subprocess.run(["umount", "--lazy", self.home], check=True)

    def now(self):
        return time.time() + self.skew

    @contextlib.contextmanager
    def in_use(self):
        """Held round every hook and command, but for those that run inside `paused`."""
        with self._turn:
            self._turn.wait_for(lambda: not self._is_paused)
            self._active += 1
        try:
            yield
        finally:
            with self._turn:
                self._active -= 1
                self._turn.notify_all()

    @contextlib.contextmanager
    def paused(self):
        """A moment at which none of the soak's processes is using the database."""
        with self._turn:
            self._is_paused = True
            self._turn.wait_for(lambda: not self._active)
        try:
            with self.stop_relay():
                yield
        finally:
            with self._turn:
                self._is_paused = False
                self._turn.notify_all()

    def _forker(self, kind):
        """None for a process that is to start afresh."""
        if self._random.random() < self._launched:
            self.launches += kind == "hook"
            return None
        if (key := (kind, threading.get_ident())) not in self._forkers:
            self._forkers[key] = Forker(self._servers[kind], env=self.box.env, cwd=self.box.project)
        return self._forkers[key]

    def start_hook(self, payload, stdout=subprocess.PIPE):
        if forker := self._forker("hook"):
            return forker.start(["claude"], json.dumps(payload).encode(), stdout)
        process = self._start(self._hook, subprocess.PIPE, stdout)
        self.box.feed(process, payload)
        return process

    def _python(self, code):
        return [*_WITHOUT_ROOTS_POWERS, sys.executable, "-c", self._prelude + code]

    def argv(self, *arguments):
        return [*self._python("from agentstate.cli import main\nmain()"), *arguments]

    def execute(self, *arguments, kill_after=None):
        """A command's exit status and output."""
        forker = self._forker("command")
        process = forker.start(arguments) if forker else self._start(self.argv(*arguments))
        if kill_after:
            time.sleep(kill_after / 8 if forker else kill_after)
            process.kill()
        stdout, stderr = process.communicate()
        assert b"Traceback" not in stderr, stderr.decode()
        return process.returncode, stdout.decode()

    def command(self, *arguments, kill_after=None):
        """Its JSON, or None if it failed or was killed."""
        with self.in_use():
            status, output = self.execute(*arguments, "--json", kill_after=kill_after)
        return json.loads(output) if status == 0 else None

    def long_lived_publisher(self):
        """It publishes each line that it reads to this machine's main agents, and prints the id."""
        return self._start(self._python(_PUBLISH_EACH_LINE), subprocess.PIPE)

    def _start(self, command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE):
        return subprocess.Popen(
            command,
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            env=self.box.env,
            cwd=self.box.project,
        )

    def set_skew(self, seconds):
        self.box.write(self.box.root / "skew.new", str(seconds)).replace(self.box.root / "skew")
        self.skew = seconds

    # The faults. Each lasts as long as its `with` block, but for the clock, which stays wrong.

    @contextlib.contextmanager
    def clock_jump(self, random):
        self.set_skew(random.uniform(-3600, 3600))
        yield

    @contextlib.contextmanager
    def writer_holding_the_lock(self, _):
        with self._connection() as database:
            database.execute("BEGIN IMMEDIATE")
            yield

    @contextlib.contextmanager
    def reader_holding_a_snapshot(self, _):
        with self._connection() as database:
            database.execute("BEGIN")
            database.execute("SELECT count(*) FROM broadcasts").fetchall()
            yield

    @contextlib.contextmanager
    def _outage(self):
        self.outages += 1
        yield
        self.outages += 1

    @contextlib.contextmanager
    def full_disk(self, random, spare=200_000):
        def resize(size):
            command = ["mount", "-o", f"remount,size={size}", "--options-source=disable", self.home]
            return subprocess.run(command, capture_output=True)

        with self._outage():
            for _ in range(100):  # It fails if the files grow past the new size meanwhile.
                space = os.statvfs(self.home)
                used = (space.f_blocks - space.f_bfree) * space.f_bsize
                if not (done := resize(used + random.randint(0, spare))).returncode:
                    break
            done.check_returncode()
            yield
            resize(_SIZE).check_returncode()

    @contextlib.contextmanager
    def read_only_home(self, _):
        with self._outage():
            self._set_modes(0o500, 0o400)
            yield
            self._set_modes(0o700, 0o600)

    def close_the_file(self):
        """While paused. Returns whether the last to close it took the WAL and its index away."""
        self.execute("broadcast", "--local", "--again", "--to=type:none", "Closing the file")
        return not (self.home / "state.db-shm").exists()

    def repair(self):
        """Zero an index's root page, and run `doctor --fix` while everything else goes on."""
        with self._outage():
            with self.paused():
                self.sql("DROP VIEW teammates")
                ((page,),) = self.sql("SELECT rootpage FROM sqlite_master WHERE name = ?", _INDEX)
                self.sql("PRAGMA wal_checkpoint(TRUNCATE)")
                with self.box.database.open("r+b") as file:
                    file.seek((page - 1) * _PAGE)
                    file.write(bytes(_PAGE))
            for _ in range(5):
                with self.in_use():
                    if "Rebuilt the database" in (said := self.execute("doctor", "--fix")[1]):
                        break
            assert "Rebuilt the database" in said, said
        for copy in self.home.glob("state.db.damaged-*"):
            copy.unlink()

    def _set_modes(self, directory, file):
        self.home.chmod(directory)
        for path in self.home.glob("state.db*"):
            with contextlib.suppress(FileNotFoundError):
                path.chmod(file)

    def _connection(self):
        return contextlib.closing(sqlite3.connect(self.box.database, 30, isolation_level=None))


FAULTS = (
    Machine.writer_holding_the_lock,
    Machine.reader_holding_a_snapshot,
    Machine.full_disk,
    Machine.read_only_home,
    Machine.clock_jump,
)
