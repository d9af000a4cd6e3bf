import random
import subprocess
import time

import pytest
from freezegun import freeze_time

from agentstate.events import Agent, ToolCall
from agentstate.guards.holds import held_by
from agentstate.paths.patterns import PathPattern


@pytest.fixture
def agent(box):
    return box.session(inline=True)


def verdicts(agent, *commands):
    return [agent.tool("Bash", command=command).verdict for command in commands]


def test_a_hold_denies_with_its_message_until_it_is_retracted(state, agent):
    entry = state.publish("Deploy freeze", severity="critical", hold=["git push"])
    answer = agent.tool("Bash", command="make && timeout 9 git -C . push origin x")
    assert answer.verdict == "deny"
    assert f"Deploy freeze (broadcast {entry.id} " in answer.reason
    assert verdicts(agent, "git pushd", "echo git push", "git stash push") == [None] * 3
    state.retract(entry.id)
    assert verdicts(agent, "git push") == [None]


def test_a_hold_on_a_push_covers_the_plumbing_that_pushes(box, state, agent):
    url = "https://example.invalid/app.git"
    for words in (["init", "-q", "-b", "topic"], ["remote", "add", "origin", url]):
        subprocess.run(["git", *words], cwd=box.project, env=box.env, check=True)
    state.publish("Freeze", hold=["git push origin main"])
    held = (f"git send-pack {url} HEAD:main", f"git send-pack {url}", f"git http-push {url} main")
    assert verdicts(agent, *held) == ["deny"] * 3
    assert verdicts(agent, f"git send-pack {url} topic") == [None]


def test_a_freeze_tells_the_agent_what_it_holds(state, agent):
    state.publish("Main is red", ttl="never", hold=["git push", "path:infra/**"])
    assert "operator, holds `git push`, `path:infra/**` until retracted:\nMain" in agent.batch()


def test_a_hold_ends_when_its_entry_expires(state, agent):
    with freeze_time() as clock:
        state.publish("Freeze", ttl=60, hold=["make deploy"])
        clock.tick(59)
        assert verdicts(agent, "make deploy") == ["deny"]
        clock.tick(2)
        assert verdicts(agent, "make deploy") == [None]


def test_a_hold_binds_only_its_audience(state, agent):
    state.publish("No fetching", to=["type:Explore"], hold=["tool:WebFetch", "tool:mcp__db__*"])
    explorer = agent.subagent("Explore")
    assert [explorer.tool(name).verdict for name in ("WebFetch", "mcp__db__a")] == ["deny"] * 2
    assert explorer.tool("WebSearch").verdict is None
    assert agent.tool("WebFetch").verdict is None
    assert agent.subagent("Plan").tool("WebFetch").verdict is None


@pytest.mark.parametrize("glob", ["infra/**", "infra", "./infra/", "~/project/infra/**", "**/*.tf"])
def test_a_path_hold_stops_writes_by_any_tool_and_not_reads(box, state, agent, glob):
    path = str(box.write("infra/net/main.tf", ""))
    state.publish("Hands off", hold=[f"path:{glob}"])
    assert agent.tool("Edit", file_path=path).verdict == "deny"
    assert verdicts(agent, "cd infra/net && rm *", "rm -r infra", "git checkout .") == ["deny"] * 3
    assert verdicts(agent, 'rm "$root/infra/net/main.tf"') == ["ask"]
    assert verdicts(agent, "cat infra/net/main.tf > infra.txt") == [None]
    assert agent.tool("Read", file_path=path).verdict is None


def test_a_path_hold_covers_the_same_files_in_a_worktree(box, state, agent):
    box.write("../tree/.git", "gitdir: ../project/.git/worktrees/tree")
    state.publish("Hands off", hold=["path:infra/**"])
    assert verdicts(agent, "touch ../tree/infra/a", "touch ../other/infra/a") == ["deny", None]


@pytest.mark.parametrize("pattern", ["mcp__*__drop_*", "MCP__*__Drop_*"])
def test_a_tool_hold_matches_wildcards_anywhere_and_in_any_letter_case(state, agent, pattern):
    state.publish("Keep the tables", hold=[f"tool:{pattern}"])
    names = ("mcp__db__drop_table", "mcp__DB__DROP_Table", "mcp__db__list_tables")
    assert [agent.tool(name).verdict for name in names] == ["deny", "deny", None]


def test_an_unknown_program_followed_by_a_held_command_asks(state, agent):
    state.publish("Freeze", hold=["git push", "terraform"])
    assert verdicts(agent, "rtk git push", "agentstate lock x -- git push") == ["deny"] * 2
    unknown = ("with-vpn git push", "./run.sh --env prod /usr/bin/git -C . push")
    assert verdicts(agent, *unknown) == ["ask"] * 2
    harmless = ("with-vpn git pull", "man git push", "brew install terraform", "tell 'git push'")
    assert verdicts(agent, *harmless) == [None] * 4


def test_a_hold_binds_powershell(state, agent):
    state.publish("Freeze", hold=["git push", "path:infra/**"])
    commands = ("git status; git push", r"Set-Content infra\main.tf x", "Write-Host git push")
    answers = [agent.tool("PowerShell", command=command).verdict for command in commands]
    assert answers == ["deny", "deny", None]


def test_the_gate_is_told_which_broadcasts_hold_a_call(box, state):
    freeze = state.publish("Freeze", hold=["git push"])
    state.publish("Hands off", hold=["path:infra/**"])
    with box.store() as store:
        call = ToolCall("Bash", command="make && git push")
        found = held_by(store, box.settings, Agent("s"), call, str(box.project), time.time())
    assert found == [freeze.id]


def test_among_many_path_holds_exactly_the_matching_ones_stop_a_call(box, state):
    rng = random.Random(6)
    names = ["a", "b", "ab", "*", "**", "?b", "a*", ".", "É"]
    globs = {"/".join(rng.choices(names, k=rng.randint(1, 3))) for _ in range(90)}
    globs |= {f"{box.project}/{glob}" for glob in sorted(globs)[::4]}
    ids = {state.publish(glob, hold=[f"path:{glob}"]).id: glob for glob in globs}
    root = str(box.project)
    with box.store() as store:
        for _ in range(40):
            path = "/".join((root, *rng.choices(["a", "b", "ab", "É"], k=rng.randint(1, 3))))
            call = ToolCall("Write", writes=(path,))
            found = held_by(store, box.settings, Agent("s"), call, root, time.time())
            assert {ids[each] for each in found} == {
                glob
                for glob in globs
                if PathPattern(glob.removeprefix(root), root=root, contents=True).matches(path)
            }
