import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from agentstate.cli import cli
from tests.agents.conftest import git


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["broadcast", "-s", "urgent", "x"], "unknown severity"),
        (["broadcast", "-t", "soon", "x"], "unknown TTL"),
        (["broadcast", "--to", "planet:earth", "x"], "unknown target"),
        (["broadcast", " "], "blank"),
        (["broadcast", "-"], "over 1 MiB"),
        (["broadcast"], "Missing argument"),
        (["show", "nonesuch\x1b[2J\n"], "no broadcast has the id"),
        (["retract", "nonesuch"], "no broadcast has the id"),
        (["receipts", "nonesuch"], "no broadcast has the id"),
        (["ack", "nonesuch"], "no injection has the token"),
        (["preview", "--agent", "nonesuch"], "no agent is known"),
        (["preview", "--agent", ""], "blank"),
        (["receipts", "", "--wait"], "no broadcast has the id"),
        (["receipts", "--timeout", "2m"], "add --wait"),
        (["receipts", "--wait", "--timeout", "soon"], "unknown timeout"),
        (["list", "-c", "\udcff"], "not valid Unicode"),
        (["team", "resolve", "\udcff"], "not valid Unicode"),
        (["nonesuch"], "No such command"),
        (["brnaches"], "Did you mean `branches`?"),
    ],
    ids=str,
)
def test_an_error_is_one_line_that_names_the_cause(box, state, arguments, cause):
    done = box.cli(*arguments, stdin=b"x" * ((1 << 20) + 1), check=False)
    assert (done.returncode != 0, done.stdout, done.stderr.count("\n")) == (True, "", 1)
    assert cause in done.stderr
    assert "\x1b" not in done.stderr
    assert state.entries() == []


def test_commands_work_in_a_removed_worktree_and_with_no_output(box):
    git(box.project, "init")
    box.session(inline=True)
    changed = box.write("new.txt", "x")
    script = """mkdir ../gone && cd ../gone && rmdir ../gone
        agentstate changes; agentstate claim --list; agentstate install; agentstate doctor
        agentstate agents >&-"""
    done = subprocess.run(
        ["sh", "-ec", script], cwd=box.project, env=box.env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert f"\n{changed} " in done.stdout


def test_publishing_says_who_matches_and_until_when(box):
    nobody = box.cli("broadcast", "Deploy", "freeze")
    assert "no running agent matches" in nobody.stderr
    box.session()
    again = box.cli("broadcast", "Deploy freeze")
    assert re.search(
        r"already live, now until .* UTC\. 1 running agent matches\. Nobody is", again.stdout
    )
    assert again.stderr == ""


def test_a_message_on_stdin_is_read_as_people_save_it(box):
    published = box.json("broadcast", "-", stdin="Gelé\r\nnow\r\n".encode("utf-16"))
    assert (published["message"], published["duplicate"], published["recipients"]) == (
        "Gelé\nnow",
        False,
        0,
    )
    (listed,) = box.json("list")
    assert listed == box.json("show", published["id"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", listed["expires_at"])


def test_nobodys_text_can_drive_the_terminal(box, state):
    box.session(agent_type="\x1b[2J", cwd="/\x1b]0;title\x07")
    entry = state.publish("[bold]\x1b[2J'; DROP TABLE broadcasts; --")
    for arguments in (["list"], ["show", entry.id], ["receipts"], ["agents"], ["preview"]):
        output = box.cli(*arguments).stdout
        assert "\\x1b[2J" in output or arguments == ["agents"]
        assert not {"\x1b", "\x07"} & set(output)


def test_preview_is_the_next_injection_and_consumes_nothing(box, state):
    agent = box.session()
    entry = state.publish("x" * 6000, severity="alert")
    previewed = box.cli("preview", "--agent", agent.key[:8], "--event", "posttoolbatch").stdout
    assert "x" * 6000 in box.cli("preview").stdout
    assert [receipt.state for receipt in state.receipts(entry.id)] == ["pending"]
    assert agent.batch()[:-10] == previewed[:-11]  # All but the token.


def test_receipts_show_the_latest_entry_and_who_has_read_it(box, state):
    main = box.session("main")
    helper = main.subagent()
    state.publish("Earlier")
    state.publish("Latest")
    helper.batch()
    rows = [(row["session_id"], row["agent_id"], row["state"]) for row in box.json("receipts")]
    assert rows == [("main", None, "pending"), ("main", helper.key, "seen")]
    assert "Read by 1 of 2, 1 pending." in box.cli("receipts").stdout


def test_receipts_wait_for_working_agents_and_list_idle_ones_apart(box, state):
    reader, leaver, _ = (box.session(name) for name in ("reader", "leaver", "napper"))
    reader.prompt(), leaver.prompt()
    entry = state.publish("Freeze")
    late = box.cli("receipts", entry.id, "--wait", "--timeout", "0.1", check=False)
    assert late.returncode == 3
    assert "gave up waiting for @project, @project-2" in late.stderr

    command = [sys.executable, "-m", "agentstate", "receipts", entry.id, "--wait"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as waiter:
        assert "0 of 2 done" in waiter.stderr.readline()
        reader.batch()
        assert "1 of 2 done; waiting for @project-2" in waiter.stderr.readline()
        leaver.end()
        assert waiter.stderr.read() == "Idle, so not waited for: @project-3.\n"
    assert waiter.returncode == 0


def test_agents_is_a_tree_with_unread_counts(box, state):
    box.team("t", "lead", {"alice": {"agentType": "reviewer"}})
    alice = box.session("lead").teammate("alice")
    helper = box.session("lead", start=False).subagent("Explore", "a1")
    box.write(helper.transcript.with_suffix(".meta.json"), {"parentAgentId": alice.key})
    helper.batch()
    box.session("finished").end()
    state.publish("Unread", to="alice@t")
    lines = box.cli("agents").stdout.splitlines()[1:]
    assert [re.sub(r"(?<=\S) +", " ", re.sub(r" \d+s\b", "", line)).rstrip() for line in lines] == [
        "@project idle",
        "  teammate alice@t (reviewer) working 1",
        "    Explore a1 working",
    ]
    assert [row["status"] for row in box.json("agents", "--all")].count("ended") == 1
    assert box.sql("SELECT name FROM agents WHERE unread = 1") == [("alice",)]


@pytest.mark.parametrize("name", cli.list_commands(None))
def test_every_command_has_an_example_in_its_help(name):
    text = CliRunner().invoke(cli, [name, "--help"]).output
    assert "agentstate " in text.partition("\nExamples:\n")[2] and "$" not in text


def test_help_loads_no_heavy_dependency():
    heavy = {"textual", "mcp", "nats", "sqlite_utils", "rich", "tree_sitter"}
    code = (
        "import sys; from agentstate.cli import cli; cli.main(['--help'], standalone_mode=False);"
        f"print({heavy} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("\nset()\n")


def test_the_shell_can_complete_commands_and_severities(box):
    def complete(words):
        env = {**box.env, "_AGENTSTATE_COMPLETE": "bash_complete", "COMP_WORDS": words}
        env["COMP_CWORD"] = str(words.count(" "))
        return subprocess.check_output(["agentstate"], env=env, text=True)

    assert complete("agentstate retr") == "plain,retract\n"
    assert complete("agentstate broadcast -s cr") == "plain,critical\n"


def test_the_demo_tells_its_story_and_touches_no_real_home(box):
    story = (
        "@auth feat/auth needs approval",
        "@auth is answered: allow",
        "conflicts with feat/billing: config.py",
        "Your work conflicts with @auth",
        "@search runs: sh tidy.sh It goes through.",
        "Put back 1 file",
        "Read by 3 of 3.",
        "@auth runs: git push HOLD: Deploy freeze",
        "@auth runs: sh release.sh",
        "HOLD: Deploy freeze",
        "@auth runs: sh release.sh It goes through.",
    )
    assert re.search(".*".join(map(re.escape, story)), " ".join(box.cli("demo").stdout.split()))
    assert not box.state_home.exists()
    assert list(box.config.iterdir()) == []


def test_a_preview_for_a_stopped_agent_shows_what_it_reads_on_resuming(box, state):
    subagent = box.session(inline=True).subagent()
    subagent.stop()
    entry = state.publish("Schema v7")
    assert "Schema v7" in box.cli("preview", "--agent", subagent.key).stdout
    assert subagent.key not in [receipt.agent_id for receipt in state.receipts(entry.id)]
    assert "Schema v7" in subagent.batch()


def test_publishing_names_the_holds_so_that_forgotten_quotes_show(box):
    assert "holding `git`." in box.cli("broadcast", "--hold", "git", "push", "Freeze").stdout


def test_help_lists_every_command_once_and_each_summary_fits_its_line(box):
    lines = box.cli("--help").stdout.partition("Every day:")[2].splitlines()
    rows = [re.split(r"\s{2,}", line.strip()) for line in lines if line.startswith(" ")]
    summed_up = [name for name, text in rows if text.endswith(".")]
    named = [name for _, text in rows if not text.endswith(".") for name in text.split(", ")]
    assert summed_up[0] == "watch"
    assert sorted(summed_up + named) == cli.list_commands(None)
