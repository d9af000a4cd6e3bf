import os
import time

import pytest

from agentstate import clients
from agentstate.base.record import freeze
from agentstate.events import Agent
from agentstate.guards import engine
from agentstate.guards.context import CallContext
from agentstate.guards.findings import decide, reason
from agentstate.settings import Settings
from agentstate.store.connection import Store

VAULT = {
    "vault/.block": "",
    "vault/a.txt": "a\n",
    "vault/sub/b.txt": "b\n",
    "src/m.py": "m\n",
    "notes.txt": "n\n",
}


class Judgement:
    def __init__(self, case):
        self.case, self.findings = case, engine.judge(case)
        self.verdict = decide(self.findings).verdict
        self.reason = reason(self.findings, case.caller)
        self.rules = {finding.rule_id for finding in self.findings}
        assert "GUARD-ERROR" not in self.rules, (self.findings, case.call)


class Guards:
    """The engine on the sandbox's files, with the defaults on and no agents."""

    def __init__(self, box):
        self.box, self.is_dry_run = box, True
        box.state_home.mkdir(exist_ok=True)  # So that the rule packs are validated only once.
        self.env = {
            "AGENTSTATE_GUARD_DEFAULTS": "true",
            "AGENTSTATE_GUARD_HOLDS": "false",
            "AGENTSTATE_GUARD_CLAIMS": "false",
            "AGENTSTATE_GUARD_OTHERS_WORK": "false",
        }

    def files(self, files):
        for path, content in files.items():
            self.box.write(path, content)
        return self

    def on_branch(self, branch, directory="."):
        return self.files({f"{directory}/.git/HEAD": f"ref: refs/heads/{branch}\n"})

    def tool(self, name, /, *, agent_type=None, cwd=".", **tool_input):
        caller = Agent("s", project=str(self.box.project))
        if agent_type is not None:
            caller = caller.replace(agent_id="a1", kind="subagent", agent_type=agent_type)
        call = clients.load("claude").tool_call(name, freeze(tool_input), None, str(cwd))
        settings = Settings(None, {**self.box.env, **self.env}, os.getcwd())
        cwd = os.path.normpath(self.box.project / cwd)
        with Store(settings.home) as store:
            context = CallContext(call, caller, cwd, settings, time.time(), store)
            context.is_dry_run = self.is_dry_run
            return Judgement(context)

    def bash(self, command, **options):
        return self.tool("Bash", command=command, **options)

    def write(self, path, content="x", **options):
        return self.tool(
            "Write", file_path=str(self.box.project / path), content=content, **options
        )

    def misjudged(self, verdict, commands, tool="Bash"):
        """The commands, one to a line with ⏎ for a line break, that get another verdict."""
        lines = [line.strip().replace("⏎", "\n") for line in commands.strip().splitlines()]
        verdicts = {line: self.tool(tool, command=line).verdict for line in lines}
        return {line: got for line, got in verdicts.items() if got != verdict}


@pytest.fixture
def guards(box):
    return Guards(box)


@pytest.fixture
def vault(guards):
    return guards.files(VAULT)
