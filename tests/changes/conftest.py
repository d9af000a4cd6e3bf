import pytest

from tests.changes.scene import Repository


@pytest.fixture
def repo(box):
    yield Repository(box)
    assert box.errors() == []


@pytest.fixture
def ann(repo):
    return repo.agent("ann")


@pytest.fixture
def bob(repo):
    return repo.agent("bob")
