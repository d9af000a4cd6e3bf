"""Agents that would be taken for ended while they live, or for alive once they have ended."""

import os
import subprocess
import sys

import psutil
import pytest
from freezegun import freeze_time

from agentstate import InputError
from agentstate.agents import surroundings
from agentstate.base import processes

DAY = 86400
HOST, CONTAINER = "pid:[4026531836]", "pid:[4026532999]"


class TestWorkflows:
    WORKFLOW = ({"id": "wnvk1a2o3", "type": "workflow"},)

    def test_its_agents_outlast_the_turn_and_a_lost_subagent_does_not(self, box, state):
        main = box.session("main", inline=True)
        folders = {"typed": "workflows/wf_1", "lost": "."}
        for key, folder in folders.items():
            helper = main.subagent("Explore", key)
            box.write(helper.transcript.parent / folder / f"agent-{key}.meta.json", {})
            helper.batch()
        main.subagent("workflow-subagent", "just-started")
        main.stop(background_tasks=self.WORKFLOW)
        assert [agent.key for agent in state.agents()] == ["main", "typed", "just-started"]
        main.stop(background_tasks=[])
        assert [agent.key for agent in state.agents()] == ["main"]

    def test_a_transcript_that_appears_in_its_runs_folder_proves_delivery(self, box, state):
        sent = state.publish("Schema v7", to="subagents")
        helper = box.session(inline=True).subagent("workflow-subagent", start=False)
        helper.transcript = helper.transcript.parent / "workflows/wf_1" / helper.transcript.name
        helper.start()
        assert [receipt.state for receipt in state.receipts(sent.id)] == ["seen"]


class TestAnInheritedSessionId:
    def session_of(self, box, session_id, **more):
        with box.store() as store:
            environ = {**box.env, "CLAUDE_CODE_SESSION_ID": session_id, **more}
            return surroundings.roster(environ, store).session_id

    def test_a_broadcast_is_the_operators_once_that_session_has_ended(self, box, state):
        box.session("old", inline=True).end()
        box.cli("broadcast", "Freeze", env={"CLAUDE_CODE_SESSION_ID": "old"})
        assert box.sql("SELECT sender_kind FROM broadcasts") == [("operator",)]

    def test_a_killed_or_pruned_session_has_ended_too(self, box, terminal):
        one = terminal()
        keys = (one.session.key, "pruned")
        assert tuple(self.session_of(box, key, **one.env) for key in keys) == keys
        one.kill()
        assert [self.session_of(box, key, **one.env) for key in keys] == [None, None]

    def test_a_job_that_outlives_clear_is_still_its_terminals(self, box):
        options = {"inline": True, "env": {"CLAUDE_PID": str(os.getppid())}}
        box.session("before", **options).end("clear")
        box.session("after", start=False, **options).start("clear")
        assert self.session_of(box, "before") == "after"


class TestASharedHome:
    @pytest.fixture
    def move(self, monkeypatch):
        """Makes this process see another boot, pid namespace and host name."""

        def to(boot, namespace, machine, uptime=1e9):
            monkeypatch.setattr(processes, "_place", lambda: (boot, namespace))
            monkeypatch.setattr(processes, "_machine", lambda: machine)
            monkeypatch.setattr(processes, "_uptime", lambda: uptime)

        to("boot-1", HOST, "laptop")
        return to

    @pytest.mark.parametrize(
        "place",
        [
            ("boot-1", CONTAINER, "box"),
            ("boot-2", CONTAINER, "box", 0),
            ("boot-2", HOST, "laptop"),
            ("-", "-", "laptop", 0),
        ],
        ids=["a container", "a virtual machine", "one with the same name", "macOS"],
    )
    def test_no_other_place_ends_the_hosts_agents(self, state, terminal, move, place):
        terminal().kill()  # From elsewhere, its pid leads nowhere.
        move(*place)
        with freeze_time(tick=True) as clock:
            clock.tick(3 * DAY)
            assert len(state.agents()) == 1

    def test_a_restart_ends_them(self, state, terminal, move):
        terminal()
        move("boot-2", HOST, "laptop", 0)
        assert state.agents() == []

    def test_the_host_ends_a_containers_agent_after_a_day_of_silence(self, state, terminal, move):
        move("boot-1", CONTAINER, "box")
        terminal()
        move("boot-1", HOST, "laptop")
        with freeze_time(tick=True) as clock:
            assert len(state.agents()) == 1
            clock.tick(DAY)
            assert state.agents() == []


class TestForget:
    def test_it_ends_a_session_with_its_subagents_until_its_next_event(self, box, state):
        ghost = box.session(inline=True, session_title="ghost")
        ghost.subagent("Explore", "a1").tool("Read", file_path="a")
        box.session("other", inline=True)
        assert box.cli("forget", "@ghost").stdout == "Forgot @ghost, Explore a1 of @ghost.\n"
        assert [agent.key for agent in state.agents()] == ["other"]
        assert box.sql("SELECT state FROM calls") == [("interrupted",)]
        with pytest.raises(InputError, match="already ended"):
            state.forget(ghost.key)
        ghost.prompt()
        assert [agent.handle for agent in state.agents()] == ["project", "ghost"]

    def test_an_unknown_machine_is_refused(self, state):
        with pytest.raises(InputError, match="nowhere"):
            state.forget("host:nowhere")

    def test_an_agent_cannot_use_it(self, box, state):
        box.session(inline=True, session_title="rival")
        done = box.session(inline=True).run("forget", "@rival", check=False)
        assert "only the operator" in done.stderr
        assert len(state.agents()) == 2


class TestWithoutProc:
    """As on macOS."""

    @pytest.fixture(autouse=True)
    def no_proc(self, box, monkeypatch):
        monkeypatch.setattr(processes, "_PROC", str(box.root / "absent"))

    def test_a_reused_pid_is_told_by_its_start_time(self, box, state, terminal):
        kept, reused = terminal(), terminal()
        ((process,),) = box.sql("SELECT process FROM conversations WHERE handle = 'project-2'")
        assert float(process.removeprefix("- - ")) > 1
        box.sql("UPDATE conversations SET process = '- - 1.00' WHERE key = ?", reused.session.key)
        assert [agent.key for agent in state.agents()] == [kept.session.key]

    @pytest.mark.parametrize("has_psutil", [True, False])
    def test_a_killed_client_is_noticed(self, state, terminal, monkeypatch, has_psutil):
        if not has_psutil:
            monkeypatch.setitem(sys.modules, "psutil", None)
        kept = terminal()
        terminal().kill()
        assert [agent.key for agent in state.agents()] == [kept.session.key]

    def test_a_teammate_is_known_by_its_clients_flags(self, box, state):
        script = "import sys; print(flush=True); sys.stdin.read()"
        argv = [sys.executable, "-c", script, "--agent-name", "bob", "--team-name", "t"]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
            client.stdout.readline()
            box.session(inline=True, env={"CLAUDE_PID": str(client.pid)})
            assert [(a.kind, a.handle) for a in state.agents()] == [("teammate", "bob")]

    def test_a_step_in_the_boot_time_ends_nobody(self, state, terminal, monkeypatch):
        kept = terminal()
        # Linux's `create_time()` adds the boot time, so it shifts as that of macOS does.
        stepped = psutil.boot_time() + 1
        monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: stepped)
        assert [agent.key for agent in state.agents()] == [kept.session.key]
