"""What every client's setup must declare."""

import json
import os

import pytest

from agentstate import InputError, clients, events
from agentstate.base.record import freeze
from agentstate.clients import setup
from agentstate.install.discovery import SCOPES, Place
from agentstate.install.settings_file import hooks_in, is_ours

pytestmark = pytest.mark.parametrize("client", clients.NAMES)


def hooks_of(client, scope="user", extra=None):
    return dict(
        hooks_in(setup.load(client).hook_groups(Place(client, scope).launcher, extra or {}))
    )


def test_each_scope_has_a_file_of_its_own_and_others_are_refused(box, client):
    scopes = setup.load(client).scopes
    paths = {scope: Place(client, scope).path(box.settings) for scope in scopes}
    assert {"user", "project"} <= set(scopes) and len(set(paths.values())) == len(scopes)
    for scope, path in paths.items():
        assert path.startswith(f"{box.project}{os.sep}") == (scope != "user")
    for scope in set(SCOPES) - set(scopes):
        with pytest.raises(InputError, match="--scope user"):
            Place(client, scope).path(box.settings)


def test_it_hooks_only_events_that_it_can_read_and_all_that_delivery_needs(box, client):
    reader, names = clients.load(client), set()
    for name in hooks_of(client):
        fields = {"session_id": "s", "notification_type": "ToolPermission"}
        payload = freeze({"hook_event_name": name, **fields})
        names.add(reader.parse(payload, {}, str(box.project)).name)
    needed = (events.SESSION_START, events.SESSION_END, events.PROMPT, events.PRE_TOOL, events.STOP)
    assert {*needed, reader.MID_TURN} <= names


@pytest.mark.parametrize("scope", ["user", "project"])
def test_its_hooks_are_recognised_once_written(client, scope):
    assert all(map(is_ours, json.loads(json.dumps(hooks_of(client, scope))).values()))


def test_a_slow_handler_lengthens_its_own_events_timeout(client):
    plain = hooks_of(client)
    slow = hooks_of(client, extra={events.PRE_TOOL: 60})
    longer = [name for name in plain if slow[name]["timeout"] > plain[name]["timeout"]]
    assert longer == [clients.load(client).BEFORE_TOOL]
