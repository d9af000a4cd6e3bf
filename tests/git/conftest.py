import pytest

from tests.changes.scene import Repository


@pytest.fixture
def repo(box):
    yield Repository(box)
    assert box.errors() == []


@pytest.fixture
def reftable(box, current_git):
    box.env["GIT_DEFAULT_REF_FORMAT"] = "reftable"
    repository = Repository(box)
    assert (repository.top / ".git/reftable").is_dir()
    return repository
