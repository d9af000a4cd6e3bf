"""Handles, worktrees, branches and exceptions, and a terminal across /clear."""

import subprocess

import pytest

from agentstate import InputError

DAY = 86400


@pytest.fixture
def trees(box):
    """Two worktrees beside the project, on branches of their own."""
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@t", "-C", box.project]
    for arguments in (
        ["init", "-q", "-b", "main"],
        ["commit", "-q", "--allow-empty", "-m", "x"],
        ["worktree", "add", "-q", "-b", "feat/billing", "../billing"],
        ["worktree", "add", "-q", "-b", "feat/search/v2", "../search"],
    ):
        subprocess.run([*git, *arguments], check=True, env=box.env)
    return {"project": box.project, "billing": box.home / "billing", "search": box.home / "search"}


@pytest.fixture
def sessions(box, trees):
    return {name: box.session(inline=True, cwd=place) for name, place in trees.items()}


def is_held(agent):
    return agent.tool("Bash", command="make deploy").verdict == "deny"


def test_a_message_and_its_hold_reach_just_those_named(box, trees):
    box.write(box.state_home / ".env", "AGENTSTATE_HOST=here")
    sessions = {name: box.session(inline=True, cwd=place) for name, place in trees.items()}
    for to, exclude, expected in [
        ("@billing", (), {"billing"}),
        ("@BILLING/here", (), {"billing"}),
        ("worktree:../search", (), {"search"}),
        ("worktree:.", (), {"project"}),
        ("branch:feat/*", (), {"billing", "search"}),
        ("branch:feat", (), set()),
        ("branch:ma?n", (), {"project"}),
        ("all", "@billing", {"project", "search"}),
        ("branch:feat/*", ["worktree:../search"], {"billing"}),
        ("project:.", ["branch:feat/*"], {"project"}),
    ]:
        sent = box.state.publish("x", to=to, exclude=exclude, hold="make deploy")
        held = {name for name, agent in sessions.items() if is_held(agent)}
        told = {name for name, agent in sessions.items() if f"{sent.id}] info" in agent.batch()}
        assert (held, told, sent.recipients) == (expected, expected, len(expected)), to
        box.state.retract(sent.id)


def test_a_handles_subagents_share_its_holds_and_exceptions_but_not_its_mail(state, sessions):
    helper = sessions["billing"].subagent()
    aimed = state.publish("Just you", to="@billing", hold="make deploy")
    assert (is_held(helper), helper.batch()) == (True, "")
    state.retract(aimed.id)
    state.publish("Freeze", exclude="@billing", hold="make deploy")
    assert (is_held(helper), helper.batch()) == (False, "")


@pytest.mark.parametrize("option", ["to", "exclude"])
def test_an_unknown_handle_names_the_near_ones_and_stores_nothing(state, sessions, option):
    with pytest.raises(InputError, match="did you mean @billing"):
        state.publish("x", **{option: "@biling"})
    assert state.entries(ended=True) == []


def test_a_handle_is_resolved_at_publishing(box, state, trees, sessions):
    state.publish("For the first", to="@billing")
    sessions["billing"].end()
    assert box.session(inline=True, cwd=trees["billing"]).everything == ""


def test_a_branch_follows_the_agent(state, trees, sessions):
    state.publish("Billing rules", to="branch:feat/billing")
    sessions["project"].base["cwd"] = str(trees["billing"])
    assert "Billing rules" in sessions["project"].batch()


def test_a_hand_off_note_waits_for_the_next_session_and_then_runs_out(
    box, state, trees, clock, acting
):
    writer = box.session(inline=True, cwd=trees["billing"])
    with acting(writer):
        assert state.publish("Left off at step 3", to="worktree:../billing").recipients == 0
    writer.end()
    clock.tick(3 * DAY)
    assert box.session(inline=True, cwd=trees["search"]).everything == ""
    told = box.session(inline=True, cwd=trees["billing"]).everything
    assert "from agent @billing" in told and "Left off at step 3" in told
    clock.tick(DAY)
    assert state.entries() == []


def test_a_worktree_given_as_a_project_says_how_far_it_reaches(box, state, sessions):
    assert state.publish("x", to="project:.").cautions == ()
    done = box.cli("broadcast", "--to", "project:../billing", "y")
    assert "3 running agents match" in done.stdout
    assert "whole repository" in done.stderr and "worktree:../billing" in done.stderr
    done = box.cli("broadcast", "--to", "worktree:../bilking", "z")
    assert "no directory" in done.stderr and "waits for the next session" in done.stderr


def test_the_sender_is_shown_by_handle_and_the_field_keeps_its_meaning(box, sessions):
    sender = sessions["billing"]
    sender.run("broadcast", "--hold", "make deploy", "Mine for now")
    assert "from agent @billing" in sessions["search"].tool("Bash", command="make deploy").reason
    assert box.json("list")[0]["sender"] == f"main agent {sender.key[:8]}"
    assert "@search" in box.cli("receipts").stdout


class TestClear:
    @pytest.fixture
    def terminal(self, box, trees):
        """A session, and a way to /clear it."""
        options = {"inline": True, "cwd": trees["billing"], "env": {"CLAUDE_PID": "1"}}

        def clear(old):
            old.end("clear")
            new = box.session(start=False, **options)
            new.start("clear")
            return new

        return box.session(**options), clear

    @pytest.mark.parametrize(
        ("target", "now"),
        [("@billing", False), ("session:{}", False), ("agent:{}", True), ("all", True)],
    )
    def test_unread_messages_and_holds_carry_over(self, state, states, terminal, target, now):
        old, clear = terminal
        sent = state.publish("Wait", to=target.format(old.key), now=now, hold="make deploy")
        new = clear(old)
        assert "Wait" in new.everything and is_held(new)
        assert states(sent) == ["seen"]
        third = clear(clear(new))
        assert "Wait" in third.everything and is_held(third)

    def test_what_was_read_is_told_again_only_if_it_still_applies(self, state, terminal):
        old, clear = terminal
        state.publish("Rebase now", to="@billing")
        state.publish("Never touch prod", to="@billing", severity="alert")
        state.publish("Common knowledge")
        old.batch()
        told = clear(clear(old)).everything
        assert "Rebase now" not in told
        assert "Never touch prod" in told and "Common knowledge" in told

    def test_an_exception_and_the_right_to_retract_carry_over(self, box, state, terminal):
        old, clear = terminal
        state.publish("Freeze", exclude="@billing", hold="make deploy")
        old.run("broadcast", "--key", "mine", "Working on it")
        new = clear(old)
        assert "Freeze" not in new.everything and not is_held(new)
        assert "Retracted" in new.run("retract", "--key", "mine").stdout
