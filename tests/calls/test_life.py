"""The life of a call: what ends it, and what must not."""

import json
import random
import time
from functools import partial

import pytest

from agentstate.agents import caller
from tests.support import wait_for

PUSH = "sh ci.sh && git push"
LOCK_RULE = '[[locks]]\nname = "ci"\ncommands = ["sh ci.sh"]\n'


def call(call_id="t1", command=PUSH):
    return {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": call_id}


def returns(agent, response, call_id="t1", command=PUSH):
    reported = {**call(call_id, command), "tool_response": response}
    return agent.event("PostToolBatch", tool_calls=[reported])


def backgrounded(task):
    return f"Command did not complete and was moved to the background (ID: {task}). See its file."


def states(box):
    return [state for (state,) in box.sql("SELECT state FROM calls")]


def is_locked(box):
    return any(lock.state == "held" for lock in box.state.locks())


@pytest.mark.parametrize(
    ("response", "state"),
    [
        ("ok", "done"),
        ("Exit code 1\nrejected", "failed"),
        ("This command requires approval", "refused"),
        (backgrounded("b1"), "background"),
    ],
)
def test_a_call_goes_from_its_verdict_to_its_outcome(box, terminal, response, state):
    agent = terminal().session
    agent.event("PreToolUse", **call())
    assert states(box) == ["judged"]
    agent.event("PermissionRequest", tool_name="Bash", tool_input={"command": PUSH})
    assert states(box) == ["waiting"]
    agent.event("BeforeToolRun", **call())
    assert states(box) == ["running"]
    returns(agent, response)
    assert states(box) == [state]


@pytest.mark.parametrize("maker", ["main", "subagent"])
def test_the_gate_and_a_lock_outlast_clear(box, state, terminal, maker):
    box.write(box.state_home / "config.toml", LOCK_RULE)
    one = terminal()
    agent = one.session if maker == "main" else one.session.subagent()
    agent.event("PreToolUse", **call())
    if maker == "main":
        returns(agent, backgrounded("b1"))
    one.session.stop(background_tasks=[{"id": "b1"}, {"id": agent.key}])
    freeze = state.publish("Freeze", hold="git push")
    one.session.end("clear")
    assert state.held_calls(freeze.id) and is_locked(box)
    one.session = box.session(start=False, **one.options)
    one.session.start("clear")
    assert state.held_calls(freeze.id) and is_locked(box)
    one.session.stop(background_tasks=[])
    assert not state.held_calls(freeze.id) and not is_locked(box)


def test_a_second_process_on_a_session_is_another_agent_and_ends_alone(box, state, terminal):
    first, second = terminal(session_title="open"), terminal()
    second.session.end()
    first.session.run("claim", "src/**")
    first.session.event("PreToolUse", **call())
    returns(first.session, backgrounded("b1"))
    freeze = state.publish("Freeze", hold="git push")
    twin = box.session(first.session.key, start=False, inline=True, env=second.env)
    twin.start("resume")
    assert twin.tool("Bash", command="git push").verdict == "deny"
    twin.run("name", "beside")
    assert [agent.handle for agent in state.agents()] == ["open", "beside"]
    twin.stop(background_tasks=[])
    twin.end()
    assert [(agent.key, agent.handle) for agent in state.agents()] == [(first.session.key, "open")]
    assert len(state.claims()) == len(state.held_calls(freeze.id)) == 1


def test_a_session_that_is_resumed_after_its_client_died_is_the_same_agent(box, state, terminal):
    first, second = terminal(), terminal()
    second.session.end()
    first.kill()
    box.session(first.session.key, start=False, inline=True, env=second.env).start("resume")
    assert [agent.key for agent in state.agents()] == [first.session.key]


@pytest.mark.parametrize("way_out", ["clear", "resume"])
def test_a_task_outlasts_a_resume_in_its_own_process_and_no_other(box, terminal, way_out):
    box.write(box.state_home / "config.toml", LOCK_RULE)
    one, other = terminal(), terminal()
    other.session.end()
    first = one.session
    first.event("PreToolUse", **call())
    returns(first, backgrounded("b1"))
    first.end(way_out)
    between = box.session(start=False, **one.options)
    between.start(way_out)
    between.end("resume")
    first.start("resume")
    assert is_locked(box)
    one.kill()
    box.session(first.key, start=False, inline=True, env=other.env).start("resume")
    assert not is_locked(box)


def test_a_refusal_in_words_that_we_do_not_know_is_not_logged_as_a_run(box, state, terminal):
    agent, words = terminal().session, "A nested command can't be checked before it runs"
    agent.event("PreToolUse", **call())
    agent.event("PermissionRequest", tool_name="Bash", tool_input={"command": PUSH})
    state.publish("Freeze", hold="git push")
    result = {"type": "tool_result", "tool_use_id": "t1", "is_error": True, "content": words}
    line = json.dumps({"type": "user", "message": {"content": [result]}}, separators=(",", ":"))
    box.write(agent.transcript, f"{line}\n")
    returns(agent, words)
    assert (states(box), box.sql("SELECT * FROM log WHERE kind = 'ran'")) == (["refused"], [])


@pytest.mark.parametrize(("hold", "is_held"), [("vault write secret=prod", 1), ("vault read", 0)])
def test_a_mask_does_not_hide_a_held_operand_from_the_gate(state, terminal, hold, is_held):
    terminal().session.event("PreToolUse", **call(command="vault write secret=prod"))
    assert len(state.held_calls(state.publish("Freeze", hold=hold).id)) == is_held


def test_a_lock_follows_a_call_into_the_background_unless_a_shell_takes_it_there(box, terminal):
    box.write(box.state_home / "config.toml", LOCK_RULE)
    agent = terminal().session
    reason = agent.tool("Bash", command="sh ci.sh &").reason
    assert reason.startswith("LOCK-BACKGROUND") and "agentstate lock" not in reason
    made = call(command="sh ci.sh")
    made["tool_input"]["run_in_background"] = True
    assert agent.event("PreToolUse", **made).verdict is None
    returns(agent, "Command running in background with ID: b1. See its file.")
    agent.stop(background_tasks=[{"id": "b1"}])
    assert is_locked(box)


def test_a_call_that_a_lock_turns_away_keeps_its_allowance(box, state, terminal):
    box.write(box.state_home / "config.toml", LOCK_RULE)
    holder, agent = terminal().session, terminal().session
    holder.event("PreToolUse", **call(command="sh ci.sh"))
    state.publish("Freeze", hold="git push")
    agent.event("PreToolUse", **call())
    state.allow()
    assert agent.event("PreToolUse", **call("t2")).reason.startswith("LOCKED")
    holder.batch()
    assert [agent.event("PreToolUse", **call(id)).verdict for id in "ab"] == [None, "deny"]


def test_a_compacting_session_is_working(terminal):
    one = terminal()
    one.shows("busy", ago=-0.01)
    assert one.agent.status == "working"
    one.shows("idle", ago=-0.02)
    assert one.agent.status == "idle"


def test_the_task_is_forgotten_when_its_session_ends(box, state, terminal):
    ended, killed = terminal(), terminal()
    for each in (ended, killed):
        each.session.event("UserPromptSubmit", prompt="private words")
    ended.session.end(), killed.kill()
    assert [agent.task for agent in state.agents(ended=True)] == [None, None]
    assert box.sql("SELECT task FROM agents") == [(None,), (None,)]


def test_the_person_is_told_of_real_prompts_and_of_an_mcp_servers_question(box, terminal):
    log = box.write(box.root / "told", "")
    box.write(box.state_home / "config.toml", f'[notify]\ncommand = "cat >> {log}"')
    approved, asking = terminal(session_title="approved"), terminal(session_title="asking")
    approved.shows("busy")
    approved.session.event("PreToolUse", **call())
    approved.session.event("PermissionRequest", tool_name="Bash", tool_input={"command": PUSH})
    asking.session.tool("mcp__db__migrate")
    asking.shows("waiting", waitingFor="input needed")
    asking.session.event("Elicitation", mcp_server_name="db", message="Which database?")
    wait_for(lambda: log.read_text().endswith("\n"))
    told = [json.loads(line) for line in log.read_text().splitlines()]
    assert [(facts["handle"], facts["needs"]) for facts in told] == [("asking", "question")]
    assert (approved.agent.needs, approved.agent.status) == (None, "working")


def test_a_prompt_that_was_over_at_once_is_not_told_when_the_next_is_up(box, terminal):
    log = box.write(box.root / "told", "")
    box.write(box.state_home / "config.toml", f'[notify]\ncommand = "cat >> {log}"')
    client = terminal()
    client.shows("busy")
    for made in (call("first", "make"), call("second", "git push")):
        client.session.batch()
        client.session.event("PreToolUse", **made)
        client.session.event("PermissionRequest", **made)
    client.shows("waiting", waitingFor="permission prompt")
    wait_for(lambda: "git push" in log.read_text())
    assert "make" not in log.read_text()


class Client:
    """A model of Claude Code with one command at a time. It knows whether that really runs.

    Most of its hooks may be lost. The one before a call is not, since that is what takes the lock.
    """

    def __init__(self, terminal, choices):
        self.open, self.choices, self.terminal = terminal, choices, terminal()
        self.state, self.number, self.maker = None, 0, None

    def send(self, agent, name, **fields):
        if self.choices.random() > 0.25:
            agent.event(name, **fields)

    def moves(self):
        if self.state == "background":
            return [self.finish_task, self.clear, self.turn, self.kill, self.continue_beside]
        if self.state is None:
            return [self.begin, self.begin, self.clear, self.turn]
        moves = [self.escape, self.kill, self.continue_beside, self.queue_prompt]
        if self.maker is not self.terminal.session:
            moves = [self.clear, self.turn, self.kill, self.continue_beside]
        if self.state == "prompt":
            return [*moves, self.approve, self.reject]
        return [*moves, self.finish, self.to_background]

    def show(self, status):
        time.sleep(0.002)  # The file's time must fall between those of the events round it.
        self.terminal.shows(status)
        time.sleep(0.002)

    def begin(self):
        self.number, session = self.number + 1, self.terminal.session
        self.show("busy")
        self.send(session, "UserPromptSubmit", prompt="go")
        self.maker = self.choices.choice([session, session.subagent(start=False)])
        assert self.maker.event("PreToolUse", **call(f"t{self.number}")).verdict is None
        self.state = self.choices.choice(["prompt", "running"])
        if self.state == "prompt":
            self.show("waiting")
            self.send(self.maker, "PermissionRequest", **call(None))

    def approve(self):
        self.state = "running"
        self.show("busy")
        self.send(self.maker, "BeforeToolRun", **call(f"t{self.number}"))

    def report(self, response, state):
        self.state, reported = state, {**call(f"t{self.number}"), "tool_response": response}
        self.show("busy")
        if state == "background":  # Nothing else ever names the task, so this one must arrive.
            self.maker.event("PostToolBatch", tool_calls=[reported])
        else:
            self.send(self.maker, "PostToolBatch", tool_calls=[reported])
        if self.maker.agent_id:
            self.send(self.maker, "SubagentStop")
        if state is None:
            self.turn(is_sure=True)

    def reject(self):
        self.report("The user doesn't want to proceed", None)

    def finish(self):
        self.report("ok", None)

    def to_background(self):
        self.report(backgrounded(f"b{self.number}"), "background")

    def finish_task(self):
        self.state, notice = None, f"<task-notification><task-id>b{self.number}</task-id>"
        self.send(self.terminal.session, "UserPromptSubmit", prompt=notice)
        self.turn(is_sure=True)

    def turn(self, is_sure=False):
        """The main agent ends a turn. After a lost report, some later turn's end does arrive."""
        running = {None: [], "background": [f"b{self.number}"]}.get(self.state)
        tasks = [{"id": task} for task in ([self.maker.key] if running is None else running)]
        self.terminal.session.event("UserPromptSubmit", prompt="and now?")
        if is_sure:
            self.terminal.session.stop(background_tasks=tasks)
        else:
            self.send(self.terminal.session, "Stop", background_tasks=tasks)

    def queue_prompt(self):
        self.terminal.shows("waiting" if self.state == "prompt" else "busy", ago=5)
        self.send(self.terminal.session, "UserPromptSubmit", prompt="also this")

    def escape(self):
        self.state = None
        self.show("idle")

    def clear(self):
        terminal = self.terminal
        self.send(terminal.session, "SessionEnd", reason="clear")
        terminal.session = terminal.box.session(start=False, **terminal.options)
        terminal.session.start("clear")
        if self.maker and self.maker.agent_id:
            self.maker.base["session_id"] = terminal.session.key

    def kill(self):
        self.terminal.kill()
        self.state, self.terminal = None, self.open()

    def continue_beside(self):
        other = self.open()
        other.session.end()
        twin = other.box.session(self.terminal.session.key, start=False, **other.options)
        twin.start("resume"), twin.prompt(), twin.batch(), twin.stop(background_tasks=[])
        self.send(twin, "SessionEnd", reason="other")
        other.kill()


@pytest.mark.parametrize("seed", range(8))
def test_no_lock_or_gate_is_freed_early_or_held_for_ever(box, state, terminal, seed):
    box.write(box.state_home / "config.toml", LOCK_RULE)
    choices = random.Random(seed)
    client, steps = Client(terminal, choices), []
    for _ in range(40):
        steps.append(move := choices.choice(client.moves()))
        move()
        freeze = state.publish("Freeze", hold="git push")
        found = bool(state.held_calls(freeze.id)), is_locked(box)
        assert found == (client.state is not None,) * 2, [step.__name__ for step in steps]
        state.retract(freeze.id)


@pytest.mark.parametrize("overtaken", ["its own prompt", "the other's end", "the other's start"])
def test_a_prompt_survives_the_hook_of_a_parallel_call(state, terminal, monkeypatch, overtaken):
    """One hook does all of its work just after another has read the agent's record."""
    agent, other = terminal().session, call("other", "ls")
    agent.event("PreToolUse", **call())
    if overtaken != "the other's start":
        agent.event("PreToolUse", **other)
        agent.event("PermissionRequest", **other)
    prompt = partial(agent.event, "PermissionRequest", **call())
    end = partial(agent.event, "PostToolUse", **other)
    first, second = {
        "its own prompt": (prompt, end),
        "the other's end": (end, prompt),
        "the other's start": (partial(agent.event, "PreToolUse", **other), prompt),
    }[overtaken]

    def is_news(*facts):
        monkeypatch.setattr(caller, "is_news", real)
        second()
        return real(*facts)

    real = caller.is_news
    monkeypatch.setattr(caller, "is_news", is_news)
    first()
    assert [each.summary for each in state.prompts()] == [f"Bash: {PUSH}"]


def test_a_prompt_survives_a_parallel_call_that_starts_before_the_client_shows_it(state, terminal):
    client = terminal()
    client.session.prompt()
    client.shows("busy")
    client.session.event("PreToolUse", **call())
    client.session.event("PermissionRequest", **call())
    client.session.event("PreToolUse", **call("other", "ls"))
    client.shows("waiting", waitingFor="permission prompt")
    assert [each.summary for each in state.prompts()] == [f"Bash: {PUSH}"]
