import json
import os
import subprocess
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentstate.agents import surroundings
from agentstate.base.processes import command_line
from agentstate.clients import codex as adapter
from agentstate.clients.codex import transcripts
from agentstate.events import Reply
from agentstate.hook.handle import Invocation, handle
from tests.clients.recorded import Recorded
from tests.support import wait_for

LATER = "2999-01-01T00:00:00.000Z"
ADD = "*** Begin Patch\n*** Add File: a b.txt\n+x\n*** End Patch"


@pytest.fixture
def codex(box):
    return Recorded(box, "codex")


def item(**payload):
    return {"timestamp": LATER, "type": "response_item", "payload": payload}


@pytest.mark.parametrize(
    ("recorded", "name", "writes"),
    [
        ("PreToolUse.Bash", "Bash", ()),
        ("PreToolUse.apply_patch", "Write", ("n.txt",)),
        ("PreToolUse.mcp", "mcp__my_db__drop_table", ()),
        ("PreToolUse.spawn_agent", "Agent", ()),
    ],
)
def test_tools_go_by_claude_codes_names_even_when_rewritten(codex, recorded, name, writes):
    call = codex.parse(recorded).tool
    assert (call.name, call.writes, bool(call.command)) == (name, writes, name == "Bash")
    assert adapter.tool_call(call.name, call.input, call.id, "/") == call


def test_a_patch_writes_every_file_that_it_names_and_none_that_it_quotes():
    patch = (
        "*** Begin Patch\r\n  *** Add File: new \r\n+*** Delete File: quoted\n"
        "*** Update File: /old\n*** Move to: moved\n@@\n-a\n*** Delete File: gone\n*** End Patch"
    )
    call = adapter.tool_call("apply_patch", {"command": patch}, None, "/")
    assert (call.name, call.writes) == ("Edit", ("new", "/old", "moved", "gone"))


def test_a_patch_from_the_shell_is_judged_in_the_shells_directory(box, codex):
    assert codex.hook("PreToolUse.apply_patch.from-shell").verdict is None
    box.write("sub/.block", "")
    assert codex.hook("PreToolUse.apply_patch.from-shell").verdict == "deny"


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        (f"apply_patch '{ADD}'", ("a b.txt",)),
        (f"cd 'my dir' && cd b; applypatch<<EOF\n{ADD}\nEOF\nls", ("my dir/b/a b.txt",)),
        (f"printf {ADD!r} | /bin/apply_patch", ("a b.txt",)),
        (f"apply_patch '{ADD}'; cd /b; apply_patch '{ADD}'", ("a b.txt", "/b/a b.txt")),
        (f"cat <<EOF\n{ADD}\nEOF", ()),
        ("grep apply_patch notes", ()),
    ],
)
def test_a_patch_inside_a_command_counts_only_if_it_is_applied(command, writes):
    call = adapter.tool_call("Bash", {"command": command}, None, "/")
    assert (call.command, call.writes) == (command, writes)


def test_a_commands_directory_comes_from_its_own_call_in_the_log(box, codex):
    assert codex.parse("PreToolUse.Bash", tool_use_id="a").cwd == str(box.project)
    for call_id, arguments in (("a", {"workdir": "sub"}), ("b", {}), ("c", {"workdir": "/srv"})):
        codex.log(item(type="function_call", arguments=json.dumps(arguments), call_id=call_id))
    directories = [codex.parse("PreToolUse.Bash", tool_use_id=each).cwd for each in "abc"]
    assert directories == [str(box.project / "sub"), str(box.project), "/srv"]


@pytest.mark.parametrize(
    ("script", "directory"),
    [
        ("run({cmd: 'ls', workdir: 'a'}); run({cmd: 'pwd', workdir: 'b'})", "a"),
        ('run({"workdir": "a \\"b\\"", env: {x: 1}, "cmd": `ls`})', 'a "b"'),
        ("run({cmd: 'ls'}); run({cmd: 'pwd', workdir: 'b'})", None),
        ("const root = '/r'\nawait run({cmd: 'ls', workdir: root})", "/r"),
        ("const workdir = 'a'; for (const cmd of all) run({cmd, workdir})", "a"),
        ("// it's {cmd: 'ls', workdir: 'b'}\n/* ` */ run({cmd: 'ls', workdir: 'a'})", "a"),
        ("text(/'/.test(x))\nrun({cmd: 'ls', workdir: 'a'})", "a"),
        ("run({cmd: 'ls', workdir: 'a/' + name})", None),
        ("run({cmd: 'ls', workdir: `${root}/a`})", None),
        ("run({cmd: 'ls', workdir: 'a'}); run({cmd: 'ls', workdir: 'b'})", None),
    ],
)
def test_in_code_mode_a_directory_counts_only_if_the_script_spells_it_out(script, directory):
    assert transcripts.script_workdir(script, "ls") == directory


@given(st.lists(st.sampled_from([*"{}:,=;'\"`\\/*\n$", "cmd", "workdir", "x"])).map("".join))
def test_no_script_breaks_the_reader(script):
    assert transcripts.script_workdir(script, "ls") != ""


def test_a_denied_call_is_never_rewritten_or_left_without_a_reason(codex):
    for verdict in ("ask", "deny"):
        reply = Reply(verdict=verdict, updated_input={"command": "ls"})
        details = adapter.render(codex.parse("PreToolUse.Bash"), reply)["hookSpecificOutput"]
        assert details["permissionDecision"] == "deny"
        assert details["permissionDecisionReason"]
        assert "updatedInput" not in details


@pytest.mark.parametrize("name", ["Stop", "SubagentStop", "Interrupt", "SessionEnd"])
def test_a_stop_carries_no_context(codex, name):
    reply = Reply("text", warning="look")
    assert adapter.render(codex.parse(name), reply) == {"systemMessage": "look"}


def test_dropped_context_is_sent_again_but_only_once_the_turn_has_ended(codex, state):
    entry = state.publish("Schema v7")
    assert "Schema v7" in codex.hook("SessionStart").context
    codex.log(item(type="function_call"), item(type="message", role="assistant"))
    assert codex.hook("PostToolUse.Bash").context == ""
    codex.log(item(type="task_complete"))
    context = codex.hook("UserPromptSubmit").context
    assert "Schema v7" in context
    codex.log(item(type="message", role="developer", content=[{"text": context}]))
    assert [receipt.state for receipt in state.receipts(entry.id)] == ["seen"]


def test_install_follows_codex_home_and_uninstall_leaves_the_users_hooks(box):
    theirs = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "theirs"}]}]}}
    file = box.write(box.root / "elsewhere" / "hooks.json", theirs)
    env = {"CODEX_HOME": str(file.parent)}
    box.cli("install", "--client", "codex", env=env)
    assert len(json.loads(file.read_text())["hooks"]["Stop"]) == 2
    box.cli("uninstall", "--client", "codex", env=env)
    assert json.loads(file.read_text()) == theirs


def test_there_is_no_local_scope(box):
    done = box.cli("install", "--client", "codex", "--scope", "local", check=False)
    assert done.returncode
    assert "--scope user" in done.stderr


def test_a_command_belongs_to_the_innermost_client_that_runs_it(box):
    def session(**environ):
        with box.store() as store:
            return surroundings.roster(environ, store).session_id

    assert session() is None
    assert session(CODEX_THREAD_ID="child", CODEX_SESSION_ID="root") == "root"
    both = {"CODEX_SESSION_ID": "root", "CLAUDE_CODE_SESSION_ID": "inner"}
    assert session(**both) == "root"
    box.session("inner", env={"CLAUDE_PID": str(os.getppid())})
    assert session(**both) == "inner"


@pytest.fixture
def queued(box, codex):
    """Ends a turn under a stand-in for Codex's process, and lists what `codex queue` was given."""
    program = box.write(box.root / "bin" / "codex", f'#!/bin/sh\necho "$@" >> {box.root}/queue\n')
    program.chmod(0o755)
    queue, started = box.write(box.root / "queue", ""), []

    def play(name, *arguments, **changes):
        if not started:
            argv = [str(program), "-c", "read _", *arguments]
            started.append(subprocess.Popen(argv, executable="/bin/sh", stdin=subprocess.PIPE))
            wait_for(lambda: command_line(started[0].pid)[:1] == argv[:1])
        given = Invocation(codex.payload(name, **changes), box.env, "/", "codex", started[0].pid)
        with closing(handle(given)) as response:
            response.finish()
        return response.text

    play.lines = lambda: queue.read_text().splitlines()
    play.kill = lambda: started[0].communicate()
    yield play
    if started[0].poll() is None:
        play.kill()


def woken(box):
    return box.sql("SELECT count(*) FROM deliveries WHERE woken_at NOT NULL")[0][0]


def test_a_working_session_is_nudged_at_its_stop_and_a_needless_nudge_is_refused(
    box, codex, queued, state
):
    for name in ("SessionStart", "UserPromptSubmit", "Stop", "UserPromptSubmit"):
        queued(name)
    entry = state.publish("Rise", wake=True)
    assert woken(box) == 0
    queued("Stop")
    (line,) = wait_for(queued.lines)
    command, _, nudge = line.partition(" --message ")
    assert command == f"queue --thread {codex.session_id}"
    state.retract(entry.id)
    assert json.loads(queued("UserPromptSubmit", prompt=nudge))["decision"] == "block"


@pytest.mark.parametrize("why", ["headless", "killed"])
def test_nothing_is_queued_for_a_session_that_would_find_it_on_resuming(box, queued, state, why):
    queued("SessionStart", *(["exec"] if why == "headless" else []))
    queued("UserPromptSubmit")
    if why == "killed":
        queued("Stop")
        queued.kill()
    state.publish("Rise", wake=True)
    if why == "headless":
        queued("Stop")
    assert woken(box) == 0


def test_a_publisher_does_not_run_the_command_in_another_users_wake_file(
    box, queued, state, monkeypatch
):
    for name in ("SessionStart", "UserPromptSubmit", "Stop"):
        queued(name)
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        state.publish("Rise", wake=True)
    assert woken(box) == 0
    state.publish("And shine", wake=True)
    assert len(wait_for(queued.lines)) == 1
