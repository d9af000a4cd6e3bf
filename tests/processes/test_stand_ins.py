"""A hold binds what an agent's scripts run. Pushes go to a repository in the scratch home."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from freezegun import freeze_time

from tests.support import missing, wait_for


@pytest.fixture
def billing(box, machine):
    machine.repository.sh("git init -q --bare ../remote && git remote add origin ~/remote")
    machine.repository.sh("git config alias.ship 'push origin HEAD'")
    agent = machine.agent("billing")
    box.write(
        agent.cwd / "ship.sh", "set -e\ngit status -s\ngit push -q origin HEAD\necho shipped\n"
    )
    return agent


def pushed(machine):
    return machine.repository.sh("git ls-remote origin").count("refs/heads/")


def stand_ins(box):
    return os.listdir(box.state_home / "path")


def test_a_script_fails_at_its_push_with_the_holds_message_and_is_logged(box, billing, state):
    box.write(billing.cwd / "Makefile", "release:\n\tgit -C . ship\n\ttouch released\n")
    program = "import subprocess; subprocess.run('git push origin HEAD'.split(), check=True)"
    box.write(billing.cwd / "ship.py", program)
    box.write(billing.cwd / "plumb.sh", "git send-pack ~/remote HEAD:refs/heads/main\n")
    assert stand_ins(box) == []
    entry = state.publish("Deploy freeze", hold=["git push"])
    for command in ("bash ship.sh", "make release", f"{sys.executable} ship.py", "sh plumb.sh"):
        output = billing.run(command)
        assert (bool(billing.status), "HOLD: Deploy freeze" in output) == (True, True), output
    assert pushed(billing.machine) == 0
    logged = [(each.verdict, each.call, each.caller) for each in state.decisions()]
    assert logged[-1] == ("deny", "git push -q origin HEAD", "@billing")
    state.retract(entry.id)
    assert stand_ins(box) == []
    assert "shipped" in billing.run("bash ship.sh")


def test_a_script_cannot_merge_a_pull_request_while_pushes_are_held(
    box, billing, state, monkeypatch
):
    tools = box.write(box.root / "tools" / "gh", '#!/bin/sh\necho "ran $2"').parent
    (tools / "gh").chmod(0o755)
    box.write(
        billing.cwd / "land.sh",
        f'PATH="{box.state_home}/path:{tools}:$PATH"\ngh pr view 7\ngh pr merge 7\n',
    )
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    state.publish("Deploy freeze", hold=["git push origin main"])
    output = billing.run("bash land.sh")
    assert "ran view" in output and "Deploy freeze" in output and "ran merge" not in output


def test_it_binds_only_the_holds_audience_and_never_the_person(box, machine, billing, state):
    search, tmux = machine.agent("search"), machine.tmux()
    billing.run(f"{tmux} new -d '{machine.pause}'")
    state.publish("Not you", hold=["git push"], to=["@billing"])
    assert "Not you" in billing.run("bash ship.sh")
    assert "shipped" in search.run(f"bash {billing.cwd}/ship.sh")
    log, path = box.root / "log", f"PATH={box.state_home}/path:$PATH"
    machine.repository.sh(
        f"{tmux} new -d '{path} bash {billing.cwd}/ship.sh >{log}~; mv {log}~ {log}'"
    )
    wait_for(log.exists)
    assert "shipped" in log.read_text()


def test_it_goes_by_where_the_push_lands(billing, state):
    state.publish("Main is red", hold=["git push origin main"])
    assert "shipped" in billing.run("bash ship.sh")
    billing.box.write(billing.cwd / "main.sh", "git push origin HEAD:main\n")
    assert "Main is red" in billing.run("sh main.sh")


def test_the_operator_can_let_it_through_once(billing, state):
    state.publish("Deploy freeze", hold=["git push"])
    allow_id = billing.run("bash ship.sh").rpartition("agentstate allow ")[2][:6]
    state.allow(allow_id)
    assert "shipped" in billing.run("bash ship.sh")
    assert "Deploy freeze" in billing.run("bash ship.sh")


@pytest.mark.parametrize("activity", ["true", "false"])
def test_a_call_that_the_operator_allowed_is_not_stopped_again(machine, billing, state, activity):
    billing.hooks.env["AGENTSTATE_ACTIVITY"] = activity
    state.publish("Deploy freeze", hold=["git push"])
    assert billing.judge("git push -q origin HEAD").verdict == "deny"
    state.allow()
    assert (billing.run("git push -q origin HEAD"), pushed(machine)) == ("", 1)
    assert "Deploy freeze" in billing.run("bash ship.sh")


def test_a_call_that_the_person_approved_is_not_stopped_again(machine, billing, state):
    state.publish("Deploy freeze", hold=["git push"])
    machine.box.write(machine.box.root / "bin" / "twice", '#!/bin/sh\n"$@" || "$@"').chmod(0o755)
    billing.run("twice git push -q origin HEAD")
    assert ([each.verdict for each in state.decisions()], pushed(machine)) == (["ask"], 1)


def test_it_holds_with_a_damaged_database(box, machine, billing, state):
    search = machine.agent("search")
    state.publish("Deploy freeze", hold=["git push"], to=[f"session:{billing.key}"])
    box.close()
    for suffix in ("", "-wal", "-shm"):
        box.write(f"{box.database}{suffix}", b"not a database" * 500)
    assert "Deploy freeze" in billing.run("bash ship.sh")
    assert "shipped" in search.run(f"bash {billing.cwd}/ship.sh")
    (box.state_home / "errors.log").unlink()


def test_in_a_sandbox_it_holds_is_logged_and_can_be_allowed(box, machine, billing, state):
    if not shutil.which("bwrap"):
        missing("bwrap is not installed")
    home = str(box.state_home)
    sandbox = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", home, home, "--unshare-pid"]
    sandbox += ["--proc", "/proc"]
    state.publish("Deploy freeze", hold=["git push"])
    assert "Deploy freeze" in billing.run("bash ship.sh", prefix=sandbox)
    (stop,) = state.decisions()
    assert f"agentstate allow {stop.allow_id}" in billing.told
    state.allow()
    assert "shipped" in billing.run("bash ship.sh", prefix=sandbox)
    assert "Deploy freeze" in billing.run("bash ship.sh", prefix=sandbox)


def test_with_no_python_a_suspect_command_fails_and_others_run(box, billing, state, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(box.root / "gone"))
    state.publish("Deploy freeze", hold=["git push"])
    output = billing.run("bash ship.sh")
    assert ("?? ship.sh" in output, "could not be checked" in output) == (True, True)
    assert "shipped" not in output


def test_a_script_that_outlives_the_hold_still_finds_the_program(box, billing, state):
    entry, log = state.publish("Deploy freeze", hold=["git push"]), box.root / "log"
    wait = f"until [ -e {box.root}/lifted ] || [ ! -d {box.root} ]; do sleep 0.05; done"
    box.write(billing.cwd / "long.sh", f"git --version\n{wait}\ngit push origin HEAD\necho $?\n")
    billing.run(f"nohup bash long.sh >{log} 2>&1 &")
    wait_for(lambda: log.exists() and log.read_text())
    state.retract(entry.id)
    (box.root / "lifted").touch()
    wait_for(lambda: not state.processes())
    assert log.read_text().endswith("\n0\n")
    billing.hooks.prompt()
    assert stand_ins(box) == []


def test_an_expired_holds_stand_in_goes_with_the_next_prompt(box, billing, state):
    with freeze_time("2020-01-01"):
        state.publish("Deploy freeze", hold=["git push"], ttl="1m")
    assert set(stand_ins(box)) == {"git", *filter(shutil.which, ("gh", "glab"))}
    assert "shipped" in billing.run("bash ship.sh")
    billing.hooks.prompt()
    assert stand_ins(box) == []


_REPORT = """#!{python} -IS
import os, signal, sys
names = sorted(os.environ.keys() - {{"_", "PWD", "SHLVL"}})
print(sys.argv[1:], sys.stdin.read(), [(name, os.environ[name]) for name in names], os.getppid())
print(os.isatty(2), signal.getsignal(signal.SIGHUP), os.read(int(sys.argv[1]), 9), flush=True)
signal.raise_signal(signal.SIGTERM) if "die" in sys.argv else sys.exit(42)
"""


@pytest.mark.parametrize("word", ["other", "apply", "die"])
def test_every_other_call_is_passed_on_unchanged(box, state, word):
    box.write(box.root / "my bin" / "tool", _REPORT.format(python=sys.executable)).chmod(0o755)
    path = f"{box.state_home}/path:{box.root}/my bin::{box.state_home}/path:{box.env['PATH']}"
    env = {**box.env, "PATH": path, "odd-name.x": "a\nb", "BASH_ENV": "/none"}
    terminal, other_end = os.openpty()

    def run():
        with box.write("extra", "extra").open() as extra:
            argv = ["nohup", "tool", str(extra.fileno()), word, "", "a b", "*", "$(x)", b"\xff"]
            streams = {"stdout": subprocess.PIPE, "stderr": other_end, "input": b"typed"}
            argv = argv[1:] if word == "other" else argv
            done = subprocess.run(argv, env=env, pass_fds=[extra.fileno()], **streams)
        return done.returncode, done.stdout.replace(argv[-7].encode(), b"", 1)

    plain = run()
    state.publish("Freeze", hold=["tool apply", "tool '$(touch x)' 'a\"b*'", "../x/*", "missing"])
    assert sorted(stand_ins(box)) == ["missing", "tool"]
    assert run() == plain
    assert plain[0] == (-signal.SIGTERM if word == "die" else 42)
    assert subprocess.run(["missing"], env=env, capture_output=True).returncode == 127
    assert not (box.project / "x").exists()
    os.close(terminal), os.close(other_end)


def test_a_version_managers_shim_does_not_loop(box, state):
    shims = box.root / "shims"
    box.write(shims / "tool", f'#!/bin/sh\nPATH=$(echo "$PATH" | sed "s|{shims}:||")\nexec tool\n')
    box.write(box.root / "bin" / "tool", "#!/bin/sh\necho real\n").chmod(0o755)
    (shims / "tool").chmod(0o755)
    state.publish("Freeze", hold=["tool apply"])
    path = f"{box.state_home}/path:{shims}:{box.root}/bin:{box.env['PATH']}"
    assert subprocess.check_output(["tool"], env={"PATH": path}, timeout=60) == b"real\n"
