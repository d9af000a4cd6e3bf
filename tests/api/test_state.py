"""`State` as a program uses it."""

import inspect
import json
import subprocess
import sys
import time
import typing

import pytest
from freezegun import freeze_time

import agentstate
from agentstate import InputError, Runner, State
from agentstate.base.times import HOUR, iso

PUBLIC = {name: getattr(agentstate, name) for name in agentstate.__all__}
CLASSES = [
    each for each in PUBLIC.values() if inspect.isclass(each) and not issubclass(each, Exception)
]


def methods(owner):
    members = inspect.getmembers(owner, inspect.isfunction)
    return [method for name, method in members if not name.startswith("_")]


def classes_in(hint):
    if isinstance(hint, list):
        return {found for each in hint for found in classes_in(each)}
    own = {hint} if getattr(hint, "__module__", "").startswith("agentstate") else set()
    return own | classes_in(list(typing.get_args(hint)))


def test_every_type_that_can_be_reached_from_a_public_one_is_public():
    annotated = [*CLASSES, *methods(State), *methods(Runner)]
    hints = [hint for each in annotated for hint in typing.get_type_hints(each).values()]
    assert len(hints) > 100
    assert classes_in(hints) <= set(CLASSES)


def test_records_show_their_fields_to_inspect():
    for each in set(CLASSES) - {State, Runner, agentstate.ProgramAgent, agentstate.HeldLock}:
        if not typing.is_typeddict(each):
            fields = list(typing.get_type_hints(each))
            assert list(inspect.signature(each).parameters) == fields, each
    assert inspect.signature(agentstate.Result).parameters["deny"].default is None
    assert "critical" in typing.get_args(typing.get_type_hints(agentstate.Broadcast)["severity"])
    assert "seen" in typing.get_args(typing.get_type_hints(agentstate.Receipt)["state"])


def test_importing_and_using_the_package_fakes_no_module(box):
    code = f"""
import sys
sys.path += {sys.path!r}
faked = set()
def look(*_):
    loaded = sys.modules.keys() & {{"functools", "re", "enum"}}
    faked.update(name for name in loaded if sys.modules[name].__spec__ is None)
sys.addaudithook(lambda event, _: event == "import" and look())
import agentstate.store.connection, agentstate.shell.reader
from agentstate import State
print(State().check("a | b").verdict, faked)
"""
    assert (
        subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True)
        == "allow set()\n"
    )


@pytest.mark.parametrize(
    "options",
    [
        {"severity": None},
        {"severity": 3},
        {"message": None},
        {"message": b"x"},
        {"channel": 1},
        {"to": 5},
        {"to": [None]},
        {"hold": None},
        {"key": 7},
        {"ttl": []},
    ],
    ids=repr,
)
def test_an_argument_of_the_wrong_type_is_an_input_error(state, options):
    with pytest.raises(InputError):
        state.publish(**{"message": "x", **options})
    assert state.entries() == []


def test_it_claims_subscribes_previews_waits_and_sums_up(box, state):
    agent = box.session(inline=True)
    agent.prompt()
    (claim,) = state.claim("src/**", reason="Mine")
    assert state.claims() == [claim]
    assert agent.tool("Write", file_path="src/a.py").verdict == "ask"
    assert [(each.verdict, each.rules) for each in state.decisions()] == [("ask", "CLAIMED")]
    assert state.release() == [claim]
    agent.batch()

    assert state.subscribe("ops") == ("all",)
    sent = state.publish("Freeze", channel="ops")
    assert agentstate.Channel("ops", 1, 1, ("all",)) in state.channels()
    assert "Freeze" in state.preview(agent.key)
    assert (state.status()["agents"]["working"], state.status()["deliveries"]["pending"]) == (1, 1)
    assert [each.agent.key for each in state.wait(sent.id, 0.01).awaited] == [agent.key]
    agent.batch()
    assert (state.wait(sent.id).awaited, state.unsubscribe("ops")) == ([], 1)


def test_it_follows_a_database_that_was_replaced(box, state):
    state.publish("In the old")
    for path in box.state_home.glob("state.db*"):
        path.unlink()
    state.publish("In the new")
    assert [each["message"] for each in box.json("list")] == ["In the new"]


GUARD = {"name": "g", "kind": "guard", "events": "PreToolUse", "run": ["echo", '{"deny": "No"}']}


def handler(**fields):
    return "[[handlers]]\n" + "".join(
        f"{k} = {json.dumps(v)}\n" for k, v in {**GUARD, **fields}.items()
    )


@pytest.mark.parametrize(
    ("config", "verdict"),
    [
        ('[tools]\ndney = ["Bash"]', "ask"),
        ('[tools]\ndeny = ["Bash"]', "deny"),
        ('[tools]\ndeny = ["Bash"', "ask"),
        (handler(side_effects=False), "deny"),
    ],
)
def test_check_says_what_the_hook_says(box, state, config, verdict):
    box.write(box.state_home / "config.toml", config)
    assert state.check("ls").verdict == verdict
    assert box.sql("SELECT * FROM decisions") == []
    assert box.session(inline=True).tool("Bash", command="ls").verdict == verdict


def test_check_names_a_guard_that_it_may_not_run(box, state):
    box.write(box.state_home / "config.toml", handler(run=["touch", "ran"]))
    assert "side_effects = false" in state.check("ls").warnings[0]
    assert not (box.project / "ran").exists()


def test_publishing_prunes_until_nothing_is_left_and_then_rests_for_an_hour(box, state):
    def publish_at(hours, message):
        with freeze_time(iso(start + hours * HOUR)):
            state.publish(message, ttl="1s")
        return {message for (message,) in box.sql("SELECT message FROM broadcasts")}

    start, month = time.time(), 30 * 24
    publish_at(0, "old")
    assert "old" in publish_at(month - 0.2, "finds nothing")
    assert "old" in publish_at(month + 0.2, "rests")
    assert "old" not in publish_at(month + 0.9, "prunes")
