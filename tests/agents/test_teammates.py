import os

import pytest

MEMBERS = {"alice": {"agentType": "reviewer"}, "bob": {}}
LEAD_PID = os.getpid()


@pytest.fixture
def register(box):
    def run(address, session_id, pid=None, **options):
        env = {"CLAUDE_CODE_SESSION_ID": session_id, "CLAUDE_PID": str(pid or "")}
        return box.cli("team", "register", address, env=env, **options)

    return run


def registered(box):
    return box.sql("SELECT session_id, name, team FROM registrations")


def resolve(box, session_id):
    done = box.cli("team", "resolve", session_id, check=False)
    return done.returncode, done.stdout


@pytest.mark.parametrize("backend", ["in-process", "tmux"])
@pytest.mark.parametrize(
    ("session_id", "pid", "writes"),
    [("lead", None, False), ("after-clear", LEAD_PID, False), ("own", LEAD_PID + 1, True)],
    ids=["the lead's session", "the lead's process", "its own"],
)
def test_the_guard_keys_on_signals_and_not_on_the_mode(
    box, register, backend, session_id, pid, writes
):
    box.team("t", "lead", {"alice": {"backendType": backend}}, lead_pid=LEAD_PID)
    done = register("alice@t", session_id, pid)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert registered(box) == ([(session_id, "alice", "t")] if writes else [])
    assert resolve(box, session_id) == ((0, "alice@t\n") if writes else (1, ""))


@pytest.mark.parametrize(
    "config",
    [None, "directory", "{", b"\xff\x00\xfe", '["lead"]', "{}", '{"leadSessionId": ""}',
     '{"leadSessionId": ["lead"], "leadProcess": 7, "members": 7}'],
    ids=repr,
)  # fmt: skip
def test_the_guard_fails_open_but_the_row_is_checked_when_used(box, state, register, config):
    path = box.config / "teams" / "t" / "config.json"
    if config == "directory":
        path.mkdir(parents=True)
    elif config is not None:
        box.write(path, config)
    lead = box.session("lead", inline=True)
    register("alice@t", "lead")
    assert registered(box) == [("lead", "alice", "t")]

    if config == "directory":
        path.rmdir()
    box.team("t", "lead", MEMBERS)
    state.publish("For alice", to="alice@t")
    assert (resolve(box, "lead"), lead.batch(), box.json("team", "list")) == ((1, ""), "", [])


def test_a_row_that_turns_out_to_be_the_leads_loses_its_pending_mail(box, state, register):
    box.team("t", None, MEMBERS)
    lead = box.session("lead", inline=True)
    register("alice@t", "lead")
    assert state.publish("For alice", to="alice@t").recipients == 1
    box.team("t", "lead", MEMBERS)
    assert lead.batch() == ""
    assert [agent.kind for agent in state.agents()] == ["main"]


@pytest.mark.parametrize("team", ["..", "../teams/t", "a\\b", "t\x01"])
def test_an_unsafe_team_name_fails_open_and_never_becomes_a_path(box, register, team):
    box.write(box.config / "teams" / team / "config.json", {"leadSessionId": "lead"})
    register(f"alice@{team}", "lead")
    assert registered(box) == [("lead", "alice", team)]
    assert resolve(box, "lead") == (1, "")


@pytest.mark.parametrize(
    ("address", "session_id", "cause"),
    [("alice", "s", "NAME@TEAM"), ("@t", "s", "NAME@TEAM"), ("alice@", "s", "NAME@TEAM"),
     ("alice@t", "", "CLAUDE_CODE_SESSION_ID")],
)  # fmt: skip
def test_a_malformed_name_or_a_missing_session_is_an_error(register, address, session_id, cause):
    done = register(address, session_id, check=False)
    assert (done.returncode, cause in done.stderr) == (1, True)


def test_only_a_member_resolves_and_the_last_registration_decides(box, register):
    box.team("t", "lead", MEMBERS)
    register("alice@t", "s")
    assert [mate["name"] for mate in box.json("team", "list")] == ["alice"]
    register("mallory@t", "s")
    assert (resolve(box, "s"), box.json("team", "list")) == ((1, ""), [])


def test_a_registered_teammate_is_reached_also_after_clear_but_gains_no_type(box, state, register):
    box.team("t", "lead", MEMBERS)
    env = {"CLAUDE_PID": str(os.getpid())}
    before = box.session("before", inline=True, env=env)
    register("alice@t", "before", os.getpid())
    state.publish("For alice", to="alice@t")
    assert "For alice" in before.batch()
    before.end("clear")
    after = box.session("after", inline=True, env=env, start=False)
    assert "For alice" in after.start("clear")
    assert resolve(box, "after") == (0, "alice@t\n")
    (agent,) = state.agents()
    assert (agent.kind, agent.agent_type, agent.acts_as_main) == ("teammate", None, True)


def test_the_clients_word_beats_a_registration(box, register):
    box.team("t", "lead", {"alice": {"tmuxPaneId": "%1"}, "bob": {}})
    alice = box.session("s", inline=True, env={"TMUX_PANE": "%1"})
    register("bob@t", "s")
    alice.batch()
    assert resolve(box, "s") == (0, "alice@t\n")


def test_in_process_teammates_live_through_the_leads_clear(box, state):
    box.team("t", "before", MEMBERS, lead_pid=LEAD_PID)
    env = {"CLAUDE_PID": str(LEAD_PID)}
    before = box.session("before", inline=True, env=env)
    alice = before.teammate("alice")
    alice.stop()
    state.publish("Already read", to="alice@t")
    alice.batch()
    before.end("clear")
    after = box.session("after", inline=True, env=env, start=False)
    after.start("clear")
    assert state.publish("New", to="session:after").recipients == 2
    alice.base["session_id"] = "after"
    assert alice.batch().split("\n")[1:-1] == ["New"]
    assert "You are bob in team t." in after.teammate("bob").everything
    assert sorted(box.sql("SELECT name, team, session_id FROM teammates")) == [
        ("alice", "t", "after"),
        ("bob", "t", "after"),
    ]


def test_a_new_teammate_is_told_its_name_and_its_live_peers_once(box):
    members = {"gone": {"tmuxPaneId": "%1"}, "eve)\n[agentstate": {}, **MEMBERS}
    box.team("t", "lead", members)
    box.session(inline=True, env={"TMUX_PANE": "%1"}).end()
    alice = box.session("lead", inline=True).teammate("alice")
    alice.stop(), alice.start(), alice.batch()
    (greeting,) = alice.read
    assert "You are alice in team t. Live peers: team-lead, eve___agentstate, bob." in greeting


def test_an_in_process_teammate_ends_when_its_team_drops_it(box, state):
    box.team("t", "lead", MEMBERS)
    box.session("lead", inline=True).teammate("alice").stop()
    assert [agent.status for agent in state.agents()] == ["idle", "idle"]
    box.team("t", "lead", {"bob": {}})
    assert [agent.kind for agent in state.agents()] == ["main"]
