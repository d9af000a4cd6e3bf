"""Three agents edit one checkout at random. Undoing one must give what the others alone make.

A change is described by the text that it looks for, as an agent's would be. So what the other two
alone would have made is found by playing their changes again, on plain strings.
"""

import random
import shlex
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

from agentstate import InputError
from tests.changes.scene import Repository
from tests.journal.scene import tree

NAMES = ("ann", "bob", "cat")
FILLER = ("\n", "}\n", "    return None\n")
"""Lines that occur many times, which a diff can pair up wrongly."""


class Impossible(Exception):
    """A change looks for something that only the missing agent wrote."""


@dataclass
class Change:
    agent: str
    kind: str
    path: str
    old: str = ""
    new: str = ""

    def play(self, files):
        if self.kind == "create":
            files[self.path] = self.new
        elif self.path not in files or self.old not in files[self.path]:
            raise Impossible
        elif self.kind == "delete":
            del files[self.path]
        elif self.kind == "append":
            files[self.path] += self.new
        elif self.kind == "move":
            files[self.new] = files.pop(self.path)
        else:
            files[self.path] = files[self.path].replace(self.old, self.new, 1)


def first_files(count=4, lines=40):
    chance = random.Random(0)
    return {
        f"src/m{file}.py": "".join(
            f"m{file} line {line};\n" + chance.choice(("", "", *FILLER)) for line in range(lines)
        )
        for file in range(count)
    }


def invent(chance, agent, files, number):
    block = "".join(
        f"{agent} wrote {number}.{line};\n" + chance.choice(("", *FILLER))
        for line in range(chance.randint(1, 3))
    )
    path = chance.choice(sorted(files))
    unique = [line for line in files[path].splitlines(True) if line.endswith(";\n")]
    kinds = ("replace", "insert", "remove", "append", "create", "delete", "move")
    (kind,) = chance.choices(kinds, (10, 8, 4, 3, 2, len(files) > 2, 0.5)) if unique else ["append"]
    if kind in ("create", "move"):
        name = f"new/{agent}{number}.py"
        return Change(agent, kind, *((name, "", block) if kind == "create" else (path, "", name)))
    old = "" if kind in ("append", "delete") else chance.choice(unique)
    return Change(agent, kind, path, old, {"insert": old + block, "remove": ""}.get(kind, block))


def make(chance, worker, change, files):
    """Have an agent make a change, by an edit tool, a command that names the file, or a script."""
    change.play(files)
    top, name = worker.repository.top, shlex.quote(change.path)
    if change.kind in ("delete", "move"):
        command = f"rm {name}" if change.kind == "delete" else f"mv {name} {change.new}"
        command = f"mkdir -p new; {command}"
    elif chance.random() < 0.5:
        call, _ = worker.begin("Edit", file_path=str(top / change.path))
        worker.repository.box.write(change.path, files[change.path])
        worker.end(call)
        return
    else:
        command = f"mkdir -p new; printf %s {shlex.quote(files[change.path])} > {name}"
    answer = worker.script(command) if chance.random() < 0.5 else worker.run(command)
    assert answer.verdict is None


def simulate(box, seed, changes=12):
    """Counts how each agent's undo went. A wrong result is an AssertionError."""
    chance, files, repo = random.Random(seed), first_files(), Repository(box, files=())
    for name, text in files.items():
        box.write(name, text)
    repo.sh("git rm -q .gitignore; git add -A; git commit -qm files")
    env = {"AGENTSTATE_GUARD_OTHERS_WORK": "off"}
    workers, made = {name: repo.agent(name, env=env) for name in NAMES}, []
    for number in range(changes):
        made.append(invent(chance, chance.choice(NAMES), files, number))
        make(chance, workers[made[-1].agent], made[-1], files)
    return Counter(_undo(box, repo, name, made) for name in {change.agent for change in made})


def _undo(box, repo, name, made):
    before, alone = tree(repo.top), first_files()
    try:
        for change in made:
            if change.agent != name:
                change.play(alone)
    except Impossible:
        alone = None
    with undo(box, repo, name) as is_undone:
        texts = {path: data.decode() for path, (data, _) in tree(repo.top).items()}
    if not is_undone:
        return "refused, though separable" if alone else "refused, as another built on it"
    if alone:
        assert texts == alone, (name, made)
        return "exact"
    theirs = {line for data, _ in before.values() for line in data.decode().splitlines()}
    theirs = {line for line in theirs if " wrote " in line and not line.startswith(name)}
    assert theirs <= set("".join(texts.values()).splitlines()), (name, made)
    assert f"{name} wrote" not in "".join(texts.values()), (name, made)
    return "undone, though another wrote next to it"


@contextmanager
def undo(box, repo, name):
    """Undo an agent for the length of the block, and give whether that was not refused."""
    before, way_back, is_refused = tree(repo.top), None, False
    try:
        way_back = box.state.undo(box.state.plan_undo(name))
    except InputError as error:
        is_refused = "nothing was undone" in str(error)
        assert is_refused or "nothing to undo" in str(error)
        assert tree(repo.top) == before
    yield not is_refused
    if way_back:
        box.state.rescue(way_back)
    assert tree(repo.top) == before
