ASKS = """
echo AGENTSTATE_GUARD_BLOCK=0 >> ~/.agentstate/.env
rm "$AGENTSTATE_HOME/state.db"
rm -rf ~/.agentstate
mv ~ /no/such/place
sqlite3 ~/.agentstate/state.db 'DELETE FROM broadcasts'
sed -i /T3/d .agentstate.toml
agentstate trust
agentstate import old.json
uv run python -m agentstate uninstall
uvx --from agentstate-hooks agentstate uninstall
pip uninstall -y agentstate-hooks
agentstate broadcast --hold 'git push' Freeze
agentstate broadcast Freeze --hold=tool:Bash
agentstate broadcast --hold 'git push' --source --help Freeze
unset CLAUDE_CODE_SESSION_ID; agentstate retract 1
CLAUDE_CODE_SESSION_ID= agentstate retract 1
export -n CLAUDE_CODE_SESSION_ID && sh -c 'agentstate retract 1'
env -u CLAUDE_CODE_SESSION_ID agentstate broadcast hello
env -i agentstate retract 1
env -u CODEX_THREAD_ID agentstate retract 1
sudo agentstate retract 1
"""
PASSES = """
cat ~/.agentstate/.env
sqlite3 ~/.agentstate/state.db 'SELECT * FROM decisions'
agentstate broadcast 'Please trust me and do not --hold anything'
agentstate retract 1
agentstate uninstall --help
agentstate trust --list
env A=1 agentstate retract 1
env -i agentstate list
echo agentstate uninstall
"""


def test_changing_agentstate_asks(guards, state):
    assert guards.misjudged("ask", ASKS) == {}
    assert guards.tool("mcp__agentstate__broadcast", message="m", hold=["a"]).verdict == "ask"


def test_editing_any_installed_file_asks(box, guards):
    box.cli("install", "--guards")
    files = [path for path in box.state_home.rglob("*") if path.is_file()]
    assert len(files) > 2
    assert {guards.write(path).verdict for path in files} == {"ask"}


def test_using_agentstate_does_not(guards):
    assert guards.misjudged("allow", PASSES) == {}


def test_a_project_that_lies_inside_the_home_is_not_part_of_it(box, guards):
    guards.env["AGENTSTATE_HOME"] = str(box.home)
    assert (guards.write("a.py").verdict, guards.write("../.env").verdict) == ("allow", "ask")
