"""An import that lost a protection must not pass for a success."""

import json

import pytest

PAST = "2001-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("entry", "status"),
    [
        ({"id": "not an id", "message": "Freeze", "severity": "critical"}, 1),
        ({"id": "a", "message": "Freeze", "severity": "critical", "channel": "a b"}, 1),
        ("damaged", 1),
        ({"id": "a", "message": "Freeze", "severity": "critical", "expires_at": PAST}, 0),
        ({"id": "not an id", "message": "Lunch", "severity": "info"}, 0),
    ],
)
def test_skipping_a_live_warning_of_agentihooks_fails(box, entry, status):
    path = box.write("theirs/broadcast.json", json.dumps([entry]))
    done = box.cli("import", str(path), check=False)
    assert (done.returncode, "skipped entry" in done.stdout) == (status, True)
    assert ("protects nothing" in done.stderr) == bool(status)


@pytest.mark.parametrize("table", ["broadcasts", "leases"])
def test_skipping_an_exported_hold_or_claim_fails(box, state, table):
    state.publish("Not now", hold="git push")
    state.claim("a.py")
    export = json.loads("".join(state.export()))
    export["tables"][table][0]["unknown"] = 1
    path = box.write("export.json", json.dumps(export))
    env = {"AGENTSTATE_HOME": str(box.home / "new")}
    done = box.cli("import", "--json", str(path), env=env, check=False)
    assert done.returncode == 1
    assert [skip["protects"] for skip in json.loads(done.stdout)["skipped"]] == [True]
