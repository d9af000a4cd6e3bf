"""Tokens, passwords, credentials and TLS against a real server, and what is refused without one."""

import subprocess
import sys

import pytest

from agentstate.base.errors import InputError
from agentstate.relay import endpoint
from agentstate.relay.endpoint import Access
from tests.relay import keys
from tests.support.nats import Fleet, Server

SECRET = "s3cr3t-Xq"
NO_NETWORK = """
import os, sys
reaching_out = ("socket.connect", "socket.getaddrinfo")
sys.addaudithook(lambda event, _: event in reaching_out and os._exit(99))
"""


def cli_after(prelude, box, *arguments):
    code = f"{prelude}\nfrom agentstate.__main__ import main; main()"
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, env=box.env, capture_output=True, text=True, timeout=120)


def refusal(machine):
    """The one line with which a relay gives up."""
    done = subprocess.run(
        machine.relay.argv, env=machine.relay.env, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    return done.stderr


def assert_sends(fleet, machine):
    machine.state.publish("hello")
    fleet.eventually(lambda: machine.status().outbox == 0)


def assert_keeps_secret(machine):
    files = (path for path in machine.root.rglob("*") if path.is_file() and path.name != ".env")
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []


def test_a_token_comes_from_the_env_file_and_is_written_nowhere(box):
    with Fleet(box.root, f'authorization {{ token: "{SECRET}", timeout: 60 }}') as fleet:
        wrong = fleet.machine("a", env={"AGENTSTATE_RELAY_TOKEN": f"not{SECRET}"}, start=False)
        line = refusal(wrong)
        assert "refused the login" in line and SECRET not in line
        right = fleet.machine("b", start=False)
        right.write(right.state_home / ".env", f"AGENTSTATE_RELAY_TOKEN={SECRET}\n")
        right.relay.start()
        assert_sends(fleet, right)
    assert_keeps_secret(wrong)
    assert_keeps_secret(right)


def test_a_password_in_the_url_is_used_and_written_nowhere(box):
    login = f'user: me, password: "{SECRET}@/,"'
    with Fleet(box.root, f"authorization {{ {login}, timeout: 60 }}") as fleet:
        url = fleet.server.url.replace("//", f"//me:{SECRET}%40%2F%2C@")
        assert_sends(fleet, machine := fleet.machine("a", url=url))
        fleet.server.kill()
        fleet.eventually(lambda: machine.status().error)
    assert_keeps_secret(machine)


def test_a_creds_file_logs_in_even_with_windows_line_ends(box):
    config, creds = keys.operator_mode()
    with Fleet(box.root, f"{config}\nauthorization {{ timeout: 60 }}") as fleet:
        path = box.write("fleet.creds", creds.replace("\n", "\r\n"))
        assert_sends(fleet, fleet.machine("a", "--creds", path))


def test_an_nkey_seed_with_only_the_documented_permissions_is_enough(box):
    user = keys.key_pair()
    rights = 'publish: ["agentstate.v1.>", "$JS.API.>", "$JS.ACK.>"], subscribe: "_INBOX.>"'
    entry = f"nkey: {user.public_key.decode()}, permissions: {{ {rights} }}"
    with Fleet(box.root, f"authorization {{ users: [{{ {entry} }}], timeout: 60 }}") as fleet:
        machine = fleet.machine("a", "--creds", box.write("seed", user.seed + b"\n"))
        assert_sends(fleet, machine)
        fleet.eventually(lambda: machine.sql("SELECT 1 FROM relay WHERE read_to"))


def test_tls_checks_the_server_and_can_show_a_client_certificate(box):
    ca, cert, key = keys.certificates(box.root / "pki")
    files = f'cert_file: "{cert}", key_file: "{key}", ca_file: "{ca}"'
    with Fleet(box.root, f"tls {{ {files}, verify: true, timeout: 60 }}") as fleet:
        url = fleet.server.url.replace("nats:", "tls:")
        assert "certificate is not trusted" in refusal(fleet.machine("a", url=url, start=False))
        anonymous = fleet.machine("b", "--tls-ca", ca, url=url, start=False)
        anonymous.relay.start(wait=False)
        fleet.eventually(lambda: "--tls-cert" in anonymous.relay.log)
        options = ("--tls-ca", ca, "--tls-cert", cert, "--tls-key", key)
        assert_sends(fleet, fleet.machine("c", *options, url=url))


def test_a_server_without_tls_is_refused_when_tls_was_asked_for(fleet):
    url = fleet.server.url.replace("nats:", "tls:")
    assert "does not offer TLS" in refusal(fleet.machine("a", url=url, start=False))


def test_a_server_without_jetstream_is_named_as_such(fleet):
    fleet.server.kill()
    fleet.server = Server(fleet.root / "plain", jetstream=False).start()
    assert "start nats-server with -js" in refusal(fleet.machine("a", start=False))


def test_the_next_server_of_a_list_is_tried(fleet):
    down = Server(fleet.root / "down")
    assert_sends(fleet, fleet.machine("a", url=f"{down.url}, {fleet.server.url}"))


def test_a_remote_server_without_tls_is_refused_before_any_connection(box):
    done = cli_after(NO_NETWORK, box, "relay", "--url", f"nats://me:{SECRET}@nats.invalid")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "use tls://nats.invalid:4222" in done.stderr and SECRET not in done.stderr


@pytest.mark.parametrize(
    ("url", "access", "uses_tls"),
    [
        ("nats://localhost", Access(), False),
        ("nats://[::1]:4222", Access(), False),
        ("tls://nats.invalid", Access(), True),
        ("nats://nats.invalid", Access(allow_plaintext=True), False),
        ("tls://nats.invalid", Access(allow_plaintext=True), True),
    ],
)
def test_plaintext_is_for_loopback_or_those_who_ask(url, access, uses_tls):
    (parsed,) = endpoint.parse(url, access)
    assert ("tls" in parsed.options()) == uses_tls


@pytest.mark.parametrize(
    ("url", "access", "cause"),
    [
        ("", {}, "AGENTSTATE_RELAY_URL"),
        ("nats://localhost.invalid", {}, "without TLS"),
        ("nats://localhost,nats://nats.invalid", {}, "without TLS"),
        ("localhost:4222", {}, "bad server URL"),
        ("http://localhost", {}, "bad server URL"),
        (f"nats://me:{SECRET}", {}, "bad server URL"),
        (f"nats://{SECRET},x@localhost", {}, "bad server URL"),
        (f"nats://{SECRET}#@localhost", {}, "bad server URL"),
        ("nats://localhost", {"creds": "absent"}, "No such file"),
        ("nats://localhost", {"creds": "junk"}, "no NATS user seed"),
        ("nats://localhost", {"creds": "empty"}, "no NATS user seed"),
        ("tls://localhost", {"tls_ca": "junk"}, "must be PEM"),
        ("tls://localhost", {"tls_cert": "absent"}, "No such file"),
        ("tls://localhost", {"tls_key": "junk"}, "--tls-cert"),
    ],
)
def test_bad_options_are_explained_without_their_secrets(box, url, access, cause):
    box.write("junk", SECRET), box.write("empty", "")
    with pytest.raises(InputError, match=cause) as raised:
        endpoint.parse(url, Access(**access))
    assert SECRET.lower() not in str(raised.value).lower()


def test_a_host_name_that_peers_would_refuse_is_refused_here(box):
    env = {"AGENTSTATE_HOST": "my laptop"}
    done = cli_after(
        f"{NO_NETWORK}os.environ.update({env})", box, "relay", "--url", "nats://localhost"
    )
    assert done.returncode == 1 and "set AGENTSTATE_HOST" in done.stderr


def test_without_the_extra_help_works_and_relay_says_how_to_install_it(box):
    prelude = f"{NO_NETWORK}sys.modules['nats'] = sys.modules['nkeys'] = None"
    assert "relay" in cli_after(prelude, box, "--help").stdout
    done = cli_after(prelude, box, "relay", "--url", "nats://localhost")
    assert done.returncode == 1 and "'.[relay]'" in done.stderr


@pytest.mark.parametrize("arguments", [("broadcast", "Hi"), ("retract", "--key", "red")])
def test_without_the_extra_a_command_that_needs_the_server_says_how_to_install_it(box, arguments):
    prelude = f"{NO_NETWORK}sys.modules['nats'] = sys.modules['nkeys'] = None"
    box.ready_database()
    box.write(box.state_home / ".env", "AGENTSTATE_RELAY_URL=nats://localhost")
    done = cli_after(prelude, box, *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "'.[relay]'" in done.stderr
