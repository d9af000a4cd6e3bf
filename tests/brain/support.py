"""A feed directory, and a brain's server that can be told to misbehave."""

import json
import shutil
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import ANY

from agentstate.brain import sources, syncing
from agentstate.settings import Settings

DATA = Path(__file__).with_name("data")
TOKEN = "tok-5ecret-0123456789"
AS_AGENTIHOOKS = {"AGENTSTATE_BRAIN_REWRITE": "true", "AGENTSTATE_BRAIN_HOT_ARCS_TOP_N": 10}
"""The settings under which the sample feed reads as agentihooks sent it."""


class Feed:
    def __init__(self, box):
        self.box, self.directory = box, box.state_home / "brain-feed"

    def write(self, name, body, **fields):
        header = "".join(f"{key}: {value}\n" for key, value in fields.items())
        text = f"---\n{header}---\n{body}\n" if fields else body
        return self.box.write(self.directory / f"{name}.md", text)

    def copy_samples(self):
        shutil.copytree(DATA / "brain-feed", self.directory)

    def configure(self, **variables):
        lines = "".join(f"{name}={value}\n" for name, value in variables.items())
        self.box.write(self.box.state_home / ".env", lines)

    def sync(self):
        with self.box.store() as store:
            return syncing.sync_all(store, Settings.of_process()).as_dict()

    def status(self, name="brain"):
        with self.box.store() as store:
            return next((each for each in sources.statuses(store) if each.name == name), None)

    @property
    def messages(self):
        return [entry.message for entry in self.box.state.entries()]

    @property
    def ids(self):
        return {entry.id for entry in self.box.state.entries()}


def counts(added=0, kept=0, removed=0, retracted=0):
    numbers = {"added": added, "kept": kept, "removed": removed, "retracted": retracted}
    return {**numbers, "errors": [], "notices": ANY}


class Server(ThreadingHTTPServer):
    """`routes` maps a path to JSON, to bytes, or to a function that answers the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes = {
            f"/{name}": (DATA / "brain-http" / f"{name}.json").read_bytes()
            for name in ("feed", "signal")
        }
        self.requests = []
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        route = self.server.routes[self.path]
        with suppress(OSError):
            route(self) if callable(route) else self.answer(route)

    def answer(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


def hang(request):
    request.server.released.wait(60)


def trickle(request):
    request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    while not request.server.released.wait(0.02):
        request.wfile.write(b" ")


def flood(request):
    request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    while not request.server.released.is_set():
        request.wfile.write(b" " * 65536)
