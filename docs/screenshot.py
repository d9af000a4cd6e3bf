"""Make the picture of `agentstate watch`: python -m docs.screenshot [FILE [COLUMNS ROWS]]

A small fleet is played through real hook processes in a scratch home, and the real screen is
saved as SVG.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

from agentstate.watch.app import Watch
from tests.support.sandbox import Sandbox


def play(box: Sandbox) -> None:
    shop, billing = box.home / "shop", box.home / "billing"
    for project in (shop, billing):
        (project / ".git").mkdir(parents=True)
    auth = box.session("5d1c09e7-auth", cwd=shop)
    search = box.session("b82f4a60-search", cwd=shop)
    invoices = box.session("3e97c1d4-invoices", cwd=billing)
    resting = box.session("c40a7b19-resting", cwd=billing)
    for agent in (auth, search, invoices):
        agent.prompt()
    explorer = auth.subagent("Explore", "a7c31f08e5b2d9641")
    tester = auth.subagent("test-runner", "a19be6d20c47f8a35")
    planner = invoices.subagent("Plan", "ae502b9c71d3f6480")

    box.state.publish("Schema v7 is live: users.email is now users.address", ttl="3h")
    resting.prompt()
    resting.stop()
    box.state.publish("Staging is slow, so retry before you debug", severity="warning", ttl="40m")
    search.run("broadcast", "I renamed rank() to score(); update your imports")
    explorer.batch()
    planner.batch()
    box.state.publish("Deploy freeze", severity="critical", hold="git push", ttl="25m")
    for agent in (auth, search, invoices, tester):
        agent.batch()
    box.state.ack(auth.read[-1].split()[-1])

    auth.run("claim", "src/auth/**", "--ttl", "20m", "--reason", "Moving to OAuth", cwd=shop)
    invoices.run("claim", "migrations/", "--ttl", "1h", cwd=billing)
    search.tool("Edit", file_path=str(shop / "src/auth/session.py"))
    invoices.tool("Bash", command="git push origin invoices")


async def photograph(size: tuple[int, int]) -> str:
    app = Watch(interval=0.1)
    async with app.run_test(size=size) as pilot:
        await pilot.pause(2)
        return app.export_screenshot()


def main(file: str = "docs/watch.svg", columns: str = "124", rows: str = "27") -> None:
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
