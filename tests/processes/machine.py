"""Real processes under scripted clients. All of them end by themselves, so none is signalled."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

from tests.changes.scene import Repository
from tests.support import missing, wait_for

_CLIENT = """
import json, subprocess, sys
for line in sys.stdin:
    request = json.loads(line)
    waits = request.pop("waits")
    with open(request.pop("output"), "w") as output:
        child = subprocess.Popen(**request, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    print(child.wait() if waits else child.pid, flush=True)
"""
_SERVER = """#!{python} -IS
import os, socket, sys
lifeline = open({lifeline!r})
port = int(sys.argv[2]) if sys.argv[2:] and sys.argv[2].isdigit() else 0
server = socket.create_server(("127.0.0.1", port))
with open({reports!r} + "/." + sys.argv[1], "w") as report:
    print(os.getpid(), server.getsockname()[1], file=report)
os.rename(report.name, {reports!r} + "/" + sys.argv[1])
lifeline.read()
"""
_CALL_VARIABLES = {
    "claude": {"CLAUDE_CODE_SESSION_ID": "{id}", "CLAUDE_PID": "{pid}"},
    "codex": {"CODEX_SESSION_ID": "{id}"},
    "gemini": {"GEMINI_CLI": "1", "GEMINI_CLI_IN_SHELL": "1"},
    "copilot": {"COPILOT_AGENT_SESSION_ID": "{id}", "COPILOT_CLI": "1"},
    "opencode": {"OPENCODE_SESSION_ID": "{id}", "OPENCODE_PID": "{pid}"},
}


class Machine:
    """`program` is a server with a name that nothing else on the machine has."""

    def __init__(self, box):
        self.box, self.repository = box, Repository(box, files=())
        self._reports, self._lifeline = box.root / "reports", box.root / "lifeline"
        self._reports.mkdir()
        os.mkfifo(self._lifeline)
        self._holder = os.open(self._lifeline, os.O_RDWR)
        self._children = []
        self.program = f"srv{uuid.uuid4().hex[:8]}"
        self.pause = f"cat {self._lifeline}"
        """A command that lasts until the test ends."""
        places = {"lifeline": str(self._lifeline), "reports": str(self._reports)}
        script = _SERVER.format(python=sys.executable, **places)
        box.write(box.root / "bin" / self.program, script).chmod(0o755)
        box.env["PATH"] = f"{box.root / 'bin'}:{box.env['PATH']}"

    def close(self):
        self._lifeline.unlink()
        os.close(self._holder)
        for child in self._children:
            child.communicate(timeout=60)

    def start(self, argv, **options):
        """Start a process as the person."""
        options = {"env": self.box.env, "cwd": self.box.project, **options}
        self._children.append(subprocess.Popen(argv, start_new_session=True, **options))
        return self._children[-1]

    def persons_server(self, name, **options):
        self.start([self.program, name], **options)
        return self.server(name)

    def server(self, name):
        """The pid and port of the server that was given this name, once it listens."""
        wait_for((self._reports / name).exists, f"server {name}")
        return tuple(map(int, (self._reports / name).read_text().split()))

    def tmux(self):
        """The start of a tmux command for a server of this test's own."""
        if not shutil.which("tmux"):
            missing("tmux is not installed")
        return f"tmux -f /dev/null -S {self.box.root}/tmux"

    def agent(self, name, client="claude"):
        """A session in a new worktree, which gives it its handle."""
        worktree = self.box.home / name
        self.repository.sh(f"git worktree add -q {worktree}")
        return Agent(self, worktree, client)


class Agent:
    """Its events are Claude Code's. For another client, only its variables and its record are."""

    def __init__(self, machine, worktree, client):
        self.machine, self.box, self.cwd, self.client = machine, machine.box, worktree, client
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = machine.start([sys.executable, "-ISc", _CLIENT], **pipes)
        self.env_file = self.box.root / f"env-{self.process.pid}"
        self.env_file.touch()
        self.begin("startup")

    def begin(self, source):
        env = {"CLAUDE_PID": str(self.process.pid), "CLAUDE_ENV_FILE": str(self.env_file)}
        self.hooks = self.box.session(start=False, inline=True, cwd=self.cwd, env=env)
        self.box.ready_database()
        self.hooks.start(source)
        change = "UPDATE conversations SET client = ?, session_file = NULL WHERE key = ?"
        self.box.sql(change, self.client, self.key)

    @property
    def key(self):
        return self.hooks.key

    @property
    def variables(self):
        facts = {"id": self.key, "pid": self.process.pid}
        return {name: value.format(**facts) for name, value in _CALL_VARIABLES[self.client].items()}

    def clear(self):
        self.hooks.end("clear")
        self.begin("clear")

    def leave(self):
        self.hooks.end()

    def judge(self, command, who=None):
        """The guards' answer to a command, which is not run."""
        answer = (who or self.hooks).tool("Bash", command=command)
        (who or self.hooks).batch()
        return answer

    def run(self, command, who=None, prefix=()):
        """Make a whole call. Returns its output, and keeps its status and what was then said."""
        hooks, call = who or self.hooks, self._call(command)
        answer = hooks.event("PreToolUse", **call)
        assert answer.verdict != "deny", answer.reason
        self.status = self._spawn(self._shell(command, prefix), hooks.base["cwd"], waits=True)
        output = self._output.read_text()
        response = f"Exit code {self.status}\n{output}" if self.status else output
        self.told = hooks.event(
            "PostToolBatch", tool_calls=[{**call, "tool_response": response}]
        ).context
        return output

    def begin_call(self, command):
        """Start a call and leave it running. Returns its shell's pid."""
        self.hooks.event("PreToolUse", **self._call(command))
        return self._spawn(self._shell(command), self.cwd)

    def serve(self, name, template="nohup {} >/dev/null 2>&1 &", who=None):
        self.run(template.format(f"{self.machine.program} {name}"), who)
        return self.machine.server(name)

    def helper(self, name, *, leads=False, **variables):
        """Start a server as the client starts an MCP server or, with `leads`, a hook."""
        argv, env = [self.machine.program, name], {**self.box.env, **variables}
        self._spawn(argv, self.cwd, env=env, start_new_session=leads)
        return self.machine.server(name)

    def _shell(self, command, prefix=()):
        return [*prefix, "bash", "-c", f"{self.env_file.read_text()}{command}"]

    def _call(self, command):
        call_id = f"toolu_{uuid.uuid4().hex}"
        return {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": call_id}

    def _spawn(self, args, cwd, waits=False, **options):
        self._output = Path(self.box.root, f"output-{uuid.uuid4().hex}")
        request = {"env": {**self.box.env, **self.variables}, "start_new_session": True, **options}
        request.update(args=args, cwd=str(cwd), waits=waits, output=str(self._output))
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())
