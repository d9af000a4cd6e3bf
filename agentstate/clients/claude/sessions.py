"""Where a Claude Code session runs, and where it keeps its files."""

from __future__ import annotations

import os
import time

from agentstate.base import processes
from agentstate.base.files import expand_user, read_text
from agentstate.base.hints import TYPE_CHECKING, Mapping
from agentstate.base.startup import load_json
from agentstate.clients import fields
from agentstate.clients.claude import status
from agentstate.events import Agent, Event, Origin, Roster, Team

if TYPE_CHECKING:
    from agentstate.clients.claude.agents import AgentRecords


WORKER_VARIABLE = "AGENTSTATE_WORKER"
"""In the "env" of settings that go with the mod, it has one of the next three values."""
ALONE = "1"
"""The mod serves each call, and there are no script hooks for that."""
JOINING = "joining"
"""The script hooks stay until every running session has loaded the mod."""
BESIDE = "beside"
"""The script hooks stay, because some session started and could not load the mod."""
RELOAD_SECONDS = 3.0
"""How long a running client is given to reread its settings, which takes it a little over one."""
FAILURE = "Exit code "
"""How the result of a command that ran and failed starts."""
_NEW_TURN_SECONDS = 2.0


def config_directory(environ: Mapping[str, str]) -> str:
    return expand_user(environ.get("CLAUDE_CONFIG_DIR", "").strip() or "~/.claude", environ)


def is_safe(name: str) -> bool:
    """Whether a name from outside may become part of a path."""
    return (
        name not in ("", ".", "..")
        and not any(char in "/\\\x7f" or char < " " for char in name)
        and not os.path.splitdrive(name)[0]
    )


def subagent_file(event: Event, agent_id: str, suffix: str) -> str | None:
    if not event.transcript_path or not is_safe(agent_id):
        return None
    session = event.transcript_path.removesuffix(".jsonl")
    return find_subagent_file(os.path.join(session, "subagents", f"agent-{agent_id}{suffix}"))


def find_subagent_file(path: str) -> str:
    """A workflow's agents keep their files in a folder for each run, which no payload names."""
    if os.path.exists(path):
        return path
    folder, name = os.path.split(path)
    try:
        runs = os.listdir(workflows := os.path.join(folder, "workflows"))
    except OSError:
        return path
    candidates = (os.path.join(workflows, run, name) for run in runs)
    return next(filter(os.path.exists, candidates), path)


def _as_pid(text: str) -> int | None:
    return int(text) or None if text.isascii() and text.isdigit() and len(text) < 10 else None


class ClaudeRoster(Roster):
    shows_prompts = True

    def __init__(self, environ: Mapping[str, str]) -> None:
        pid = _as_pid(environ.get("CLAUDE_PID", "").strip())
        session_id = fields.word(environ, "CLAUDE_CODE_SESSION_ID")
        directory = fields.word(environ, "CLAUDE_PROJECT_DIR")
        super().__init__(environ, session_id, pid, directory)
        entry_point = environ.get("CLAUDE_CODE_ENTRYPOINT")
        self.is_headless = (entry_point or "").strip().startswith("sdk")
        self.can_be_woken = entry_point is not None and not self.is_headless
        self.environment_file = environ.get("CLAUDE_ENV_FILE")

    def shim_serves(self, event: str) -> bool:
        return event in self._events_of_mod()

    def lacks_shim(self) -> bool:
        if self.environ.get(WORKER_VARIABLE) != ALONE or not self.pid or self._events_of_mod():
            return False
        path = f"{config_directory(self.environ)}/settings.json"
        try:  # A running client keeps a variable that its settings have since lost.
            variables = fields.mapping(load_json(read_text(path)), "env")
            is_alone = variables.get(WORKER_VARIABLE) == ALONE
            return is_alone or abs(time.time() - os.stat(path).st_mtime) < RELOAD_SECONDS
        except (OSError, ValueError, AttributeError):
            return False

    def shim_is_joining(self) -> bool:
        return self.environ.get(WORKER_VARIABLE) == JOINING and bool(self._events_of_mod())

    def _events_of_mod(self) -> list[str]:
        """The mod's mark is inherited by other clients, and stays when the mod is unloaded."""
        match self.environ.get("AGENTSTATE_MOD", "").split(" "):
            case [client, worker, *names] if client == str(self.pid):
                return names if (pid := _as_pid(worker)) and processes.exists(pid) else []
        return []

    def session_file(self, event: Event) -> str | None:
        return f"{config_directory(self.environ)}/sessions/{self.pid}.json" if self.pid else None

    def follows_escape(self, event: Event, now: float) -> bool | None:
        hint = status.read(self.session_file(event), event.session_id)
        if hint.status == "idle" or (event.prompt and now - hint.since < _NEW_TURN_SECONDS):
            return True
        return False if hint.status else None

    def lets_hook_wait(self, event: Event) -> bool:
        """The client withholds the prompt of a subagent or a teammate until its hooks end."""
        return self.can_be_woken and bool(event.caller and event.caller.acts_as_main)

    def was_refused(self, event: Event, call_id: str) -> bool:
        return self._records().was_refused(event, call_id)

    def is_in_workflow(self, event: Event, agent: Agent) -> bool:
        """A stop lists a running workflow, but not its agents, which may be of any type."""
        tasks = fields.objects(event.payload, "background_tasks")
        if all(task.get("type") != "workflow" for task in tasks):
            return False
        if agent.agent_type == "workflow-subagent":
            return True
        meta = subagent_file(event, agent.key, ".meta.json") or ""
        is_ordinary = os.path.basename(os.path.dirname(meta)) == "subagents"
        return not (is_ordinary and os.path.exists(meta))  # With no file yet, it may be either.

    def team(self, name: str) -> Team | None:
        return self._records().team(name)

    def origin(self, event: Event) -> Origin | None:
        return self._records().origin(event)

    def _records(self) -> AgentRecords:
        from agentstate.clients.claude.agents import AgentRecords

        return AgentRecords(self.environ, self.pid)
