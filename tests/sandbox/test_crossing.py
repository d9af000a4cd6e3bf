"""Requests from a sandbox: what crosses, as whom, and what never does.

The sandbox is bubblewrap, with everything read-only but the project and the temporary directory.
"""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from agentstate.locks.locks import is_file_locked
from agentstate.sandbox import drop_box
from tests.branches.scene import Scene, line
from tests.support import missing, wait_for


@pytest.fixture
def ann(box):
    return box.session(inline=True)


@pytest.fixture
def confined(box, ann):
    """Starts a shell command as Ann, in the sandbox."""
    if not shutil.which("bwrap"):
        missing("bubblewrap is not installed")
    started = []
    env = {**box.env, "CLAUDE_CODE_SESSION_ID": ann.key}
    env.pop("COVERAGE_PROCESS_CONFIG", None)  # In there it cannot save its data, and says so.

    def start(command, *, announced=None):
        ann.tool("Bash", command=announced or command)
        writable = [
            word for path in (box.project, box.env["TMPDIR"]) for word in ("--bind", path, path)
        ]
        sandbox = ["bwrap", "--ro-bind", "/", "/", *writable, "--dev", "/dev", "--unshare-pid"]
        process = subprocess.Popen(
            [*sandbox, "--die-with-parent", "sh", "-c", command],
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def said(process):
    return process.communicate(timeout=120)[0]


def heard(agent, text):
    wait_for(
        lambda: agent.batch() is not None and text in agent.everything, lambda: agent.everything
    )


def leave(box, agent, argv, *, age=0, **fields):
    """Write a request as a program that ignores the rules might."""
    directory = Path(drop_box.places(box.env, agent.session_id)[0])
    directory.mkdir(0o700, exist_ok=True)
    request = {"argv": argv, "cwd": str(box.project), "agents": [], "held": "", "stdin": ""}
    path = directory / f"{time.time_ns()}.request"
    path.write_text(json.dumps(request | fields))
    os.utime(path, (time.time() - age,) * 2)
    return path


def test_a_first_request_is_done_by_the_next_hook_and_later_ones_at_once(box, state, ann, confined):
    state.claim("docs/**")
    first = confined("echo 'Schema v7' | agentstate broadcast --key k -; agentstate claim docs")
    assert said(first).count("Queued") == 2
    assert state.entries() == []
    heard(ann, "`agentstate claim docs` failed: nothing was claimed")
    (sent,) = state.entries()
    assert (sent.message.strip(), sent.speaker) == ("Schema v7", "agent @project")
    assert f"is done: Published {sent.id}" in ann.everything

    second = confined("agentstate retract --key k --json")
    assert json.loads(said(second))["retracted"] is True
    ann.end()
    wait_for(lambda: not is_file_locked(drop_box.courier_file(str(box.state_home), ann.key)))
    assert os.listdir(box.env["TMPDIR"]) == box.errors() == []


def test_a_sandboxed_lock_queues_with_others_and_ends_when_killed(box, state, ann, confined):
    with state.lock("db"):
        waiter = confined("agentstate lock db --wait -- sh -c 'touch in; sleep 600'")
        wait_for(lambda: [each.state for each in state.locks()] == ["held", "waiting"])
        assert not (box.project / "in").exists()
    wait_for((box.project / "in").exists)
    assert [(each.state, each.agent) for each in state.locks()] == [("held", ann.key)]
    waiter.kill()
    wait_for(lambda: not state.locks())


def test_a_lock_that_a_script_hides_works_at_the_second_try(box, confined):
    command = "agentstate lock db -- echo ran"
    assert "run it again" in said(confined(command, announced="make migrate"))
    assert said(confined(command, announced="make migrate")) == "ran\n"


def test_other_commands_report_or_say_that_the_user_must_run_them(state, confined):
    state.claim("docs/**")
    text = said(confined("agentstate claim --list; agentstate channel subscribe x"))
    assert "docs/**" in text
    assert "which this sandbox keeps it from writing: ask the user" in text


def test_the_board_has_what_the_same_sandboxed_call_wrote(box, confined):
    Scene(box).commit("other", line(5, "y"))
    text = said(
        confined(f"{line(5, 'x')}; agentstate branches; agentstate branches --show main other")
    )
    assert "conflicts with other: a.txt" in text
    assert "x\n=======\ny" in text


def test_the_text_of_a_call_that_never_ran_does_nothing(state, ann):
    ann.tool("Bash", command="agentstate broadcast --wait Hi; agentstate lock db -- true")
    ann.batch()
    assert state.entries() == state.locks() == []


def test_a_forged_request_can_do_only_what_an_agent_may(box, state, ann):
    other = box.session(inline=True)
    freeze = state.publish("Freeze", hold="git push")
    refused = [
        *(
            ["allow", "abc123"],
            ["trust"],
            ["rescue", "x"],
            ["install"],
            ["import", "x"],
            ["--help"],
        ),
        *(["broadcast", "--hold=ls", "x"], ["lock", "--release", "db"], ["retract", freeze.id]),
        *(["lock", "db", "--", "touch", "ran"], ["name", "x", "--agent", other.key]),
    ]
    for argv in refused:
        leave(box, ann, argv)
    leave(box, ann, ["broadcast", "Stale"], age=7200)
    leave(box, ann, ["claim", "src"], agents=[other.key])
    heard(ann, "`agentstate claim src` is done")
    wait_for(lambda: ann.batch() is not None and ann.everything.count("` failed: ") == 12)
    assert [each.holder for each in state.claims()] == [ann.key]
    assert [each.id for each in state.entries()] == [freeze.id]
    assert not (box.project / "ran").exists()


def test_links_junk_and_a_box_that_others_can_write_are_not_read(box, state, ann):
    outside = box.home / "request"
    leave(box, ann, ["broadcast", "Linked"]).rename(outside)
    directory = leave(box, ann, ["broadcast", "Open"]).parent
    directory.chmod(0o777)
    ann.batch()
    directory.chmod(0o700)
    directory.rename(box.home / "moved")
    directory.symlink_to(box.home / "moved")
    ann.batch()
    directory.unlink()

    leave(box, ann, []).write_text("[" * 100_000)
    (directory / "1.request").symlink_to(outside)
    (directory / "2.request").hardlink_to(outside)
    os.mkfifo(directory / "3.request")
    content = outside.read_bytes()
    leave(box, ann, ["name", "done"])
    heard(ann, "now @done")
    assert (state.entries(), outside.read_bytes()) == ([], content)
    assert "could not be read" in box.errors()[0]


def test_the_courier_imports_nothing_that_the_agent_wrote(box, ann):
    for name in ("agentstate/__init__.py", "click.py", "pydantic.py"):
        box.write(name, f"open({str(box.project / 'ran')!r}, 'w')")
    leave(box, ann, ["claim", "src"])
    heard(ann, "is done")
    assert not (box.project / "ran").exists()


def test_a_sandboxed_agent_can_wait_for_an_answer_and_give_one(box, state, confined):
    asking = confined("agentstate ask --to operator --wait 5m 'Which port?'")
    (question,) = wait_for(state.inbox)
    answer = state.reply(question.id, "Use 5433")
    assert "the operator: Use 5433" in said(asking)
    assert said(confined(f"agentstate reply {answer.id} Thanks")).startswith("Replied to ")


def test_a_sandboxed_agent_reads_only_the_outline_of_anothers_command(box, state, confined):
    box.session(inline=True).tool("Bash", command="redis-cli -a swordfish ping")
    shown = said(confined("agentstate agents --json; agentstate agents"))
    assert "Bash: redis-cli …" in shown and "swordfish" not in shown
