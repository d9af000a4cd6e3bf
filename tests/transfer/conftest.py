import pytest

from agentstate.settings import Settings
from agentstate.transfer import finding, importing


@pytest.fixture
def bring():
    """Import in this process, where time can be frozen."""

    def run(*paths, home=None, dry_run=False):
        settings = Settings.of_process(home and str(home))
        found = finding.at(map(str, paths)) if paths else finding.in_usual_places(settings.environ)
        return importing.run(settings, found, dry_run=dry_run)

    return run
