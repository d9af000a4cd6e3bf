"""`changes` runs `git status` in every checkout only while that is cheap."""

import os
from unittest import mock

import pytest

from agentstate.git.run import Git
from agentstate.journal import looks
from tests.changes.scene import Repository
from tests.support import wait_for


@pytest.fixture
def other(box, monkeypatch):
    """A second worktree with an agent's edit, in which git has not run for a while."""
    repo, top = Repository(box), box.home / "other"
    repo.sh(f"git worktree add -q {top}")
    agent = repo.agent("ann", top)
    agent.edit("a.py")
    os.utime(box.project / ".git/worktrees/other", (0, 0))
    monkeypatch.chdir(box.project)
    return agent


def names(box):
    return {os.path.relpath(change.path, box.home) for change in box.state.changes()}


def test_in_a_small_repository_every_change_shows_at_once(box, other):
    box.write(other.cwd / "b.py", "by hand")
    assert names(box) == {"other/a.py", "other/b.py"}


def test_in_a_huge_one_only_checkouts_with_signs_of_change_are_read_again(box, other, monkeypatch):
    monkeypatch.setattr(looks, "index_size", lambda top: 1 << 30)
    box.write("b.py", "by hand")
    with mock.patch.object(looks, "look_under_lock", wraps=looks.look_under_lock) as look:
        assert names(box) == {"project/b.py", "other/a.py"}
    assert [call.args[2] for call in look.call_args_list] == [str(box.project)]
    other.repository.sh("git commit -qam work", other.cwd)
    assert names(box) == {"project/b.py"}


def test_an_index_is_listed_for_marked_files_only_after_it_changes(box, other):
    def listings():
        with mock.patch.object(Git, "run", autospec=True, side_effect=Git.run) as run:
            found = names(box)
        return found, sum("ls-files" in call.args for call in run.call_args_list)

    wait_for(lambda: listings() == ({"other/a.py"}, 0))
    other.repository.sh("git update-index --assume-unchanged b.py; echo hidden >> b.py")
    assert listings()[0] == {"other/a.py", "project/b.py"}
