"""A scratch machine, and agents that play the client's part on it."""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path

from agentstate import State
from agentstate.base.files import make_directory
from agentstate.hook.handle import Invocation, handle
from agentstate.install import launcher
from agentstate.settings import Settings
from agentstate.store.connection import Store
from agentstate.store.upgrade import upgrade
from tests.support import OUTER_ENVIRONMENT

_NOTE_MODULES = "import sys\nbare = set(sys.modules)\n"
_REPORT_MODULES = """import posix
def leave(status, real=posix._exit):
    posix.write(2, " ".join(sys.modules.keys() - bare).encode()), real(status)
posix._exit = leave
"""


@cache
def _new_database():
    with tempfile.TemporaryDirectory() as directory:
        upgrade(path := os.path.join(directory, "state.db"))
        return Path(path).read_bytes()


def full_pipe():
    """Both ends of a pipe with no room in it. A hook given this as stdout stops at its print."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"x")
    os.set_blocking(writer, True)
    return reader, writer


@dataclass
class Answer:
    """What a hook did."""

    returncode: int
    stdout: bytes
    stderr: bytes = b""

    @property
    def output(self):
        return json.loads(self.stdout or "{}")

    @property
    def specific(self):
        return self.output.get("hookSpecificOutput", {})

    @property
    def context(self):
        return self.specific.get("additionalContext", "")

    @property
    def verdict(self):
        return self.specific.get("permissionDecision")

    @property
    def reason(self):
        return self.specific.get("permissionDecisionReason", "")


class Sandbox:
    def __init__(self, root):
        self.root = Path(root).resolve()
        self.home = self.root / "home"
        self.config = self.home / ".claude"
        self.state_home = self.home / ".agentstate"
        self.database = self.state_home / "state.db"
        self.project = self.home / "project"
        for directory in (self.config, self.project, self.root / "tmp"):
            directory.mkdir(parents=True, exist_ok=True)
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "CLAUDE_CONFIG_DIR": str(self.config),
            "AGENTSTATE_HOME": str(self.state_home),
            "AGENTSTATE_SYSTEM_ROOT": str(self.root / "system"),
            "TMPDIR": str(self.root / "tmp"),
            "LANG": "C.UTF-8",
        }
        if measuring := OUTER_ENVIRONMENT.get("COVERAGE_PROCESS_CONFIG"):
            self.env["COVERAGE_PROCESS_CONFIG"] = measuring

    @cached_property
    def state(self):
        self.ready_database()
        return State(self.state_home)

    @property
    def settings(self):
        return Settings(None, self.env, str(self.project))

    def store(self):
        """A connection of its own, to use in a `with`."""
        self.ready_database()
        return Store(str(self.state_home))

    def ready_database(self):
        """Spare a test the migrations. `cli`, `hook` and `race` still meet a home with no file."""
        if not os.path.lexists(self.database):
            make_directory(str(self.state_home))
            copy = self.write(self.root / f"{uuid.uuid4()}.db", _new_database())
            with suppress(FileExistsError):  # A process of the test's may have made one meanwhile.
                os.link(copy, self.database)
            copy.unlink()

    def close(self):
        if "state" in vars(self):
            vars(self).pop("state").close()

    def write(self, path, content):
        """Make a file; a relative path is in the project. A dict or a list is written as JSON."""
        path = self.project / path
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, (dict, list)) else content
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def cli(self, *arguments, stdin=b"", env=None, cwd=None, check=True):
        done = subprocess.run(
            [sys.executable, "-m", "agentstate", *map(str, arguments)],
            input=stdin,
            env={**self.env, **(env or {})},
            cwd=cwd or self.project,
            capture_output=True,
            timeout=120,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert not (check and done.returncode), done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def sql(self, query, *parameters):
        with closing(sqlite3.connect(self.database, timeout=30, isolation_level=None)) as database:
            database.execute("PRAGMA wal_autocheckpoint = 0")
            return database.execute(query, parameters).fetchall()

    def errors(self):
        """What hooks have logged."""
        path = self.state_home / "errors.log"
        return path.read_text().splitlines() if path.exists() else []

    def spawn_hook(self, *, env=None, client="claude", stdout=subprocess.PIPE):
        """The installed command, waiting on its stdin."""
        return subprocess.Popen(
            launcher.argv(client),
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=subprocess.PIPE,
            env={**self.env, **(env or {})},
            cwd=self.project,
        )

    def hook(self, payload, *, env=None, client="claude"):
        """Run the hook as a real process."""
        process = self.spawn_hook(env=env, client=client)
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        stdout, stderr = process.communicate(data, timeout=120)
        return Answer(process.returncode, stdout, stderr)

    def modules_loaded(self, payload, env=None, *, reader=None):
        """What a real hook imports to answer a payload, beyond a bare interpreter's modules."""
        command, call = list(launcher.argv("claude")), f"{launcher.MARKER}.main()"
        place = command.index("-c") + 1
        command[place] = _NOTE_MODULES + command[place].replace(call, _REPORT_MODULES + call)
        data, env = json.dumps(payload).encode(), {**self.env, **(env or {})}
        done = subprocess.run(command, input=data, env=env, capture_output=True, cwd=self.project)
        if reader:
            reader.accept(Answer(done.returncode, done.stdout, b""))
        return set(done.stderr.decode().split())

    def feed(self, process, payload):
        """Give a spawned hook its input, and do not wait for it."""
        process.stdin.write(json.dumps(payload).encode())
        process.stdin.close()
        process.stdin = None

    def race(self, payloads, *, env=None):
        """Start a hook for each payload, and only then give them their input."""
        processes = [self.spawn_hook(env=env) for _ in payloads]
        for process, payload in zip(processes, payloads, strict=True):
            self.feed(process, payload)
        outputs = [process.communicate(timeout=120) for process in processes]
        return [Answer(p.returncode, *output) for p, output in zip(processes, outputs, strict=True)]

    def inline_hook(self, payload, *, env=None, client="claude", printed=True):
        """Run the hook in this process, where time can be frozen."""
        environ, cwd = {**self.env, **(env or {})}, str(self.project)
        with closing(handle(Invocation(payload, environ, cwd, client, os.getppid()))) as response:
            if printed:
                response.finish()
        return Answer(2 if response.wake else 0, response.text.encode(), response.wake.encode())

    def pipeline(self, payload, env=None):
        """What the handlers were given for one of Claude Code's payloads."""
        self.ready_database()
        environ = {**self.env, **(env or {})}
        with closing(handle(Invocation(payload, environ, str(self.project)))) as response:
            return response.hook

    def session(self, session_id=None, *, start=True, inline=False, cwd=None, env=None, **fields):
        """A main agent that, unless `start` is false, has had its SessionStart."""
        session_id = session_id or str(uuid.uuid4())
        base = {
            "session_id": session_id,
            "cwd": str(cwd or self.project),
            "transcript_path": str(self.config / "projects" / "p" / f"{session_id}.jsonl"),
            **fields,
        }
        agent = FakeAgent(self, base, env or {}, inline)
        if start:
            self.ready_database()
            agent.start()
        return agent

    def team(self, name, lead_session_id, members, *, lead_pid=None):
        """Write a team's file. `members` maps each name to any more fields."""
        listed = [{"name": "team-lead"}, *({"name": n, **more} for n, more in members.items())]
        config = {
            "name": name,
            "leadAgentId": f"team-lead@{name}",
            "leadSessionId": lead_session_id,
            "leadProcess": {"pid": lead_pid},
            "members": listed,
        }
        return self.write(self.config / "teams" / name / "config.json", config)


class FakeAgent:
    """Sends one agent's events, and logs accepted context in its transcript as the client does."""

    def __init__(self, box, base, env, inline):
        self.box, self.base, self.env, self.inline = box, base, env, inline
        self.session_id, self.agent_id = base["session_id"], base.get("agent_id")
        self.key = self.agent_id or self.session_id
        self.transcript = Path(base["transcript_path"])
        if self.agent_id:
            folder = self.transcript.with_suffix("") / "subagents"
            self.transcript = folder / f"agent-{self.agent_id}.jsonl"
        self.read = []

    @property
    def everything(self):
        return "\n".join(self.read)

    def payload(self, name, **fields):
        return {**self.base, "hook_event_name": name, **fields}

    def event(self, name, /, *, accepted=True, **fields):
        run = self.box.inline_hook if self.inline else self.box.hook
        answer = run(self.payload(name, **fields), env=self.env)
        if accepted:
            self.accept(answer)
        return answer

    def accept(self, answer):
        """Put what a hook injected in the transcript, as the client does."""
        if answer.context:
            self.read.append(answer.context)
            attachment = {"type": "hook_additional_context", "content": [answer.context]}
            self.log("attachment", attachment=attachment)

    def log(self, kind, *, at=None, **fields):
        stamp = datetime.fromtimestamp(at or time.time() + 0.001, UTC)
        line = {"type": kind, "timestamp": f"{stamp:%Y-%m-%dT%H:%M:%S.%f}Z", **fields}
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        with self.transcript.open("a") as file:
            file.write(json.dumps(line) + "\n")

    def start(self, source="startup", **options):
        if self.agent_id and source == "startup":
            return self.event("SubagentStart", **options).context
        return self.event("SessionStart", source=source, **options).context

    def prompt(self, **options):
        return self.event("UserPromptSubmit", prompt="go", **options).context

    def batch(self, **options):
        return self.event("PostToolBatch", tool_calls=[], **options).context

    def stop(self, **fields):
        return self.event("SubagentStop" if self.agent_id else "Stop", **fields)

    def end(self, reason="other"):
        return self.event("SessionEnd", reason=reason)

    def tool(self, name, /, **tool_input):
        call_id = f"toolu_{uuid.uuid4().hex}"
        return self.event("PreToolUse", tool_name=name, tool_input=tool_input, tool_use_id=call_id)

    def run(self, *arguments, **options):
        """Run an agentstate command as the Bash tool would: announced by PreToolUse."""
        self.tool("Bash", command=" ".join(("agentstate", *arguments)))
        env = {**self.env, "CLAUDE_CODE_SESSION_ID": self.session_id}
        return self.box.cli(*arguments, env=env, **options)

    def subagent(self, agent_type="Explore", agent_id=None, *, start=True):
        agent_id = agent_id or f"a{uuid.uuid4().hex[:16]}"
        base = {**self.base, "agent_id": agent_id, "agent_type": agent_type}
        agent = FakeAgent(self.box, base, self.env, self.inline)
        if start:
            agent.start()
        return agent

    def teammate(self, name, **options):
        """An in-process teammate."""
        return self.subagent(name, f"a{name}-{uuid.uuid4().hex[:16]}", **options)
