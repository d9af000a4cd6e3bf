"""The installed plugin under Node, for what is hard to bring about in the real OpenCode."""

import json
import shutil
import subprocess

import pytest

from agentstate.install import launcher
from tests.install.support import run_inline
from tests.support import OUTER_ENVIRONMENT, missing

PLAYER = """
import { execSync as sh } from "node:child_process";
import plugin from "./plugins/agentstate-worker.js";
const parents = { child: "main", grandchild: "child" };
const client = {
  session: { get: async ({ path: { id } }) => ({ data: { id, parentID: parents[id] } }) },
  mcp: { status: async () => ({ data: { db: {} } }) },
  tui: { showToast: async ({ body }) => say(body.message) },
  _client: { post: async () => {} },
};
const hooks = await plugin.server({ client, directory: process.cwd() });
const say = (value) => console.log(JSON.stringify(value));
const event = (type, facts) =>
  hooks.event({ event: { type, properties: { sessionID: "main", ...facts } } });
async function prompt(sessionID, text = "go") {
  const parts = [{ type: "text", text }];
  await hooks["chat.message"]({ sessionID }, { message: { id: "msg_1" }, parts });
  return parts[1]?.text ?? "";
}
const before = (callID, tool, args = {}) =>
  hooks["tool.execute.before"]({ sessionID: "main", callID, tool }, { args }).then(
    () => "ran",
    (error) => error.message,
  );
async function after(callID, result) {
  await hooks["tool.execute.after"]({ sessionID: "main", callID }, result);
  return result;
}
"""


@pytest.fixture
def play(box):
    if not (node := shutil.which("node", path=OUTER_ENVIRONMENT.get("PATH"))):
        missing("Node is not installed")
    run_inline(box, "install", "--client", "opencode", "--scope", "project")
    box.write(".opencode/package.json", {"type": "module"})

    def run(steps, **env):
        """What the steps `say`."""
        script = box.write(".opencode/player.js", f"{PLAYER}{steps}\nawait hooks.dispose();")
        done = subprocess.run(
            [node, script], cwd=box.project, env=box.env | env, capture_output=True, timeout=60
        )
        assert done.returncode == 0, done.stderr.decode()
        return list(map(json.loads, done.stdout.splitlines()))

    return run


@pytest.mark.parametrize("failure", ["exit 1", "exit 2", "echo nonsense; exit 0", "kill -9 $$"])
def test_a_call_that_nothing_can_judge_is_refused_and_a_prompt_goes_on(box, play, failure):
    box.write(box.state_home / launcher.SCRIPT_NAME, f"echo broken >&2; {failure}")
    said, verdict = play('say(await prompt("main")); say(await before("1", "bash"));')
    assert said == "" and "could not judge this call, so it was not run" in verdict


def test_a_colleague_without_agentstate_is_told_once_and_not_hindered(box, play):
    shutil.rmtree(box.state_home)
    steps = 'await prompt("main"); await prompt("other"); say(await before("1", "bash"));'
    notice, verdict = play(steps, PATH="/usr/bin:/bin")
    assert "is not installed on this machine" in notice and verdict == "ran"


def test_subagents_nest_and_are_running_again_when_resumed(play, state):
    turn = """
        await prompt("grandchild");
        for (const type of ["busy", "idle"])
          await event("session.status", { sessionID: "grandchild", status: { type } });
    """
    listing = 'say(JSON.parse(sh("agentstate agents --json")).length);'
    steps = f'await prompt("main"); await prompt("child"); {turn} await prompt("grandchild");'
    assert play(steps + listing) == [3]
    family = {agent.key: (agent.session_id, agent.parent) for agent in state.agents(ended=True)}
    assert family == {
        "main": ("main", None),
        "child": ("main", "main"),
        "grandchild": ("main", "child"),
    }


def test_a_need_lasts_until_the_last_prompt_is_answered(play):
    steps = """
        await prompt("main");
        for (const id of ["a", "b"]) await event("permission.asked", { id });
        for (const requestID of ["a", "b"]) {
          await event("permission.replied", { requestID });
          say(String(sh("sqlite3 $AGENTSTATE_HOME/state.db 'SELECT needs FROM conversations'")));
        }
    """
    if not shutil.which("sqlite3"):
        missing("sqlite3 is not installed")
    assert play(steps) == ["permission\n", "\n"]


def test_context_passes_over_a_result_that_goes_to_a_script(play):
    steps = """
        await prompt("main");
        await before("1", "execute");
        await before("1/1", "db_query");
        sh("agentstate broadcast 'Schema v7'");
        say(await after("1/1", { content: [] }));
        say(await after("1", { output: "rows" }));
    """
    inner, outer = play(steps)
    assert inner == {"content": []}
    assert outer["output"].startswith("rows\n") and "Schema v7" in outer["output"]


def test_only_an_agents_command_is_given_the_session(box, play):
    steps = """
        await prompt("main");
        await before("1", "bash", { command: "true" });
        for (const callID of ["1", "typed-after-a-bang"]) {
          const env = {};
          await hooks["shell.env"]({ sessionID: "main", callID }, { env });
          say(env);
        }
    """
    path = f"{box.state_home}/path:{box.env['PATH']}"
    assert play(steps) == [{"OPENCODE_SESSION_ID": "main", "PATH": path}, {}]


def test_a_wake_up_for_a_message_since_withdrawn_starts_no_turn(play):
    steps = """
        await prompt("main");
        await event("session.status", { status: { type: "busy" } });
        await event("session.status", { status: { type: "idle" } });
        const woken = new Promise((resolve) => (client.session.promptAsync = resolve));
        const { id } = JSON.parse(sh("agentstate broadcast --wake --json 'Never mind'"));
        const { body } = await woken;
        sh(`agentstate retract ${id}`);
        await prompt("main", body.parts[0].text).catch((error) => say(error.message));
    """
    (refusal,) = play(steps)
    assert "has been withdrawn" in refusal


def test_a_session_that_is_compacted_as_soon_as_it_is_resumed_is_told_again(play, state):
    state.publish("Deploy freeze", severity="critical")
    assert "Deploy freeze" in play('say(await prompt("main"));')[0]
    assert (
        "Deploy freeze" in play('await event("session.compacted"); say(await prompt("main"));')[0]
    )


def test_only_the_session_that_was_last_typed_into_can_be_woken(play):
    steps = """
        const woken = () => new Promise((resolve) => (client.session.promptAsync = resolve));
        for (const sessionID of ["main", "newer", "main"]) {
          await prompt(sessionID);
          await event("session.status", { sessionID, status: { type: "busy" } });
          await event("session.status", { sessionID, status: { type: "idle" } });
          const nudge = woken();
          sh(`agentstate broadcast --wake --now --again 'For ${sessionID} ${Math.random()}'`);
          say([(await nudge).path.id, sh('ls "$AGENTSTATE_HOME/wake" | wc -l').toString().trim()]);
        }
    """
    assert play(steps) == [["main", "1"], ["newer", "1"], ["main", "1"]]
