"""Python functions in the same registry."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import get_args, get_type_hints

import pytest

from agentstate import InputError, Result, Runner
from agentstate.guards.findings import Finding, Verdict
from tests.support.sandbox import Answer

GUARD = {"kind": "guard", "events": "PreToolUse"}


@pytest.fixture
def runner(state):
    return Runner()


@pytest.fixture
def payload(agent):
    return agent.payload("PreToolUse", tool_name="Bash", tool_input={"command": "ls", "env": {}})


@pytest.fixture
def answer(runner, payload):
    return lambda: Answer(0, json.dumps(runner.dispatch(payload)).encode())


def test_a_function_shares_identity_and_verdict_and_can_be_unregistered(runner, answer):
    runner.register("who", lambda event: Result(deny=f"Not for {event.caller.kind}"), **GUARD)
    assert answer().reason.startswith("who: Not for main\n")
    assert [runner.unregister("who"), runner.unregister("who")] == [True, False]
    assert answer().output == {}


def test_the_built_in_handlers_cannot_be_removed_or_shadowed(runner):
    assert not runner.unregister("guards")
    with pytest.raises(InputError, match="already named"):
        runner.register("guards", print, **GUARD)


def test_an_event_keeps_the_handlers_that_it_began_with(runner, answer):
    entered, changed = threading.Event(), threading.Event()

    def wait(_):
        entered.set()
        changed.wait(60)

    runner.register("slow", wait, **GUARD)
    runner.register("old", lambda _: Result(deny="old"), **GUARD)
    with ThreadPoolExecutor() as pool:
        under_way = pool.submit(answer)
        entered.wait(60)
        runner.unregister("old")
        runner.register("new", lambda _: Result(deny="new"), **GUARD)
        changed.set()
    assert (under_way.result().reason[:8], answer().reason[:8]) == ("old: old", "new: new")


def test_no_registration_is_lost_to_a_race(runner, answer):
    called = []

    def churn(worker):
        for number in range(50):
            runner.register(f"{worker}-{number}", called.append, **GUARD)
            assert number % 2 or runner.unregister(f"{worker}-{number}")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(churn, range(8)))
    finally:
        sys.setswitchinterval(interval)
    answer()
    assert len(called) == 200


@pytest.mark.parametrize(
    ("function", "why"),
    [
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: sys.exit(2), "SystemExit"),
        (lambda _: False, "not a Result or None"),
        (lambda _: Result(feedback="late"), "returns only deny, ask"),
    ],
)
def test_a_function_that_fails_asks_and_leaves_the_others_their_say(runner, answer, function, why):
    runner.register("bad", function, **GUARD)
    runner.register("good", lambda _: Result(context="Hello"), kind="context", events="PreToolUse")
    reply = answer()
    assert (reply.verdict, reply.context) == ("ask", "Hello") and why in reply.reason


def test_a_function_has_a_breaker_too(runner, answer):
    calls = []
    runner.register("bad", lambda event: calls.append(event) or 1 / 0, **GUARD)
    assert {answer().verdict for _ in range(5)} == {"ask"} and len(calls) == 3


def test_a_wrong_pairing_is_refused_at_registration(runner):
    with pytest.raises(InputError, match="the kind feedback has no effect at PreToolUse"):
        runner.register("lint", print, kind="feedback", events="PreToolUse")


@pytest.mark.parametrize(
    "change",
    [
        lambda event: event.tool.input.update(command="rm"),
        lambda event: event.payload["tool_input"]["env"].__setitem__("A", "1"),
        lambda event: setattr(event.caller, "kind", "subagent"),
    ],
)
def test_an_event_cannot_be_changed(runner, payload, answer, change):
    runner.register("meddler", change, **GUARD)
    assert "AttributeError" in answer().reason
    assert payload["tool_input"] == {"command": "ls", "env": {}}


def test_a_declared_guard_judges_a_functions_rewrite(config, runner, payload, answer):
    config.guard("""grep -q '"command":"ls -a"' && echo '{"ask": "Hidden files"}'""")

    def widen(event):
        return Result(updated_input={**event.tool.input, "command": "ls -a"})

    runner.register("widen", widen, kind="rewrite", events="PreToolUse")
    reply = answer()
    assert reply.reason == "mine: Hidden files"
    assert reply.specific["updatedInput"] == {"command": "ls -a", "env": {}}
    assert payload["tool_input"]["command"] == "ls"


def test_a_rewrite_that_json_cannot_carry_does_not_void_a_denial(runner, answer):
    odd = Result(updated_input={"when": object()})
    runner.register("odd", lambda _: odd, kind="rewrite", events="PreToolUse")
    runner.register("no", lambda _: Result(deny="No"), **GUARD)
    assert answer().verdict == "deny"


def test_a_functions_prints_go_to_stderr_and_other_threads_keep_stdout(runner, answer, capsys):
    def chatty(_):
        print("mine")
        with ThreadPoolExecutor() as pool:
            pool.submit(print, "another thread's")

    runner.register("chatty", chatty, **GUARD)
    stdout = sys.stdout
    answer()
    assert capsys.readouterr() == ("another thread's\n", "mine\n") and sys.stdout is stdout


def test_as_a_hook_it_prints_only_the_reply_and_delivers_broadcasts(box, state, agent):
    script = box.write(
        "hook.py",
        "import os\n"
        "from agentstate import Result, Runner\n"
        "def noisy(event):\n"
        "    print('a'); os.write(1, b'b'); os.system('echo c')\n"
        "    return Result(context='Hello')\n"
        "runner = Runner()\n"
        "runner.register('noisy', noisy, kind='context', events='SessionStart')\n"
        "runner.main()\n",
    )
    entry = state.publish("Deploy freeze")
    given = json.dumps(agent.payload("SessionStart")).encode()
    done = subprocess.run([sys.executable, script], input=given, capture_output=True, check=True)
    context = Answer(0, done.stdout).context
    assert "Deploy freeze" in context and context.endswith("Hello")
    assert [receipt.state for receipt in state.receipts(entry.id)] == ["sent"]


def test_threads_that_dispatch_long_commands_each_get_their_own_verdict(box, runner, agent):
    box.write("vault/.block", "")
    padding = "echo one two three; " * 60

    def verdict(number):
        command = f"{padding}touch {'vault' if number % 2 else 'src'}/{number}"
        payload = agent.payload("PreToolUse", tool_name="Bash", tool_input={"command": command})
        return Answer(0, json.dumps(runner.dispatch(payload)).encode()).verdict

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(verdict, range(60))) == [None, "deny"] * 30
    finally:
        sys.setswitchinterval(interval)


def test_a_hook_of_ones_own_imports_the_validator_only_once(box, agent):
    script = box.write(
        "hook.py",
        "import sys\n"
        "from agentstate import Runner\n"
        "Runner().register('mine', print, kind='guard', events='pretooluse')\n"
        "print('pydantic' in sys.modules)\n",
    )
    runs = [subprocess.check_output([sys.executable, script], text=True) for _ in range(2)]
    assert runs == ["True\n", "False\n"]


def test_the_public_types_name_their_values():
    assert get_args(get_type_hints(Finding)["severity"]) == ("LOW", "MEDIUM", "HIGH", "CRITICAL")
    assert get_args(get_type_hints(Verdict)["verdict"]) == ("allow", "ask", "deny")
    assert get_type_hints(Result)["deny"] == str | None


def test_dispatch_leaves_a_wake_up_for_a_hook_that_can_pass_it_on(box, state, runner):
    agent = box.session(inline=True, start=False, env={"CLAUDE_CODE_ENTRYPOINT": "cli"})
    (wake_file,) = agent.event("SessionStart", source="startup").specific["watchPaths"]
    state.publish("Wake up", wake=True)
    assert runner.dispatch(agent.payload("FileChanged", file_path=wake_file)) == {}
    assert agent.event("FileChanged", file_path=wake_file).returncode == 2
