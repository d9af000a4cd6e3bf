import pytest

from tests.relay.wire import Wire
from tests.support.nats import Fleet


@pytest.fixture
def fleet(box):
    with Fleet(box.root) as running:
        yield running


@pytest.fixture
def wire(box):
    with Wire(box.root) as joined:
        yield joined
