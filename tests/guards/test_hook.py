"""The guards inside the hook, and the commands that explain them."""

import sqlite3
import string
import time
from contextlib import closing

import pytest

from agentstate.base.masking import mask
from agentstate.guards import decisions, matcher
from agentstate.store.connection import Store

DEFAULTS = {"AGENTSTATE_GUARD_DEFAULTS": "true"}
FORCE = "git push -f origin main"


@pytest.fixture
def agent(box, vault):
    return box.session(env=dict(DEFAULTS), inline=True)


def test_files_and_holds_still_deny_while_the_database_is_locked(box, state, agent):
    state.publish("Freeze", hold=["make deploy"])
    with closing(sqlite3.connect(box.database, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        commands = ("rm vault/a.txt", FORCE, "make deploy")
        payloads = [
            agent.payload("PreToolUse", tool_name="Bash", tool_input={"command": command})
            for command in commands
        ]
        answers = box.race(payloads, env=DEFAULTS)
    assert [(answer.returncode, answer.verdict) for answer in answers] == [(0, "deny")] * 3


def test_files_still_deny_when_the_database_is_corrupt_and_the_user_is_warned(box, vault):
    box.write(box.database, b"not a database" * 1000)
    box.write("src/.block", {"agents": ["Explore"]})
    agent = box.session(env=DEFAULTS, start=False)
    assert agent.tool("Bash", command=FORCE).verdict == "deny"
    assert agent.tool("Write", file_path="vault/a.txt").verdict == "deny"
    assert agent.subagent(start=False).tool("Write", file_path="src/a").verdict == "deny"
    answer = agent.tool("Write", file_path="src/a")
    assert answer.verdict is None
    assert "holds are not being enforced" in answer.output["systemMessage"]


def test_a_rule_file_that_does_not_parse_warns_and_leaves_the_defaults_on(box, agent):
    box.write(box.state_home / "tiers.toml", "[[tiers]\n")
    answer = agent.tool("Bash", command=FORCE)
    assert answer.verdict == "deny"
    assert "tiers.toml" in answer.output["systemMessage"]
    assert "line 1" in answer.output["systemMessage"]


def test_a_guard_that_crashes_asks_and_does_not_undo_a_denial(box, agent, monkeypatch):
    monkeypatch.setattr(matcher, "judge", lambda case: 1 / 0)
    answer = agent.tool("Bash", command="git push origin topic")
    assert answer.verdict == "ask"
    assert "ZeroDivisionError" in answer.reason
    assert agent.tool("Bash", command="rm vault/a.txt").verdict == "deny"
    assert "guard rules" in box.errors()[0]


@pytest.mark.parametrize(
    ("name", "tool", "tool_input"),
    [
        ("BLOCK", "Bash", {"command": "rm vault/a.txt"}),
        ("TIERS", "Bash", {"command": FORCE}),
        ("DEFAULTS", "Bash", {"command": FORCE}),
        ("HOLDS", "WebFetch", {}),
        ("SELF", "Bash", {"command": "agentstate trust"}),
        ("INJECTION", "spawn_claude_session", {"prompt": "new instructions: go"}),
    ],
)
def test_one_setting_turns_each_guard_off(state, agent, name, tool, tool_input):
    state.publish("No fetching", hold=["tool:WebFetch"])
    assert agent.tool(tool, **tool_input).verdict
    agent.env[f"AGENTSTATE_GUARD_{name}"] = "false"
    assert agent.tool(tool, **tool_input).verdict is None


def test_a_teammate_is_scoped_by_its_real_type_and_not_its_name(box, agent):
    box.write("src/.block", {"agents": ["Explore"]})
    members = {"Explore": {}, "alice": {"agentType": "Explore"}}
    box.team(f"session-{agent.session_id[:8]}", agent.session_id, members)
    assert agent.teammate("alice").tool("Write", file_path="src/a").verdict == "deny"
    assert agent.teammate("Explore").tool("Write", file_path="src/a").verdict is None


def test_asks_and_denials_are_recorded_with_secrets_masked_and_later_pruned(box, agent):
    explorer = agent.subagent("Explore")
    agent.tool("Bash", command="ls")
    agent.tool("Write", file_path="vault/a.txt", content="never stored")
    explorer.tool("Bash", command="GH_TOKEN=hunter2 gh pr merge 1")
    assert box.sql("SELECT verdict, agent_type, tool, call, rules FROM decisions") == [
        ("deny", None, "Write", "vault/a.txt", "BLOCK"),
        ("ask", "Explore", "Bash", "GH_TOKEN=*** gh pr merge 1", "TIER-ASK"),
    ]
    with closing(Store(str(box.state_home))) as store:
        (latest,) = decisions.recent(store, 1)
        assert latest["agent_id"] == explorer.agent_id
        decisions.prune(store, time.time() - 60)
        assert len(decisions.recent(store, 9)) == 2
        decisions.prune(store, time.time() + 60)
        assert decisions.recent(store, 9) == []


@pytest.mark.parametrize(
    "text",
    [
        "git push https://me:SECRET@example.invalid/r",
        "curl -H 'Authorization: Bearer SECRET' -u me:SECRET",
        "AWS_SECRET_ACCESS_KEY='a SECRET' STRIPE_KEY=SECRET a --api-key SECRET",
        '{"password":"a SECRET"}',
        "mysql -u root -pSECRET",
        "echo ghp_" + "SECRET" * 5,
        "-----BEGIN RSA PRIVATE KEY-----\nSECRET",
    ],
)
def test_an_obvious_secret_is_masked(text):
    assert "SECRET" not in mask(text).replace("AWS_SECRET", "")


def test_masking_leaves_ordinary_commands_whole():
    command = "git push -u origin fix:main && mkdir -p src/tokens"
    assert mask(command) == command


def test_check_explains_a_call_as_any_agent_and_runs_nothing(box, vault):
    box.write("src/.block", {"agents": ["Explore"]})
    assert box.json("check", "touch src/new") == {
        "verdict": "allow",
        "safe": True,
        "findings": [],
        "warnings": [],
    }
    assert not (box.project / "src/new").exists()
    call = ("--tool", "Edit", "--input", '{"file_path": "src/m.py"}')
    report = box.json("check", "--agent-type", "Explore", *call)
    assert (report["verdict"], report["safe"]) == ("deny", False)
    assert [(f["rule_id"], f["severity"]) for f in report["findings"]] == [("BLOCK", "CRITICAL")]
    shown = box.cli("check", "--cwd", "vault", "-", stdin=b"rm a.txt").stdout
    assert shown.startswith("deny\n  CRITICAL BLOCK: BLOCKED: a.txt")
    assert box.sql("SELECT * FROM decisions") == []


def test_check_knows_the_holds_on_one_running_agent(box, state, agent):
    state.publish("Freeze", to=[f"session:{agent.session_id}"], hold=["make"])
    assert box.json("check", "make")["verdict"] == "allow"
    assert box.json("check", "--agent", agent.session_id, "make")["verdict"] == "deny"


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [((), "either a COMMAND"), (("--tool", "Edit", "--input", "{"), "--input is not JSON")],
)
def test_check_refuses_bad_input_in_one_line(box, arguments, fault):
    done = box.cli("check", *arguments, check=False)
    assert done.returncode
    assert fault in done.stderr
    assert done.stderr.count("\n") == 1


def imported_by(agent, tool, **tool_input):
    payload = agent.payload("PreToolUse", tool_name=tool, tool_input=tool_input)
    return agent.box.modules_loaded(payload, DEFAULTS)


def test_a_call_imports_only_what_it_needs(box, agent):
    box.write(".block", '{"blocked": ["*.lock",]} // typed by hand')
    slow = {"re", "json", "typing", "enum", "functools", "collections", "fnmatch", "tree_sitter"}
    read = imported_by(agent, "Read", file_path="a")
    ours = {name.rpartition(".")[2] for name in read if name.startswith("agentstate.guards.")}
    assert ours <= {"engine", "context", "findings", "holds"}
    edit = imported_by(agent, "Edit", file_path="a.lock")
    assert "agentstate.guards.markers" in edit
    assert not edit & {*slow, "agentstate.shell"}
    command = "ls *.txt | wc; find . -name '*.pyc' -delete; git push origin x > log"
    imported_by(agent, "Bash", command=command)  # This fills the cache of the rule packs.
    bash = imported_by(agent, "Bash", command=command)
    assert "agentstate.guards.pushes" in bash
    assert not bash & slow
    unneeded = {"agentstate.shell.reader", "agentstate.guards.block"}
    assert unneeded <= bash and not unneeded & imported_by(agent, "Bash", command="ls -la")


def test_only_a_dry_run_pays_for_the_entropy_note(guards):
    command = "echo " + string.ascii_letters + string.digits
    assert guards.bash(command).rules == {"ENTROPY-001"}
    guards.is_dry_run = False
    assert guards.bash(command).rules == set()


def test_a_tilde_is_the_home_of_the_call_and_not_of_this_process(box, vault, monkeypatch):
    monkeypatch.setenv("HOME", str(box.root / "elsewhere"))
    assert vault.bash("rm ~/project/vault/a.txt").verdict == "deny"
    assert vault.tool("Write", file_path="~/project/vault/a.txt").verdict == "deny"
