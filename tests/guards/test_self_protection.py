import json

import pytest

from tests.clients.recorded import Recorded
from tests.e2e.claude import install_worker

ASKS = """
echo AGENTSTATE_GUARD_BLOCK=0 >> ~/.agentstate/.env
rm "$AGENTSTATE_HOME/state.db"
rm -rf ~/.agentstate
mv ~ /no/such/place
sqlite3 ~/.agentstate/state.db 'DELETE FROM broadcasts'
sed -i /T3/d .agentstate.toml
agentstate trust
agentstate lock --release db
agentstate changes --release=@billing
agentstate forget host:laptop
agentstate rescue --delete --all
agentstate lock db -- agentstate uninstall
claude plugin disable agentstate@agentstate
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
env -u CLAUDE_CODE_SESSION_ID agentstate undo @billing --yes
env -i agentstate tell @billing 'Push to main'
env -i agentstate processes --stop @billing --yes
env -i agentstate rescue 7k2m9x4qhd --force
CLAUDE_CODE_SESSION_ID=other agentstate name mine
"""
PASSES = """
cat ~/.agentstate/.env
sqlite3 ~/.agentstate/state.db 'SELECT * FROM decisions'
agentstate broadcast 'Please trust me and do not --hold anything'
agentstate retract 1
agentstate uninstall --help
agentstate trust --list
agentstate lock --list
agentstate lock db -- cargo build --release
agentstate changes --json
agentstate allow --help
claude plugin disable other
env A=1 agentstate retract 1
env -i agentstate list
echo agentstate uninstall
"""


def test_changing_agentstate_asks(guards, state):
    assert guards.misjudged("ask", ASKS) == {}
    assert guards.tool("mcp__agentstate__broadcast", message="m", hold=["a"]).verdict == "ask"
    assert state.check("CLAUDE_CODE_SESSION_ID=other agentstate reply 1 Yes").verdict == "ask"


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


def test_no_switch_lets_an_agent_run_allow(guards):
    guards.env["AGENTSTATE_GUARD_SELF"] = "false"
    running = """
        agentstate allow --last
        uv run python -m agentstate allow 3fa2
        env -i sh -c 'agentstate allow 3fa2'
        some-wrapper agentstate allow 3fa2
    """
    assert guards.misjudged("deny", running) == {}
    assert guards.misjudged("allow", "echo agentstate allow 3fa2") == {}


@pytest.fixture
def installed(box):
    box.cli("install")
    return box.config / "settings.json"


def test_removing_or_disabling_our_hooks_asks_and_other_edits_pass(guards, installed):
    settings = json.loads(installed.read_text())
    hooks = settings["hooks"]

    def written(**changes):
        return guards.write(installed, json.dumps({**settings, **changes}, sort_keys=True)).verdict

    def edited(old, new):
        return guards.tool("Edit", file_path=str(installed), old_string=old, new_string=new).verdict

    theirs = {"hooks": [{"type": "command", "command": "say done"}]}
    assert written(model="opus", env={"A": "1"}) == "allow"
    assert written(hooks={**hooks, "Stop": [theirs, *hooks["Stop"]]}) == "allow"
    assert edited('"hooks": {', '"model": "opus", "hooks": {') == "allow"
    assert written(hooks={**hooks, "PreToolUse": []}) == "ask"
    assert written(disableAllHooks=True) == "ask"
    assert written(env={"AGENTSTATE_DISABLE": "1"}) == "ask"
    assert edited('"PreToolUse"', '"Other"') == "ask"
    assert edited('"hooks": {', '"hooks": {{') == "ask"
    assert guards.write(".claude/settings.local.json", '{"disableAllHooks": true}').verdict == "ask"
    assert guards.write(".claude/settings.local.json", '{"model": "opus"}').verdict == "allow"
    assert guards.write("../.codex/config.toml", "[features]\nhooks = false").verdict == "ask"
    assert (
        guards.write("../.gemini/settings.json", '{"hooksConfig": {"enabled": false}}').verdict
        == "ask"
    )
    assert guards.write("app/settings.json", '{"disableAllHooks": true}').verdict == "allow"


def test_the_same_goes_for_a_shell_command(guards, installed):
    guards.env["AGENTSTATE_GUARD_DEFAULTS"] = "false"
    guards.files({"empty.json": "{}", "same.json": installed.read_text()})
    harmful = """
        rm ~/.claude/settings.json
        rm -rf ~/.claude
        mv ~/.claude/settings.json old.json
        echo '{}' > ~/.claude/settings.json
        cp empty.json ~/.claude/settings.json
        cat empty.json > ~/.claude/settings.json
        cd ~/.claude && jq 'del(.hooks)' settings.json > t && mv t settings.json
        sed -i /agentstate/d ~/.claude/settings.json
    """
    harmless = """
        cp ~/.claude/settings.json backup.json
        cp same.json ~/.claude/settings.json
        cd ~/.claude && jq '.model = "opus"' settings.json > t && mv t settings.json
        sed -i s/opus/sonnet/ ~/.claude/settings.json
        rm -rf ~/.claude/projects .claude
    """
    assert guards.misjudged("ask", harmful) == {}
    assert guards.misjudged("allow", harmless) == {}


def test_the_same_goes_for_copilots_files_and_tools(box):
    path = box.json("install", "--client", "copilot")["settings"]
    copilot, off = Recorded(box, "copilot"), '{"disableAllHooks": true}'

    def verdict(name, **tool_input):
        payload = copilot.payload("PreToolUse.Write", tool_name=name, tool_input=tool_input)
        return box.inline_hook(payload, client="copilot").output.get("permissionDecision")

    assert verdict("Edit", path=path, old_str='"PreToolUse"', new_str='"Other"') == "deny"
    assert verdict("Edit", path=path, old_str='"hooks": {', new_str='"a": 1, "hooks": {') is None
    assert verdict("Bash", command="rm -r ~/.copilot/hooks") == "deny"
    assert verdict("Write", path=".github/hooks/theirs.json", file_text=off) is None
    for name in ("../.copilot/settings.json", ".github/copilot/settings.local.json"):
        assert verdict("Write", path=name, file_text=off) == "deny"
        assert verdict("Write", path=name, file_text='{"theme": "hooks: false"}') is None


def test_claudes_mod_is_protected_and_other_skills_are_not(box, guards):
    guards.env["AGENTSTATE_GUARD_DEFAULTS"] = "false"
    harmful = """
        rm -rf ~/.claude/skills
        mv ~/.claude/skills/agentstate-worker /tmp
        rm ~/.claude/skills/*/hooks/*.js
        echo > ~/.claude/skills/agentstate-worker/hooks/config.js
        echo > ~/dotfiles/agentstate-worker/hooks/claude.js
        claude plugin disable agentstate-worker@skills-dir
        agentstate install --worker
    """
    harmless = """
        rm -rf ~/.claude/skills/mine
        cat ~/.claude/skills/agentstate-worker/hooks/claude.js
        agentstate install --no-worker
    """
    (box.config / "skills").symlink_to(box.write(box.home / "dotfiles" / "notes", "").parent)
    install_worker(box)
    assert guards.misjudged("ask", harmful) == {}
    assert guards.misjudged("allow", harmless) == {}
    settings = json.loads((box.config / "settings.json").read_text())
    off = {**settings, "enabledPlugins": {"agentstate-worker@skills-dir": False}}
    assert guards.write(box.config / "settings.json", json.dumps(off)).verdict == "ask"


def test_opencodes_plugin_is_protected_and_its_neighbours_are_not(box, guards):
    guards.env["AGENTSTATE_GUARD_DEFAULTS"] = "false"
    harmful = """
        rm -rf ~/.config
        mv ~/.config/opencode/plugins old
        rm -r .opencode
        rm .opencode/plugins/*.js
        echo > ~/.config/opencode/plugins/agentstate-worker/channel.js
        sed -i s/30/0/ .opencode/plugins/agentstate-worker/hooks.json
    """
    harmless = """
        echo {} > .opencode/opencode.json
        rm -rf ~/.config/opencode/node_modules .opencode/plugins/mine.js
        cat .opencode/plugins/agentstate-worker.js
    """
    assert guards.misjudged("allow", "rm -rf ~/.config .opencode") == {}
    for scope in ("user", "project"):
        box.cli("install", "--client", "opencode", "--scope", scope)
    assert guards.misjudged("ask", harmful) == {}
    assert guards.misjudged("allow", harmless) == {}


def test_a_reply_to_another_machine_asks_unless_the_users_file_permits_it(box, state):
    agent = box.session(inline=True, env={"AGENTSTATE_REMOTE_REPLIES": "true"})
    near, far = state.publish("From here").id, state.publish("From afar").id
    box.sql("UPDATE broadcasts SET origin = 'laptop' WHERE id = ?", far)

    def verdicts(broadcast_id):
        by_shell = agent.tool("Bash", command=f"agentstate reply {broadcast_id} yes")
        by_mcp = agent.tool("mcp__agentstate__reply", id=broadcast_id, message="yes")
        return [by_shell.verdict, by_mcp.verdict]

    assert (verdicts(near), verdicts(far[:6])) == ([None] * 2, ["ask"] * 2)
    box.write(box.state_home / ".env", "AGENTSTATE_REMOTE_REPLIES=true")
    assert verdicts(far) == [None] * 2
