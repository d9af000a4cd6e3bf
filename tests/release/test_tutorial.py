"""The tutorial is followed step by step, with the real hook and scripted agents at its prompts."""

import re
import subprocess
from types import SimpleNamespace

from tests.changes.scene import GIT_CONFIG, Repository, Worker
from tests.support import REPOSITORY, wait_for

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
        if not (names := re.findall(r"claude -n (\w+)", script)):
            self.finish(self.start(script))
        checkout = SimpleNamespace(sh=lambda *call: Repository.sh(self, *call))
        for name in names:
            fake = self.box.session(inline=True, cwd=self.cafe, session_title=name)
            self.agents[name] = Worker(checkout, fake, self.cafe)

    def console(self, session):
        for step in session.split("$ ")[1:]:
            command, _, shown = step.partition("\n")
            process = self.start(command)
            if command.startswith("agentstate ask"):
                self.answer(shown)
            self.sees(shown, self.finish(process))

    def text(self, shown):
        self.sees(shown, self.denial)

    def prompt(self, name, words):
        agent = self.agents[name]
        agent.fake.event("UserPromptSubmit", prompt=words)
        if question := re.match(r'Ask me "(.*)"', words):
            call, _ = agent.begin("AskUserQuestion", questions=[{"question": question[1]}])
            agent.fake.event("PermissionRequest", **call)
        else:
            self.denial = agent.run(re.search(r"`(.*)`", words)[1]).reason
            agent.fake.stop()

    def answer(self, shown):
        for name, words in re.findall(r"@(\w+): (.*)", shown):
            fake = self.agents[name].fake
            told = re.search(r"agentstate (reply \w+)", wait_for(fake.prompt))
            fake.run(*told[1].split(), words)
            fake.stop()


def test_each_step_does_what_the_tutorial_says(box):
    box.write(box.home / ".gitconfig", GIT_CONFIG)
    reader = Reader(box)
    page = (REPOSITORY / "docs/tutorial.md").read_text(encoding="utf-8")
    for language, block, name, words in _STEP.findall(page):
        if name:
            reader.prompt(name, words)
        else:
            {"sh": reader.sh, "console": reader.console, "text": reader.text}[language](block)
    assert re.search(r"denied +@hours.*allowed +@hours.*retracted", reader.printed, re.DOTALL)
    assert not (box.config / "settings.json").exists()
    assert box.errors() == []
