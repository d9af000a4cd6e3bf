import json
from contextlib import contextmanager

import pytest

from agentstate.doctor.checks import examine
from agentstate.doctor.context import DoctorContext
from agentstate.install import installing
from agentstate.install.discovery import Place
from agentstate.settings import Settings


class Doctor:
    def __init__(self, box):
        self.box = box

    def install(self, client="claude", scope="user"):
        self.box.ready_database()
        place = Place(client, scope)
        return installing.install(
            Settings.of_process(), place, permissions=False, dry_run=False
        ).path

    def examine(self, **options):
        return examine(DoctorContext(Settings.of_process(), str(self.box.project)), **options)

    def problems(self, **options):
        """What each check that fails has to say."""
        return {
            outcome.name: "\n".join(f"{each.problem}. {each.remedy}" for each in outcome.findings)
            for outcome in self.examine(**options).checks
            if outcome.findings
        }

    def names(self, check, text, *, fixes=False):
        """Assert that one check, and no other, finds this; and whether --fix cures it."""
        problems = self.problems()
        assert problems.keys() == {check} and text in problems[check], problems
        assert self.examine(fix=True).ok == fixes
        assert self.examine().ok == fixes

    @contextmanager
    def client_settings(self, path=None):
        path = self.box.project / (path or self.box.config / "settings.json")
        data = json.loads(path.read_text())
        yield data
        self.box.write(path, data)

    def change_hooks(self, change):
        with self.client_settings() as data:
            for groups in data["hooks"].values():
                change(groups[0]["hooks"][0])


@pytest.fixture
def uninstalled(box):
    return Doctor(box)


@pytest.fixture
def doctor(uninstalled):
    """A healthy installation, for a test to break."""
    uninstalled.install()
    return uninstalled
