"""Input far past each limit is refused with its cause, by a process with little memory or time.

The caps are the check: reading such input whole, or working through it, would pass them.
"""

import json
import resource
import subprocess
import sys

import pytest

from agentstate.install import launcher
from agentstate.transfer.exporting import FORMAT

MEMORY_BYTES, CPU_SECONDS = 400 << 20, 10
CLI = (sys.executable, "-m", "agentstate")
HUGE = None
"""In place of a file's content: four gigabytes, which take no room on disk."""
_DEEP = 100_000


def capped(box, *argv, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    done = subprocess.run(argv, capture_output=True, text=True, preexec_fn=cap, **options)
    said = done.stdout + done.stderr + "".join(box.errors())
    assert done.returncode >= 0 and "Traceback" not in said and "MemoryError" not in said, said
    return done


def place(box, path, content):
    path = box.write(box.home / path, content or "")
    if content is HUGE:
        with path.open("r+b") as file:
            file.truncate(4 << 30)
    return path


@pytest.mark.parametrize(
    ("path", "content", "command", "cause"),
    [
        (".agentstate/.env", HUGE, "doctor", "limit"),
        (".agentstate/config.toml", HUGE, "doctor", "limit"),
        (".agentstate/config.toml", "a = " + "[" * _DEEP, "doctor", "nested"),
        (".agentstate/config.toml", "a" + ".a" * _DEEP + " = 1", "doctor", "nested"),
        ("project/.agentstate.toml", "a" + ".a" * _DEEP + " = 1", "trust", "nested"),
        (".agentstate/tiers.toml", HUGE, "check ls", "limit"),
        (".agentstate/tiers.toml", "a" + ".a" * _DEEP + " = 1", "check ls", "nested"),
        (".agentstate/brain-feed/a.md", HUGE, "brain sync", "limit"),
        ("project/.agentstate.toml", HUGE, "doctor", "limit"),
        ("project/.block", HUGE, "check >a", "limit"),
        ("project/.block", "[" * _DEEP, "check >a", "nested"),
        (".claude/settings.json", HUGE, "install", "limit"),
        (".claude/settings.json", "[" * _DEEP, "install", "nested"),
        (".agentstate/tiers.toml", "b = {a" + " . 'a'" * _DEEP + " = 1}", "check ls", "nested"),
        ("project/a.json", HUGE, "import a.json", "not an agentstate export"),
        ("project/a.json", f'["{FORMAT}",' + "[" * _DEEP, "import a.json", "nested"),
        (".agentihooks/broadcast.json", HUGE, "import", "limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_past_its_limit_is_named(box, state, path, content, command, cause):
    name = place(box, path, content).name
    done = capped(box, *CLI, *command.split())
    lines = (done.stdout + done.stderr).splitlines()
    assert [line for line in lines if name in line and cause in line], lines


@pytest.mark.parametrize(
    ("command", "cause"),
    [("broadcast -", "1 MiB"), ("check -", "limit"), ("check --tool Edit --input -", "limit")],
)
def test_standard_input_past_its_limit_is_refused(box, state, command, cause):
    with place(box, "input", HUGE).open() as stdin:
        done = capped(box, *CLI, *command.split(), stdin=stdin)
    assert done.returncode == 1 and cause in done.stderr and state.entries() == []


@pytest.mark.parametrize("content", [HUGE, "[" * _DEEP], ids=["huge", "deep"])
def test_a_hook_with_input_past_its_limit_says_nothing_and_leaves_a_trace(box, state, content):
    with place(box, "input", content).open() as stdin:
        done = capped(box, *launcher.argv("claude"), stdin=stdin)
    assert (done.returncode, done.stdout, len(box.errors())) == (0, "", 1)


@pytest.mark.parametrize(
    "command",
    ["ls " + "a " * (5 << 20), "(" * _DEEP, "$(" * _DEEP, "a | " * _DEEP, "touch " + "{a,b}" * 99],
    ids=["long", "subshells", "substitutions", "pipes", "braces"],
)
def test_a_command_past_its_limit_is_put_to_the_user(box, command):
    box.write(".block", {"blocked": ["*.lock"]})
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    payload = json.dumps(box.session().payload("PreToolUse", **call))
    done = capped(box, *launcher.argv("claude"), input=payload)
    assert json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] == "ask"
