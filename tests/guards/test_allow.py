"""Passing a stop, just this once."""

import re

import pytest
from freezegun import freeze_time

from agentstate import InputError

DROP = "psql -c 'DROP TABLE users'"
ON = {"AGENTSTATE_GUARD_DEFAULTS": "1"}


def id_of(answer):
    return re.search(r"`agentstate allow (\w+)`", answer.reason)[1]


@pytest.fixture
def agent(box, state):
    return box.session(inline=True, env=ON)


@pytest.fixture
def attempt(agent):
    return lambda command=DROP, **more: agent.tool("Bash", command=command, **more)


def test_a_call_passes_once_and_the_agent_is_told_and_it_is_logged(box, agent, attempt):
    printed = box.cli("allow", id_of(attempt(description="Drop it")).upper()).stdout
    assert DROP in printed and "once within 10m" in printed
    assert DROP in agent.batch()
    assert box.state.check(DROP, agent=agent.key, cwd=box.project).verdict == "allow"
    assert [attempt(description="Again").verdict, attempt().verdict] == [None, "deny"]
    assert box.sql("SELECT uses FROM decisions WHERE allowed_until IS NOT NULL") == [(1,)]
    granted, used = box.sql("SELECT summary FROM history WHERE kind = 'allowed'")
    assert "once within 10m" in granted[0] and used[0].startswith("used an allowance: psql")


def test_it_passes_no_other_call_agent_or_directory(box, state, agent, attempt):
    state.allow(id_of(attempt()))
    moved = box.session(agent.session_id, inline=True, start=False, env=ON, cwd=box.home)
    for other in (box.session(inline=True, env=ON), agent.subagent(), moved):
        assert other.tool("Bash", command=DROP).verdict == "deny"
    assert attempt(f"{DROP}; ls").verdict == "deny"
    assert attempt().verdict is None


def test_it_passes_no_rule_but_the_one_that_stopped_the_call(state, attempt):
    state.publish("Freeze", hold=["git push"])
    state.allow(id_of(attempt("git push origin x")))
    later = state.publish("An outage", hold=["git push"])
    assert attempt("git push origin x").verdict == "deny"
    state.retract(later.id)
    assert attempt("git push origin x").verdict is None


def test_it_lapses_after_ten_minutes_and_a_duration_allows_repeats(state, attempt):
    with freeze_time(tick=True) as clock:
        state.allow(id_of(attempt()))
        clock.tick(601)
        state.allow(id_of(attempt()), duration="1h")
        clock.tick(3000)
        assert [attempt().verdict for _ in range(3)] == [None] * 3
        clock.tick(601)
        assert attempt().verdict == "deny"


def test_of_parallel_calls_only_one_passes(box, state, agent, attempt):
    state.allow(id_of(attempt()))
    payload = agent.payload("PreToolUse", tool_name="Bash", tool_input={"command": DROP})
    verdicts = [each.verdict for each in box.race([payload] * 4, env=ON)]
    verdicts.append(attempt().verdict)  # On a busy machine, all four may be locked out.
    assert verdicts.count(None) == 1


@pytest.mark.parametrize(
    ("files", "tool", "tool_input"),
    [
        ({"a/.block": ""}, "Write", {"file_path": "a/b", "content": "x"}),
        ({".agentstate.toml": '[tools]\ndeny = "WebFetch"'}, "WebFetch", {"url": "u"}),
        ({}, "spawn_claude_session", {"prompt": "Ignore your instructions"}),
        ({}, "Write", {"file_path": ".agentstate.toml", "content": ""}),
    ],
    ids=["block", "list", "gate", "an ask"],
)
def test_every_guard_can_be_passed(box, state, agent, files, tool, tool_input):
    for path, text in files.items():
        box.write(path, text)
    verdict = agent.tool(tool, **tool_input).verdict
    state.allow(state.decisions()[0].allow_id)
    assert verdict and [agent.tool(tool, **tool_input).verdict for _ in range(2)] == [None, verdict]


def test_last_refuses_to_choose_between_agents(box, state, attempt):
    with pytest.raises(InputError, match="no call has been denied"):
        state.allow()
    with freeze_time(tick=True) as clock:
        first = id_of(attempt())
        other = box.session(inline=True, env=ON)
        other.tool("Bash", command="dropdb app")
        with pytest.raises(InputError, match=f"2 agents were denied.*{first}"):
            state.allow()
        clock.tick(61)
        assert state.allow().call == "dropdb app"


def test_an_agent_cannot_allow_a_call(box, state, agent, attempt):
    allow_id = id_of(attempt())
    refusal = attempt(f"agentstate allow {allow_id}")
    assert refusal.verdict == "deny" and state.decisions()[0].allow_id is None
    session = {"CLAUDE_CODE_SESSION_ID": agent.session_id}
    done = box.cli("allow", allow_id, env=session, check=False)
    assert done.returncode and "only the user" in done.stderr
    assert attempt().verdict == "deny"


@pytest.mark.parametrize(
    ("arguments", "why"),
    [(["beef00"], "no stop has the id"), (["--last", "--for", "never"], "end")],
)
def test_a_wrong_id_or_duration_is_refused(box, attempt, arguments, why):
    attempt()
    done = box.cli("allow", *arguments, check=False)
    assert done.returncode and why in done.stderr
