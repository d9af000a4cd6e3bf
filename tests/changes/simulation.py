"""Three agents make random edits, git commands and deletes in one real checkout.

Every edit adds a line that is found nowhere else, so the files themselves say whose work is where,
with no help from agentstate. A call that is let through is really made. One that is denied is made
in a copy, to see what it would have taken.
"""

import random
import re
import shutil
from collections import Counter

from tests.changes.scene import FILES, Repository, suggestion

NEW_FILES = ("new1.py", "new2.py", "src/new3.py", "lib/new4.py", "lib/deep/new5.py")
DIRECTORIES = ("src", "docs", "lib", ".")
TAKING = """
git stash
git stash -u
git stash push -- {file}
git stash -k
git stash pop
git stash pop
git stash drop
git stash clear
git reset --hard
git reset --merge
git checkout -f
git checkout -- {file}
git checkout {directory}
git checkout HEAD -- {directory}
git restore {directory}
git restore --staged --worktree {file}
git switch -f main
git clean -f
git clean -fd
git clean -fd {directory}
git rm -f {file}
git rebase --autostash main
rm -f {file}
rm -rf {folder}
find {folder} -name '*.py' -delete
""".strip().splitlines()
STAGING = """
git add -A
git add {directory}
git add -A && git commit -m all
git commit -am tracked
git commit -m staged
git commit --amend --no-edit
""".strip().splitlines()
OTHER = (
    "git add {own}",
    "git add {own} && git commit -m own {own}",
    "git reset",
    "git mv {file} {fresh}",
)
_LINE = re.compile(r"line-\d+-end")


class Simulation:
    def __init__(self, box, seed, env=None):
        self.repo, self.random = Repository(box), random.Random(seed)
        self.workers = {name: self.repo.agent(name, env=env) for name in ("ann", "bob")}
        self.workers["sub"] = self.workers["bob"].subagent()
        self.authors = {}
        """The author of each uncommitted line in the checkout."""
        self.deleters, self.stashers, self.last_script = {}, {}, {}
        self.counts, self.losses, self.needless, self.history = Counter(), [], [], []

    def play(self, steps):
        for number in range(steps):
            name = self.random.choice(sorted(self.workers))
            roll = self.random.random()
            if roll < 0.4:
                self._edit(name, f"line-{number}-end")
            else:
                forms = TAKING if roll < 0.72 else STAGING if roll < 0.84 else OTHER
                self._call(name, self._filled(self.random.choice(forms), name, number), forms)
        return self

    def _edit(self, name, line):
        worker, file = self.workers[name], self.random.choice(FILES + NEW_FILES)
        command = f"mkdir -p $(dirname {file}) && echo {line} >> {file}"
        # A script that rewrites what another's script wrote, unseen, leaves one time for both.
        ways = ("tool", "tool", "shell", "script")[: 3 + (self.last_script.get(file, name) == name)]
        way = self.random.choice(ways)
        self.history.append(f"{name}: {line} to {file} by {way}")
        if way == "tool":
            worker.edit(file, line)
        else:
            worker.run(command) if way == "shell" else worker.script(command)
        self.last_script.update({file: name}) if way == "script" else self.last_script.pop(
            file, None
        )
        self.authors[line] = name
        self.deleters.pop(file, None)

    def _filled(self, form, name, number):
        own = [
            file
            for file, lines in self._files(self.repo.top).items()
            if any(self.authors.get(line) == name for line in lines)
        ]
        return form.format(
            file=self.random.choice(FILES + NEW_FILES),
            own=self.random.choice(own or FILES),
            directory=self.random.choice(DIRECTORIES),
            folder=self.random.choice(DIRECTORIES[:-1]),
            fresh=f"moved{number}.py",
        )

    def _call(self, name, command, forms):
        before = self._look(self.repo.top)
        answer = self.workers[name].run(command, check=False)
        self.history.append(f"{name}: {command} -> {answer.reason or 'passed'}")
        kind = "staging" if forms is STAGING else "taking"
        self.counts[kind, answer.verdict or "passed"] += 1
        if not answer.verdict:
            after = self._look(self.repo.top)
            if taken := self._taken(name, before, after, forms is STAGING):
                self.losses.append((len(self.history), name, command, taken))
            self._note(name, before, after)
            return
        copy = self.repo.box.home / "copy"
        shutil.copytree(self.repo.top, copy, symlinks=True)
        self.repo.sh(f"git update-index -q --refresh; {command}", copy, check=False)
        after = self._look(copy)
        undone = {
            file for file in before["deleted"] - after["deleted"] if self.deleters.get(file) != name
        }
        if forms is STAGING:
            undone |= after["staged deletions"] - before["staged deletions"]
        if not (self._taken(name, before, after, forms is STAGING) or undone):
            self.counts[kind, "needless"] += 1
            self.needless.append(self.history[-1].partition("\n")[0])
        shutil.rmtree(copy)
        if (narrower := suggestion(answer)) and self.random.random() < 0.5:
            self.counts["suggested", "tried"] += 1
            self._call(name, narrower, OTHER)
            self.counts["suggested", "passed"] += self.history[-1].endswith("passed")

    def _files(self, top):
        paths = (path for path in top.rglob("*.*") if ".git" not in path.parts and path.is_file())
        return {
            str(path.relative_to(top)): _LINE.findall(path.read_text()) for path in sorted(paths)
        }

    def _look(self, top):
        text = self.repo.sh(
            "git grep -h line- HEAD; echo @; git grep -h --cached line-; echo @;"
            " git stash list --format=%H; echo @; git --no-optional-locks status -s --no-renames",
            top,
        )
        head, index, stashes, status = text.split("@\n")
        return {
            "tree": {line for lines in self._files(top).values() for line in lines},
            "head": set(_LINE.findall(head)),
            "index": set(_LINE.findall(index)),
            "stashes": set(stashes.split()),
            "deleted": {line[3:] for line in status.splitlines() if "D" in line[:2]},
            "staged deletions": {line[3:] for line in status.splitlines() if line[0] == "D"},
        }

    def _taken(self, name, before, after, is_staging):
        """What a call removed of other agents' work, or staged of other sessions'."""
        lines = {line for line, author in self.authors.items() if author != name}
        taken = lines - after["tree"]
        taken |= {
            each for each in before["stashes"] - after["stashes"] if self.stashers[each] != name
        }
        if is_staging:
            foreign = {line for line in lines if (self.authors[line] == "ann") != (name == "ann")}
            taken |= foreign & ((after["index"] - before["index"]) | after["head"])
        return taken

    def _note(self, name, before, after):
        """A line that comes back, as from a stash, belongs to whoever brought it back."""
        uncommitted = after["tree"] - after["head"]
        self.authors = {line: self.authors.get(line, name) for line in uncommitted}
        self.stashers.update(dict.fromkeys(after["stashes"] - before["stashes"], name))
        self.deleters.update(dict.fromkeys(after["deleted"] - before["deleted"], name))
        if "stash pop" in self.history[-1]:
            self.last_script.update(
                (file, name) for file in self._files(self.repo.top) if file not in self.last_script
            )
