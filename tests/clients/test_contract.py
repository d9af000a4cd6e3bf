"""What every client's subpackage must do. A new client is tested once it is in `clients.NAMES`."""

import json
import os

import pytest

from agentstate import clients, events
from agentstate.agents import surroundings
from agentstate.base.errors import InputError
from agentstate.events import Line, Reply
from tests.clients.recorded import Recorded


@pytest.fixture(params=clients.NAMES)
def client(request):
    return clients.load(request.param)


@pytest.fixture
def recorded(box, client):
    return Recorded(box, client.NAME)


@pytest.fixture
def shell_call(recorded, client):
    """The name of a recorded payload that announces a shell command."""
    before = (name for name in recorded.payloads if name.startswith(client.BEFORE_TOOL))
    return next(name for name in before if recorded.parse(name).tool.command)


def test_it_declares_everything_that_the_protocol_lists(client):
    functions = [name for name in vars(events.Client) if not name.startswith("_")]
    wanted = [*events.Client.__annotations__, *functions]
    assert [name for name in wanted if not hasattr(client, name)] == []


def test_its_payloads_cover_a_sessions_life_under_the_shared_names(recorded, client):
    parsed = [event for name in recorded.payloads if (event := recorded.parse(name))]
    life = {events.SESSION_START, events.PROMPT, events.PRE_TOOL, client.MID_TURN, events.STOP}
    assert life <= {event.name for event in parsed}
    assert {(event.client, event.session_id) for event in parsed} == {
        (client.NAME, recorded.session_id)
    }


def test_a_shell_call_is_bash_and_survives_a_rewrite(recorded, client, shell_call):
    event = recorded.parse(shell_call)
    call = event.tool
    assert call.name == "Bash"
    assert client.tool_call(call.name, call.input, call.id, event.cwd) == call


def test_an_mcp_file_tool_writes_the_file_that_it_names(client):
    call = client.tool_call("mcp__fs__write_file", {"path": "/srv/a"}, None, "/")
    assert call.writes == ("/srv/a",)


def test_an_empty_reply_prints_nothing(recorded, client):
    for event in filter(None, map(recorded.parse, recorded.payloads)):
        assert client.render(event, Reply()) == {}


@pytest.mark.parametrize("verdict", ["ask", "deny"])
def test_a_verdict_keeps_its_reason_and_asks_only_if_the_client_can(
    recorded, client, shell_call, verdict
):
    reply = Reply(verdict=verdict, reason="Pushes to main")
    text = json.dumps(client.render(recorded.parse(shell_call), reply))
    assert "Pushes to main" in text
    assert f'"{verdict if client.CAN_ASK else "deny"}"' in text
    assert '"allow"' not in text


def test_where_a_client_cannot_ask_the_denial_offers_allow(
    box, state, recorded, client, shell_call
):
    box.write(box.state_home / "config.toml", '[[tiers]]\npattern = "*"\ntier = "ask"')

    def answer():
        return json.dumps(box.inline_hook(recorded.payload(shell_call), client=client.NAME).output)

    said = answer()
    (stop,) = state.decisions()
    assert stop.verdict == ("ask" if client.CAN_ASK else "deny")
    assert (f"agentstate allow {stop.allow_id}" in said) != client.CAN_ASK
    if not client.CAN_ASK:
        state.allow()
        assert ["TIER-ASK" in answer() for _ in range(2)] == [False, True]


def test_context_goes_out_on_the_events_that_it_declares(recorded, client):
    carrying = {
        event.name
        for event in filter(None, map(recorded.parse, recorded.payloads))
        if "Schema v7" in json.dumps(client.render(event, Reply("Schema v7")))
    }
    assert {events.SESSION_START, events.PROMPT, client.MID_TURN} <= carrying
    assert (events.PRE_TOOL in carrying) == client.HEARS_BEFORE_TOOL


def test_a_field_of_the_wrong_type_is_treated_as_missing(recorded):
    for name, payload in recorded.payloads.items():
        for key in payload.keys() - {"hook_event_name", "session_id"}:
            assert recorded.parse(name) is None or recorded.parse(name, **{key: [None]})


def test_a_payload_needs_an_event_and_a_session(recorded, shell_call):
    assert recorded.parse(shell_call, hook_event_name=[None]) is None
    with pytest.raises(InputError, match="session_id"):
        recorded.parse(shell_call, session_id=[None])


def test_each_session_variable_marks_a_command_as_an_agents(box, client):
    with box.store() as store:
        assert surroundings.roster({}, store).session_id is None
        for variable in client.SESSION_VARIABLES:
            found = surroundings.roster({variable: "s1"}, store).session_id
            assert found == ("s1" if client.NAMES_SESSION else client.NAME)
            assert variable in clients.session_variables()


def test_its_roster_reads_the_given_environment_and_not_the_process(client, monkeypatch):
    for variable in (*client.SESSION_VARIABLES, *client.PROCESS_VARIABLES):
        monkeypatch.setenv(variable, str(os.getpid()))
    roster = client.roster({})
    assert (roster.pid, roster.session_id, roster.start_directory) == (None, None, None)


def test_a_missing_or_damaged_transcript_holds_no_context(box, client):
    damaged = box.write("damaged.jsonl", b'[]\n{"type": 1, "payload": 2}\n\xff{\n')
    reader = clients.transcripts_of(client.NAME)
    for path in (box.root / "missing.jsonl", damaged):
        is_log = client.NAME != "opencode"  # A database has no offsets.
        end = path.stat().st_size if path.exists() and is_log else 0
        assert list(reader.lines(str(path), 0)) == [Line("end", end=end)]


def test_a_clients_session_variables_start_with_its_name():
    for name in clients.NAMES:
        variables = clients.load(name).SESSION_VARIABLES
        assert {variable.partition("_")[0] for variable in variables} == {name.upper()}
