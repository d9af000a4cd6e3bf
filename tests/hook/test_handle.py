"""`handle` is a function of its input, and a call that it cannot judge is put to the person."""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import pytest

from agentstate.hook.handle import Invocation, handle
from agentstate.install import launcher
from tests.support import REPOSITORY
from tests.support.sandbox import Answer, Sandbox


def call(tool, tool_input, event="PreToolUse"):
    return {
        "hook_event_name": event,
        "session_id": "s",
        "tool_name": tool,
        "tool_input": tool_input,
    }


def answer(box, payload):
    with closing(handle(Invocation(payload, box.env, str(box.project)))) as response:
        response.finish()
    return Answer(0, response.text.encode())


def test_it_goes_by_the_environment_and_directory_that_it_is_given(box):
    other = Sandbox(box.root / "other")
    del other.env["AGENTSTATE_HOME"], other.env["CLAUDE_CONFIG_DIR"]
    other.write(other.home / "vault/.block", "")
    other.write(other.state_home / "config.toml", '[[context_files]]\npath = "~/notes.md"')
    other.write(other.home / "notes.md", "From the other home")
    other.state.publish("Only there", hold="path:~/held/**")
    other.close()
    start = {"hook_event_name": "SessionStart", "session_id": "s"}
    with (
        mock.patch("os.getcwd", side_effect=AssertionError),
        mock.patch.dict(os.environ, clear=True),
    ):
        context = answer(other, start).context
        calls = [
            call("Write", {"file_path": "~/vault/a"}),
            call("Bash", {"command": "touch ~/vault/a"}),
            call("Bash", {"command": "touch ../held/a"}),
        ]
        verdicts = [answer(other, each).verdict for each in calls]
    assert "Only there" in context and "From the other home" in context
    assert (verdicts, other.errors()) == (["deny"] * 3, [])
    assert not box.state_home.exists()


def test_threads_get_their_own_verdicts_and_share_each_message_once(box, state):
    box.write("vault/.block", "")
    box.session("s", inline=True)
    state.publish("Read me once")
    padding = " && ".join(f"echo {number}" for number in range(120))
    names = ["vault/a", "free"] * 20
    calls = [call("Bash", {"command": f"{padding} && touch {name}"}) for name in names]
    batch = {"hook_event_name": "PostToolBatch", "session_id": "s"}
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda payload: answer(box, payload), [*calls, *[batch] * 8]))
    assert [each.verdict for each in answers[:40]] == ["deny", None] * 20
    assert sum("Read me once" in each.context for each in answers) == 1


# The first can be parsed but not walked. Before Python 3.12, a walk takes two frames for a level.
@pytest.mark.parametrize("depth", [600 if sys.version_info < (3, 12) else 1200, 100_000])
def test_a_call_that_is_nested_too_deeply_to_judge_asks(box, depth):
    box.write(box.state_home / "config.toml", '[tools]\ndeny = ["mcp__db__drop"]')
    nested = '{"a":' * depth + "1" + "}" * depth
    text = json.dumps(call("mcp__db__drop", "HERE")).replace('"HERE"', nested)
    refused = box.hook(text.encode())
    assert refused.verdict == "ask"
    assert "nested too deeply" in refused.reason


@pytest.mark.parametrize(
    ("client", "event", "refusal"),
    [
        ("claude", "PreToolUse", b'"ask"'),
        ("codex", "PreToolUse", b'"deny"'),
        ("gemini", "BeforeTool", b'"deny"'),
    ],
)
def test_a_call_that_is_cut_short_is_refused_in_every_client(box, client, event, refusal):
    text = json.dumps(call("Bash", {"command": "ls"}, event))
    assert refusal in box.hook(text[:-5].encode(), client=client).stdout


@pytest.mark.parametrize(("megabytes", "cap"), [(60, 512), (60, 100), (70, None)])
def test_a_write_that_is_too_large_to_judge_does_not_pass(box, megabytes, cap):
    box.write(".block", "")
    payload = dict(reversed(call("Write", {"content": "🚫HERE", "file_path": "a.txt"}).items()))
    done = subprocess.run(
        launcher.argv("claude"),
        input=json.dumps(payload, ensure_ascii=False)
        .encode()
        .replace(b"HERE", b"x" * (megabytes << 20)),
        capture_output=True,
        preexec_fn=cap and (lambda: resource.setrlimit(resource.RLIMIT_AS, (cap << 20,) * 2)),
    )
    assert Answer(done.returncode, done.stdout).verdict in ("ask", "deny"), done.stderr


@pytest.fixture
def copied(box):
    """A copy of the package that a test may change, and a way to run its hook."""
    for name in ("agentstate", "hooks", "migrations"):
        shutil.copytree(REPOSITORY / name, box.root / "copy" / name)

    def run(payload, client="claude"):
        command = [
            word.replace(str(REPOSITORY), str(box.root / "copy"), "site-packages" not in word)
            for word in launcher.argv(client)[1:]
        ]
        done = subprocess.run(
            [sys.executable, *command], input=json.dumps(payload).encode(), capture_output=True
        )
        return Answer(done.returncode, done.stdout, done.stderr)

    return box.root / "copy" / "agentstate", run


def test_the_cache_does_not_outlive_the_code_that_filled_it(box, copied):
    package, run = copied
    box.write(box.state_home / ".env", "AGENTSTATE_GUARD_BLOCK=false")
    box.write(".block", "")
    time.sleep(0.05)  # A file is not cached in the instant that it was written.
    write = call("Write", {"file_path": "a"})
    assert run(write).verdict is None
    assert list((box.state_home / "cache").iterdir())
    with (package / "settings.py").open("a") as source:
        source.write("\n_read_dotenv = lambda path: ({}, [])\n")
    assert run(write).verdict == "deny"


def test_with_the_package_broken_a_call_asks_and_other_events_pass(copied):
    package, run = copied
    (package / "settings.py").write_text("raise ImportError")
    assert run(call("Read", {})).verdict == "ask"
    assert run(call("Read", {}), "copilot").output["permissionDecision"] == "deny"
    assert run(call("Read", {}), "opencode").verdict == "deny"
    assert run({"hook_event_name": "UserPromptSubmit", "session_id": "s"}).stdout == b""
