"""Publishing and retracting from a home where no relay runs, through a real server."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentstate import AgentStateError
from tests.support import REPOSITORY
from tests.support.nats import Fleet, Machine


@pytest.fixture
def job(fleet):
    """Makes a fresh home that knows only the server's address."""
    homes = []

    def fresh():
        homes.append(home := Machine(fleet.root / f"job{len(homes)}", "ci"))
        home.write(home.state_home / ".env", f"AGENTSTATE_RELAY_URL={fleet.server.url}\n")
        home.env["AGENTSTATE_HOST"] = "ci"
        return home

    yield fresh
    for home in homes:
        home.close()


def check_out(machine):
    for command in (
        "init -q",
        "remote add origin https://example.com/team/api.git",
        "-c user.name=T -c user.email=t@example.com commit -q --allow-empty -m first",
    ):
        subprocess.run(["git", *command.split()], cwd=machine.project, env=machine.env, check=True)


def test_the_recipe_for_a_red_main_holds_pushes_until_a_later_job_is_green(fleet, job):
    section = (REPOSITORY / "docs/fleet.md").read_text().partition("## From CI")[2]
    recipe = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]

    def build(result):
        check_out(home := job())
        environment = {**home.env, "RESULT": result}
        subprocess.run(["sh", "-ec", recipe], cwd=home.project, env=environment, check=True)
        assert home.status() is None
        fleet.settle()

    check_out(laptop := fleet.machine("laptop"))
    agent = laptop.session(inline=True)
    build("failure")
    assert "main is red" in agent.prompt()
    build("failure")
    (red,) = laptop.state.entries()
    assert (red.origin, agent.tool("Bash", command="git push").verdict) == ("ci", "deny")
    build("success")
    assert agent.tool("Bash", command="git push").verdict is None
    assert "carry on" in agent.batch()

    assert laptop.status().peers == ()
    laptop.relay.stop()
    fleet.eventually(lambda: not fleet.server.call(lambda js: js.consumers_info("AGENTSTATE")))


def test_what_a_job_publishes_waits_on_the_server_and_another_job_can_retract_it(fleet, job):
    kept, lifted = (job().state.publish(text) for text in ("kept", "lifted"))
    job().state.publish("private", local=True)
    assert kept.handed_over and job().state.retract(lifted.id[:6])
    with pytest.raises(AgentStateError, match="no broadcast has the id"):
        job().state.retract("nosuchid")
    assert fleet.machine("later").live() == ["kept"]


def test_a_job_waits_for_the_agents_of_the_fleet(fleet, job):
    laptop = fleet.machine("laptop")
    agent = laptop.session(inline=True)
    agent.prompt()
    fleet.settle()
    home = job()
    freeze = home.state.publish("freeze", hold="git push")
    assert [each.agent.host for each in home.state.wait(freeze.id, 0.1).awaited] == ["laptop"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(home.cli, "receipts", freeze.id, "--wait", "--timeout", "90")
        fleet.eventually(lambda: agent.batch() or "freeze" in agent.everything)
        assert waiting.result().returncode == 0


def test_a_job_that_cannot_reach_the_server_fails_and_says_why(fleet, job):
    fleet.server.kill()
    home = job()
    for arguments in (("broadcast", "freeze"), ("retract", "--key", "red")):
        done = home.cli(*arguments, check=False)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert "has not reached the fleet" in done.stderr and "refused" in done.stderr


def test_a_member_whose_relay_is_stopped_hands_over_and_later_repeats_nothing(fleet):
    a, b = fleet.machine("a"), fleet.machine("b")
    agent = b.session(inline=True)
    a.relay.stop()
    a.json("broadcast", "news", env={"AGENTSTATE_RELAY_URL": fleet.server.url})
    fleet.eventually(b.live)
    assert "news" in agent.prompt()
    a.relay.start()
    fleet.settle()
    assert (b.live(), agent.prompt()) == (["news"], "")


def test_the_saved_login_goes_only_to_the_saved_server(box):
    with Fleet(box.root, 'authorization { token: "t0ken", timeout: 60 }') as fleet:
        saved = f"AGENTSTATE_RELAY_TOKEN=t0ken\nAGENTSTATE_RELAY_URL={fleet.server.url}\n"
        box.write(box.state_home / ".env", saved)
        assert box.state.publish("hello").handed_over
        other = {"AGENTSTATE_RELAY_URL": fleet.server.url.replace("127.0.0.1", "localhost")}
        assert "refused the login" in box.cli("broadcast", "x", env=other, check=False).stderr
