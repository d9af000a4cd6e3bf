"""Drives a terminal program in a tmux server of its own."""

import os
import re
import shlex
import signal
import subprocess
import time
from contextlib import suppress

from tests.support import poll, wait_for

RESEND_AFTER = 5
"""Seconds. Long enough that a busy program does not get a key twice."""
READING = 0.6
"""Seconds. A call that is approved sooner is rightly taken not to have waited for a person."""


class Terminal:
    def __init__(self, socket, env, cwd):
        self._socket, self._env, self._cwd = socket, env, cwd

    def start(self, argv, width=200, height=50):
        self._tmux("new-session", "-d", "-x", str(width), "-y", str(height), shlex.join(argv))

    def screen(self):
        return self._tmux("capture-pane", "-p", "-t", "%0")

    def wait(self, text):
        wait_for(lambda: text in self.screen(), lambda: f"{text!r} is not on\n{self.screen()}")

    def press(self, keys, *, until):
        """Send a key or some text, again if need be, and return what `until` then gives.

        Clients discard input for a moment after they draw a new screen.
        """

        def answer():
            self.send(keys)
            return poll(until, RESEND_AFTER)

        return wait_for(answer, lambda: f"{keys!r} had no effect on\n{self.screen()}")

    def dismiss(self, dialog, key="Escape"):
        """Close the dialog that shows this text."""
        self.wait(dialog)
        time.sleep(READING)
        self.press(key, until=lambda: dialog not in self.screen())

    def choose(self, option):
        """Pick from one of Codex's numbered menus."""
        listed = re.compile(rf"(\d)\. {re.escape(option)}")
        number = wait_for(lambda: listed.search(self.screen()), self.screen)[1]
        self.press(number, until=lambda: f"› {number}. {option}" in self.screen())
        self.dismiss(option, "Enter")

    def type(self, line):
        """Submit a line at a client's prompt."""
        typed = re.compile(rf"[❯›>]\s+{re.escape(line)}")
        before = self.screen()  # It may show the same line from an earlier turn.
        self.press(line, until=lambda: (now := self.screen()) != before and typed.search(now))
        time.sleep(0.3)  # An Enter that comes sooner is taken for part of a paste.
        self.send("Enter")

    def close(self):
        for pid in self._tmux("list-panes", "-a", "-F", "#{pane_pid}").split():
            with suppress(ProcessLookupError):
                os.killpg(int(pid), signal.SIGKILL)
        self._tmux("kill-server")

    def send(self, keys):
        self._tmux("send-keys", "-t", "%0", keys)

    def _tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(self._socket), *arguments]
        done = subprocess.run(command, cwd=self._cwd, env=self._env, capture_output=True, text=True)
        return done.stdout
