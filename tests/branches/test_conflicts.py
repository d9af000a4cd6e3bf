"""What conflicts, by git's own merge of whole worktrees."""

import random
import subprocess

import pytest

from agentstate.base.errors import InputError
from agentstate.branches import comparing
from tests.branches.scene import NUMBERED, Scene, line

KINDS = {
    "one line": (line(5, "x"), line(5, "y"), ["a.txt"]),
    "lines apart": (line(5, "x"), line(30, "y"), None),
    "the same change": (line(5, "x"), line(5, "x"), None),
    "two new files": ("echo x > 'n é\"w'", "echo y > 'n é\"w'", ['n é"w']),
    "delete and edit": ("rm a.txt", line(5, "y"), ["a.txt"]),
    "rename and edit": ("mv a.txt c.txt", line(5, "y"), None),
    "both in a rename": (f"{line(5, 'x')}; mv a.txt c.txt", line(5, "y"), ["c.txt"]),
    "two renames": ("mv a.txt c.txt", "git mv a.txt d.txt", ["a.txt", "c.txt", "d.txt"]),
    "file and directory": ("echo x > new", "mkdir new; echo y > new/f", ["new"]),
    "into a moved directory": ("mv lib src", "echo y > lib/n.txt", ["src/n.txt"]),
    "binary": (r"printf '\0x' > a.txt", r"printf '\0y' > a.txt", ["a.txt"]),
    "links": ("ln -s a.txt l", "ln -s users.py l", ["l"]),
    "mode and edit": ("chmod +x a.txt", line(5, "y"), None),
    "ignored": ("echo x > .env", "echo y > .env", None),
}


@pytest.mark.usefixtures("either_git")
def test_each_kind_of_conflict_is_found_whether_or_not_it_is_committed(scene):
    scene.sh("main", "echo .env > .git/info/exclude")
    for number, (kind, (one, other, paths)) in enumerate(KINDS.items()):
        for branch, command in (("one", one), ("other", other)):
            scene.sh(branch, "git reset -q --hard main; git clean -fdxq", command)
        if number % 2:
            scene.sh("one", "git add -A; git commit -q --allow-empty -m work")
        board = scene.board()
        for branch, rival in (("one", "other"), ("other", "one")):
            expected = ({"with": rival, "paths": paths},) if paths else ()
            assert (kind, board[branch].conflicts, board[branch].error) == (kind, expected, None)


@pytest.mark.slow
def test_random_changes_conflict_exactly_when_git_merge_says_so(scene):
    chance, outcomes = random.Random(1), set()
    for _ in range(8):
        for branch in ("one", "other"):
            steps = [line(chance.randint(1, 12), branch) for _ in range(2)]
            steps += chance.sample(["mv a.txt lib", "rm -r lib", f"echo {branch} > n", "", ""], 1)
            scene.sh(branch, "git reset -q --hard main; git clean -fdq", *steps)
        found = bool(scene.conflicts("one"))
        scene.commit("one")
        scene.commit("other")
        merged = scene.sh("one", "git merge other || git merge --abort")
        assert found == ("CONFLICT" in merged)
        outcomes.add(found)
    assert outcomes == {True, False}


@pytest.mark.usefixtures("either_git")
def test_show_gives_each_hunk_with_the_lines_of_each_sides_own_file(box, scene):
    scene.write("one", {"a.txt": "top\n" * 3 + NUMBERED.replace("line 20\n", "x\n=======\n")})
    scene.commit("other", line(20, "y"), line(35, "far"))
    shown = box.cli("branches", "--show", "one", "other").stdout
    assert shown.splitlines() == [
        *("a.txt (lines 23-24)", "line 18", "line 19", "<<<<<<< one:23-24", "x", "======="),
        *("=======", "y", ">>>>>>> other:20", "line 21", "line 22"),
    ]
    assert box.state.clashes(str(scene.top("other")), "one")[0].lines == ("20", "23-24")
    assert box.state.clashes("one", "main") == []
    with pytest.raises(InputError, match="'--all' is no branch or worktree here"):
        box.state.clashes("one", "--all")


def test_show_gives_each_sides_patch_where_there_is_no_hunk(box, scene):
    scene.sh("one", "rm a.txt")
    scene.sh("other", line(20, "y"))
    shown = box.cli("branches", "--show", "HEAD", "other", cwd=scene.top("one")).stdout
    assert shown.startswith("a.txt (modify/delete)\nIn one:\ndeleted file mode 100644\nIn other:\n")
    assert "-line 20\n+y\n" in shown


def test_a_newer_branch_is_not_blamed_for_what_it_has_from_main(scene):
    scene.sh("old", line(5, "x"))
    scene.commit("main", line(5, "y"))
    scene.sh("new", line(30, "z"))
    assert (scene.conflicts("old"), scene.conflicts("new")) == ({"main": ["a.txt"]}, {})
    scene.sh("old", line(30, "w"))
    assert scene.conflicts("new") == {"old": ["a.txt"]}


def test_a_branch_built_on_another_is_compared_from_where_they_parted(scene):
    scene.commit("lower", "echo one > new.txt", line(5, "x"))
    scene.sh("upper", "git merge -q lower", "echo two > new.txt")
    assert scene.conflicts("upper") == {}
    scene.sh("lower", "rm new.txt; git checkout main a.txt")
    assert scene.conflicts("upper") == {"lower": ["new.txt"]}


def test_only_changed_pairs_that_share_a_path_are_merged(scene, monkeypatch):
    merges, real = [], comparing.merge
    monkeypatch.setattr(comparing, "merge", lambda *given: merges.append(given) or real(*given))
    scene.sh("one", line(5, "x"))
    scene.sh("other", line(30, "y"))
    scene.sh("apart", "echo z > lib/c.txt")
    scene.board()
    scene.sh("apart", "echo zz > lib/c.txt")
    scene.board()
    assert len(merges) == 1


@pytest.mark.usefixtures("either_git")
def test_nothing_is_written_in_the_repository_and_none_of_its_programs_runs(box, scene):
    scene.commit("main", "echo 'a.txt merge=mine diff=mine filter=mine' > .gitattributes")
    scene.commit("one", line(5, "x"))
    scene.sh("other", line(5, "y"))
    run = f"touch {box.root}/ran"
    programs = ("merge.mine.driver", "diff.mine.textconv", "filter.mine.clean", "hook.mine.command")
    scene.sh("main", *(f"git config --global {key} '{run}'" for key in programs))
    scene.sh("main", "git config --global hook.mine.event reference-transaction")
    box.write(".git/hooks/reference-transaction", f"#!/bin/sh\n{run}\n").chmod(0o755)

    def everything():
        paths = [*box.project.rglob("*"), *scene.top("one").parent.rglob("*")]
        return {path: path.is_file() and path.read_bytes() for path in paths}

    before = everything()
    assert scene.conflicts("one") == {"other": ["a.txt"]}
    assert everything() == before
    assert not (box.root / "ran").exists()
    assert not list(box.state_home.rglob("scratch-*"))


@pytest.mark.parametrize("driver", ["union", "ours"])
def test_a_file_that_its_attributes_always_merge_does_not_conflict(scene, driver):
    scene.commit("main", f"echo 'a.txt merge={driver}' > .gitattributes")
    scene.sh("main", "git config merge.ours.driver true")
    scene.sh("one", line(5, "x"))
    scene.sh("other", line(5, "y"))
    assert scene.conflicts("one") == {}


def test_line_ends_that_git_converts_are_no_conflict(scene):
    scene.sh("main", "git config core.autocrlf true")
    scene.write("one", {"a.txt": NUMBERED.replace("line 5\n", "x\n").replace("\n", "\r\n")})
    scene.commit("main", line(30, "y"))
    assert scene.conflicts("one") == {}
    scene.commit("main", line(5, "y"))
    assert scene.conflicts("one") == {"main": ["a.txt"]}


@pytest.mark.parametrize("layout", ["--object-format=sha256", "--ref-format=reftable"])
def test_other_formats_of_repository(box, current_git, layout):
    scene = Scene(box, init=layout)
    scene.sh("one", line(5, "x"))
    scene.commit("other", line(5, "y"))
    assert scene.conflicts("one") == {"other": ["a.txt"]}


@pytest.mark.slow
def test_worktrees_of_a_shallow_bare_clone(box, scene, monkeypatch):
    scene.commit("main", line(1, "second"))
    scene.sh("main", f"git clone -q --bare --depth 1 file://{box.project} ../bare:a.git")
    for name in ("one", "other"):
        scene.sh("main", f"git -C ../bare:a.git worktree add -qb {name} ../trees/{name}")
        scene.commit(name, line(5, name))
    board = box.json("branches", cwd=scene.top("one"))
    assert [(row["branch"], row["ahead"], len(row["conflicts"])) for row in board] == [
        ("one", 1, 1),
        ("other", 1, 1),
    ]


@pytest.mark.slow
def test_a_git_that_is_too_old_says_so_on_the_board_and_in_doctor(box, scene):
    real = subprocess.check_output(["sh", "-c", "command -v git"], text=True).strip()
    script = f"""#!/bin/sh
case "$*" in *" version") echo git version 2.34.1; exit;; *merge-tree*) exit 129;; esac
exec {real} "$@"
"""
    box.write(box.root / "old/git", script).chmod(0o755)
    scene.sh("one", line(5, "x"))
    scene.sh("other", line(5, "y"))
    old = {"PATH": f"{box.root}/old:{box.env['PATH']}"}
    said = "git version 2.34.1 cannot find conflicts, which takes 2.38 or later"
    assert f"not known: {said}" in box.cli("branches", env=old).stdout
    assert said in " ".join(box.cli("doctor", env=old, check=False).stdout.split())
