import pytest

from tests.processes.machine import Machine


@pytest.fixture
def machine(box):
    made = Machine(box)
    yield made
    made.close()
    assert box.errors() == []
