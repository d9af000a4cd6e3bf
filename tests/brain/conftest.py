from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from agentstate.brain import schedule
from tests.brain.support import TOKEN, Feed, Server


@pytest.fixture
def feed(box):
    return Feed(box)


@pytest.fixture
def server(feed):
    """A brain's server, which the home's `.env` names."""
    server = Server()
    feed.configure(BRAIN_URL=server.url, BRAIN_HTTP_TOKEN=TOKEN)
    yield server
    server.close()


@pytest.fixture(autouse=True)
def started(monkeypatch):
    """The syncs that in-process hooks asked for. A real one would not share a frozen clock."""
    requests = []
    monkeypatch.setattr(schedule, "start_sync", requests.append)
    return requests


@pytest.fixture
def clock():
    with freeze_time(datetime.now(UTC) + timedelta(days=1), ignore=["_pytest.timing"]) as frozen:
        yield frozen
