"""What the model receives from the real Codex CLI."""

import json
from contextlib import suppress

import psutil
import pytest

from tests.e2e.acts import receipts, then
from tests.e2e.model import tool, usage
from tests.e2e.others import ASK_FIRST, EXTENSIONS, WHO_AM_I, Codex
from tests.support import poll, wait_for

pytestmark = pytest.mark.slow

CODE_MODE = ("-m", "gpt-6.2-sol")
"""Newer models call every tool from JavaScript."""


@pytest.fixture
def codex(box):
    with Codex(box) as client:
        box.cli("install", "--client", "codex")
        yield client
    assert box.errors() == []


def shell(cmd, **more):
    return tool("exec_command", cmd=cmd, **more)


def script(name, argument):
    return tool("exec", text=f"text(await tools.{name}({json.dumps(argument)}))")


def patch(*lines):
    return "\n".join(("*** Begin Patch", *lines, "*** End Patch"))


def test_it_reads_each_broadcast_once_at_the_start_and_mid_turn(codex, state):
    state.publish("Deploy freeze", severity="critical")
    codex.run(main=[then([shell("true")] * 3, "Schema v7"), shell("false"), "done"])
    assert [request.text.count("Deploy freeze") for request in codex.model.to()] == [1, 1, 1]
    assert [request.text.count("Schema v7") for request in codex.model.to()] == [0, 1, 1]
    assert receipts(state, "Deploy freeze") == receipts(state, "Schema v7") == ["seen"]
    assert [(a.client, a.status) for a in state.agents(ended=True)] == [("codex", "ended")]


def test_a_block_stops_every_kind_of_write(box, codex):
    box.write("locked/.block", "")
    kept, free = box.write("locked/kept.txt", "a\n"), box.write("free.txt", "a\n")
    added = patch("*** Add File: new.txt", "+x")
    attempts = [
        tool("apply_patch", text=patch("*** Add File: locked/new.txt", "+x")),
        tool("apply_patch", text=patch("*** Update File: locked/kept.txt", "@@", "-a", "+b")),
        tool("apply_patch", text=patch("*** Delete File: locked/kept.txt")),
        tool(
            "apply_patch",
            text=patch("*** Update File: free.txt", "*** Move to: locked/moved", "@@", "-a", "+b"),
        ),
        shell(f"apply_patch <<'EOF'\n{added}\nEOF", workdir="locked"),
        shell(f"cd locked; cat <<'EOF' | apply_patch\n{added}\nEOF"),
        shell("rm locked/kept.txt"),
        shell("touch new.txt", workdir="locked"),
    ]
    codex.run(main=[*attempts, tool("apply_patch", text=added), "done"])
    assert codex.model.seen().count("blocked by PreToolUse hook") == len(attempts)
    assert sorted(path.name for path in kept.parent.iterdir()) == [".block", "kept.txt"]
    assert kept.read_text() == free.read_text() == "a\n"
    assert (box.project / "new.txt").exists()


def test_in_code_mode_it_hears_mid_turn_and_a_block_holds(box, codex):
    locked = box.write("locked/.block", "").parent
    attempts = [
        script("apply_patch", patch("*** Add File: locked/new.txt", "+x")),
        script("exec_command", {"cmd": "touch new.txt", "workdir": str(locked)}),
    ]
    allowed = script("exec_command", {"cmd": "touch new.txt"})
    codex.run(*CODE_MODE, main=[*attempts, then(allowed, "Schema v7"), "done"])
    assert codex.model.seen().count("blocked by PreToolUse hook") == len(attempts)
    assert codex.model.seen().count("Schema v7") == 1
    assert [path.parent for path in box.project.rglob("new.txt")] == [box.project]


def test_an_ask_is_refused_and_a_hold_stops_a_tool(box, codex):
    box.write(box.state_home / "config.toml", ASK_FIRST)
    hold = then(shell("touch held"), "Hands off", hold=["tool:Bash"])
    codex.run(main=[shell("touch asked"), hold, "done"])
    assert "Get the user's approval" in codex.model.to()[1].text
    assert "Hands off" in codex.model.seen()
    assert list(box.project.iterdir()) == []


def test_a_rewrite_runs_and_feedback_comes_beside_the_output(box, codex):
    box.write(box.state_home / "config.toml", EXTENSIONS)
    codex.run(main=[shell("touch draft"), tool("apply_patch", text=patch("*** Add File: a", "+x"))])
    assert sorted(path.name for path in box.project.iterdir()) == ["a", "final"]
    assert "lint dislikes a" in codex.model.seen()
    assert "Updated the following files" in codex.model.seen()


def test_a_full_budget_arrives_whole(codex, state):
    codex.env["BROADCAST_MAX_BYTES_PROMPT"] = "0"
    state.publish("漢" * 8000)
    codex.run(main=[shell("true"), shell("true"), "done"])
    assert codex.model.seen().count("漢") == 8000


def test_a_persistent_entry_returns_after_a_compaction(codex, state):
    state.publish("Deploy freeze", severity="critical")
    state.publish("Lunch is here")
    codex.run(main=[[shell("true"), usage(990_000)], "a summary", "done"])
    assert codex.model.seen().count("Deploy freeze") == 1
    assert "Lunch is here" not in codex.model.seen()


def test_a_subagent_is_a_recipient_of_its_own(codex, state):
    state.publish("For subagents", to=["subagents"])
    state.publish("For the main agent", to=["main"])

    def finish(_):
        wait_for(lambda: len(codex.model.to("subagent")) == 2)
        return "done"

    spawn = tool("collaboration.spawn_agent", task_name="kid", message="work", fork_turns="none")
    who = script("exec_command", {"cmd": WHO_AM_I, "yield_time_ms": 30_000})
    codex.run(*CODE_MODE, main=[spawn, finish], subagent=[who, "finished"])
    main, subagent = state.agents(ended=True)
    assert (subagent.kind, subagent.parent) == ("subagent", main.key)
    assert f"I am in {main.session_id}" in codex.model.seen("subagent")
    for route, counts in (("main", [0, 1]), ("subagent", [1, 0])):
        seen = codex.model.seen(route)
        assert [seen.count("For subagents"), seen.count("For the main agent")] == counts


def test_a_killed_session_stops_showing_as_live(codex, state):
    def kill(_):
        assert len(codex.box.json("agents")) == 1
        codex.kill()
        return "too late"

    codex.run(main=[kill])
    wait_for(lambda: not state.agents())


def test_hooks_run_only_once_the_user_has_trusted_them(box, codex, state):
    state.publish("Deploy freeze")
    codex.run(trusted=False)
    assert "Deploy freeze" not in codex.model.seen()

    terminal = codex.open_and_trust(*CODE_MODE, main=["first answer", "second answer"])
    terminal.type("prompt one")
    terminal.wait("first answer")
    wait_for(lambda: [agent.status for agent in state.agents()] == ["idle"])
    state.publish("Schema v7")
    terminal.type("prompt two")
    terminal.wait("second answer")
    assert codex.model.seen().count("Deploy freeze") == codex.model.seen().count("Schema v7") == 1

    (before,) = state.agents()

    def clear():
        """Codex refuses it until the turn's last hook has returned."""
        terminal.type("/clear")
        return poll(lambda: "second answer" not in terminal.screen(), 20)

    wait_for(lambda: state.agents()[0].status == "idle")
    wait_for(clear, terminal.screen)
    terminal.type("prompt three")
    wait_for(lambda: [agent.task for agent in state.agents()] == ["prompt three"], terminal.screen)
    assert [(a.handle, a.terminal) for a in state.agents()] == [("project", before.terminal)]


def test_an_idle_session_is_woken_through_codexs_queue(box, codex, state, monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):  # The publisher runs `codex queue`.
        monkeypatch.setenv(name, codex.env[name])
    monkeypatch.setenv("CODEX_HOME", str(box.root / "the publisher's"))
    terminal = codex.open_and_trust(main=["now resting", "now awake"])
    terminal.type("prompt one")
    wait_for(lambda: codex.model.to() and [agent.status for agent in state.agents()] == ["idle"])
    for message in ("Rise", "And shine"):
        state.publish(message, wake=True)
    terminal.wait("now awake")
    wait_for(lambda: receipts(state, "Rise") == receipts(state, "And shine") == ["seen"])
    wait_for(lambda: "And shine" in codex.model.seen())  # Codex logs it before it sends it.
    assert codex.model.seen().count("Rise") == codex.model.seen().count("And shine") == 1
    assert [agent.task for agent in state.agents()] == ["prompt one"]


def test_a_rewrite_does_not_skip_the_users_approval(box, codex, state):
    box.write(box.state_home / "config.toml", EXTENSIONS)
    call = {"cmd": "touch draft", "sandbox_permissions": "require_escalated", "justification": "j"}
    asking = ("-s", "read-only", "-a", "on-request")
    terminal = codex.open_and_trust(*CODE_MODE, *asking, main=[script("exec_command", call)])
    terminal.type("prompt one")
    terminal.wait("Would you like to run")
    terminal.wait("$ touch final")
    (agent,) = wait_for(lambda: state.agents(waiting=True))
    assert (agent.needs, agent.task, agent.model) == ("permission", "prompt one", CODE_MODE[1])
    assert agent.doing.startswith("Bash: touch")
    terminal.dismiss("Would you like to run")
    wait_for(lambda: [(a.status, a.needs) for a in state.agents()] == [("idle", None)])
    assert list(box.project.iterdir()) == []


def test_a_session_in_the_daemon_is_woken_only_while_its_terminal_is_open(
    box, codex, state, monkeypatch
):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):  # The publisher runs `codex queue`.
        monkeypatch.setenv(name, codex.env[name])
    codex.config.write_text(
        codex.config.read_text().replace("auto_start = false", "auto_start = true")
    )
    try:
        terminal = codex.open_and_trust(main=["now resting", "now awake"])
        terminal.type("prompt one")
        terminal.wait("now resting")
        (agent,) = wait_for(lambda: list(filter(state.can_wake, state.agents())))
        state.publish("Rise", wake=True)
        terminal.wait("now awake")
        wait_for(lambda: [each.status for each in state.agents()] == ["idle"])
        terminal.close()
        wait_for(lambda: not state.can_wake(agent))
        state.publish("And shine", wake=True)
        assert [each.status for each in state.agents()] == ["idle"], "the daemon lives on"
        assert box.sql("SELECT count(*) FROM deliveries WHERE woken_at NOT NULL") == [(1,)]
    finally:
        for process in psutil.process_iter(["exe"]):  # The daemon runs from this test's own home.
            if (process.info["exe"] or "").startswith(f"{box.home}/"):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
