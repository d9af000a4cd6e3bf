"""What the model receives from the real Gemini CLI. It starts slowly, so each run shows much."""

import pytest

from tests.e2e.acts import receipts, then
from tests.e2e.model import tool
from tests.e2e.others import ASK_FIRST, EXTENSIONS, WHO_AM_I, Gemini
from tests.support import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def gemini(box):
    with Gemini(box) as client:
        yield client
    assert box.errors() == []


def shell(command, **more):
    return tool("run_shell_command", command=command, **more)


def edit(path):
    return tool("replace", file_path=path, old_string="a", new_string="b", instruction="i")


def test_each_agent_reads_its_own_broadcasts_once(box, gemini, state):
    box.cli("install", "--client", "gemini")
    state.publish("Deploy freeze", severity="critical")
    state.publish("For subagents", to=["type:generalist"])
    main = [
        then(tool("read_file", file_path="absent"), "Schema v7", to=["main"]),
        shell(WHO_AM_I),
        tool("invoke_agent", agent_name="generalist", prompt="work"),
        "done",
    ]
    finish = tool("complete_task", result={"response": "finished"})
    gemini.run(main=main, subagent=[then(shell("true"), "For the lead", to=["main"]), finish])

    def counts(message, route="main"):
        return [request.text.count(message) for request in gemini.model.to(route)]

    assert counts("Deploy freeze") == [1, 1, 1, 1]
    assert counts("Schema v7") == [0, 0, 1, 1], "a failed tool can carry nothing"
    assert counts("For the lead") == [0, 0, 0, 1]
    assert counts("For subagents") == [0, 0, 0, 0]
    assert counts("For subagents", "subagent") == counts("Deploy freeze", "subagent") == [0, 1]
    assert counts("For the lead", "subagent") == [0, 0]
    assert receipts(state, "Deploy freeze") == ["seen", "seen"]
    session, subagent = state.agents(ended=True)
    assert (session.client, session.status, subagent.parent) == ("gemini", "ended", session.key)
    assert f"I am in {session.session_id}" in gemini.model.seen()


def test_project_hooks_stop_blocked_writes_refuse_an_ask_and_run_extensions(box, gemini):
    box.cli("install", "--client", "gemini", "--scope", "project")
    box.write(box.state_home / "config.toml", ASK_FIRST + EXTENSIONS)
    box.write("locked/.block", "")
    kept = box.write("locked/kept.txt", "a\n")
    attempts = [
        tool("write_file", file_path="locked/new.txt", content="x"),
        tool("write_file", file_path="@locked/new.txt", content="x"),
        edit(str(kept)),
        edit("kept.txt"),
        shell("rm locked/kept.txt"),
        shell("touch new.txt", dir_path="locked"),
        shell("touch asked"),
    ]
    allowed = [shell("touch draft"), tool("write_file", file_path="new.txt", content="x")]
    gemini.run(main=[attempts, allowed, "done"])
    assert gemini.model.seen().count("Tool execution blocked") == len(attempts)
    assert gemini.model.seen().count("Get the user's approval") == 1
    assert sorted(path.name for path in kept.parent.iterdir()) == [".block", "kept.txt"]
    assert kept.read_text() == "a\n"
    assert sorted(path.name for path in box.project.glob("[!.]*")) == ["final", "locked", "new.txt"]
    assert "lint dislikes new.txt" in gemini.model.seen()
    assert "Successfully created" in gemini.model.seen()


def test_an_interactive_session_hears_after_clear_and_shows_its_needs_until_killed(
    box, gemini, state
):
    box.cli("install", "--client", "gemini")
    state.publish("Deploy freeze")
    asked = {"question": "Stripe or Adyen?", "header": "Pay", "type": "yesno"}
    question = tool("ask_user", questions=[asked])
    terminal = gemini.open(main=["first answer", "second answer", question, shell("touch a")])
    wait_for(lambda: receipts(state, "Deploy freeze") == ["seen"], terminal.screen)
    state.publish("Schema v7")

    def ask(prompt, answer):
        terminal.type(prompt)
        terminal.wait(answer)
        wait_for(lambda: "esc to cancel" not in terminal.screen())
        seen = gemini.model.seen()
        assert (seen.count("Deploy freeze"), seen.count("Schema v7")) == (1, 1)

    ask("prompt one", "first answer")
    terminal.type("/clear")
    wait_for(lambda: "first answer" not in terminal.screen(), terminal.screen)
    ask("prompt two", "second answer")
    assert "prompt one" not in gemini.model.seen()

    def shows(*expected):
        def found():
            return [(a.handle, a.status, a.needs, a.doing) for a in state.agents()]

        wait_for(lambda: found() == [("project", *expected)], found)

    terminal.type("prompt three")
    shows("working", "question", "Stripe or Adyen?")
    terminal.press("Enter", until=lambda: "touch a" in terminal.screen())
    shows("working", "permission", "Bash: touch a")
    terminal.dismiss("Allow")
    shows("idle", None, None)
    terminal.close()
    wait_for(lambda: not state.agents())


@pytest.mark.parametrize("home", ['odd "$HOME" name', None], ids=["custom", "default"])
def test_the_hooks_find_their_home_in_github_actions_whatever_else_is_set(box, gemini, home):
    env = {"AGENTSTATE_HOME": str(box.root / home) if home else ""}
    box.cli("install", "--client", "gemini", env=env)
    box.cli("broadcast", "--hold", "touch", "Hands off", env=env)
    gemini.env.update(env, GITHUB_SHA="0" * 40, d="/elsewhere", h="/elsewhere", m='"')
    if not home:
        del gemini.env["AGENTSTATE_HOME"]
    gemini.run(main=[shell("touch held"), "done"])
    assert "HOLD: Hands off" in gemini.model.seen() and not (box.project / "held").exists()
