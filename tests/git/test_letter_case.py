"""A disk that ignores letter case, as on macOS, simulated at the calls that look a name up."""

import os

import pytest

from agentstate.git.checkout import place_of


@pytest.fixture
def caseless(box, monkeypatch):
    listdir, isdir = os.listdir, lambda path: os.access(f"{path}/.", os.R_OK)

    def stored(path):
        if not isinstance(path, str) or not path.lower().startswith(str(box.root).lower() + "/"):
            return path
        parent, name = os.path.split(path)
        parent = stored(parent)
        names = listdir(parent) if isdir(parent) else []
        return f"{parent}/{next((n for n in names if n.lower() == name.lower()), name)}"

    for name in ("stat", "lstat", "listdir", "scandir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, *a, real=real, **k: real(stored(path), *a, **k))
    yield
    monkeypatch.undo()


def test_every_spelling_of_a_file_has_one_place(box, repo, caseless):
    top = str(repo.top)
    assert place_of(f"{box.home}/PROJECT/Docs/GUIDE.md", {}) == (top, "docs/guide.md")
    assert place_of(f"{top}/DOCS/New.md", {}) == (top, "docs/New.md")


def test_where_case_counts_two_spellings_are_two_files(box, repo):
    box.write("A.PY", "")
    for name in ("a.py", "A.PY", "A.py", "B.PY"):
        assert place_of(f"{repo.top}/{name}", {})[1] == name


def test_another_spelling_takes_the_same_agents_work(repo, caseless):
    ann, bob = repo.agent("ann"), repo.agent("bob")
    call, _ = ann.begin("Edit", file_path=f"{repo.top}/docs/GUIDE.md")
    (repo.top / "docs/guide.md").write_text("ann's")
    ann.end(call)
    for command in ("rm docs/guide.md", "rm Docs/Guide.MD", "cd ../PROJECT && git reset --hard"):
        assert "@ann (docs/guide.md)" in bob.ask(command).reason, command


@pytest.mark.parametrize(
    ("mode", "command", "cause"),
    [
        ("standard", "cat .ENV", "secrets.env-file"),
        ("standard", "cat ~/.AWS/Credentials", "secrets.keys"),
        ("standard", "rm -rf .GIT", "files."),
        ("paranoid", "cat ~/.AWS/Credentials", "SECRET-PATH"),
    ],
)
def test_another_spelling_meets_the_same_rules(box, repo, caseless, mode, command, cause):
    box.write(".env", ""), box.write(box.home / ".aws/credentials", "")
    box.write(box.state_home / "config.toml", '[rules]\non = ["secrets", "files"]')
    ann = repo.agent("ann", env={"AGENTSTATE_SECURITY_MODE": mode})
    assert cause in ann.ask(command).reason
