import pytest

from tests.branches.scene import Scene


@pytest.fixture
def scene(box):
    yield Scene(box)
    assert box.errors() == []


@pytest.fixture(params=["usual", "current"])
def either_git(request):
    if request.param == "current":
        request.getfixturevalue("current_git")
