"""One machine of the soak: its processes, and the things that go wrong with it."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import time

from agentstate.install import launcher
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
_WITHOUT_ROOTS_POWERS = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


class Machine:
    """Its home is a small filesystem of its own, so this needs a private mount namespace."""

    def __init__(self, root, name, *, weakened=False):
        self.name, self.box, self.skew = name, Sandbox(root / name), 0.0
        self.home, self.sql = self.box.state_home, self.box.sql
        self.home.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", self.home], check=True)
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
        weakening = _UNLOCKED_RESERVE if weakened else ""
        self._hook[code] = self._clock + self._hook[code].replace(call, weakening + call)

    def close(self):
        if self.home.is_mount():
            subprocess.run(["umount", "--lazy", self.home], check=True)

    def now(self):
        return time.time() + self.skew

    def start_hook(self, payload, stdout=subprocess.PIPE):
        process = self._start(self._hook, subprocess.PIPE, stdout)
        self.box.feed(process, payload)
        return process

    def argv(self, *arguments):
        code = f"{self._clock}from agentstate.cli import main\nmain()"
        return [*_WITHOUT_ROOTS_POWERS, sys.executable, "-c", code, *arguments]

    def command(self, *arguments, kill_after=None):
        """Its JSON, or None if it failed or was killed."""
        process = self._start(self.argv(*arguments, "--json"))
        if kill_after:
            time.sleep(kill_after)
            process.kill()
        stdout, stderr = process.communicate()
        assert b"Traceback" not in stderr, stderr.decode()
        return json.loads(stdout) if process.returncode == 0 else None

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
    def full_disk(self, random):
        with open(self.home / "ballast", "wb", buffering=0) as ballast:
            space = os.statvfs(self.home)
            spare = random.randrange(0, 200_000)
            with contextlib.suppress(OSError):
                os.posix_fallocate(ballast.fileno(), 0, space.f_bavail * space.f_bsize - spare)
        yield
        (self.home / "ballast").unlink()

    @contextlib.contextmanager
    def read_only_home(self, _):
        self._set_modes(0o500, 0o400)
        yield
        self._set_modes(0o700, 0o600)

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
