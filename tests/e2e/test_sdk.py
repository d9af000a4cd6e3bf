"""The real Agent SDK, in a program that loads no settings."""

import asyncio

from claude_agent_sdk import ClaudeAgentOptions, query

import agentstate
from tests.e2e.acts import receipts, then
from tests.e2e.model import bash


def test_a_program_with_no_settings_reads_a_freeze_and_is_stopped_by_its_hold(
    box, state, bare_claude
):
    state.publish("Schema v8 is live")
    freeze = then(bash("touch first"), "Deploy freeze", severity="critical", hold="touch deployed")
    bare_claude.model.scripts["main"] = [freeze, bash("touch deployed"), "done"]
    options = ClaudeAgentOptions(
        hooks=agentstate.sdk_hooks("nightly"),
        setting_sources=[],
        allowed_tools=["Bash"],
        permission_mode="default",
        cli_path=bare_claude.binary,
        cwd=box.project,
        env=bare_claude.env,
    )

    async def run():
        return [message async for message in query(prompt="go", options=options)]

    assert asyncio.run(run())[-1].result == "done"
    assert sorted(path.name for path in box.project.iterdir()) == ["first"]
    seen = bare_claude.model.seen()
    assert (seen.count("Schema v8 is live"), seen.count("HOLD: Deploy freeze")) == (1, 1)
    assert receipts(state, "Schema v8 is live") == receipts(state, "Deploy freeze") == ["seen"]
    (agent,) = state.agents(ended=True)
    assert (agent.handle, agent.status, box.errors()) == ("nightly", "ended", [])
