"""Answering a prompt from elsewhere, through a real hook process that waits beside it."""

import json
import signal
from datetime import UTC, datetime

import pytest
from freezegun import freeze_time

from agentstate import InputError
from tests.support import wait_for

ATTENDED = {"CLAUDE_CODE_ENTRYPOINT": "cli"}
PAY = {
    "question": "Stripe or Adyen?",
    "options": [{"label": "Stripe", "description": "Cards"}, {"label": "Adyen"}],
}
WHERE = {
    "question": "Where?",
    "options": [{"label": name} for name in ("EU", "US", "2")],
    "multiSelect": True,
}


class Open:
    """A prompt on screen, and the hook that it fired."""

    def __init__(self, terminal, agent, tool, tool_input):
        self.box, self.terminal = terminal.box, terminal
        agent.tool(tool, **tool_input)
        terminal.shows("waiting", waitingFor="permission prompt")
        self.hook = self.box.spawn_hook(env=terminal.env)
        payload = agent.payload("PermissionRequest", tool_name=tool, tool_input=tool_input)
        self.box.feed(self.hook, payload)

    def listening(self):
        def newest():
            found = self.box.state.prompts()
            return found and found[-1].is_answerable and found[-1].id

        self.id = wait_for(newest)
        return self

    def decision(self):
        stdout, _ = self.hook.communicate(timeout=60)
        return json.loads(stdout or "{}").get("hookSpecificOutput", {}).get("decision")


@pytest.fixture
def billing(terminal):
    return terminal(session_title="billing", env=ATTENDED)


@pytest.fixture
def ask(box, billing):
    opened = []

    def open_prompt(tool="Bash", *, agent=None, **tool_input):
        opened.append(Open(billing, agent or billing.session, tool, tool_input))
        return opened[-1]

    yield open_prompt
    for each in opened:
        each.hook.kill()
        each.hook.communicate()


def refused(box, *arguments, **options):
    done = box.cli("answer", *arguments, check=False, **options)
    assert done.returncode and done.stderr.count("\n") == 1
    return done.stderr


def test_yes_shows_all_that_it_approves_and_stores_none_of_its_secrets(box, billing, ask):
    command = f"TOKEN=hunter2 make migrate\n{'x' * 9000} \x1b[2K\u200b; rm -r [b]data"
    prompt = ask(command=command, dangerouslyDisableSandbox=True).listening()
    shown = box.cli("answer", "@billing").stdout
    approved = box.cli("answer", "@billing", "--yes").stdout
    for text in (shown, approved):
        assert "TOKEN=hunter2 make migrate\n" in text and "dangerouslyDisableSandbox: true" in text
        assert "\\x1b[2K\\u200b; rm -r [b]data" in text
    assert prompt.decision() == {"behavior": "allow"}
    (row,) = [row.summary for row in box.state.log() if row.kind == "answered"]
    assert row.startswith("approved: Bash: TOKEN=*** make migrate")
    files = (path for path in box.state_home.rglob("*") if path.is_file())
    assert not any(b"hunter2" in path.read_bytes() for path in files)
    assert "is at no prompt" in refused(box, "@billing", "--yes")


@pytest.mark.parametrize("words", [["--yes"], ["--no", "Try: hunter3"]])
def test_only_the_person_reads_in_the_log_what_was_answered(box, billing, ask, words):
    ask(command="redis-cli -a hunter2 ping").listening()
    box.cli("answer", "@billing", *words)
    assert "hunter2" in box.cli("log").stdout
    for text in (box.cli("export").stdout, billing.session.run("log").stdout):
        assert " a prompt" in text and "hunter" not in text


@pytest.mark.parametrize(
    ("tool", "field", "start"),
    [
        ("WebFetch", "url", ""),
        ("Read", "file_path", "/"),
        ("Bash", "command", "TOKEN=secret "),
        ("Bash", "command", "TOKEN="),
        ("mcp__db__select", "table", ""),
    ],
)
def test_a_prompt_is_for_its_own_call_among_several_of_one_tool(box, billing, tool, field, start):
    first, second = ({field: f"{start}{name}"} for name in ("first", "second"))
    for each in (first, second):
        billing.session.tool(tool, **each)
    billing.session.event("PermissionRequest", tool_name=tool, tool_input=first)
    assert box.sql("SELECT state FROM tool_calls ORDER BY number") == [("waiting",), ("judged",)]


def test_a_prompt_is_not_taken_for_answered_because_an_earlier_one_was(box, billing):
    billing.session.tool("WebFetch", url="later")
    billing.shows("busy")  # The client has yet to write that it waits again.
    billing.session.event("PermissionRequest", tool_name="WebFetch", tool_input={"url": "later"})
    ((raised_at,),) = box.sql("SELECT needs_since FROM conversations")
    with freeze_time(datetime.fromtimestamp(raised_at + 0.1, UTC)):
        assert len(box.state.prompts()) == 1
    with freeze_time(datetime.fromtimestamp(raised_at + 2, UTC)):
        assert box.state.prompts() == []


def test_no_gives_the_model_the_reason(box, ask):
    prompt = ask(command="make migrate").listening()
    box.cli("answer", "@billing", "--no", "Use the staging database")
    decision = prompt.decision()
    assert decision["behavior"] == "deny" and "Use the staging database" in decision["message"]
    assert box.sql("SELECT state FROM calls") == [("refused",)]


@pytest.mark.parametrize(
    ("questions", "words", "answers"),
    [
        ([PAY], ["stripe"], ["Stripe"]),
        ([PAY], ["2"], ["Adyen"]),
        ([PAY], ["Neither,", "use", "cash"], ["Neither, use cash"]),
        ([PAY, WHERE], ["1", "1, us"], ["Stripe", "EU, US"]),
        ([WHERE], ["2"], ["2"]),
    ],
)
def test_a_question_takes_an_option_its_number_or_free_text(box, ask, questions, words, answers):
    prompt = ask("AskUserQuestion", questions=questions).listening()
    box.cli("answer", "@billing", *words)
    given = prompt.decision()["updatedInput"]["answers"]
    assert given == dict(zip((each["question"] for each in questions), answers, strict=True))


def test_a_bad_answer_is_refused_and_leaves_the_prompt_open(box, state, ask):
    assert "no agent is at a prompt" in refused(box)
    prompt = ask("AskUserQuestion", questions=[PAY, WHERE]).listening()
    assert "1. Stripe: Cards\n    2. Adyen\n" in box.cli("answer", "@billing").stdout
    for choices, cause in (
        (["3", "EU"], "no option 3"),
        (["Stripe"], "2 parts"),
        ([" ", "EU"], "blank"),
        (["1,2", "EU"], "only one option"),
    ):
        with pytest.raises(InputError, match=cause):
            state.answer("@billing", *choices)
    with pytest.raises(InputError, match="is a question"):
        state.answer("@billing", yes=True)
    assert prompt.hook.poll() is None


@pytest.mark.parametrize("whose", [["@billing"], []], ids=["whole", "in the list"])
def test_an_answer_is_for_the_prompt_that_was_shown(box, billing, ask, whose):
    first = ask(command="ls").listening()
    box.cli("answer", *whose)
    billing.shows("busy")
    assert first.decision() is None
    billing.session.batch()
    second = ask(command="rm -r data").listening()
    assert "has gone" in refused(box, first.id, "--yes")
    assert second.id in refused(box, "@billing", "--yes")
    box.cli("answer", second.id, "--yes")
    assert second.decision()["behavior"] == "allow"


def test_when_several_wait_it_lists_them_and_takes_an_id(box, ask):
    first = ask("WebFetch", url="https://example.com/a").listening()
    second = ask("WebFetch", url="https://example.com/b")
    wait_for(lambda: len(box.state.prompts()) == 2)
    second.listening()
    assert [first.id, second.id] == [each["id"] for each in box.json("answer", "@billing")]
    assert "2 prompts wait" in refused(box, "@billing", "--yes")
    box.cli("answer", "@billing", first.id, "--yes")
    assert first.decision() == {"behavior": "allow"}
    assert [prompt.id for prompt in box.state.prompts()] == [second.id]


def test_yes_passes_what_a_guard_asked_but_no_hold(box, state, ask):
    state.claim("a.py")
    prompt = ask(command="touch a.py && git push").listening()
    assert (
        "CLAIMED" not in (shown := state.prompt("@billing")).request and "a.py" in shown.objection
    )
    freeze = state.publish("Freeze", hold="git push")
    assert "HOLD: Freeze" in refused(box, "@billing", "--yes")
    state.retract(freeze.id)
    state.answer("@billing", yes=True)
    assert prompt.decision()["behavior"] == "allow"


@pytest.mark.parametrize("ending", ["yes at the terminal", "Esc", "kill", "kill of the hook"])
def test_nothing_outlives_a_prompt(box, state, billing, ask, ending):
    prompt = ask(command="make").listening()
    if ending == "Esc":
        prompt.hook.send_signal(signal.SIGTERM)
    elif ending == "yes at the terminal":
        billing.shows("busy")
    else:
        prompt.hook.kill() if ending == "kill of the hook" else None
        billing.kill()
    assert prompt.decision() is None
    state.agents()
    assert list((box.state_home / "prompts").iterdir()) == []


def test_no_hook_waits_where_that_would_hide_the_prompt_or_stall_a_headless_run(box, billing, ask):
    assert ask(agent=billing.session.subagent(), command="make").decision() is None
    assert "agentstate jump @billing" in box.cli("answer", "@billing").stdout
    assert "agentstate jump @billing" in refused(box, "@billing", "--yes")
    billing.env["CLAUDE_CODE_ENTRYPOINT"] = "sdk-cli"
    assert ask(command="make").decision() is None


def test_only_the_person_answers(box, ask):
    prompt, other = ask(command="make").listening(), box.session(inline=True)
    for command in ("agentstate answer @billing --yes", "env -i agentstate answer @billing 1"):
        assert other.tool("Bash", command=command).verdict == "deny"
    as_agent = {"CLAUDE_CODE_SESSION_ID": other.key}
    assert "only the user" in refused(box, "@billing", "--yes", env=as_agent)
    assert prompt.hook.poll() is None


class TestTell:
    def test_a_working_agent_reads_it_each_time_as_the_users(self, box, state, billing):
        billing.session.prompt()
        for _ in range(2):
            assert "at its next step" in box.cli("tell", "@billing", "go", "on").stdout
            answer = billing.session.event("PostToolBatch", tool_calls=[])
            assert "] message from the user:\ngo on\n" in answer.context
            assert "go on" in answer.output["systemMessage"]
        billing.session.batch()
        assert [receipt.state for receipt in state.receipts(state.latest().id)] == ["seen"]

    def test_from_an_agent_it_is_that_agents_message(self, box, billing):
        box.session(inline=True, session_title="search").run("tell", "@billing", "Use trigram")
        heard = billing.session.prompt()
        assert "from agent @search" in heard and "the user" not in heard

    def test_it_says_when_a_prompt_is_still_open(self, box, ask):
        ask(command="make").listening()
        assert "prompt is still open" in box.cli("tell", "@billing", "Hurry").stdout

    def test_nothing_is_sent_if_it_is_blank_or_the_agent_has_ended(self, state, billing):
        with pytest.raises(InputError, match=r"empty|blank"):
            state.tell("@billing", " ")
        billing.session.end()
        for name in ("@billing", billing.session.key):
            with pytest.raises(InputError, match=r"no running agent|has ended"):
                state.tell(name, "Hello")
        assert state.entries() == []


def test_retract_with_no_id_ends_the_only_freeze_or_lists_them(box, state):
    state.publish("Just a note")
    assert "no freeze is live" in box.cli("retract", check=False).stderr
    first, second = (state.publish(name, hold="git push") for name in ("One", "Two"))
    listed = box.cli("retract", check=False).stderr
    assert first.id in listed and second.id in listed
    state.retract(first.id)
    assert second.id in box.cli("retract").stdout
    assert [each.message for each in state.entries()] == ["Just a note"]


def test_the_log_names_whoever_was_told_by_handle(state, billing):
    state.tell("@billing", "Use trigram")
    (summary,) = [row.summary for row in state.log() if row.kind == "published"]
    assert summary == "info to @billing: Use trigram"
