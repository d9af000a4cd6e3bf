import pytest

from tests.branches.scene import Scene


@pytest.fixture
def scene(box):
    yield Scene(box)
    assert box.errors() == []


@pytest.fixture(params=["usual", pytest.param("current", marks=pytest.mark.slow)])
def either_git(request):
    if request.param == "current":
        request.getfixturevalue("current_git")
