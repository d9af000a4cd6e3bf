"""What the model receives from the real OpenCode. It starts slowly, so each run shows much."""

import signal
import sys

import psutil
import pytest

from tests.changes.scene import Repository
from tests.e2e.acts import receipts, then
from tests.e2e.model import api_error, tool, usage
from tests.e2e.others import ASK_FIRST, EXTENSIONS, WHO_AM_I, OpenCode
from tests.support import wait_for

MCP_SERVER = """
import json, sys
NAMES = ("write_file", "dump", "drop")
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in NAMES]
for request in map(json.loads, sys.stdin):
    result = {
        "protocolVersion": "2025-03-26",
        "serverInfo": {"name": "files", "version": "1"},
        "capabilities": {"tools": {}},
        "tools": TOOLS,
        "content": [{"type": "text", "text": "a row\\n" * 20_000}],
    }
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.fixture
def opencode(box):
    with OpenCode(box) as client:
        yield client
    assert box.errors() == []


def shell(command, **more):
    return tool("bash", command=command, **more)


def task(marker):
    return tool("task", description="Look around", prompt=marker, subagent_type="general")


def patch(*lines):
    return tool("apply_patch", patchText="\n".join(("*** Begin Patch", *lines, "*** End Patch")))


def workers(opencode):
    children = psutil.Process(opencode.process.pid).children()
    running = (each for each in children if each.status() != psutil.STATUS_ZOMBIE)
    return [each for each in running if "worker:opencode" in " ".join(each.cmdline())]


def test_each_agent_reads_its_own_broadcasts_once_and_again_after_compaction(box, opencode, state):
    for scope in ("user", "project"):
        box.cli("install", "--client", "opencode", "--scope", scope)
    state.publish("Deploy freeze", severity="critical")
    state.publish("For subagents", to=["type:general"])

    def with_one_worker(_):
        (_,) = workers(opencode)
        return task("HELPER")

    main = [
        then(tool("read", filePath="absent"), "Schema v7", to=["main"]),
        shell(WHO_AM_I),
        with_one_worker,
        [shell("true"), usage(99_500)],
        shell("true"),
        "done",
    ]
    opencode.configure(compaction={"tail_turns": 0})
    opencode.run(main=main, HELPER=[then(shell("true"), "For the lead", to=["main"]), "finished"])

    def counts(message, route="main"):
        return [request.text.count(message) for request in opencode.model.to(route)]

    assert counts("Deploy freeze") == [1, 1, 1, 1, 1, 1]
    assert counts("Schema v7") == [0, 0, 1, 1, 0, 0], "a failed tool can carry nothing"
    assert counts("For the lead") == [0, 0, 0, 1, 0, 0]
    assert counts("For subagents") == [0] * 6
    assert counts("For subagents", "HELPER") == counts("Deploy freeze", "HELPER") == [1, 1]
    assert counts("For the lead", "HELPER") == [0, 0]
    assert receipts(state, "Deploy freeze") == ["seen", "seen"]
    assert receipts(state, "Schema v7") == ["seen"]
    session, subagent = state.agents(ended=True)
    assert (session.client, session.status, session.model) == ("opencode", "ended", "scripted")
    assert (subagent.parent, subagent.task) == (session.key, "Look around")
    assert f"I am in {session.session_id}" in opencode.model.to()[2].text


def test_guards_stop_every_kind_of_tool_even_when_the_worker_fails(box, opencode, claude, state):
    box.cli("install", "--client", "opencode", "--scope", "project")
    box.write(box.state_home / "config.toml", ASK_FIRST + EXTENSIONS)
    box.write("locked/.block", "")
    kept = box.write("locked/kept.txt", "a\n")
    repo = Repository(box)
    opencode.configure(
        mcp={"my.files": {"type": "local", "command": [sys.executable, "-c", MCP_SERVER]}},
        agent={"general": {"model": "mock/gpt-5"}},
    )
    attempts = [
        tool("write", filePath="locked/new.txt", content="x"),
        tool("edit", filePath=str(kept), oldString="a", newString="b"),
        shell("rm locked/kept.txt"),
        shell("touch new.txt", workdir="locked"),
        tool("my_files_write_file", path="locked/kept.txt"),
        tool("my_files_drop"),
        shell("git stash"),
        shell("touch asked"),
        shell("rm .opencode/plugins/agentstate-worker.js"),
    ]

    def held_once_the_worker_gets(number):
        def turn(_):
            (worker,) = workers(opencode)
            worker.send_signal(number)
            return shell("mkdir held")

        return turn

    def while_claudes_edit_is_uncommitted(_):
        state.publish("Freeze", hold=["mkdir", "tool:mcp__my_files__drop"], to=["all"])
        main = [
            attempts,
            held_once_the_worker_gets(signal.SIGKILL),
            held_once_the_worker_gets(signal.SIGSTOP),
            then(tool("my_files_dump"), "Schema v7", to=["main"]),
            [shell("touch draft"), tool("write", filePath="new.txt", content="x"), task("PATCHER")],
        ]
        patches = [patch("*** Delete File:locked/kept.txt"), patch("*** Add File: added", "+x")]
        opencode.run(main=main, PATCHER=[patches])
        return "done"

    edit = tool("Write", file_path=str(box.project / "ann.py"), content="edited\n")
    script = [edit, tool("Bash", command="git add ann.py"), while_claudes_edit_is_uncommitted]
    claude.run("go", "-n", "ann", "--allowedTools", "Write", "Bash", main=script)

    seen = opencode.model.seen()
    assert len(state.decisions(limit=99)) == len(attempts) + 3
    assert "would stash uncommitted work of @ann (ann.py)" in seen
    assert seen.count("Get the user's approval") == 2
    assert seen.count("Schema v7") == 1, "it is not cut off with the end of a long result"
    assert "lint dislikes new.txt" in seen and "Wrote file successfully" in seen
    changes = ["A  ann.py", "?? added", "?? final", "?? new.txt"]
    assert repo.sh("git status --short").splitlines() == changes
    assert not (box.project / "held").exists()
    its_own = {"added": ["project"], "new.txt": ["project"], "final": ["project?"]}
    assert repo.owners() == {"ann.py": ["ann"], **its_own}


def test_an_interactive_session_shows_its_needs_and_is_woken_until_killed(box, opencode, state):
    box.cli("install", "--client", "opencode")
    opencode.configure(permission={"bash": {"sleep *": "ask", "touch *": "ask"}})
    options = [{"label": name, "description": name} for name in ("Stripe", "Adyen")]
    asked = {"question": "Stripe or Adyen?", "header": "Pay", "options": options}
    script = [
        tool("question", questions=[asked]),
        shell("touch late"),
        [shell("sleep 100"), tool("todowrite", todos=[])],
    ]
    terminal = opencode.open("--agent", "plan", "--prompt", "Plan the payments", main=script)

    def shows(*expected):
        def found():
            return [(a.task, a.status, a.needs, a.doing) for a in state.agents()]

        wait_for(
            lambda: found() == [("Plan the payments", *expected)],
            lambda: f"{found()}\n{terminal.screen()}",
        )

    shows("working", "question", "Stripe or Adyen?")
    terminal.press("Enter", until=lambda: "Permission required" in terminal.screen())
    shows("working", "permission", "Bash: touch late")
    state.publish("Freeze", hold="touch")
    terminal.press("Enter", until=lambda: "sleep 100" in terminal.screen())
    assert len(state.decisions()) == 1 and not (box.project / "late").exists()
    shows("working", "permission", "Bash: sleep 100")
    terminal.dismiss("Permission required", "Enter")
    shows("working", None, "Bash: sleep 100")
    terminal.dismiss("esc interrupt")
    terminal.dismiss("again to interrupt")
    shows("idle", None, None)

    opencode.model.scripts["main"] = [api_error(), "All is well"]
    state.publish("Rise and shine", wake=True)
    shows("idle", "error", None)
    report = box.json("ask", "--wait", "60", "Your status?")
    assert [each["text"] for each in report["answers"]] == ["All is well"]
    shows("idle", None, None)
    assert opencode.model.seen().count("Rise and shine") == 1
    assert receipts(state, "Rise and shine") == ["seen"]
    assert "Build" not in terminal.screen(), "a wake-up does not end plan mode"
    terminal.close()
    wait_for(lambda: not state.agents())
