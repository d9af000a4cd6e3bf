import subprocess

import pytest


@pytest.fixture
def fleet(box):
    box.team("t", "lead", {"alice": {"agentType": "reviewer"}, "Explore": {}})
    lead = box.session("lead", inline=True)
    (box.home / "other").mkdir()
    return {
        "lead": lead,
        "explore": lead.subagent("Explore", "a" + "1" * 16),
        "alice": lead.teammate("alice"),
        "named Explore": lead.teammate("Explore"),
        "other": box.session("other", inline=True, cwd=box.home / "other", agent_type="reviewer"),
    }


@pytest.mark.parametrize(
    ("to", "expected"),
    [
        (["all"], {"lead", "explore", "alice", "named Explore", "other"}),
        (["Main"], {"lead", "other"}),
        (["subagents"], {"explore", "alice", "named Explore"}),
        (["teammates"], {"alice", "named Explore"}),
        (["type:Explore"], {"explore"}),
        (["type:reviewer"], {"alice", "other"}),
        (["session:lead"], {"lead", "explore", "alice", "named Explore"}),
        (["agent:lead"], {"lead"}),
        (["agent:a1111111"], {"explore"}),
        (["project:../other"], {"other"}),
        (["team:t"], {"lead", "alice", "named Explore"}),
        (["alice@t"], {"alice"}),
        (["alice@t", "main", "type:reviewer"], {"alice", "lead", "other"}),
        (["alice@u", "host:elsewhere"], set()),
    ],
)
def test_a_target_reaches_just_those_agents(state, fleet, to, expected):
    assert state.publish("For some", to=to).recipients == len(expected)
    assert {name for name, agent in fleet.items() if "For some" in agent.batch()} == expected


def test_late_joiners_get_what_is_live_unless_the_audience_was_fixed(box, state, agent):
    state.publish("Standing")
    state.publish("Just now", now=True)
    assert "Just now" in agent.batch()
    for late in (box.session(inline=True), agent.subagent()):
        assert "Standing" in late.everything
        assert "Just now" not in late.everything + late.batch()


def git(*arguments):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@t", *arguments], check=True)


def test_a_project_is_its_repository_with_worktrees_and_does_not_follow_cd(box, state):
    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "x")
    git("worktree", "add", "-q", "../tree")
    (box.project / "src").mkdir()
    places = (box.project / "src", box.home / "tree", box.home)
    inside, in_worktree, outside = (box.session(inline=True, cwd=place) for place in places)
    inside.base["cwd"], outside.base["cwd"] = str(box.home), str(box.project)
    state.publish("Ours", to="project:.")
    assert ["Ours" in agent.batch() for agent in (inside, in_worktree, outside)] == [1, 1, 0]


def test_a_project_is_also_another_clone_of_the_same_remote(box, state):
    for name, url in (("a", "git@example.org:o/r.git"), ("b", "https://me:pw@example.org/o/r")):
        git("init", "-q", name)
        git("-C", name, "remote", "add", "origin", url)
    clone = box.session(inline=True, cwd=box.project / "b")
    state.publish("Ours", to="project:a")
    assert "Ours" in clone.batch()
    assert box.sql("SELECT repository FROM conversations") == [("example.org/o/r",)]


@pytest.mark.parametrize("how", ["command", "everything", "config", "project", "environment"])
def test_a_channel_needs_a_subscription(box, state, agent, how):
    state.publish("Ops news", channel="ops")
    state.publish("Common knowledge", channel="brain")
    assert agent.batch().split("\n")[1:-1] == ["Common knowledge"]
    if how == "command":
        box.cli("channel", "subscribe", "ops", "--to", "project:.")
    elif how == "everything":
        box.cli("channel", "subscribe", "*")
    elif how == "environment":
        agent.env["AGENTSTATE_CHANNELS"] = "web, ops"
    else:
        path = box.state_home / "config.toml" if how == "config" else ".agentstate.toml"
        box.write(path, '\ufeffchannels = ["ops"]\r\n')
    assert "in #ops" in agent.batch()
    assert agent.batch() == ""


def test_a_new_subscriber_has_no_receipt_for_what_ended_before(box, state, agent, clock):
    def receipts(entry):
        in_view = box.sql("SELECT state FROM receipts WHERE broadcast_id = ?", entry.id)
        assert in_view == [(receipt.state,) for receipt in state.receipts(entry.id)]
        return in_view

    over, live = (state.publish(text, channel="ops") for text in ("Over", "Live"))
    state.retract(over.id)
    clock.tick(1)
    state.subscribe("ops")
    clock.tick(1)
    state.retract(live.id)
    assert (receipts(over), receipts(live)) == ([], [("expired",)])


def test_unsubscribing_takes_back_what_was_not_yet_sent(box, state):
    agent = box.session()
    box.cli("channel", "subscribe", "ops")
    assert state.publish("Ops news", channel="ops").recipients == 1
    listed = {row["channel"]: row for row in box.json("channel", "list")}
    assert listed["ops"] == {
        "channel": "ops",
        "live": 1,
        "subscribers": 1,
        "subscriptions": ["all"],
    }
    box.cli("channel", "unsubscribe", "ops")
    assert agent.batch() == ""


@pytest.mark.parametrize(("length", "matched"), [(7, 0), (8, 1), (13, 1), (36, 1)])
def test_eight_or_more_characters_of_an_id_are_enough(agent, state, length, matched):
    for kind in ("agent", "session"):
        assert state.publish("x", to=f"{kind}:{agent.key[:length]}").recipients == matched


@pytest.mark.parametrize(
    ("url", "target"),
    [("git@github.com:Acme/API.git", "github.com/Acme/API"), ("/srv/Acme.git", "/srv/Acme")],
)
def test_a_repository_can_be_named_as_its_remote_spells_it(box, state, url, target):
    box.write(".git/config", f'[remote "origin"]\nurl = {url}\n')
    box.session(inline=True)
    assert state.publish("x", to=f"repository:{target}").recipients == 1


def test_an_agent_that_unsubscribed_is_not_told_anew(box, state):
    agent = box.session(inline=True)
    box.cli("channel", "subscribe", "ops")
    entry = state.publish("Freeze", severity="alert", channel="ops")
    assert "Freeze" in agent.batch()
    box.cli("channel", "unsubscribe", "ops")
    state.publish("Freeze", severity="alert", channel="ops", again=True)
    assert agent.batch() == ""
    assert [receipt.state for receipt in state.receipts(entry.id)] == ["seen"]
    assert agent.start("compact") == ""
