"""The shared cases, through the installed hook. Their expectations are model-labelled."""

import json
import subprocess
from pathlib import Path

import pytest

from agentstate.install import launcher
from tests.support.sandbox import Answer

DATA = Path(__file__).with_name("data")


def build(box, case):
    root = box.root / "cases" / case["id"]
    root.mkdir(parents=True)
    for path, content in case["files"].items():
        box.write(root / path, content)
    for path, target in case["symlinks"].items():
        (root / path).symlink_to(target)
    agent = box.session(start=False, cwd=(root / case["cwd"]).resolve())
    if case["agent_type"]:
        agent = agent.subagent(case["agent_type"], start=False)
    tool_input = json.loads(json.dumps(case["input"]).replace("{root}", str(root)))
    return agent.payload("PreToolUse", tool_name=case["tool"], tool_input=tool_input)


@pytest.mark.parametrize(("name", "size"), [("guard-cases", 225), ("guard-cases-everyday", 33)])
def test_the_hook_that_install_sets_up_gives_every_case_its_verdict(box, name, size):
    box.cli("install", "--guards")
    settings = json.loads((box.config / "settings.json").read_text())
    hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]
    command = launcher.command_of(hook)
    cases = [json.loads(line) for line in (DATA / f"{name}.jsonl").read_bytes().splitlines()]
    wrong = {}
    for case in cases:
        payload = json.dumps(build(box, case)).encode()
        done = subprocess.run(command, input=payload, capture_output=True)
        answer = Answer(done.returncode, done.stdout, done.stderr)
        expected = None if case["expect"] == "allow" else case["expect"]
        if (answer.returncode, answer.verdict) != (0, expected):
            wrong[case["id"]] = (case["why"], answer)
    assert (len(cases), wrong) == (size, {})
    assert box.errors() == []
    stopped = sum(case["expect"] != "allow" for case in cases)
    assert box.sql("SELECT count(*) FROM decisions") == [(stopped,)]
