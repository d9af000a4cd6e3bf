import pytest
from freezegun import freeze_time


@pytest.fixture
def clock():
    with freeze_time("2030-01-01 12:00:00", tick=True) as frozen:
        yield frozen


@pytest.fixture
def agent(box, clock):
    return box.session(inline=True)


@pytest.fixture
def states(state):
    return lambda entry: [receipt.state for receipt in state.receipts(entry.id)]
