import os
import subprocess

import click


def test_a_new_home_has_nothing_to_report(box):
    status = box.json("status")
    assert status["home"] == str(box.state_home)
    assert status["database"]["path"] == str(box.database)
    assert status["agents"]["running"] == status["live_entries"] == status["recent_errors"] == 0
    assert status["open_breakers"] == []


def test_it_counts_running_agents_and_what_they_have_yet_to_read(box, state):
    reader, idler, leaver = (box.session(inline=True) for _ in range(3))
    idler.stop()
    state.publish("Schema v7 is live")
    state.retract(state.publish("Never mind").id)
    reader.prompt()
    leaver.end()
    shown = box.cli("status").stdout
    assert "2 running: 1 working, 1 idle" in shown
    assert "1 live" in shown
    assert "1 pending, 0 lost" in shown


def test_it_counts_a_delivery_that_was_dropped_three_times(box, state):
    agent = box.session(inline=True)
    state.publish("Schema v7 is live")
    for _ in range(3):
        assert agent.batch(accepted=False)
        agent.log("assistant")
    assert box.json("status")["deliveries"] == {"pending": 0, "lost": 1}


def test_a_damaged_database_is_one_line_with_the_remedy(box):
    box.write(box.database, b"not a database" * 100)
    done = box.cli("status", check=False)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1 and "doctor --fix" in done.stderr


def test_an_agents_question_for_the_person_shows_until_it_is_answered(box, state):
    said = box.session(inline=True).run("ask", "--to", "operator", "May I drop v1?").stdout
    assert "will come to you" in said and "--show" not in said
    assert state.status_line().startswith("1 question for you")
    screen, terminal = os.openpty()
    subprocess.run(["agentstate", "agents", "--waiting"], stdout=terminal, env=box.env)
    assert os.read(screen, 200).strip() == b"1 question waits for you: agentstate inbox"
    os.close(screen), os.close(terminal)
    state.reply(state.inbox()[0].id, "Yes")
    assert (state.status()["questions"], "question" in state.status_line()) == (0, False)
    assert [each["message"] for each in box.json("list")] == ["May I drop v1?"]


def test_writing_to_an_idle_agent_says_when_it_will_read(box):
    box.session(inline=True, session_title="search")
    assert "next prompt, or a --wake: @search" in box.cli("broadcast", "--to=@search", "Hi").stderr


def test_a_narrow_terminal_cuts_an_agents_task_and_never_its_state(box):
    task = "認証 to OAuth, " + "and then some more " * 5
    box.session(inline=True).event("UserPromptSubmit", prompt=task)
    screen, terminal = os.openpty()
    env = {**box.env, "COLUMNS": "50", "TERM": "xterm"}
    subprocess.run(["agentstate", "agents"], stdout=terminal, env=env, check=True)
    _, row = click.unstyle(os.read(screen, 1000).decode()).splitlines()
    os.close(screen), os.close(terminal)
    assert " working " in row and row.endswith("…")
    assert len(row) == 48  # Each of the two ideographs takes two cells.
