"""What `wide` times. Each group yields a case's name and its seconds of CPU, git's included."""

import os
import resource
import subprocess
import sys
import uuid
from contextlib import closing
from functools import partial

import psutil

from agentstate import State
from agentstate.cli import cli
from tests.bench.commands import AGENTSTATE, BARE, HANDSHAKE, cost
from tests.bench.scenarios import settle
from tests.calls.test_answers import Open
from tests.support.terminal import Terminal

READERS = (
    *("--help", "agents", "inbox", "log", "status", "status --line", "list", "receipts"),
    *("changes", "changes .", "branches", "branches --order", "overlaps", "diff @editor"),
    *("diff @formatter", "history notes0.md", "rescue", "processes", "rules", "check make"),
    *("jump @editor", "preview --agent @editor", "brain status", "channel list", "team list"),
    *("trust --list", "doctor"),
)
NOT_TIMED = {"demo", "relay", "forget"}
"""The first has a home of its own, and the others are about other machines: see `relay.py`."""


def cpu(action, *arguments, **options):
    def used():
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    before = used()
    action(*arguments, **options)
    return used() - before


def command(fleet, name, *more, agent=None):
    """Only the words of `name` are shown. Some fail, for want of a client, a pane or a reply."""
    env = {"CLAUDE_CODE_SESSION_ID": agent.fake.session_id} if agent else {}
    options = {
        "env": env,
        "cwd": os.getcwd(),
        "check": not name.startswith(("doctor", "jump", "ask")),
    }
    return f"`{name}`", cpu(fleet.box.cli, *name.split(), *more, **options)


def yardsticks(fleet):
    """`changes` is held against `git status`, so it takes turns with that here too."""
    yield "A bare Python start", cpu(subprocess.run, BARE)
    status = ["git", "--no-optional-locks", "status", "--porcelain", "-uall"]
    yield "`git status`", cpu(subprocess.run, status, capture_output=True, check=True)
    yield command(fleet, "changes")
    with State() as state:
        yield "`State.changes`", cpu(state.changes)


def commands(fleet):
    timed = {"watch", "mcp"}
    for group in (_readers, _messages, _answers, _work, _upkeep):
        for name, seconds in group(fleet):
            timed.add(name.strip("`").split()[0])
            yield name, seconds
    assert not (missed := set(cli.list_commands(None)) - timed - NOT_TIMED), missed


def _readers(fleet):
    return (command(fleet, name) for name in READERS)


def _messages(fleet):
    run, state, editor = partial(command, fleet), fleet.box.state, fleet.agents[1]
    yield run("broadcast", f"News {uuid.uuid4()}")
    yield run("tell @editor", f"Step {uuid.uuid4()}")
    yield run("ask", "--wait", "0.1", f"Is {uuid.uuid4()} done?")
    question = state.ask(f"Is {uuid.uuid4()} done?")
    editor.fake.prompt()
    yield run("show", question.id, agent=editor)
    yield run("reply", question.id, "It is", agent=editor)
    state.publish(f"Warning {uuid.uuid4()}", severity="warning")
    yield run("ack", editor.fake.batch().split()[-1], agent=editor)
    yield run("retract", question.id)
    yield run("name editor", agent=editor)


def _answers(fleet):
    agent = fleet.agents[2]
    prompt = Open(agent.terminal, agent.fake, "Bash", {"command": "make"}).listening()
    yield command(fleet, "answer")
    yield command(fleet, "answer @agent2 --yes")
    assert prompt.decision()["behavior"] == "allow"
    agent.terminal.shows("busy")
    agent.fake.stop(last_assistant_message="Done.\n\nShall I commit?")
    yield command(fleet, "dismiss @agent2")
    agent.fake.prompt()


def _work(fleet):
    run, editor = partial(command, fleet), fleet.agents[1]
    for handle in ("editor", "formatter"):
        yield run(f"undo @{handle}", "-y")
        loss = fleet.box.state.rescue_copies()[0].id
        yield f"`rescue` of what @{handle} lost by that", run("rescue", loss)[1]
    editor.only_write("secret.txt", uuid.uuid4().hex)
    yield run("shred", editor.top / "secret.txt")
    editor.call("Bash", {"command": "make clean"}, (editor.top / "secret.txt").unlink)
    yield run("claim", "docs/**", agent=editor)
    yield run("lock", "database", "--", "true")
    assert editor.fake.tool("Bash", command=f"terraform apply {uuid.uuid4()}").verdict == "deny"
    yield run("allow --last")


def _upkeep(fleet):
    run, file = partial(command, fleet), fleet.box.root / f"{uuid.uuid4()}.json"
    yield run("export", file)
    yield run("import --dry-run", file)
    yield run("uninstall")
    yield run("install --guards")


def methods(fleet):
    calls = {
        "agents": (),
        "snapshot": (),
        "status": (),
        "details": ("@editor",),
        "log": (),
        "publish": (f"News {uuid.uuid4()}",),
        "tell": ("@editor", f"Step {uuid.uuid4()}"),
        "prompts": (),
        "changes": (),
        "diff": ("@formatter",),
        "plan_undo": ("@formatter",),
        "history": ("notes0.md",),
        "rescue_copies": (),
        "branches": (),
        "overlaps": (),
        "processes": (),
    }
    with State() as state:
        for name, arguments in calls.items():
            yield f"`State.{name}`", cpu(getattr(state, name), *arguments)


def events(fleet):
    """Script hooks, and then the same calls in this process, where the looks that follow count."""
    box, formatter = fleet.box, fleet.agents[0]
    agent = formatter.fake

    def hook(name, sender=agent, note="", **fields):
        seconds = cpu(box.hook, sender.payload(name, **fields), env=sender.env)
        settle(box)
        return f"{name}{note}", seconds

    newcomer, helper = box.session(start=False, cwd=formatter.top), agent.subagent(start=False)
    yield hook("SessionStart", newcomer, source="startup")
    yield hook("SessionEnd", newcomer, reason="other")
    agent.prompt(), agent.batch()
    yield hook("UserPromptSubmit", prompt="go")
    yield hook("SubagentStart", helper)
    yield hook("SubagentStop", helper)
    notes = formatter.top / "notes0.md"
    for kind, tool, tool_input, is_writing in (
        ("Read", "Read", {"file_path": str(notes)}, False),
        ("Edit", "Edit", {"file_path": str(notes)}, True),
        ("a script", "Bash", {"command": "make notes"}, True),
        ("`git commit -a`, not run", "Bash", {"command": "git commit -am x"}, False),
    ):
        act = partial(_rewrite, notes) if is_writing else lambda: None
        call = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": uuid.uuid4().hex}
        yield hook("PreToolUse", note=f": {kind}", **call)
        act()
        yield hook("PostToolBatch", note=f": {kind}", tool_calls=[call])
        if is_writing:
            seconds = cpu(formatter.call, tool, tool_input, act)
            yield f"Both events and the look that follows: {kind}", seconds
    yield hook("PermissionRequest", tool_name="Read", tool_input={"file_path": "/etc/hosts"})
    yield hook("Notification", notification_type="idle_prompt", message="Waiting")
    yield hook("PreCompact", trigger="auto")
    yield hook("Stop", last_assistant_message="Done.")
    agent.prompt()


def _rewrite(path):
    path.write_text(f"{uuid.uuid4()}\n")


def servers(fleet):
    box = fleet.box
    listing = {"id": 3, "method": "tools/call", "params": {"name": "who", "arguments": {}}}
    seconds, _ = cost([AGENTSTATE, "mcp"], box, box.env, (*HANDSHAKE, listing))
    yield "The MCP server, until it has listed the agents", seconds
    with closing(Terminal(box.root / uuid.uuid4().hex[:8], box.env, os.getcwd())) as terminal:
        terminal.start([sys.executable, "-m", "agentstate", "watch"], 160, 50)
        terminal.wait(f"Agents ({len(fleet.agents)})")
        pane = psutil.Process(int(terminal._tmux("list-panes", "-F", "#{pane_pid}")))
        seconds = sum(sum(each.cpu_times()[:4]) for each in (pane, *pane.children()))
    yield "`watch`, until it shows the agents", seconds


GROUPS = {group.__name__: group for group in (yardsticks, commands, methods, events, servers)}
