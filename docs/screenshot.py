"""Make the picture of `agentstate watch`: python -m docs.screenshot [FILE [COLUMNS ROWS]]

Twelve agents are played through the real hook in a scratch home, and the real screen is
saved as SVG.
"""

import asyncio
import os
import re
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

from freezegun import freeze_time

from agentstate.watch.app import Watch
from tests.support.sandbox import Sandbox


def play(box: Sandbox) -> None:
    def session(name: str, branch: str, task: str):
        box.write(f".git/worktrees/{name}/HEAD", f"ref: refs/heads/{branch}\n")
        box.write(f".git/worktrees/{name}/commondir", "../..")
        box.write(box.home / name / ".git", f"gitdir: {box.project}/.git/worktrees/{name}")
        agent = box.session(inline=True, cwd=box.home / name)
        agent.event("UserPromptSubmit", prompt=task)
        return agent

    def prompt_for(agent, tool: str, **tool_input) -> None:
        agent.tool(tool, **tool_input)
        agent.event("PermissionRequest", tool_name=tool, tool_input=tool_input)

    with freeze_time(datetime.now(UTC) - timedelta(minutes=21)) as clock:
        auth = session("oauth-migration", "feat/auth", "Move sign-in to OAuth")
        billing = session("billing", "feat/billing", "Add invoices")
        search = session("search", "feat/search", "Reindex search")
        docs = session("docs", "docs/api", "Document the v2 endpoints")
        flaky = session("flaky-tests", "fix/flaky", "Find why test_checkout is flaky")
        deps = session("deps", "chore/deps", "Upgrade the web framework")
        perf = session("perf", "perf/cart", "Make the cart page load in under a second")
        release = session("release", "main", "Write the changelog")
        box.state.publish("Schema v7 is live: users.email is now users.address", ttl="3h")
        sessions = (auth, billing, search, docs, flaky, deps, perf, release)
        for agent in sessions:
            agent.batch()
        box.state.claim(str(box.project / "migrations"), ttl="1h")
        clock.tick(720)
        search.event("StopFailure", error="rate_limit"), docs.stop()
        clock.tick(290)
        prompt_for(auth, "Bash", command="make migrate")
        release.stop()
        clock.tick(120)
        prompt_for(billing, "AskUserQuestion", questions=[{"question": "Stripe or Adyen?"}])
        clock.tick(100)
        helpers = (
            flaky.subagent("Explore", "a97af5e2887adbe24"),
            flaky.subagent("test-runner", "a19be6d20c47f8a35"),
            perf.subagent("Plan", "ae502b9c71d3f6480"),
            deps.subagent("Explore", "a7c31f08e5b2d9641"),
        )
        box.state.publish("Deploy freeze", severity="critical", hold="git push", ttl="25m")
        for agent in (flaky, deps, perf, *helpers):
            agent.batch(), agent.batch()
        deps.tool("Bash", command="git push origin chore/deps")
        helpers[0].tool("Grep", pattern="retry_checkout")
        helpers[1].tool("Bash", command="pytest tests/test_checkout.py -x")
        helpers[2].tool("Read", file_path="web/cart.tsx")
        helpers[3].tool("Grep", pattern="deprecated")
        perf.tool("Bash", command="npm run build")


async def photograph(size: tuple[int, int]) -> str:
    app = Watch(interval=0.1)
    async with app.run_test(size=size) as pilot:
        await pilot.pause(2)
        # The picture must not fetch its font from another site.
        picture = re.sub(r",\s*url\([^)]*\) format\([^)]*\)", "", app.export_screenshot())
        return picture.replace("<svg ", '<svg xml:space="preserve" ', 1)


def main(file: str = "docs/watch.svg", columns: str = "124", rows: str = "28") -> None:
    with tempfile.TemporaryDirectory() as root:
        box = Sandbox(root)
        with mock.patch.dict(os.environ, box.env, clear=True):
            play(box)
            box.close()
            picture = asyncio.run(photograph((int(columns), int(rows))))
    Path(file).write_text(picture, encoding="utf-8")
    print(f"Wrote {file}")


if __name__ == "__main__":
    main(*sys.argv[1:])
