"""A real worker process, with the test as its shim."""

import itertools
import json

from tests.support.sandbox import Answer


class Shim:
    def __init__(self, box, env=None, client="claude"):
        self.process = box.spawn_hook(env=env, client=f"worker:{client}")
        self._ids = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def write(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def send(self, payload, **more):
        self.write({"id": (number := next(self._ids)), "payload": payload, **more})
        return number

    def read(self):
        """The next answer, or None once the worker has gone."""
        return next((json.loads(line) for line in self.process.stdout if line.strip()), None)

    def ask(self, payload, **more):
        """None if the worker declines or dies."""
        number, answer = self.send(payload, **more), self.read()
        if answer is None or "reply" not in answer:
            return None
        assert answer["id"] == number
        if "token" in answer:
            self.write({"received": answer["token"]})
        return Answer(0, json.dumps(answer["reply"]).encode(), answer.get("wake", "").encode())

    def leave(self):
        """Close the pipe, as a session's end does. Returns the worker's exit status."""
        self.process.stdin.close()
        return self.process.wait(60)
