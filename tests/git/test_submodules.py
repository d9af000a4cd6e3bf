import pytest


@pytest.fixture
def outer(box, repo):
    """A project with the submodule `vendor/lib`, which has the submodule `deep`."""
    add = "git -c protocol.file.allow=always submodule -q add"
    repo.sh(f"git clone -q . ../lib; {add} ../lib vendor/lib; git commit -qm lib")
    repo.sh(
        f"{add} {box.home}/lib deep; git worktree add -q ../../../beside", repo.top / "vendor/lib"
    )
    repo.sh("git clone -q ../lib unrelated")
    return repo


@pytest.mark.parametrize(
    ("directory", "verdict"),
    [
        ("vendor/lib", "deny"),
        ("vendor/lib/deep", "deny"),
        ("../beside", "deny"),
        ("unrelated", None),
    ],
)
def test_a_freeze_on_a_project_binds_a_session_in_its_submodule(box, outer, directory, verdict):
    agent = outer.agent("ann", (outer.top / directory).resolve())
    box.cli("broadcast", "Freeze", "--to", f"project:{outer.top}", "--hold", "make deploy")
    assert agent.ask("make deploy").verdict == verdict
    assert ("Freeze" in agent.fake.everything) == bool(verdict)


def test_a_held_path_starts_from_the_project_that_holds_the_submodule(box, outer):
    agent = outer.agent("ann", outer.top / "vendor/lib")
    box.cli("broadcast", "Freeze", "--to", f"project:{outer.top}", "--hold", "path:vendor/lib/a.py")
    assert [agent.edit(name).verdict for name in ("a.py", "b.py")] == ["deny", None]
