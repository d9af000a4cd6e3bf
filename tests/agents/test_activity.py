"""Where an agent is, what it is doing, and whether it needs a person."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from freezegun import freeze_time

from agentstate.calls import observing, table
from tests.agents.conftest import git
from tests.support import wait_for
from tests.support.terminal import Terminal

QUESTION = {"questions": [{"question": "Stripe or Adyen?", "options": []}]}


def ask(agent, tool="Bash", **tool_input):
    agent.tool(tool, **tool_input)
    return agent.event("PermissionRequest", tool_name=tool, tool_input=tool_input)


def shown(terminal):
    agent = terminal.agent
    assert (agent.needs is None) == (agent.needs_since is None)
    return agent.status, agent.needs, agent.doing


def running(box):
    with box.store() as store:
        return [(call.command, call.state == "waiting") for call in observing.in_progress(store)]


@pytest.fixture
def one(terminal):
    opened = terminal()
    opened.session.prompt()
    return opened


def test_worktree_and_branch_follow_each_agent(box, state, worktree, terminal):
    def places():
        return [(agent.worktree, agent.branch) for agent in state.agents()]

    other, main = worktree("wt", "feat/x"), terminal().session
    helper = main.subagent()
    helper.batch(cwd=str(other))
    assert places() == [(str(box.project), "main"), (str(other), "feat/x")]
    git(box.project, "switch", "-c", "by-the-person")
    git(other, "switch", "--detach")
    assert places() == [(str(box.project), "by-the-person"), (str(other), None)]
    main.batch(cwd=str(box.root))
    assert places()[0] == (None, None)


def test_the_task_is_what_a_person_last_typed_or_a_subagents_description(box, state, one):
    one.session.event("UserPromptSubmit", prompt="\n Reindex\nsearch " + "x" * 500, model="m-1")
    one.session.event("UserPromptSubmit", prompt="<task-notification>\n<task-id>a1</task-id>")
    helper = one.session.subagent()
    box.write(helper.transcript.with_suffix(".meta.json"), {"description": "Find the index"})
    helper.batch()
    main, subagent = state.agents()
    assert main.task.startswith("Reindex search xx") and len(main.task) <= 120
    assert (main.model, subagent.task) == ("m-1", "Find the index")


@pytest.mark.parametrize(
    ("tool", "tool_input", "doing"),
    [
        ("Bash", {"command": "make \\\n migrate", "description": "d"}, "Bash: make \\ migrate"),
        ("Grep", {"pattern": "reindex", "path": "src"}, "Grep: reindex"),
        ("Edit", {"file_path": "{}/src/a.py", "new_string": "s"}, "Edit: src/a.py"),
        ("mcp__db__query", {"sql": "SELECT 1"}, "mcp__db__query"),
        ("AskUserQuestion", {"questions": "?"}, "AskUserQuestion"),
    ],
)
def test_doing_is_the_call_until_its_batch_ends(box, one, tool, tool_input, doing):
    one.session.tool(tool, **{key: text.format(box.project) for key, text in tool_input.items()})
    assert one.agent.doing == doing
    assert box.sql("SELECT doing FROM agents") == [(doing,)]
    one.session.batch()
    assert one.agent.doing is None


def test_a_denied_call_is_not_in_progress(box, one):
    box.write(".block", "")
    assert one.session.tool("Write", file_path=str(box.project / "a")).verdict == "deny"
    assert one.agent.doing is None


def test_an_event_says_which_calls_it_ended(box, one):
    for call_id in "ab":
        one.session.event("PreToolUse", tool_name="Read", tool_use_id=call_id)
    payloads = [
        one.session.payload("PostToolUse", tool_name="Read", tool_use_id="b"),
        one.session.payload("Stop"),
    ]
    ended = [[call.id for call in box.pipeline(each, one.env).ended] for each in payloads]
    assert ended == [["b"], ["a"]]


def stored_text(box):
    with closing(sqlite3.connect(box.database)) as database:
        return "\n".join(database.iterdump())


def test_secrets_are_masked_before_they_are_stored(box, one):
    one.session.event("UserPromptSubmit", prompt="use API_KEY=hunter2hunter2 for it")
    one.session.tool("Bash", command="curl -H 'Authorization: Bearer hunter2hunter2' x")
    one.session.tool("WebFetch", url="https://me:hunter2hunter2@example.com")
    assert one.agent.task == "use API_KEY=*** for it"
    assert "hunter2" not in stored_text(box)


def test_with_activity_off_no_prompt_command_or_path_is_stored(box, terminal):
    quiet = terminal(env={"AGENTSTATE_ACTIVITY": "false"})
    quiet.session.event("UserPromptSubmit", prompt="private words")
    quiet.session.tool("Read", file_path="/private/file")
    ask(quiet.session, command="echo private")
    assert (*shown(quiet), quiet.agent.task) == ("working", "permission", None, None)
    assert "private" not in stored_text(box)


def test_an_agent_sees_task_and_doing_only_in_its_own_project(box, one):
    (elsewhere := box.home / "other").mkdir()
    one.session.tool("Grep", pattern="x")
    for cwd, expected in ((box.project, ["go", "Grep: …"]), (elsewhere, [None, None])):
        first = json.loads(box.session(cwd=cwd, inline=True).run("agents", "--json").stdout)[0]
        assert [first["task"], first["doing"]] == expected


@pytest.mark.parametrize("answer", ["PostToolBatch", "PreToolUse", "UserPromptSubmit", "Stop"])
def test_a_need_lasts_until_the_agents_next_step(one, answer):
    assert ask(one.session, command="make migrate").stdout == b""
    one.session.event("FileChanged")
    assert shown(one) == ("working", "permission", "Bash: make migrate")
    one.session.event(answer, **({"tool_name": "Read"} if answer == "PreToolUse" else {}))
    assert one.agent.needs is None


def test_a_question_is_shown_as_asked(one):
    ask(one.session, "AskUserQuestion", **QUESTION)
    assert shown(one) == ("working", "question", "Stripe or Adyen?")


def test_a_call_that_ends_beside_a_prompt_does_not_clear_it(one):
    one.session.event("PreToolUse", tool_name="Read", tool_use_id="beside")
    ask(one.session, command="make")
    one.session.event("PostToolUse", tool_name="Read", tool_use_id="beside")
    assert shown(one) == ("working", "permission", "Bash: make")


def test_an_api_error_needs_a_person_until_the_next_prompt_unless_it_is_a_subagents(state, one):
    one.session.subagent().event("StopFailure", error="unknown")
    assert state.agents(ended=True, waiting=True) == []
    one.session.event("StopFailure", error="unknown")
    one.shows("idle")
    assert shown(one) == ("idle", "error", None)
    one.session.prompt()
    assert shown(one) == ("working", None, None)


def test_the_session_file_shows_an_approval_and_then_esc(box, one):
    ask(one.session, command="make")
    one.shows("waiting", waitingFor="permission prompt")
    assert running(box) == [("make", True)]
    one.shows("busy")
    assert running(box) == [("make", False)]
    assert shown(one) == ("working", None, "Bash: make")
    one.shows("idle")
    assert running(box) == []
    assert shown(one) == ("idle", None, None)
    assert box.sql("SELECT status, needs, doing FROM agents") == [("idle", None, None)]


@pytest.mark.parametrize(
    "fault", [{"ago": 60}, {"sessionId": "another"}, {"statusUpdatedAt": "now"}], ids=str
)
def test_a_stale_or_strange_session_file_changes_nothing(one, fault):
    ask(one.session, command="make")
    one.shows("idle", **fault)
    assert shown(one) == ("working", "permission", "Bash: make")


def test_esc_stops_only_the_subagents_that_the_turn_was_waiting_for(state, one):
    one.session.subagent(agent_id="background")
    one.session.tool("Agent", description="d")
    one.session.subagent(agent_id="foreground")
    one.shows("idle")
    assert [agent.status for agent in state.agents(ended=True)] == ["idle", "working", "stopped"]


def test_a_prompt_is_shown_from_the_file_alone_if_its_event_is_not_hooked(one):
    with freeze_time(tick=True) as clock:
        one.session.tool("AskUserQuestion", **QUESTION)
        one.shows("waiting", waitingFor="input needed")
        clock.tick(600)
        assert shown(one) == ("working", "question", "Stripe or Adyen?")


@pytest.mark.parametrize(("busy_for", "doing"), [(60, "Bash: make"), (-60, None)])
def test_a_prompt_ends_a_call_unless_it_was_typed_mid_turn(one, busy_for, doing):
    one.session.tool("Bash", command="make")
    one.shows("busy", ago=busy_for)
    one.session.prompt()
    assert one.agent.doing == doing


def test_with_no_session_file_a_prompt_hides_a_call_but_does_not_end_it(box, one):
    one.session.tool("Bash", command="make")
    one.session.prompt()
    assert (one.agent.doing, running(box)) == (None, [("make", False)])


def test_calls_whose_end_is_never_reported_do_not_pile_up(box, one):
    for number in range(70):
        one.session.event("PreToolUse", tool_name="Glob", tool_use_id=str(number))
    with box.store() as store:
        assert [call.id for call in table.unfinished(store)] == [str(n) for n in range(6, 70)]


def test_the_log_has_starts_waits_and_ends_but_no_calls(box, one):
    ask(one.session, command="make")
    one.session.batch()
    one.kill()
    box.state.agents()
    assert box.sql("SELECT kind, handle, summary FROM history") == [
        ("started", "project", f"started in {box.project}"),
        ("waiting", "project", "needs approval"),
        ("ended", "project", "its client is gone"),
    ]


class TestTheTable:
    def test_those_who_need_you_come_first(self, box, worktree):
        def session(name, branch):
            opened = box.session(inline=True, cwd=worktree(name, branch))
            opened.event("UserPromptSubmit", prompt="Reindex search")
            return opened

        with freeze_time() as clock:
            session("calm", "chore")
            search, billing = session("wt-search", "feat/search"), session("billing", "feat/bill")
            clock.tick(1)
            search.event("StopFailure")
            search.subagent("Explore", "a97af5e2887adbe24").tool("Grep", pattern="reindex")
            clock.tick(1)
            ask(billing, "AskUserQuestion", **QUESTION)
        rows = [line[:47] + line[line.index("  ", 49) :].lstrip() for line in self.lines(box)]
        assert rows == [
            "AGENT               BRANCH       STATE         DOING",
            '@wt-search          feat/search  API error     "Reindex search"',
            "  Explore a97af5e2               working       Grep: reindex",
            "@billing            feat/bill    has a questionStripe or Adyen?",
            '@calm               chore        working       "Reindex search"',
        ]
        waiting = box.json("agents", "--waiting")
        assert [(each["handle"], each["needs"]) for each in waiting] == [
            ("wt-search", "error"),
            ("billing", "question"),
        ]

    def test_a_narrow_terminal_still_shows_each_state_whole(self, box, state, worktree):
        (other := box.home / "other").mkdir()
        box.session(inline=True, cwd=other)
        agent = box.session(inline=True, cwd=worktree("oauth-migration", "feat/" + "long" * 9))
        ask(agent, command="make migrate; " * 9)
        state.publish("Freeze")
        screen = Terminal(box.root / "tmux", box.env, box.project)
        screen.start(["sh", "-c", "agentstate agents; echo END; sleep 600"], 80, 24)
        with closing(screen):
            screen.wait("END")
            lines = screen.screen().splitlines()
        assert lines[0].split() == ["AGENT", "BRANCH", "STATE", "FOR", "UNREAD", "DOING"]
        assert [lines[1].strip(), lines[3].strip()] == ["project", "other"]
        assert re.match(
            r"  @oauth-migration +feat/\S+… +needs approval +\d+\w +1 +Bash: make", lines[2]
        )

    def test_control_codes_stay_text(self, box, worktree):
        hostile = "\x1b]0;x\x07\x9b[2J\r\u202e"
        agent = box.session(inline=True, cwd=worktree("wt", "a\u202eb"), session_title=hostile)
        agent.event("UserPromptSubmit", prompt=hostile, model=hostile)
        agent.subagent(hostile, hostile).tool("Bash", command=f"echo {hostile}")
        lines = self.lines(box)
        assert len(lines) == 3
        assert all(line.isprintable() for line in lines)

    def lines(self, box):
        return box.cli("agents").stdout.split("\n")[:-1]


class TestNotify:
    @pytest.fixture
    def told(self, box):
        """The command stays running, so a hook that waited for it would never return."""
        log, gate = box.write(box.root / "told", ""), box.write(box.root / "gate", "")
        command = f"cat >> {log}; while [ -e {gate} ]; do sleep 0.2; done"
        box.write(box.state_home / "config.toml", f"[notify]\ncommand = {json.dumps(command)}")

        def read(count):
            wait_for(lambda: log.read_text().count("\n") >= count)
            return [json.loads(line) for line in log.read_text().splitlines()]

        yield read
        gate.unlink()

    def test_it_runs_detached_with_the_facts_on_stdin(self, box, told):
        ask(box.session(session_title="billing"), command="git push")
        (facts,) = told(1)
        assert facts["message"] == "@billing: needs approval (Bash: git push)"
        assert facts | {"unread": 0} == box.json("agents")[0] | {
            "event": "waiting",
            "message": facts["message"],
        }

    def test_it_runs_once_for_each_need(self, told, one):
        ask(one.session, command="first")
        one.session.event("PermissionRequest", tool_name="Bash", tool_input={"command": "first"})
        told(1)
        ask(one.session, command="second")
        told(2)
        one.session.event("StopFailure")
        one.session.event("StopFailure")
        told(3)
        one.session.prompt()
        ask(one.session, "AskUserQuestion", **QUESTION)
        doing = ["Bash: first", "Bash: second", None, "Stripe or Adyen?"]
        assert [facts["doing"] for facts in told(4)] == doing

    def test_it_runs_on_time_and_once_while_the_database_is_locked(self, box, told, one):
        with box.store() as store, store.write():
            ask(one.session, command="make")
            assert told(1)[0]["needs"] == "permission"
        one.session.event("StopFailure")
        assert [facts["needs"] for facts in told(2)] == ["permission", "error"]

    def test_a_command_that_cannot_start_is_logged_for_doctor(self, box):
        box.write(box.state_home / "config.toml", '[notify]\ncommand = ["no-such-notifier"]')
        ask(box.session(inline=True), command="make")
        assert "no-such-notifier" in box.errors()[0]
