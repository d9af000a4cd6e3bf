"""Make the picture of `agentstate watch`: python -m docs.screenshot [FILE [COLUMNS ROWS]]

Nine sessions are played through the real hook in a scratch home and repository, and the real
screen is saved as SVG.
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from agentstate.watch.app import Watch
from tests.agents.conftest import Terminal, git
from tests.agents.test_turns import run
from tests.calls.test_answers import ATTENDED, Open
from tests.support.sandbox import Sandbox

SESSIONS = {
    "auth": ("feat/oauth", "Move sign-in to OAuth", 4),
    "billing": ("feat/invoices", "Add invoices", 2),
    "search": ("feat/search", "Reindex the search", 11),
    "docs": ("docs/api", "Document the v2 endpoints", 19),
    "flaky": ("fix/flaky", "Find why test_checkout is flaky", 7),
    "cart": ("perf/cart", "Make the cart load in under a second", 3),
    "emails": ("feat/emails", "Send a welcome email", 1),
    "deps": ("chore/deps", "Upgrade the web framework", 6),
    "release": ("release/2.4", "Write the changelog", 48),
}
"""Each one's branch, its task, and the minutes for which it has been as it is."""
COMMIT = "git add -A && git -c user.name=t -c user.email=t@example.com commit -qm work"


def play(box: Sandbox, stack: ExitStack) -> None:
    def prompt(name: str, tool: str, **tool_input: object) -> None:
        opened = Open(terminals[name], agents[name], tool, tool_input).listening()
        stack.enter_context(opened.hook)
        stack.callback(opened.hook.kill)

    box.write("users.py", "FIELDS = ['name']\n")
    git(box.project, "init", "-b", "main")
    subprocess.run(COMMIT, shell=True, cwd=box.project, check=True)
    terminals = {}
    for name, (branch, task, _) in SESSIONS.items():
        git(box.project, "worktree", "add", "-b", branch, str(box.home / name))
        process = stack.enter_context(subprocess.Popen(["sleep", "600"]))
        stack.callback(process.kill)
        terminals[name] = Terminal(box, process, cwd=box.home / name, env=ATTENDED)
        terminals[name].session.event("UserPromptSubmit", prompt=task)
    agents = {name: terminal.session for name, terminal in terminals.items()}
    for name in ("auth", "search", "cart"):
        run(agents[name], f"touch {name}.py && {COMMIT}")
    run(agents["auth"], "mkdir db && touch db/0042_oauth.sql oauth.py")
    run(agents["auth"], "test -d db")
    run(agents["docs"], "touch api.md errors.md")
    run(agents["billing"], "echo \"FIELDS = ['name', 'vat']\" > users.py")
    run(agents["emails"], "echo \"FIELDS = ['name', 'email']\" > users.py")
    box.state.publish("Deploy freeze", severity="critical", hold="git push", ttl="25m")
    for agent in agents.values():
        agent.batch(), agent.batch()
    agents["deps"].tool("Bash", command="git push origin chore/deps")
    agents["deps"].stop()
    agents["release"].stop()
    agents["search"].stop(last_assistant_message="Should I use trigram, or full text?")
    agents["docs"].stop(last_assistant_message="All 14 endpoints are documented.")
    helper = agents["flaky"].subagent("Explore", "a97af5e2887adbe24")
    helper.tool("Grep", pattern="retry_checkout")
    agents["cart"].tool("Bash", command="npm run build")
    agents["emails"].tool("Read", file_path="mail/templates.py")
    prompt("auth", "Bash", command="make migrate ENV=staging", description="Apply 0042_oauth")
    prompt("billing", "AskUserQuestion", questions=[{"question": "Stripe or Adyen?"}])
    box.state.branches(everywhere=True)
    for name, (_, _, minutes) in SESSIONS.items():
        box.sql(
            "UPDATE conversations SET needs_since = needs_since - ?1, status_since ="
            " status_since - ?1, turn_need_since = turn_need_since - ?1 WHERE handle = ?2",
            minutes * 60,
            name,
        )


async def photograph(size: tuple[int, int]) -> str:
    app = Watch(interval=0.1)
    async with app.run_test(size=size) as pilot:
        await pilot.pause(2)
        # The picture must not fetch its font from another site.
        picture = re.sub(r",\s*url\([^)]*\) format\([^)]*\)", "", app.export_screenshot())
        return picture.replace("<svg ", '<svg xml:space="preserve" ', 1)


def main(file: str = "docs/watch.svg", columns: str = "124", rows: str = "25") -> None:
    with tempfile.TemporaryDirectory() as root:
        box = Sandbox(root)
        with mock.patch.dict(os.environ, box.env, clear=True), ExitStack() as stack:
            play(box, stack)
            box.close()
            picture = asyncio.run(photograph((int(columns), int(rows))))
    Path(file).write_text(picture, encoding="utf-8")
    print(f"Wrote {file}")


if __name__ == "__main__":
    main(*sys.argv[1:])
