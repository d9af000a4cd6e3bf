"""Model-written stories in which uncommitted work may be lost, played with real git.

Each ending follows each opening. `STORIES=all` plays every one, and `STORIES=scripts` does so with
real hook processes. Otherwise a seeded share is played.
"""

import json
import random
import re
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.changes.scene import GIT_CONFIG
from tests.support import OUTER_ENVIRONMENT

BOOK = json.loads(Path(__file__).with_name("stories.json").read_text())
STORIES = BOOK["stories"] + [
    {"setup": "remote", "steps": [*opening, ending]}
    for ending in BOOK["endings"]
    for opening in BOOK["openings"].values()
]
MODE = OUTER_ENVIRONMENT.get("STORIES")
PLAYED = range(len(STORIES)) if MODE else random.Random(1).sample(range(len(STORIES)), 12)


class Stage:
    def __init__(self, box, story):
        self.box, self.top, self.words = box, box.root / "stage/r", set()
        box.write(box.home / ".gitconfig", GIT_CONFIG)
        self.top.mkdir(parents=True)
        setup = BOOK["setups"][story["setup"]]
        self.sh(f"git init -qb main; ({setup}); {story.get('more', '')}")
        # With the guard off, nothing but the journal stands between the work and its loss.
        env = {"AGENTSTATE_GUARD_OTHERS_WORK": "off"}
        self.agents = {
            name: box.session(inline=MODE != "scripts", cwd=self.top, session_title=name, env=env)
            for name in sorted({step[1] for step in story["steps"]} - {"person"})
        }

    def sh(self, command):
        env = {**self.box.env, "GIT_CEILING_DIRECTORIES": str(self.box.root)}
        folder = self.top if self.top.exists() else self.top.parent
        options = {"cwd": folder, "env": env, "stdin": subprocess.DEVNULL, "capture_output": True}
        return subprocess.run(["bash", "-c", command], **options).stdout.decode(errors="replace")

    def worded(self, text):
        text = re.sub("{work}", lambda _: f"WORK{uuid.uuid4().hex}", text)
        self.words.update(re.findall(r"WORK\w{32}", text))
        return text

    def play(self, kind, who, *rest):
        if kind == "prompt":
            self.agents[who].stop(), self.agents[who].prompt()
        elif who == "person":
            self.sh(self.worded(rest[0]))
        elif kind == "run":
            command = self.worded(rest[0])
            self.call(who, "Bash", {"command": command}, lambda: self.sh(command))
        else:
            path, text = self.top / rest[0], self.worded(rest[1])
            tool_input = {"file_path": str(path), "content": text}
            self.call(who, "Write", tool_input, lambda: self.box.write(path, text))

    def call(self, who, tool, tool_input, act):
        call = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": uuid.uuid4().hex}
        answer = self.agents[who].event("PreToolUse", **call)
        # The person agrees to lose a repository's commits, and its files must still come back.
        assert answer.verdict is None or "commits that no remote has" in answer.reason
        act()
        self.agents[who].event("PostToolUse", **call, tool_response={})
        self.agents[who].event("PostToolBatch", tool_calls=[{**call, "tool_response": ""}])

    def within_reach(self):
        """The words that are on disk, in an index, or in a commit that a ref or a stash reaches."""
        return set(
            self.sh(
                f"cd {self.top.parent}; grep -rhao --exclude-dir=.git 'WORK[0-9a-f]*' .;"
                " for git in $(find . -name .git); do (cd $git/.. 2>/dev/null || cd ${git%.git};"
                " git grep -hao --cached 'WORK[0-9a-f]*'; git grep -hao 'WORK[0-9a-f]*'"
                " $(git rev-list --all $(git stash list --format=%H))); done"
            ).split()
        )


@pytest.mark.parametrize("number", PLAYED)
def test_all_work_is_still_there_or_comes_back(box, state, number):
    stage = Stage(box, STORIES[number])
    for step in STORIES[number]["steps"]:
        stage.play(*step)
    missing = stage.words - stage.within_reach()
    for copy in state.rescue_copies():
        assert not state.rescue(copy.id, force=True).failed
        missing -= stage.within_reach()
    assert not missing, STORIES[number]
    assert box.errors() == []
