import json
import socket
import sqlite3
from contextlib import closing

import pytest

from agentstate.base.files import shipped
from agentstate.doctor import probe
from agentstate.install import launcher


@pytest.fixture
def hook_is(box, doctor):
    """Leave one installed hook, UserPromptSubmit's, and have it import this code as ours."""

    def install(code):
        module = box.write("fake/agentstate_hook.py", f"import sys, time\ndef main(): {code}")
        with doctor.client_settings() as data:
            data["hooks"] = {"UserPromptSubmit": data["hooks"]["UserPromptSubmit"]}
        script = box.state_home / launcher.SCRIPT_NAME
        script.write_text(script.read_text().replace(shipped("hooks"), str(module.parent)))

    return install


def prints(**details):
    reply = {"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", **details}}
    return f"print({json.dumps(reply)!r})"


def everything_in(box):
    with closing(sqlite3.connect(box.database)) as database:
        rows = list(database.iterdump())
    files = (path for path in box.state_home.rglob("*") if path.is_file())
    ours = (path for path in files if "cache" not in path.parts and "state.db" not in path.name)
    return rows, {path: path.read_bytes() for path in ours}


def test_it_measures_real_injections_and_consumes_nothing(box, doctor, state):
    box.write(box.state_home / ".env", "BROADCAST_ENABLED=false")
    agent = box.session(env={"BROADCAST_ENABLED": "true"})
    state.publish("Long " + "x" * 20_000, severity="critical", wake=True)
    before = everything_in(box)
    report = doctor.examine(debug_hook=True)
    sizes = {probe.event: probe.bytes for probe in report.probes}
    assert report.ok and everything_in(box) == before
    assert 7000 < sizes["SessionStart"] <= 8192 and 3000 < sizes["PostToolBatch"] <= 4096
    assert sizes["Stop"] == 0
    assert "Long" in agent.prompt()


def test_it_runs_only_commands_that_declare_no_side_effects(box, doctor):
    record = '[[handlers]]\nname = "{0}"\nkind = "observer"\nevents = "Stop"\nrun = "{0} ran"\n'
    config = record.format("touch") + record.format("false") + "side_effects = false"
    box.write(box.state_home / "config.toml", config)
    doctor.install()
    assert "exited 1" in doctor.problems(debug_hook=True)["debug-hook"]
    assert not (box.project / "ran").exists() and box.errors() == []


def test_it_starts_no_brain_fetch(box, doctor):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        box.write(box.state_home / ".env", f"BRAIN_URL={url}\nAMYGDALA_ENABLED=true")
        assert doctor.examine(debug_hook=True).ok
        server.settimeout(1)
        with pytest.raises(TimeoutError):
            server.accept()


def test_it_does_not_run_a_command_that_a_project_passes_off_as_ours(box, uninstalled):
    hook = {"type": "command", "command": "touch ran # agentstate_hook"}
    box.write(".claude/settings.json", {"hooks": {"Stop": [{"hooks": [hook]}]}})
    assert "was not run" in uninstalled.problems(debug_hook=True)["debug-hook"]
    assert not (box.project / "ran").exists()


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("sys.exit(2)", "exited 2"),
        ("pass", "delivered nothing"),
        ("print('Welcome'); print('{}')", "not one JSON object"),
        (prints(additionalContext=None), "a form that the client drops"),
        (prints(additionalContext="a", hookEventName="Stop"), "named another event"),
        (prints(additionalContext="a", permissionDecision="allow"), "the verdict 'allow'"),
        (prints(additionalContext="é" * 4500), "9,000 bytes, past the budget of 8,192"),
        (prints(additionalContext="x" * 11_419), "11,419 characters, past the client's cap"),
    ],
    ids=lambda value: value[:30],
)
def test_a_reply_that_the_client_would_mishandle_is_named(doctor, hook_is, code, problem):
    hook_is(code)
    assert problem in doctor.problems(debug_hook=True)["debug-hook"]


def test_a_slow_hook_is_named(doctor, hook_is, monkeypatch):
    monkeypatch.setattr(probe, "SLOW", 0.05)
    hook_is(f"time.sleep(0.1); {prints(additionalContext='a')}")
    assert "took more than 0.05 s" in doctor.problems(debug_hook=True)["debug-hook"]
