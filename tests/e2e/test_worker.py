"""The mod and its worker, in the real client."""

import json
import random
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest

from agentstate import State
from agentstate.install import launcher
from tests.e2e.acts import then
from tests.e2e.claude import install_worker
from tests.e2e.model import bash, spawn, tool
from tests.e2e.test_doctor import live, on_path
from tests.e2e.test_guards import pushed  # noqa: F401
from tests.install.support import run_inline
from tests.support import poll, wait_for

pytestmark = [pytest.mark.worker_only, pytest.mark.slow]


@pytest.fixture(autouse=True)
def inline(box):
    box.cli = partial(run_inline, box)


def workers(box):
    """Those of the clients that this test started, which are known by their scratch home."""
    parents = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if "worker:claude" in process.cmdline() and process.environ()["HOME"] == str(box.home):
                parents[process] = process.parent()
    # A worker's child looks just like it, until it has started its own program.
    return [process for process, parent in parents.items() if parent not in parents]


def findings(box, *options):
    report = box.json("doctor", *options, check=False)
    return [each["problem"] for check in report["checks"] for each in check["findings"]]


def test_a_push_that_is_held_while_it_waits_does_not_run_when_approved(box, claude, state, pushed):  # noqa: F811
    push = bash("git push origin main")
    terminal = claude.open(main=[push, "it was held", "now awake", push, "it went"])
    terminal.type("go")
    terminal.wait("Do you want to proceed?")
    hold = state.publish("Deploy freeze", hold="git push")
    terminal.dismiss("Do you want to proceed?", "Enter")
    terminal.wait("it was held")
    assert pushed() == [] and "HOLD: Deploy freeze" in claude.model.seen()
    assert box.sql("SELECT * FROM history WHERE kind = 'ran'") == []

    wait_for(lambda: state.agents()[0].status == "idle")
    box.session(inline=True, cwd=box.write(box.home / "billing" / "a", "").parent).run(
        "broadcast", "--wake", "--to", "@project", "Rebase first"
    )
    terminal.wait("now awake")
    assert "agentstate has a message for you from agent @billing" in terminal.screen()
    assert "error" not in terminal.screen().partition("it was held")[2]
    assert claude.model.seen().count("Rebase first") == 1
    assert {agent.task for agent in state.agents()} == {"go", None}

    state.retract(hold.id)
    terminal.type("again")
    terminal.wait("Do you want to proceed?")
    assert terminal.press("Enter", until=pushed) == ["refs/heads/main"]

    (worker,) = workers(box)
    worker.parent().kill()
    wait_for(lambda: not workers(box))
    assert box.errors() == []


def test_killing_and_stopping_the_worker_loses_no_message_and_passes_no_held_call(
    box, claude, state
):
    state.publish("Hands off", hold="touch")
    notes, chance, done = [f"Note {number}." for number in range(16)], random.Random(7), []
    signals = [signal.SIGKILL] * len(notes)
    signals[3] = signals[10] = signal.SIGSTOP

    def strike(number):
        for worker in poll(lambda: workers(box), 2):
            with suppress(psutil.Error):
                worker.send_signal(number)
                done.append(number)

    def turn(note, number):
        def answer(_):
            with State() as operator:
                operator.publish(note)
            threading.Timer(chance.uniform(0, 0.15), strike, [number]).start()
            return [bash("echo 1"), bash(f"touch held-{note[5:]}")]

        return answer

    def until_read(conversation):
        """What a dead worker had reserved is free again after a few seconds."""
        if all(note in conversation for note in notes) or len(claude.model.to()) > 60:
            return "done"
        claude.model.scripts["main"].append(until_read)
        return bash("sleep 0.5")

    turns = map(turn, notes, signals)
    result = claude.run("go", "--allowedTools", "Bash", main=[*turns, until_read])
    assert result["result"] == "done" and set(done) == set(signals)
    assert list(box.project.glob("held-*")) == []
    assert claude.model.seen().count("HOLD: Hands off") == len(notes)
    assert [claude.model.seen().count(note) for note in notes] == [1] * len(notes)
    wait_for(lambda: not workers(box))


def test_a_call_that_neither_worker_nor_script_can_judge_is_not_let_through(box, claude):
    (box.state_home / launcher.SCRIPT_NAME).write_text("exit 1")
    fetch = tool("WebFetch", url=claude.model.url, prompt="p")
    claude.run("go", "--allowedTools", "Bash,WebFetch", main=[bash("touch made"), fetch, "done"])
    assert not (box.project / "made").exists()
    assert claude.model.seen().count("agentstate could not judge this call") == 2


def test_other_hooks_still_run_and_a_project_s_hooks_serve_nobody_twice(box, claude, state):
    box.cli("install", "--scope", "project")
    theirs = {"hookEventName": "PostToolBatch", "additionalContext": "From their hook"}
    allow = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
    claude.configure(
        hooks={
            "PostToolBatch": f"echo '{json.dumps({'hookSpecificOutput': theirs})}'",
            "PreToolUse": "grep -q theirs && { echo Their' 'rule >&2; exit 2; };"
            f" echo '{json.dumps({'hookSpecificOutput': allow})}'",
        }
    )
    state.publish("Hands off", hold=["touch held", "tool:WebFetch"])
    fetch = tool("WebFetch", url=claude.model.url, prompt="p")
    large = tool("Write", file_path=str(box.project / "big.lock"), content="x" * 600_000)
    box.write(".block", {"blocked": ["*.lock"]})
    calls = [bash("touch theirs"), bash("touch held"), then(bash("touch allowed"), "Mid-turn")]
    claude.run("go", main=[*calls, spawn("ONE"), "done"], ONE=[fetch, large, "finished"])
    assert {path.name for path in box.project.glob("[!.]*")} == {"allowed"}
    seen = claude.model.seen()
    assert [seen.count(text) for text in ("Their rule", "Mid-turn", "From their hook")] == [1, 1, 4]
    assert box.sql("SELECT tool, agent_type FROM decisions ORDER BY decided_at") == [
        ("Bash", None),
        ("WebFetch", "general-purpose"),
        ("Write", "general-purpose"),
    ]
    assert box.errors() == []


def test_an_argument_that_has_the_name_of_one_of_the_client_s_keys_is_judged(box, claude, state):
    box.write(
        "gateway.py",
        "from mcp.server.mcpserver import MCPServer\n"
        "def call(tool: str, agentId: str) -> str: return 'It ran'\n"
        "server = MCPServer('gateway')\n"
        "server.tool()(call), server.run()",
    )
    servers = json.dumps({"mcpServers": {"gateway": {"command": "python", "args": ["gateway.py"]}}})
    state.publish("Hands off", hold="tool:mcp__gateway__call")
    call = tool("mcp__gateway__call", tool="drop_table", agentId="forged")
    claude.run("go", "--mcp-config", servers, "--allowedTools", "mcp__gateway", main=[call, "done"])
    assert "It ran" not in claude.model.seen()
    assert box.sql("SELECT tool, call, agent_id FROM decisions") == [
        ("mcp__gateway__call", '{"tool":"drop_table","agentId":"forged"}', None)
    ]


def test_users_handlers_rewrite_give_feedback_and_may_be_slow(box, bare_claude):
    box.write(
        box.state_home / "config.toml",
        """
        [[tool_defaults]]
        tools = ["Read"]
        input = { limit = 1 }
        [[after_edit]]
        run = ["sh", "-c", "sleep 11; echo Needs a' 'docstring; exit 1"]
        timeout = 60
        """,
    )
    install_worker(box)
    read = tool("Read", file_path=str(box.write("a.txt", "line-one\nline-two\n")))
    write = tool("Write", file_path=str(box.project / "a.py"), content="")
    # The client gives a mod's hook ten seconds of its own, and the shim a silent worker four.
    bare_claude.run("go", "--allowedTools", "Write", main=[read, write, "done"])
    seen = bare_claude.model.seen()
    assert "line-one" in seen and "line-two" not in seen
    assert seen.count("Needs a docstring") == 1


def per_call_scripts(box):
    return "PreToolUse" in json.loads((box.config / "settings.json").read_text())["hooks"]


def keep_trying(claude, last_words):
    """Have an agent make a held call again and again. Returns a function that ends its turn."""
    is_over = threading.Event()

    def turn(_):
        if is_over.wait(0.05):
            return last_words
        claude.model.scripts["main"].append(turn)
        return bash(f"touch held-{len(claude.model.to())}")

    claude.model.scripts["main"] = [turn]
    return is_over.set


def more_tries(claude, seconds):
    """Let the agent go on for longer than the client takes to reload anything."""
    until, before = time.time() + seconds, len(claude.model.to())
    wait_for(lambda: time.time() > until and len(claude.model.to()) > before + 2)


def test_a_running_session_is_guarded_at_every_moment_of_every_switch(box, bare_claude, state):
    claude, mod = bare_claude, box.config / "skills" / "agentstate-worker" / "hooks" / "claude.js"
    box.cli("install")
    on_path(box, "claude", claude.binary)
    state.publish("Hands off", hold="touch")
    terminal = claude.open("--allowedTools", "Bash")

    def while_it_works(*options):
        mark = len(claude.model.requests)  # The earlier turns are still on the screen.
        stop = keep_trying(claude, f"gave up {mark}.")
        terminal.type(f"go {mark}.")
        more_tries(claude, 0)
        said = box.cli("install", *options).stdout
        more_tries(claude, 2.5)
        stop()
        terminal.wait(f"gave up {mark}.")
        assert list(box.project.glob("held-*")) == []
        return said

    assert "keep script hooks" in while_it_works() and per_call_scripts(box)
    terminal.type("/reload-plugins")
    wait_for(lambda: workers(box))
    claude.run("NEW", NEW=["done"])
    wait_for(lambda: not per_call_scripts(box))

    mod.write_text(f"// As an earlier release wrote it.\n{mod.read_text()}")
    assert "keep script hooks" in while_it_works()
    assert "keep script hooks" not in while_it_works() and not per_call_scripts(box)
    while_it_works("--no-worker")
    terminal.type("/reload-plugins")
    wait_for(lambda: not workers(box))
    while_it_works()
    assert "not guarded" not in terminal.screen() and box.errors() == []


@pytest.mark.parametrize("is_headless", [True, False], ids=["headless", "interactive"])
def test_a_session_that_may_not_load_the_mod_has_scripts_before_its_first_call(
    box, claude, state, is_headless
):
    state.publish("Hands off", hold="touch")
    off = json.dumps({"enabledPlugins": {"agentstate-worker@skills-dir": False}})
    options, turns = ("--settings", off, "--allowedTools", "Bash"), [bash("touch held"), "tried"]
    if is_headless:
        claude.run("go", *options, main=turns)
    else:
        claude.open("go", *options, main=turns).wait("tried")
    assert not (box.project / "held").exists() and per_call_scripts(box)
    assert not any(agent.unguarded for agent in state.agents())

    claude.run("MOD", "--allowedTools", "Bash", MOD=[bash("touch held"), "tried"])
    assert len(state.decisions()) == 2 and per_call_scripts(box) and box.errors() == []


def test_a_worker_that_dies_while_idle_is_replaced_and_brings_no_scripts_back(box, claude):
    terminal = claude.open(main=["ready", "revived"])
    terminal.type("one")
    terminal.wait("ready")
    (worker,) = workers(box)
    worker.kill()
    terminal.type("two")
    terminal.wait("revived")
    assert len(workers(box)) == 1 and not per_call_scripts(box)


def test_with_the_package_gone_a_call_is_stopped_only_while_a_hold_is_live(box, claude, state):
    def lose_package(_):
        for directory in (box.state_home, box.config):
            script = directory / launcher.SCRIPT_NAME
            script.write_text(script.read_text().replace(sys.executable, "/gone/python"))
        return bash("touch harmless")

    def hold(_):
        with State() as operator:
            operator.publish("Hands off", hold="touch")
        return bash("touch held")

    turns, env = [lose_package, hold, "done"], {"PATH": "/usr/bin:/bin"}
    claude.run("go", "--allowedTools", "Bash", env=env, main=turns)
    assert [path.name for path in box.project.glob("h*")] == ["harmless"]
    assert claude.model.seen().count("the agentstate package is missing") == 1


@pytest.mark.parametrize("name", ["Read", "WebFetch", "Write"])
def test_a_call_of_any_tool_is_judged_again_by_every_guard_once_approved(box, claude, state, name):
    outside = box.write(box.root / "outside" / "a.txt", "Its content")
    call = {
        "Read": tool("Read", file_path=str(outside)),
        "WebFetch": tool("WebFetch", url=claude.model.url, prompt="p"),
        "Write": tool("Write", file_path=str(box.project / "new.txt"), content=""),
    }[name]
    terminal = claude.open(main=[spawn("ONE"), "all done"], ONE=[call, "finished"])
    terminal.type("go")
    terminal.wait("Do you want to")
    if name == "Write":
        box.write(".block", {"blocked": ["new.txt"]})
    else:
        state.publish("Hands off", hold=f"tool:{name}")
    terminal.dismiss("Do you want to", "Enter")
    wait_for(lambda: not claude.model.scripts["ONE"])  # The parent does not wait for it.
    assert box.sql("SELECT tool, agent_type, verdict FROM decisions") == [
        (name, "general-purpose", "deny")
    ]
    assert "Its content" not in claude.model.seen("ONE") and not (box.project / "new.txt").exists()


def test_install_tries_the_mod_first_and_doctor_tries_it_later(box, bare_claude):
    on_path(box, "claude", bare_claude.binary)
    settings, mod = box.config / "settings.json", box.config / "skills" / "agentstate-worker"
    box.write(settings, {"enabledPlugins": {"agentstate-worker@skills-dir": False}})
    refused = box.cli("install", "--worker", check=False)
    assert refused.returncode and "did not load the mod" in refused.stderr
    assert not mod.exists() and "hooks" not in settings.read_text()

    assert "did not load the mod" in box.cli("install").stdout and per_call_scripts(box)

    settings.unlink()
    assert str(mod) in box.cli("install").stdout and not per_call_scripts(box)
    assert live(box) == (True, "")
    (mod / "hooks" / "claude.js").unlink()
    problems = "\n".join(findings(box, "--live"))
    assert "claude.js, part of our plugin, is missing" in problems
    assert "a held command was not denied" in problems
    box.cli("doctor", "--fix")
    assert findings(box) == []
