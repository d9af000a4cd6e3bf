import pytest
from freezegun import freeze_time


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
