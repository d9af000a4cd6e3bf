"""Running the installed command for every event, against a copy of the real state."""

import json
import os
import shutil
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from tempfile import TemporaryDirectory
from typing import Any

from agentstate import clients, events
from agentstate.api.state import State
from agentstate.base import log
from agentstate.base.errors import InputError, StoreError
from agentstate.base.files import shipped
from agentstate.base.record import Record, freeze
from agentstate.base.text import Budget, one_line, size
from agentstate.brain import manifesto
from agentstate.clients import setup
from agentstate.doctor import installation
from agentstate.doctor.context import DoctorContext, Problem, Skipped, read_only
from agentstate.extensions import declared, process, trust
from agentstate.extensions.declared import PROBING
from agentstate.extensions.result import Broken
from agentstate.git.checkout import project_of
from agentstate.hook.budgets import budget_of
from agentstate.install import launcher
from agentstate.settings import INHERITED, Settings

SLOW = 2.0
"""Seconds, beyond the timeouts of the user's commands that take part."""
_TRIES = 3
_PATIENCE = 30.0
_COPIED = ("config.toml", "tiers.toml", ".env", trust.FILE_NAME, launcher.SCRIPT_NAME)
_SOURCES = ("AGENTSTATE_BRAIN_ENABLED", "AGENTSTATE_AMYGDALA_ENABLED")
_TEST_MESSAGE = "A test from `agentstate doctor`, so that there is something to deliver."
_REMEDY = "Run `agentstate install`. If that does not fix it, report it as a bug."


class Probe(Record):
    client: str
    event: str
    status: int | None
    """None if it did not start or did not end."""
    bytes: int
    """The size of the text that the model would get."""
    budget: int
    milliseconds: int
    problems: list[str]


def check(results: list[Probe], context: DoctorContext) -> Iterator[Problem]:
    installations = installation.find(context)
    if not installations:
        raise Skipped("the hooks are not installed")
    with TemporaryDirectory(prefix="agentstate-") as scratch:
        copy = DoctorContext(_copy_home(context, scratch), context.cwd)
        for each in installations:
            if not each.is_safe_to_run:
                problem = f"{each.label} has a command that `install` did not write"
                remedy = f"Run {each.place.command('install')}."
                yield Problem(f"{problem}, so it was not run", remedy)
                continue
            probes = [_probe(copy, each.place.client, *item) for item in each.hooks]
            results += probes
            for problem in dict.fromkeys(text for probe in probes for text in probe.problems):
                where = ", ".join(probe.event for probe in probes if problem in probe.problems)
                yield Problem(f"The {each.place.client} hook for {where} {problem}", _REMEDY)
        for error in dict.fromkeys(line["error"] for line in log.recent(scratch, 0)):
            problem = f"A hook logged an error: {error.replace(scratch, context.settings.home)}"
            yield Problem(problem, "Fix the cause, and try again.")


def _copy_home(context: DoctorContext, scratch: str) -> Settings:
    """A home with the same state and rules, broadcasts on, and no source to fetch."""
    real = context.settings
    for name in _COPIED:
        with suppress(OSError):
            shutil.copyfile(real.path(name), os.path.join(scratch, name))
    of_a_session = clients.session_variables().union(
        *(clients.load(name).PROCESS_VARIABLES for name in clients.NAMES)
    )
    environ = {name: text for name, text in real.environ.items() if name not in of_a_session}
    environ |= {
        "AGENTSTATE_HOME": scratch,
        "AGENTSTATE_DISABLE": "false",
        "CLAUDE_PROJECT_DIR": context.cwd,
        "CLAUDE_PLUGIN_ROOT": os.path.dirname(shipped("hooks")),
        PROBING: "1",
    }
    forced = {"AGENTSTATE_BROADCAST_ENABLED": "true", **dict.fromkeys(_SOURCES, "false")}
    with suppress(InputError):
        forced["AGENTSTATE_MANIFESTO_PATH"] = manifesto.path_of(real) or ""
    environ |= forced | {INHERITED[name]: text for name, text in forced.items()}
    with open(os.path.join(scratch, ".env"), "a", encoding="utf-8") as file:
        # The test broadcast is published in this process's environment, so the file says it too.
        file.writelines(f"\n{name}=false" for name in _SOURCES)
    copy = Settings(scratch, environ, context.cwd)
    try:
        if context.has_database:
            target = sqlite3.connect(DoctorContext(copy, context.cwd).database)
            with read_only(context.database) as source, closing(target):
                # A read gives up on a locked file, where `backup` would wait for ever.
                source.execute("SELECT 1 FROM sqlite_master")
                source.backup(target)
        with State(scratch) as state:
            state.publish(_TEST_MESSAGE, to="all", now=False, local=True)
    except (sqlite3.Error, StoreError):
        raise Skipped("the database cannot be read") from None
    return copy


def _probe(copy: DoctorContext, client_name: str, name: str, hook: dict[str, Any]) -> Probe:
    """A slow run is repeated, since the first fills caches and the machine may be busy."""
    client, settings = clients.load(client_name), copy.settings
    event = client.parse(freeze(_payload(copy, name)), settings.environ, copy.cwd)
    ours = event.name if event else name
    ours = client.MID_TURN if launcher.role_of(hook) == setup.BATCH else ours
    budget = budget_of(ours, settings, client)
    allowed = SLOW + _time_of_commands(copy, ours)
    argv = launcher.command_of(hook)
    for _ in range(_TRIES):
        payload, started = json.dumps(_payload(copy, name)).encode(), time.monotonic()
        try:
            done = process.run(argv, payload, copy.cwd, settings.environ, allowed + _PATIENCE)
        except Broken as error:
            return Probe(client_name, name, None, 0, budget.bytes, 0, [str(error)])
        if (seconds := time.monotonic() - started) <= allowed:
            break
    is_flat = setup.load(client_name).has_flat_reply
    text, problems = _read_reply(done.stdout, name, budget, client.CAP, is_flat=is_flat)
    if done.status:
        problems.insert(0, f"exited {done.status} {one_line(done.stderr, 200)}".strip())
    if not (text or problems) and ours in (events.SESSION_START, events.PROMPT):
        problems.append("delivered nothing, though a broadcast was waiting")
    if seconds > allowed:
        problems.append(f"took more than {allowed:g} s")
    milliseconds = round(seconds * 1000)
    return Probe(client_name, name, done.status, size(text), budget.bytes, milliseconds, problems)


def _time_of_commands(copy: DoctorContext, event: str) -> float:
    in_force = declared.in_force(copy.settings, project_of(copy.cwd))
    handlers = (handler for plan in in_force for handler in plan.handlers(event))
    return sum(handler.timeout for handler in handlers if not handler.side_effects)


def _payload(copy: DoctorContext, name: str) -> dict[str, Any]:
    """An event from a session that is new, so that everything live is due to it."""
    session = str(uuid.uuid4())
    payload: dict[str, Any] = {
        "hook_event_name": name,
        "session_id": session,
        "transcript_path": copy.settings.path(f"{session}.jsonl"),
        "cwd": copy.cwd,
    }
    if name == events.SESSION_START:
        payload["source"] = "startup"
    elif name.startswith("Subagent"):
        payload |= {"agent_id": f"a{uuid.uuid4().hex[:16]}", "agent_type": "general-purpose"}
    elif ("Tool" in name and name != events.TOOL_BATCH) or name == "PermissionRequest":
        payload |= {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": session}
    return payload


def _read_reply(
    stdout: str, event: str, budget: Budget, cap: Budget, *, is_flat: bool
) -> tuple[str, list[str]]:
    """The text that the model would get, and what is wrong with the reply."""
    text = stdout.strip().rpartition("\n")[2] if is_flat else stdout.strip()
    try:
        reply = json.loads(text or "{}")
    except (ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict):
        return "", [f"printed something that is not one JSON object: {one_line(stdout, 80)}"]
    if is_flat:
        reply = {"hookSpecificOutput": {**reply, "hookEventName": event}}
    details = reply.get("hookSpecificOutput", {})
    context = details.get("additionalContext", "") if isinstance(details, dict) else None
    if not isinstance(context, str) or "additionalContext" in reply:
        return "", ["gave its context in a form that the client drops"]
    problems = []
    if details and details.get("hookEventName") != event:
        problems.append("named another event in its reply, which the client then drops")
    if details.get("permissionDecision") not in (None, "ask", "deny"):
        problems.append(f"gave the verdict {details['permissionDecision']!r}, not ask or deny")
    if not cap.fits(context):
        problems.append(f"injected {len(context):,} characters, past the client's cap")
    elif not budget.fits(context):
        problems.append(f"injected {size(context):,} bytes, past the budget of {budget.bytes:,}")
    return context, problems
