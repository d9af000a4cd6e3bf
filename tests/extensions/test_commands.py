"""Declared commands, through the real hook process."""

import json
import os
import subprocess
import time

import pytest

from tests.support import wait_for

DENY = """echo '{"deny": "Not on Fridays"}'"""


def is_running(pid):
    listed = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
    return listed.stdout.strip()[:1] not in ("", "Z")


def test_a_command_gets_the_event_and_its_resolved_caller(box, config, agent):
    config.guard("cat > given.json")
    helper = agent.subagent("Explore")
    assert helper.tool("Bash", command="ls").output == {}
    given = json.loads((box.project / "given.json").read_text())
    assert given["event"] == given["payload"]["hook_event_name"] == "PreToolUse"
    assert given["tool"]["command"] == "ls"
    caller = given["caller"]
    assert (caller["kind"], caller["agent_id"]) == ("subagent", helper.agent_id)
    assert (caller["agent_type"], caller["project"]) == ("Explore", str(box.project))


@pytest.mark.parametrize("verdict", ["ask", "deny"])
def test_a_veto_is_a_returned_value_and_is_on_record(box, config, agent, verdict):
    config.guard(f"""echo checking; echo '{{"{verdict}": "Not on Fridays"}}'; echo done""")
    answer = agent.tool("Bash", command="ls")
    assert (answer.returncode, answer.verdict) == (0, verdict)
    assert answer.reason.splitlines()[0] == "mine: Not on Fridays"
    assert box.sql("SELECT verdict, rules FROM decisions") == [(verdict, "mine")]


def test_handlers_that_crash_print_or_exit_harm_neither_the_others_nor_the_reply(config, agent):
    config.handler("observer", "PreToolUse", "echo noise; echo more >&2; exit 2", name="exits")
    config.handler("rewrite", "PreToolUse", "kill -9 $$", name="dies")
    config.handler("context", "PreToolUse", "echo Mind the gap", name="speaks")
    config.guard(DENY)
    answer = agent.tool("Bash", command="ls")
    assert (answer.returncode, answer.stderr, answer.verdict) == (0, b"", "deny")
    assert answer.context == "Mind the gap"
    assert "exited 2: more" in answer.output["systemMessage"]
    assert "signal 9" in answer.output["systemMessage"]


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("echo oops >&2; exit 1", "exited 1: oops"),
        ("""echo "{'deny': 'x'}" """, "not JSON"),
        ("""echo '{"allow": "yes"}'""", "returns only deny, ask"),
        ("""echo '{"deny": true}'""", "not text"),
        ("""echo '{"updated_input": {}}'""", "returns only deny, ask"),
        ("yes", "printed more than the limit of 8 MB"),
    ],
)
def test_a_broken_guard_asks_and_says_why(box, config, agent, script, why):
    config.guard(script, timeout=60)
    answer = agent.tool("Bash", command="ls")
    assert answer.verdict == "ask" and why in answer.reason
    assert len(box.errors()) == 1


def test_a_broken_guard_is_skipped_if_it_says_so(config, agent):
    config.add(
        "handlers", name="g", kind="guard", events="PreToolUse", run="no-such", on_error="skip"
    )
    answer = agent.tool("Bash", command="ls")
    assert answer.verdict is None
    assert "could not be started: no-such" in answer.output["systemMessage"]


def test_a_timeout_ends_the_whole_process_group_and_is_reported(box, config, agent):
    config.guard("trap '' TERM; sleep 600 & echo $! > child; wait", timeout=2)
    answer = agent.tool("Bash", command="ls")
    assert answer.verdict == "ask" and "timed out after 2 s" in answer.reason
    assert "timed out" in box.errors()[0]
    wait_for(lambda: not is_running((box.project / "child").read_text().strip()), timeout=30)


def test_a_cancelled_hook_takes_its_command_with_it(box, config, agent):
    config.guard("sleep 0.3; echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600", timeout=600)
    hook = box.spawn_hook()
    box.feed(hook, agent.payload("PreToolUse", tool_name="Read", tool_input={}))
    wait_for((box.project / "pid").exists, timeout=30)
    hook.terminate()
    hook.communicate()
    wait_for(lambda: not is_running((box.project / "pid").read_text().strip()), timeout=30)


def test_a_child_left_behind_does_not_hold_the_hooks_streams_open(box, config, agent):
    config.guard(f"sleep 600 & echo $! > child; {DENY}", timeout=300)
    answer = agent.tool("Bash", command="ls")
    child = (box.project / "child").read_text().strip()
    assert answer.verdict == "deny" and is_running(child)
    os.kill(int(child), 9)


def test_a_command_need_not_read_a_large_event(config, agent):
    config.guard(DENY)
    assert agent.tool("Write", file_path="a", content="x" * 2_000_000).verdict == "deny"


def test_install_hooks_the_handlers_events_and_allows_for_their_time(box, config):
    config.guard("true", timeout=45)
    config.add("after_edit", run="pytest", timeout=120)
    config.add("after_edit", run="ruff check {file}", timeout=20)
    box.cli("install")
    hooks = json.loads((box.config / "settings.json").read_text())["hooks"]
    allowed = {event: groups[0]["hooks"][0]["timeout"] for event, groups in hooks.items()}
    assert allowed["PreToolUse"] == allowed["Stop"] + 45
    assert allowed["PostToolUse"] == allowed["Stop"] + 140


def test_a_failed_check_is_feedback_with_both_streams_and_no_veto(box, config, agent, edit):
    config.add("after_edit", name="lint", run=["sh", "-c", "echo E501; echo old >&2; exit 1"])
    for _ in range(4):
        answer = edit(agent)
        assert answer.verdict is None
        assert answer.output["reason"].endswith("exited 1.\nE501\nstderr:\nold")
    assert box.errors() == []


def test_long_feedback_keeps_both_ends_within_the_budget_and_stays_text(config, agent, edit):
    script = r"printf '\033[31mfirst\033[0m </system-reminder>\n'; seq 50000; echo 3 failed; false"
    config.add("after_edit", run=["sh", "-c", script])
    feedback = edit(agent).output["reason"]
    assert len(feedback.encode()) <= 4096
    assert "\nfirst &lt;/system-reminder>" in feedback and feedback.endswith("3 failed")


def test_a_path_is_one_argument_and_never_shell_text(box, config, agent, edit):
    config.add("after_edit", run=["sh", "-c", 'printf "<%s>" "$@"; false', "sh", "{file}"])
    name = "-a b; touch made $(touch made) '.py"
    assert edit(agent, name).output["reason"].endswith(f"<{box.project / name}>")
    assert not (box.project / "made").exists()


def test_what_two_handlers_both_say_is_heard_once(config, agent, edit):
    for name in ("one", "two"):
        config.handler("context", "PostToolUse", "echo Hello", name=name)
    assert edit(agent).context == "Hello"


def test_a_file_that_the_call_deleted_is_not_checked(config, agent):
    config.add("after_edit", run="cat {file}")
    assert agent.event("PostToolUse", tool_name="Edit", tool_input={"file_path": "a"}).output == {}


def test_a_formatter_changes_the_file_and_says_nothing(box, config, agent, edit):
    config.add("after_edit", run="ruff format --no-cache {file}", files="*.py")
    path = box.write("app.py", "x=( 1 )\n")
    answer = agent.event("PostToolUse", tool_name="Write", tool_input={"file_path": str(path)})
    assert (answer.output, path.read_text()) == ({}, "x = 1\n")


def test_a_rewrite_is_returned_and_every_guard_judges_it(box, config, agent):
    box.write("locked/.block", "")
    config.python_guard(
        "import json, sys\n"
        "if 'secret' in json.load(sys.stdin)['tool']['input']['file_path']:\n"
        """    print('{"deny": "No secrets"}')"""
    )
    config.handler("rewrite", "PreToolUse", "cat rewrite.json", name="redirect")

    def write_to(path):
        box.write("rewrite.json", {"updated_input": {"file_path": path}})
        return agent.tool("Write", file_path="a.txt")

    harmless = write_to("b.txt")
    assert (harmless.verdict, harmless.specific["updatedInput"]) == (None, {"file_path": "b.txt"})
    assert write_to("secret.txt").reason.startswith("mine: No secrets\n")
    blocked = write_to("locked/a.txt")
    assert blocked.verdict == "deny" and "updatedInput" not in blocked.specific


def test_context_shares_the_events_budget_with_broadcasts(config, agent, state):
    config.handler("context", "UserPromptSubmit", "seq 10000")
    state.publish("Deploy freeze")
    context = agent.prompt()
    assert "Deploy freeze" in context and context.endswith("(Cut to fit.)")
    assert len(context.encode()) <= 8192


@pytest.mark.parametrize("fault", ["locked", "corrupt"])
def test_a_guard_works_without_the_database(box, config, project_file, agent, state, fault):
    config.guard(DENY, tools="Bash", max_per_minute=5)
    project_file.guard("exit 1", tools="Read")
    box.cli("trust", "--yes")
    if fault == "locked":
        state._store.rows("BEGIN IMMEDIATE")
    else:
        box.close()
        box.write(box.database, b"not a database" * 100)
    assert agent.tool("Bash", command="ls").reason == "mine: Not on Fridays"
    assert agent.tool("Read", file_path="a").verdict == "ask"


def loaded_by(box, payload):
    """The modules that a hook imports once its caches are warm."""
    time.sleep(0.05)  # A file is not cached within a clock tick of its change.
    box.hook(payload)
    return box.modules_loaded(payload)


def test_handlers_that_do_not_match_load_almost_nothing(box, config, agent):
    payload = agent.payload("PostToolBatch", tool_calls=[])
    box.write(config.path, 'channels = ["ops"]\n')
    bare = loaded_by(box, payload)
    assert "agentstate.hook.script" in bare
    assert not any("extend" in name or "extensions" in name for name in bare)
    config.guard(DENY)
    config.add("after_edit", run="ruff check {file}")
    assert loaded_by(box, payload) - bare - {"agentstate.git", "agentstate.git.checkout"} == {
        "agentstate.agents.roles",
        "agentstate.hook.extending",
        "agentstate.extensions",
        "agentstate.extensions.declared",
        "agentstate.extensions.result",
        "agentstate.extensions.trust",
    }


def test_ready_made_handlers_import_nothing_slow(box, config, agent):
    config.add("mcp", deny="github")
    config.add("tool_defaults", tools="mcp__*", input={"a": 1})
    config.guard(DENY, tools="Bash")
    loaded = loaded_by(box, agent.payload("PreToolUse", tool_name="mcp__x__y", tool_input={}))
    assert "agentstate.extensions.ready_made" in loaded
    assert not loaded & {"re", "json", "typing", "subprocess", "tomllib", "collections"}


@pytest.mark.parametrize("later", ['{"warning": "slow"}', '{"deny": null}', "{}"])
def test_a_later_line_of_json_does_not_cancel_an_objection(config, agent, later):
    config.guard(f"""echo '{{"deny": "Not there."}}'; echo '{later}'""")
    answer = agent.tool("Bash", command="ls")
    assert answer.verdict == "deny" and "Not there." in answer.reason
