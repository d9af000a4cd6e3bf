"""What a turn leaves for the person, from real hooks and real git."""

import json
import os
import pty
import subprocess
import uuid
from datetime import datetime, timedelta, timezone

import pytest

from agentstate import InputError
from agentstate.agents import words
from agentstate.broadcasts.wake import file_of
from tests.support import wait_for

ASKS = "Indexed 40 tables.\n\nShould I use trigram, or full text?"


@pytest.fixture
def search(box, worktree):
    agent = box.session(inline=True, cwd=worktree("search"))
    say(agent, "Reindex the search")
    yield agent
    assert box.errors() == []


def say(agent, prompt):
    agent.event("UserPromptSubmit", prompt=prompt)


def run(agent, command):
    call = {
        "tool_name": "Bash",
        "tool_input": {"command": command},
        "tool_use_id": uuid.uuid4().hex,
    }
    agent.event("PreToolUse", **call)
    subprocess.run(command, shell=True, cwd=agent.base["cwd"], env=agent.box.env, check=True)
    agent.event("PostToolBatch", tool_calls=[{**call, "tool_response": ""}])


def stored(agent):
    return next(each for each in agent.box.state.agents(ended=True) if each.key == agent.key)


def wake(agent):
    """Play the client's part in a wake-up."""
    path = file_of(str(agent.box.state_home), agent.key)
    nudge = agent.event("FileChanged", file_path=path).stderr.decode()
    assert nudge
    say(agent, f"<task-notification>{nudge}</task-notification>")


@pytest.mark.parametrize(
    ("message", "asked"),
    [
        (ASKS, "Should I use trigram, or full text?"),
        ("It works. Want me to commit? The tests pass.", "Want me to commit? The tests pass."),
        ("**Which store?**\n\n1. Redis\n2. SQLite", "Which store?"),
        ("Shall I add this?\n```py\nx = 1\n```", "Shall I add this?"),
        ("I found two. Please confirm the second.", "Please confirm the second."),
        ("两种都可以。要继续吗？", "两种都可以。要继续吗？"),
        ("Why did it fail? The cache was stale.", None),
        ("Done. Let me know if anything is off.", None),
        ('The dialog now reads "Do you want to save?"', None),
        ("Added `user?.name` and `a ? b : c`", None),
        ("See https://example.com/x?", "See https://example.com/x?"),
        ("See https://example.com/x?page=2", None),
        ("Fixed.\n```\nContinue?\n```", None),
        ("## What changed?\n- The index\n\n| Safe? |\n|---|", None),
        ("Do you want that?\n\n" + "I went ahead and did it. " * 30, None),
        ("", None),
    ],
)
def test_a_message_asks_only_if_it_ends_with_something_for_the_person(message, asked):
    assert words.question(message) == asked


def test_a_question_waits_until_the_next_prompt(box, search):
    search.stop(last_assistant_message=ASKS)
    agent = stored(search)
    assert (agent.status, agent.needs, agent.said) == ("idle", "reply", ASKS)
    assert box.sql("SELECT needs, said FROM agents") == [("reply", ASKS)]
    assert "needs a reply" in (table := box.cli("agents", "--waiting").stdout)
    assert table.rstrip().endswith("Should I use trigram, or full text?")
    box.state.jump("@search")
    assert stored(search).needs == "reply"
    say(search, "Use trigram, please")
    search.stop(last_assistant_message="Done.")
    agent = stored(search)
    assert (agent.needs, agent.said, agent.task) == (None, "Done.", "Reindex the search")


@pytest.mark.parametrize(
    ("command", "needs"),
    [
        ("echo x > new.py", "review"),
        ("python3 -c \"open('a', 'w').write('x')\"", "review"),
        ("git -c user.name=t -c user.email=t@t commit -q --allow-empty -m x", "review"),
        ("python3 -c pass", None),
        ("mkdir -p __pycache__ && echo x > __pycache__/a.pyc", None),
    ],
)
def test_review_rests_on_what_changed_and_not_on_what_ran(search, command, needs):
    run(search, command)
    search.stop(last_assistant_message="Done.")
    assert stored(search).needs == needs


def test_a_scratch_file_or_an_earlier_turns_work_needs_no_review(box, search):
    run(search, "echo x > kept.py")
    search.stop()
    assert [each.path[-7:] for each in box.state.details("@search").changes] == ["kept.py"]
    say(search, "Now try something out")
    run(search, "echo x > scratch.py"), run(search, "rm scratch.py")
    search.stop()
    assert stored(search).needs is None


@pytest.mark.parametrize("way", ["jump", "dismiss"])
def test_only_the_person_clears_a_review(box, search, way):
    run(search, "echo x > new.py")
    search.stop()
    box.cli(way, "@search", env={"CLAUDE_CODE_SESSION_ID": search.key}, check=False)
    assert stored(search).needs == "review"
    box.cli(way, "@search")
    assert stored(search).needs is None
    with pytest.raises(InputError, match="needs no reply or review"):
        box.state.dismiss("@search")


def test_prompts_come_first_then_replies_then_reviews(box, search):
    run(search, "echo x > new.py")
    search.stop()
    box.session(inline=True, session_title="asks").stop(last_assistant_message=ASKS)
    blocked = box.session(inline=True, session_title="blocked")
    blocked.event("PermissionRequest", tool_name="Bash", tool_input={"command": "make"})
    assert [each.handle for each in box.state.agents(waiting=True)] == ["blocked", "asks", "search"]
    assert box.state.status_line() == "3 need you: @blocked @asks @search"
    assert "1 approval, 1 reply, 1 review" in box.cli("status").stdout
    assert "@blocked" in box.cli("jump").stdout
    assert [each.agent.handle for each in box.state.prompts()] == ["blocked"]


def test_a_wake_up_neither_clears_a_question_nor_raises_one(box):
    asker, quiet = (box.session(inline=True, env={"CLAUDE_CODE_ENTRYPOINT": "cli"}) for _ in "ab")
    asker.stop(last_assistant_message=ASKS), quiet.stop(last_assistant_message="Done.")
    before = stored(asker)
    box.state.publish("Schema v7 is live", wake=True)
    for agent in (asker, quiet):
        wake(agent)
        assert stored(agent).needs is None
        agent.stop(last_assistant_message="Noted. Do you want anything else?")
    after = stored(asker)
    assert (after.needs, after.needs_since, after.said) == ("reply", before.needs_since, ASKS)
    assert stored(quiet).needs is None


@pytest.mark.parametrize("words", ["None.", "no data."])
def test_words_that_a_feed_uses_for_silence_are_told_like_any_others(box, words):
    agent = box.session(inline=True)
    assert "Told @project" in box.cli("tell", "@project", words).stdout
    assert words in agent.prompt()


def test_an_agent_cannot_tell_itself(box):
    agent = box.session(inline=True)
    done = agent.run("tell", "@project", "Hello", check=False)
    assert done.stderr == "agentstate: @project is you, so nothing was sent\n"
    assert box.state.entries() == []


def test_answer_shows_the_last_words_and_tells_the_reply(box):
    agent = box.session(inline=True, env={"CLAUDE_CODE_ENTRYPOINT": "cli"})
    agent.stop(last_assistant_message=f"\x1b[2J{ASKS}")
    shown = box.cli("answer", "@project").stdout
    assert r"\x1b[2JIndexed 40 tables." in shown and "  Should I use trigram" in shown
    assert "nothing was sent" in box.cli("answer", "@project", "--yes", check=False).stderr
    assert "being woken" in box.cli("answer", "@project", "Use trigram").stdout
    wake(agent)
    assert "Use trigram" in agent.everything
    agent.stop(last_assistant_message="Then shall I drop the old index?")
    assert stored(agent).said == "Then shall I drop the old index?"
    assert stored(agent).needs == "reply"


def test_a_headless_run_a_subagent_and_unfinished_work_do_not_nag(box, search):
    headless = box.session(inline=True, env={"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"})
    headless.stop(last_assistant_message=ASKS)
    search.subagent().stop(last_assistant_message=ASKS)
    helper = search.subagent()
    run(helper, "echo x > new.py")
    search.stop(background_tasks=[{"id": helper.key}])
    assert box.state.agents(waiting=True) == []
    helper.stop()
    say(search, "<task-notification>done</task-notification>")
    search.stop(background_tasks=[])
    assert stored(search).needs == "review"


def test_an_agent_says_which_hold_or_lock_stopped_it_for_as_long_as_that_lasts(box, search):
    freeze = box.state.publish("Freeze", hold="git push")
    assert search.tool("Bash", command="git push").verdict == "deny"
    search.stop()
    assert f"[hold {freeze.id}]" in (table := box.cli("agents").stdout) and "at a hold" in table
    box.state.retract(freeze.id)
    assert stored(search).stopped_by is None

    box.write(box.state_home / "config.toml", '[[locks]]\nname = "e2e"\ncommands = ["make e2e"]')
    say(search, "Run the tests")
    with box.state.lock("e2e"):
        assert search.tool("Bash", command="make e2e").verdict == "deny"
        search.stop()
        assert stored(search).stopped_by == "lock e2e"
    assert stored(search).stopped_by is None


def test_last_words_are_as_private_as_a_task(box, search, tmp_path):
    secret = "ghp_" + "a1B2" * 9
    search.stop(last_assistant_message=f"{'Long. ' * 500}Use {secret}. Is zebra right for you?")
    said = stored(search).said
    assert said.startswith("…") and said.endswith("zebra right for you?") and secret not in said
    assert [row.summary[-20:] for row in box.state.log() if row.kind == "finished"] == [said[-20:]]
    (elsewhere := box.home / "elsewhere").mkdir()
    stranger = box.session(inline=True, cwd=elsewhere)
    assert "zebra" not in stranger.run("agents", "--json").stdout + stranger.run("log").stdout
    assert "zebra" not in box.cli("export").stdout
    search.end()
    assert (stored(search).said, stored(search).needs) == (None, None)

    silent = box.session(inline=True, env={"AGENTSTATE_ACTIVITY": "0"})
    silent.stop(last_assistant_message="Is okapi right for you?")
    assert stored(silent).needs == "reply"
    assert "okapi" not in str(box.sql("SELECT * FROM conversations, history"))


def test_the_notify_command_hears_of_a_new_need_once_and_without_its_words(box, search):
    heard = box.root / "heard"
    box.write(box.state_home / "config.toml", f"[notify]\ncommand = 'cat >> {heard}'")
    exits = box.session(inline=True)
    exits.stop(last_assistant_message=ASKS), exits.end()
    search.stop(last_assistant_message=ASKS)
    say(search, "<task-notification>done</task-notification>")
    search.stop(last_assistant_message="The build passed.")
    box.session(inline=True, session_title="last").stop(last_assistant_message=ASKS)
    wait_for(lambda: heard.exists() and all(at in heard.read_text() for at in ("@last", "@search")))
    messages = sorted(json.loads(line)["message"] for line in heard.read_text().splitlines())
    assert messages == ["@last: needs a reply", "@search: needs a reply"]
    assert "trigram" not in heard.read_text()


def test_on_a_terminal_the_log_has_local_times(box):
    box.state.publish("Schema v7")
    terminal, its_end = pty.openpty()
    subprocess.run(
        ["agentstate", "log"], env={**box.env, "TZ": "JST-9"}, stdout=its_end, check=True
    )
    there = datetime.fromtimestamp(box.state.log()[0].at, timezone(timedelta(hours=9)))
    assert os.read(terminal, 19).decode() == f"{there:%Y-%m-%d %H:%M:%S}"
    os.close(terminal), os.close(its_end)


def test_on_a_terminal_the_log_folds_a_broadcasts_readers(box, monkeypatch, capsys):
    from agentstate.cli.log import log_command

    agents = [box.session(inline=True) for _ in range(3)]
    box.state.publish("Schema v7")
    for agent in agents:
        agent.prompt()
    assert box.cli("log").stdout.count(" seen ") == 3
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    log_command.main([], standalone_mode=False)
    (folded,) = (line for line in capsys.readouterr().out.splitlines() if " seen " in line)
    assert folded.endswith("by 3 agents: Schema v7")


@pytest.mark.parametrize(
    ("prompt", "task"),
    [
        *((each, "Reindex the search") for each in ("go on", "Yes, do it!", "option 2", "继续")),
        *((each, each) for each in ("Add invoices", "/review", "给搜索功能添加索引")),
    ],
)
def test_the_task_is_the_last_prompt_with_substance(box, prompt, task):
    agent = box.session(inline=True)
    say(agent, "Reindex the search"), say(agent, prompt)
    assert stored(agent).task == task
