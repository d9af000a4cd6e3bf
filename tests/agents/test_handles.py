"""Handles, and the terminal that a session belongs to."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentstate import InputError
from agentstate.agents import handles, registry


def find(box, address):
    with box.store() as store:
        return handles.find(store, address, "here")


def test_a_handle_is_the_name_or_else_the_worktree_with_a_number(box, state, worktree):
    billing = worktree("wt-billing")
    (billing / "src").mkdir()
    for options in ({}, {"cwd": billing / "src"}, {"cwd": billing}, {"session_title": "PROJECT"}):
        box.session(inline=True, **options)
    found = [agent.handle for agent in state.agents()]
    assert found == ["project", "wt-billing", "wt-billing-2", "PROJECT-2"]


def test_sessions_that_start_together_get_different_handles(box, state):
    state.agents()
    sessions = [box.session(start=False) for _ in range(6)]
    box.race([each.payload("SessionStart", source="startup") for each in sessions])
    assert len({agent.handle for agent in state.agents()}) == 6


def test_a_handle_stays_when_its_agent_moves_and_is_free_once_it_ends(box, state, worktree):
    first = box.session(inline=True)
    first.batch(cwd=str(worktree("elsewhere")))
    assert state.agents()[0].handle == "project"
    first.end()
    box.session("second", inline=True)
    first.start("resume")
    assert {a.key: a.handle for a in state.agents()} == {
        "second": "project",
        first.key: "project-2",
    }


@pytest.mark.parametrize(
    ("name", "handle"),
    [
        ("OAuth migration", "OAuth-migration"),
        ("@billing", "billing"),
        ("feat/auth, part 2", "feat-auth-part-2"),
        ("cafe\u0301", "café"),
        ("बिलिंग", "बिलिंग"),
        ("\x1b[31m[b]'red'\n", "31m-b-red"),
        ("--help", "help"),
        ("?!", ""),
    ],
)
def test_a_name_becomes_one_plain_word(name, handle):
    assert handles.from_name(name) == handle


@given(st.text())
def test_any_name_gives_a_handle_that_is_safe_to_print_and_to_type(name):
    handle = handles.from_name(name)
    assert handle.isprintable() and len(handle) <= handles.MAX_LENGTH
    assert not set(handle) & set(" @/,:'\"[]<>$`\\")
    assert handles.from_name(handle) == handle


def test_an_agent_names_its_session_and_a_repeated_title_does_not_undo_that(box, terminal):
    one = terminal(session_title="old")
    assert one.session.run("name", "Billing work").stdout == "This session is now @Billing-work.\n"
    one.session.prompt()
    one.clear()
    assert one.agent.handle == "Billing-work"
    one.session.prompt(session_title="newer")
    assert one.agent.handle == "newer"


def test_only_the_operator_names_another_session(box, state):
    first, second = box.session(inline=True), box.session(inline=True)
    assert "only its own" in second.run("name", "x", "--agent", "@project", check=False).stderr
    assert state.name("api", agent="@project").key == first.key
    assert state.name("API", agent=second.key).handle == "API-2"
    for arguments, cause in (
        ({"name": "x"}, "--agent"),
        ({"name": " ?", "agent": "@api"}, "letter"),
    ):
        with pytest.raises(InputError, match=cause):
            state.name(**arguments)


def test_a_rename_is_seen_with_no_event_but_a_name_that_the_client_made_up_is_not(box, terminal):
    one = terminal()
    one.shows("idle", name="project-9f", nameSource="derived")
    assert one.agent.handle == "project"
    one.shows("idle", name="billing", nameSource="user")
    assert find(box, "@Billing").key == one.session.key


def test_an_unknown_handle_lists_the_near_ones(box):
    with pytest.raises(InputError, match="none is running"):
        find(box, "@billing")
    for title in ("billing", "search"):
        box.session(inline=True, session_title=title)
    with pytest.raises(InputError, match=r"did you mean @billing\?$"):
        find(box, "@biling")
    with pytest.raises(InputError, match="lists @billing, @search"):
        find(box, "@zzz")


def test_a_handle_on_another_machine_needs_its_host(box, state):
    local = box.session(inline=True, session_title="api")
    with box.store() as store:
        for key, handle in (("far", "api"), ("farther", "web")):
            agent = state.agents()[0].replace(session_id=key, host="Lab", handle=handle)
            registry.save(store, agent)
    keys = [find(box, address).key for address in ("@api", "@api/here", "@api/lab")]
    assert keys == [local.key, local.key, "far"]
    with pytest.raises(InputError, match="did you mean @web/Lab"):
        find(box, "@web")


def test_a_subagent_is_named_by_its_sessions_handle(box, state):
    box.session(inline=True, session_title="billing").subagent("Explore", "a97af5e2887adbe24")
    labels = [registry.label(agent) for agent in state.agents()]
    assert labels == ["@billing", "Explore a97af5e2 of @billing"]


def test_clear_keeps_the_terminal_and_its_number(box, terminal):
    neighbour, one = terminal(), terminal()
    before = one.agent
    neighbour.session.end()
    one.clear()
    assert one.agent.key != before.key
    assert (one.agent.handle, one.agent.terminal) == ("project-2", before.terminal)
    with box.store() as store:
        assert registry.predecessor(store, one.agent).key == before.key


def test_clear_ends_the_old_session_even_if_its_end_was_lost(box, state, terminal):
    one = terminal()
    one.session.subagent()
    box.session("after", start=False, **one.options).start("clear")
    assert [(agent.key, agent.handle) for agent in state.agents()] == [("after", "project")]


@pytest.mark.parametrize("reason", ["clear", "logout"])
def test_clear_keeps_the_terminal_even_if_the_start_was_lost(box, state, terminal, reason):
    one = terminal()
    state.name("billing", agent="@project")
    state.publish("Hands off", to="@billing", hold="git push")
    one.session.end(reason)
    one.session = box.session(start=False, **one.options)
    is_same = reason == "clear"
    assert ("Hands off" in one.session.prompt()) == is_same
    assert (one.session.tool("Bash", command="git push").verdict == "deny") == is_same
    assert one.agent.handle == ("billing" if is_same else "project")


def test_a_changed_file_during_clear_neither_starts_a_session_nor_revives_one(box, state, terminal):
    one = terminal()
    one.session.end("clear")
    after = box.session("after", start=False, **one.options)
    after.event("FileChanged")
    after.start("clear")
    one.session.event("FileChanged")
    assert [(agent.key, agent.terminal) for agent in state.agents()] == [("after", one.session.key)]


def test_with_no_pid_clear_follows_the_session_that_just_ended(box, state):
    box.session("bystander", inline=True)
    box.session("before", inline=True).end("clear")
    box.session("after", inline=True, start=False).start("clear")
    assert [agent.terminal for agent in state.agents()] == ["bystander", "before"]


def test_resuming_the_session_from_before_a_clear_opens_another_terminal(box, state, terminal):
    one = terminal()
    first = one.session.key
    one.clear()
    box.session(first, inline=True, start=False).start("resume")
    agents = state.agents()
    assert len({agent.terminal for agent in agents}) == len({a.handle for a in agents}) == 2
    assert one.agent.terminal == first


def test_a_session_from_before_handles_gets_one_with_no_event(box, state):
    box.session(inline=True)
    box.sql("UPDATE conversations SET handle = NULL")
    assert state.agents()[0].handle == "project"


def test_a_session_that_replaces_a_killed_one_gets_its_handle(terminal):
    terminal().kill()
    assert terminal().agent.handle == "project"
