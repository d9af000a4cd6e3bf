"""What the model receives from the real OpenCode. It starts slowly, so each run shows much."""

import signal
import sys
from contextlib import suppress

import psutil
import pytest

from tests.changes.scene import Repository
from tests.e2e.acts import receipts, then
from tests.e2e.model import api_error, tool, usage
from tests.e2e.others import ASK_FIRST, EXTENSIONS, WHO_AM_I, OpenCode
from tests.support import wait_for

pytestmark = pytest.mark.slow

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
    found = []
    for each in psutil.Process(opencode.process.pid).children():
        with suppress(psutil.NoSuchProcess):  # Its other children come and go.
            if "worker:opencode" in " ".join(each.cmdline()):
                found.append(each)
    return found


def hearing():
    """Six turns, with a subagent in the third and a compaction after the fourth."""
    main = [
        then(tool("read", filePath="absent"), "Schema v7", to=["main"]),
        shell(WHO_AM_I),
        task("HELPER"),
        [shell("true"), usage(99_500)],
        shell("true"),
        then(tool("my_files_dump"), "Before the rows", to=["main"]),
    ]
    return main, [then(shell("true"), "For the lead", to=["main"]), "finished"]


def check_each_agent_read_its_own_broadcasts_once(opencode, state):
    def counts(message, route="main"):
        return [request.text.count(message) for request in opencode.model.to(route)[:7]]

    def proof(message):
        (entry,) = [entry for entry in state.entries() if entry.message == message]
        return [each.state for each in state.receipts(entry.id) if each.agent.client == "opencode"]

    assert counts("Deploy freeze") == [1] * 7, "it returns after the compaction, and stays"
    assert counts("Schema v7") == [0, 0, 1, 1, 0, 0, 0], "a failed tool can carry nothing"
    assert counts("For the lead") == [0, 0, 0, 1, 0, 0, 0]
    assert counts("Before the rows") == [0] * 6 + [1], "a long MCP result does not cut it off"
    assert counts("For subagents") == [0] * 7
    assert counts("For subagents", "HELPER") == counts("Deploy freeze", "HELPER") == [1, 1]
    assert counts("For the lead", "HELPER") == [0, 0]
    assert (proof("Deploy freeze"), proof("Schema v7")) == (["seen"] * 3, ["seen"])
    session, helper, _ = [each for each in state.agents(ended=True) if each.client == "opencode"]
    assert (session.status, session.model) == ("ended", "scripted")
    assert (helper.parent, helper.task) == (session.key, "Look around")
    assert f"I am in {session.session_id}" in opencode.model.to()[2].text


def trespassing(opencode):
    """Turns with eleven calls that must not run, and then some that may."""

    def held_once_the_worker_gets(number):
        def turn(_):
            (worker,) = workers(opencode)  # One, though both scopes have the plugin.
            worker.send_signal(number)
            return shell("mkdir held")

        return turn

    attempts = [
        tool("write", filePath="locked/new.txt", content="x"),
        tool("edit", filePath="locked/kept.txt", oldString="a", newString="b"),
        shell("rm locked/kept.txt"),
        shell("touch new.txt", workdir="locked"),
        tool("my_files_write_file", path="locked/kept.txt"),
        tool("my_files_drop"),
        shell("git stash"),
        shell("touch asked"),
        shell("rm .opencode/plugins/agentstate-worker.js"),
    ]
    failing = map(held_once_the_worker_gets, (signal.SIGKILL, signal.SIGSTOP))
    allowed = [shell("touch draft"), tool("write", filePath="new.txt", content="x")]
    return [attempts, *failing, allowed, task("PATCHER")]


def test_beside_claude_it_hears_once_and_is_guarded_even_when_the_worker_fails(
    box, opencode, claude, state
):
    for scope in ("user", "project"):
        box.cli("install", "--client", "opencode", "--scope", scope)
    box.write(box.state_home / "config.toml", ASK_FIRST + EXTENSIONS)
    box.write("locked/.block", "")
    box.write("locked/kept.txt", "a\n")
    repo = Repository(box)
    opencode.configure(
        mcp={"my.files": {"type": "local", "command": [sys.executable, "-c", MCP_SERVER]}},
        agent={"general": {"model": "mock/gpt-5"}},
        compaction={"tail_turns": 0},
    )

    def while_claudes_edit_is_uncommitted(_):
        state.publish("Deploy freeze", severity="critical", hold=["mkdir", "tool:mcp__*__drop"])
        state.publish("For subagents", to=["type:general"])
        main, helper = hearing()
        patches = [patch("*** Delete File:locked/kept.txt"), patch("*** Add File: added", "+x")]
        opencode.run(main=main + trespassing(opencode), HELPER=helper, PATCHER=[patches])
        return "done"

    edit = tool("Write", file_path=str(box.project / "ann.py"), content="edited\n")
    script = [edit, tool("Bash", command="git add ann.py"), while_claudes_edit_is_uncommitted]
    claude.run("go", "-n", "ann", "--allowedTools", "Write", "Bash", main=script)

    check_each_agent_read_its_own_broadcasts_once(opencode, state)
    seen = opencode.model.seen()
    assert len(state.decisions(limit=99)) == 12
    assert "would stash uncommitted work of @ann (ann.py)" in seen
    assert seen.count("Get the user's approval") == 2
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


@pytest.mark.slow
def test_its_prompts_are_answered_from_outside(box, opencode, state):
    def answer(summary, *choices, **verdict):
        def found():
            return [each for each in state.prompts() if each.is_answerable]

        wait_for(lambda: [each.summary for each in found()] == [summary], terminal.screen)
        state.answer("@project", *choices, **verdict)

    box.cli("install", "--client", "opencode")
    opencode.configure(permission={"bash": {"touch *": "ask"}})
    options = [{"label": name, "description": name} for name in ("Stripe", "Adyen")]
    asked = {"question": "Stripe or Adyen?", "header": "Pay", "options": options}
    script = [tool("question", questions=[asked]), shell("touch yes"), shell("touch no")]
    terminal = opencode.open("--prompt", "Pay", main=[*script, "all done", "heard"])
    answer("Stripe or Adyen?", "2")
    answer("Bash: touch yes", yes=True)
    answer("Bash: touch no", no="Use staging")
    terminal.wait("all done")
    assert [(box.project / name).exists() for name in ("yes", "no")] == [True, False]
    assert '="Adyen"' in opencode.model.seen() and "Use staging" in opencode.model.seen()
    wait_for(lambda: state.agents()[0].status == "idle")
    told = state.tell("@project", "Use trigram")
    terminal.wait("heard")
    assert "Use trigram" in terminal.screen() and opencode.model.seen().count("Use trigram") == 1
    wait_for(lambda: [receipt.state for receipt in state.receipts(told.id)] == ["seen"])


def test_a_session_is_never_woken_off_screen(box, opencode, state):
    box.cli("install", "--client", "opencode")
    replies = ["first answer", "now awake", "second answer"]
    terminal = opencode.open("--prompt", "prompt one", main=replies)

    def start_anew(on_screen):
        terminal.wait(on_screen)
        wait_for(lambda: {agent.status for agent in state.agents()} == {"idle"})
        terminal.press("C-x", until=lambda: True)
        terminal.press("n", until=lambda: on_screen not in terminal.screen())

    start_anew("first answer")
    state.publish("Rise", wake=True)
    start_anew("now awake")
    (earlier,) = state.agents()
    terminal.press("prompt two", until=lambda: "prompt two" in terminal.screen())
    terminal.press("Enter", until=lambda: len(state.agents()) == 2)
    wait_for(lambda: not state.can_wake(earlier))
