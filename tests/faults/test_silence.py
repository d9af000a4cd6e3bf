"""Protection never turns off without a word."""

import os
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock

from agentstate import State
from agentstate.store import connection, upgrade
from tests.release.building import KEPT

FORCE = "git push -f origin main"


@pytest.mark.parametrize(
    "bad",
    [
        "# José".encode("cp1252"),
        b'NOTE="unclosed',
        b"NOTE='unclosed",
        b"just words",
        b"AGENTSTATE_GUARD_BLOCK=ture",
    ],
)
def test_one_bad_line_of_dotenv_costs_that_line_and_is_reported(box, bad):
    box.write(
        box.state_home / ".env",
        bad + b"\r\nAGENTSTATE_GUARD_DEFAULTS=true\r\nOTHER=\"a\"\r\nMORE='b'\r\n",
    )
    agent = box.session(inline=True, start=False)
    warning = agent.event("SessionStart", source="startup").output["systemMessage"]
    assert "line 1 " in warning or "'ture' is ignored" in warning
    assert agent.tool("Bash", command=FORCE).verdict == "deny"


def test_the_person_is_told_of_a_home_that_was_deleted_until_they_install_again(box):
    box.cli("install", "--guards")
    agent = box.session(inline=True)
    assert agent.event("UserPromptSubmit").output == {}
    shutil.rmtree(box.state_home)
    assert "agentstate install" in agent.tool("Bash", command=FORCE).output["systemMessage"]
    assert "agentstate install" in agent.event("UserPromptSubmit").output["systemMessage"]
    box.cli("install")
    assert agent.event("UserPromptSubmit").output == {}


def test_a_publish_survives_the_wal_index_being_deleted_under_a_long_lived_process(box):
    with State() as watcher:
        watcher.publish("Before")
        os.unlink(f"{box.database}-shm")
        box.cli("broadcast", "From another process")
        watcher.publish("After")
        os.unlink(f"{box.database}-shm")
        box.cli("broadcast", "Before it closes")
    assert len(box.json("list")) == 4


@pytest.mark.parametrize("publishes", [1, 20, 40])
def test_a_process_whose_wal_index_is_out_of_date_does_no_damage_when_it_closes(box, publishes):
    others = "from agentstate import State\nwith State() as state:\n"
    others += f" for n in range({publishes}): state.publish(str(n) * 1000)"
    with State() as watcher:
        watcher.publish("Before")
        os.unlink(f"{box.database}-shm")
        subprocess.run([sys.executable, "-c", others], check=True)
    assert box.sql("PRAGMA integrity_check") == [("ok",)]
    assert len(box.state.entries()) == publishes + 1


def restore_first_release(box):
    box.state_home.mkdir(exist_ok=True)
    with connection.connect(str(box.database), 5) as database:
        database.executescript((KEPT / "0.1.0" / "state.sql").read_text(encoding="utf-8"))
    database.close()


def test_a_newer_copy_does_not_upgrade_the_file_from_under_the_installed_hooks(box):
    older = box.root / "an older copy"
    box.write(older / "hooks/agentstate_hook.py", "")
    for script in upgrade.scripts()[:7]:
        box.write(older / "migrations" / script.name, "")
    box.write(
        box.state_home / "agentstate_hook.sh",
        f"for module in '{older}/hooks/agentstate_hook.py'; do\n:\ndone\n",
    )
    restore_first_release(box)
    assert "would stop working" in box.cli("list", check=False).stderr
    assert box.sql("PRAGMA user_version") == [(7,)]
    box.cli("install")
    assert box.sql("PRAGMA user_version") == [(connection.SCHEMA_VERSION,)]


def test_a_hook_does_not_outwait_an_upgrade_and_its_event_is_applied_afterwards(box, monkeypatch):
    monkeypatch.setattr(connection, "_HOOK_PATIENCE", 0.01)
    box.state_home.mkdir()
    with FileLock(f"{box.database}.lock"):
        agent = box.session(inline=True, start=False)
        agent.start()
        assert not box.database.exists()
    assert [each.key for each in box.state.agents()] == [agent.key]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make files that a user cannot open")
def test_commands_and_hooks_run_as_root_leave_every_file_to_the_user(box):
    shutil.rmtree(box.config)
    for path in (box.home, box.project):
        os.chown(path, 4321, 4321)
    box.cli("install", "--guards")
    box.cli("brain", "sync", check=False)
    box.session(env={"CLAUDE_CODE_ENTRYPOINT": "cli"})
    assert [path for path in box.home.rglob("*") if path.lstat().st_uid != 4321] == []
