"""The tutorial is followed step by step, with the real hook and scripted agents at its prompts."""

import json
import re
import subprocess
from types import SimpleNamespace

from tests.changes.scene import GIT_CONFIG, Repository, Worker
from tests.support import REPOSITORY, wait_for

ATTENDED = {"CLAUDE_CODE_ENTRYPOINT": "cli"}
_STEP = re.compile(r"^```(\w+)\n(.*?)^```|^> \*\*@(\w+)\*\* ([^\n]*)", re.MULTILINE | re.DOTALL)
_VARIES = re.compile(r"\b(?=[a-z]*\d)(?:[0-9a-z]{10}|[0-9a-f]{6})\b|\b\d+s\b")


class Reader:
    """Does what the page says, and checks that it sees what the page shows."""

    def __init__(self, box):
        self.box, self.cafe = box, box.home / "cafe"
        self.agents, self.ids, self.denial, self.printed = {}, {}, "", ""

    def sees(self, shown, printed):
        """Ids and ages vary. A later command is given the id that was really printed."""
        shown = " ".join(shown.replace("/home/me", str(self.box.home)).split())
        pattern = r"(\w+)".join(map(re.escape, _VARIES.split(shown)))
        found = re.fullmatch(pattern, " ".join(printed.split()))
        assert found, f"The tutorial shows:\n{shown}\nIt prints:\n{printed}"
        self.ids.update(zip(_VARIES.findall(shown), found.groups(), strict=True))

    def start(self, script):
        script = _VARIES.sub(lambda found: self.ids[found[0]], script)
        cwd = self.cafe if self.cafe.exists() else self.box.home
        return subprocess.Popen(["sh", "-ec", script], cwd=cwd, stdout=subprocess.PIPE, text=True)

    def finish(self, process):
        self.printed += (output := process.communicate(timeout=90)[0])
        assert process.returncode == 0, process.args
        return output

    def sh(self, script):
        if not (names := re.findall(r"cd ~/(\w+) && claude", script)):
            self.finish(self.start(script))
        checkout = SimpleNamespace(sh=lambda *call: Repository.sh(self, *call))
        for name in names:
            fake = self.box.session(inline=True, cwd=self.box.home / name, env=ATTENDED)
            self.agents[name] = Worker(checkout, fake, self.box.home / name)

    def console(self, session):
        for step in session.split("$ ")[1:]:
            command, _, shown = step.partition("\n")
            self.sees(shown, self.finish(self.start(command)))
            if command.startswith("agentstate answer"):
                self.after_answer(*command.split()[2:])

    def text(self, shown):
        self.sees(shown, self.denial)

    def prompt(self, name, words):
        agent = self.agents[name]
        agent.fake.event("UserPromptSubmit", prompt=words)
        if question := re.match(r'Ask me "(.*)"', words):
            options = [{"label": "Coffee"}, {"label": "Cocoa"}]
            questions = [{"question": question[1], "options": options}]
            self.call, _ = agent.begin("AskUserQuestion", questions=questions)
            self.hook = self.box.spawn_hook(env=ATTENDED)
            self.box.feed(self.hook, agent.fake.payload("PermissionRequest", **self.call))
            wait_for(lambda: any(each.is_answerable for each in self.box.state.prompts()))
        else:
            self.denial = agent.run(re.search(r"`(.*)`", words)[1]).reason
            agent.fake.stop()

    def after_answer(self, handle, choice):
        reply = json.loads(self.hook.communicate(timeout=60)[0])["hookSpecificOutput"]
        assert list(reply["decision"]["updatedInput"]["answers"].values()) == [choice]
        agent = self.agents[handle.lstrip("@")]
        agent.end(self.call)
        agent.fake.stop()


def test_each_step_does_what_the_tutorial_says(box):
    box.write(box.home / ".gitconfig", GIT_CONFIG)
    reader = Reader(box)
    page = (REPOSITORY / "docs/tutorial.md").read_text(encoding="utf-8")
    for language, block, name, words in _STEP.findall(page):
        if name:
            reader.prompt(name, words)
        else:
            {"sh": reader.sh, "console": reader.console, "text": reader.text}[language](block)
    assert re.search(r"denied +@drinks.*allowed +@drinks.*retracted", reader.printed, re.DOTALL)
    assert (box.home / "prices/menu.txt").read_text() == "Tea 2\n"
    assert "Your work conflicts with @prices" in reader.agents["drinks"].fake.everything
    assert not (box.config / "settings.json").exists()
    assert box.errors() == []
