"""What the model receives from the real Copilot CLI. It starts slowly, so each run shows much."""

import sys
from functools import partial
from pathlib import Path

import pytest

from tests.changes.scene import Repository
from tests.e2e.acts import receipts, then
from tests.e2e.dialects import Responses
from tests.e2e.model import api_error, tool
from tests.e2e.others import ASK_FIRST, EXTENSIONS, WHO_AM_I, Copilot
from tests.install.support import run_inline
from tests.support import wait_for

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
FILE_SERVER = """
import json, sys
tools = [{"name": "write-file", "inputSchema": {"type": "object"}}]
for request in map(json.loads, sys.stdin):
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "files", "version": "1"}}
    result = {"protocolVersion": "2025-06-18", **about, "tools": tools, "content": []}
    if "id" in request:
        is_known = request["method"].startswith(("initialize", "tools/"))
        answer = {"result": result} if is_known else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


@pytest.fixture(autouse=True)
def inline(box):
    box.cli = partial(run_inline, box)


@pytest.fixture
def copilot(box):
    with Copilot(box) as client:
        yield client
    assert box.errors() == []


def shell(command):
    return tool("bash", command=command, description="d")


def delegate(marker):
    return tool("task", agent_type="general-purpose", prompt=marker, description="d", name="n")


def patch(*lines):
    return tool("apply_patch", text="\n".join(("*** Begin Patch", *lines, "*** End Patch\n")))


def test_with_every_set_of_hooks_installed_each_agent_reads_its_broadcasts_once(
    box, copilot, state
):
    for client, scope in (("copilot", "user"), ("copilot", "project"), ("claude", "project")):
        box.cli("install", "--client", client, "--scope", scope)
    state.publish("Deploy freeze", severity="critical", hold="touch")
    state.publish("For subagents", to=["type:general-purpose"])
    copilot.env["CLAUDECODE"] = "1"  # As if Claude Code had started it.
    copilot.run(
        main=[then(shell("false"), "Schema v7", to=["main"]), shell("touch a"), delegate("CHILD")],
        CHILD=[delegate("NESTED"), "finished"],
        NESTED=[then(shell(WHO_AM_I), "For the lead", to=["main"]), "finished"],
    )

    def counts(message, route="main"):
        return [request.text.count(message) for request in copilot.model.to(route)]

    assert counts("Deploy freeze") == [1, 1, 2, 2], "the denial quotes it"
    assert counts("Schema v7") == [0, 1, 1, 1]
    assert counts("For the lead") == [0, 0, 0, 1]
    assert counts("For subagents") == [0, 0, 0, 0]
    for route in ("CHILD", "NESTED"):
        assert counts("For subagents", route) == counts("Deploy freeze", route) == [1, 1]
        assert counts("For the lead", route) == [0, 0]
    assert receipts(state, "Deploy freeze") == ["seen"] * 3
    assert receipts(state, "Schema v7") == receipts(state, "For the lead") == ["seen"]
    assert [each.verdict for each in state.decisions()] == ["deny"]
    assert not (box.project / "a").exists()

    session, child, nested = agents = state.agents(ended=True)
    assert {(each.client, each.session_id) for each in agents} == {("copilot", session.key)}
    assert (child.parent, nested.parent, nested.task) == (session.key, child.key, "NESTED")
    assert f"I am in {session.key}" in copilot.model.seen("NESTED")


def test_it_and_claude_code_cannot_discard_each_others_uncommitted_work(box, claude, copilot):
    repo = Repository(box)
    box.cli("install", "--client", "copilot")

    def while_it_is_uncommitted(_):
        edit = tool("edit", path=str(repo.top / "b.py"), old_str="b.py", new_str="mine")
        copilot.run(main=[edit, shell("git checkout a.py"), note_owners])
        return "done"

    def note_owners(_):
        owners.update(repo.owners())
        return "done"

    owners, path = {}, str(repo.top / "a.py")
    write = tool("Write", file_path=path, content="edited\n")
    script = [tool("Read", file_path=path), write, while_it_is_uncommitted]
    claude.run("go", "-n", "ann", "--allowedTools", "Write", "Read", main=script)
    assert "uncommitted work of @ann (a.py)" in copilot.model.seen()
    assert (repo.top / "a.py").read_text() == "edited\n"
    assert owners == {"a.py": ["ann"], "b.py": ["project"]}


def test_an_ask_is_denied_and_allowing_it_does_not_override_deny_tool(box, copilot, state):
    box.cli("install", "--client", "copilot")
    box.write(box.state_home / "config.toml", ASK_FIRST)

    def allow_and_retry(*_):
        state.allow()
        return shell("touch asked")

    copilot.run("--deny-tool", "shell(touch)", main=[shell("touch asked"), allow_and_retry, "done"])
    (stop,) = state.decisions()
    assert (stop.verdict, stop.uses) == ("deny", 1)
    assert f"agentstate allow {stop.allow_id}" in copilot.model.seen()
    assert not (box.project / "asked").exists()


def test_project_hooks_stop_every_kind_of_write_and_run_extensions(box):
    box.cli("install", "--client", "copilot", "--scope", "project")
    box.write(box.state_home / "config.toml", ASK_FIRST + EXTENSIONS)
    box.write("locked/.block", "")
    kept = box.write("locked/kept.txt", "a\n")
    attempts = [
        patch("*** Add File: locked/new.txt", "+x"),
        patch("*** Update File: locked/kept.txt", "@@", "-a", "+b"),
        patch("*** Delete File: .github/hooks/agentstate.json"),
        tool("my-files-write-file", path="locked/new.txt"),
        shell("rm locked/kept.txt"),
        shell("touch asked"),
    ]
    allowed = [shell("touch draft"), patch("*** Add File: new.txt", "+x")]
    with Copilot(box, Responses) as copilot:
        server = {"command": sys.executable, "args": ["-Sc", FILE_SERVER], "tools": ["*"]}
        box.write(copilot.config / "mcp-config.json", {"mcpServers": {"my-files": server}})
        copilot.env.update(COPILOT_MODEL="gpt-5.3-codex", COPILOT_PROVIDER_WIRE_API="responses")
        copilot.run(main=[attempts, allowed, "done"])
    seen = copilot.model.seen()
    assert seen.count("Denied by preToolUse hook") == len(attempts)
    assert seen.count("Get the user's approval") == 2
    assert "mcp__my-files__write-file" in {each.tool for each in box.state.decisions()}
    assert sorted(path.name for path in kept.parent.iterdir()) == [".block", "kept.txt"]
    assert kept.read_text() == "a\n"
    assert sorted(path.name for path in box.project.glob("[!.]*")) == ["final", "locked", "new.txt"]
    assert "lint dislikes new.txt" in seen
    assert box.errors() == []


def test_claude_codes_hooks_and_plugin_neither_serve_it_nor_stop_it(box, copilot, state):
    for scope in ("user", "project", "local"):
        box.cli("install", "--scope", scope)
    state.publish("Deploy freeze", hold="touch")
    copilot.run("--plugin-dir", str(ROOT), main=[shell("touch a"), "done"])
    (log,) = copilot.config.glob("session-state/*/events.jsonl")
    assert '"hookType":"preToolUse","success":true' in log.read_text()
    assert (box.project / "a").exists()
    assert "Deploy freeze" not in copilot.model.seen()
    assert state.agents(ended=True) == []


def test_a_committed_file_blocks_no_colleague_who_lacks_the_package(box, copilot):
    for client in ("copilot", "claude"):
        box.cli("install", "--client", client, "--scope", "project")
    copilot.env["AGENTSTATE_HOME"] = str(box.root / "absent")
    copilot.env["PATH"] = "/usr/bin:/bin"
    output = copilot.run(main=[shell("touch a"), "done"])
    (log,) = copilot.config.glob("session-state/*/events.jsonl")
    assert '"hookType":"preToolUse","success":true' in log.read_text()
    assert (box.project / "a").exists(), output


def test_an_interactive_session_shows_its_needs_hears_after_compaction_and_is_woken(
    box, copilot, state
):
    box.cli("install", "--client", "copilot")
    state.publish("Deploy freeze", severity="critical")
    state.publish("Lunch is here")
    form = {"properties": {"provider": {"type": "string"}}}
    question = tool("ask_user", message="Stripe or Adyen?", requestedSchema=form)
    until_told = shell("touch asked; until [ -e told ]; do sleep 0.1; done")
    script = [question, until_told, shell("touch a"), "now awake", api_error()]
    terminal = copilot.open("--experimental", main=script)

    def shows(*expected):
        def found():
            return [(each.status, each.needs, (each.doing or "")[:17]) for each in state.agents()]

        wait_for(lambda: found() == [expected], lambda: f"{found()}\n{terminal.screen()}")

    def submit(line, result):
        """Copilot takes an Enter that it reads together with the line for part of a paste."""
        terminal.press(line, until=lambda: f"❯ {line}" in terminal.screen())
        terminal.press("Enter", until=lambda: result in terminal.screen())

    terminal.wait("Manual Approval")
    submit("prompt one", "Copilot needs information")
    shows("working", "question", "Stripe or Adyen?")
    terminal.dismiss("Copilot needs information", "Enter")
    shows("working", "permission", "Bash: touch asked")
    terminal.dismiss("Do you want to run", "Enter")
    shows("working", None, "Bash: touch asked")
    box.write("told", "")
    shows("working", "permission", "Bash: touch a")
    terminal.dismiss("Do you want to run")
    shows("idle", None, "")

    submit("/rename payments", "Session renamed")
    wait_for(lambda: [each.handle for each in state.agents()] == ["payments"], terminal.screen)
    submit("/compact", "Compaction completed")
    wait_for(lambda: any((box.state_home / "wake").glob("*")))
    state.publish("Rise and shine", wake=True)
    terminal.wait("now awake")
    seen = copilot.model.seen()
    assert [seen.count(each) for each in ("Rise and shine", "Deploy freeze", "Lunch")] == [1, 1, 0]
    wait_for(lambda: receipts(state, "Rise and shine") == ["seen"])
    shows("idle", None, "")
    assert state.agents()[0].task == "prompt one"

    submit("prompt two", "400 Bad Request")
    shows("idle", "error", "")
    terminal.close()
    wait_for(lambda: not state.agents())
