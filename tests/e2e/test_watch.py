"""A round of real sessions, all answered from `watch` in a real terminal.

ROUND=9 plays every part. ROUND_PICTURES=DIRECTORY also keeps each screen, at two sizes.
"""

import re
import sys
import time
from pathlib import Path

import pytest

from agentstate.watch.app import GLANCE
from tests.agents.conftest import git
from tests.e2e.model import bash, tool
from tests.support import OUTER_ENVIRONMENT, wait_for
from tests.support.terminal import Terminal


def asks(*parts):
    questions = [
        {
            "question": f"{first} or {second}?",
            "header": first,
            "options": [{"label": name, "description": f"Use {name}"} for name in (first, second)],
            "multiSelect": False,
        }
        for first, second in parts
    ]
    return tool("AskUserQuestion", questions=questions)


def parts(home):
    """For each session: its turns, what to wait for before each key, and what it then reads."""
    seed = "\n".join(f"echo row{number} >> seed.txt" for number in range(30))

    def write(name):
        return tool("Write", file_path=str(home / name / "notes.md"), content="A new line\n")

    return {
        "auth": (
            [bash("python3 -c \"open('migrated', 'w')\""), "Migrated.", "Committed."],
            ["command: python3", "y", "auth · needs review", "t", "Tell @auth", "Now commit\r"],
            "Now commit",
        ),
        "billing": ([asks(("Stripe", "Adyen"))], ["2 Adyen", "2"], '"Stripe or Adyen?"="Adyen"'),
        "search": (
            ["I indexed the 40 tables.\n\nShould I use **trigram**, or full text?"],
            ["or full text?", "\r", "Tell @search", "Use trigram\r"],
            "Use trigram",
        ),
        "deploy": (
            [bash("make migrate ENV=production")],
            ["command: make", "n", "Refuse @deploy", "Use the staging database\r"],
            "Use the staging database",
        ),
        "cart": (
            [asks(("Euro", "Dollar"), ("Redis", "SQLite"))],
            ["1 Euro", "1", "Answer @cart", "Postgres, please\r"],
            '"Redis or SQLite?"="Postgres, please"',
        ),
        "seed": (
            [bash(f"{seed}; rm seed.txt; python3 -c 'print(6 * 707)'")],
            [
                *("enter shows all of it", "y", "y approve", "y", "more to read", " "),
                *("6 * 707", "y"),
            ],
            "4242",
        ),
        "docs": (
            [write("docs"), "I documented the v2 endpoints."],
            ["A notes.md", "d", "+A new line", "q", "x dismiss", "x"],
            None,
        ),
        "spike": (
            [write("spike"), "The spike works."],
            ["A notes.md", "u", "y undo", "y", "0 files uncommitted\n Calls", "x"],
            None,
        ),
        "deps": (
            ["Two upgrades are possible.\n\nWhich do you want?\n1. Django 5\n2. Django 6"],
            ["2. Django 6", "t", "Tell @deps", "The second\r"],
            "The second",
        ),
    }


class Screen(Terminal):
    pictures, taken = OUTER_ENVIRONMENT.get("ROUND_PICTURES"), 0

    def photograph(self, *sizes):
        for columns, lines in sizes if self.pictures else ():
            self._tmux("resize-window", "-x", str(columns), "-y", str(lines))
            time.sleep(0.7)
            self.taken += 1
            picture = self._tmux("capture-pane", "-e", "-N", "-p")
            Path(self.pictures, f"{self.taken:02}-{columns}.ansi").write_text(picture)

    def play(self, steps):
        for text, keys in zip(steps[::2], steps[1::2], strict=True):
            self.wait(text)
            self.photograph((80, 24))
            time.sleep(GLANCE)  # A quicker key is ignored.
            self._tmux("send-keys", "-l", keys)

    def selected(self):
        found = re.search(r"─ @(\w+) · ", self.screen())
        return found and found[1]


@pytest.mark.slow
@pytest.mark.worker_only
def test_a_whole_round_is_done_from_watch_alone(box, claude, state):
    playing = dict(list(parts(box.home).items())[: int(OUTER_ENVIRONMENT.get("ROUND", 3))])
    git(box.project, "init", "-b", "main")
    git(box.project, "commit", "--allow-empty", "-m", "first")
    claude.configure(permissions={"allow": ["Write"]})
    for name, (turns, _, _) in playing.items():
        git(box.project, "worktree", "add", "-b", f"feat/{name}", str(box.home / name))
        prompt = f"Finish the {name} ticket"
        claude.open(prompt, cwd=box.home / name, **{prompt: turns})
    screen = Screen(box.root / "tmux-watch", {**box.env, "COLORTERM": "truecolor"}, box.project)
    try:
        screen.start([sys.executable, "-m", "agentstate", "watch"], 80, 24)
        screen.wait(f"{len(playing)} need you")
        screen.photograph((160, 50), (80, 24))
        while playing:
            if (name := wait_for(screen.selected, screen.screen)) not in playing:
                screen.press("Space", until=lambda name=name: screen.selected() != name)
                continue
            _, steps, heard = playing.pop(name)
            screen.play(steps)
            route = f"Finish the {name} ticket"
            wait_for(lambda: not heard or heard in claude.model.seen(route))  # noqa: B023
        wait_for(lambda: " 0 working" in (text := screen.screen()) and " you ·" not in text)
        screen.photograph((160, 50))
    finally:
        screen.close()
    assert (box.home / "auth" / "migrated").exists()
    assert not (box.home / "spike" / "notes.md").exists()
    assert state.agents(waiting=True) == [] and box.errors() == []
