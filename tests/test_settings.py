import os
import time

import pytest

from agentstate.settings import INHERITED, Settings


def test_the_environment_beats_the_file_which_beats_the_default(box):
    assert Settings.of_process().prompt_budget == 8192
    box.write(box.state_home / ".env", "BROADCAST_MAX_BYTES_PROMPT=2000\n")
    assert Settings.of_process().prompt_budget == 2000
    os.environ["BROADCAST_MAX_BYTES_PROMPT"] = "3000"
    assert Settings.of_process().prompt_budget == 3000


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfBROADCAST_MAX_BYTES_PROMPT=2000",
        "BROADCAST_MAX_BYTES_PROMPT=2000\r\n".encode("utf-16"),
        "BROADCAST_MAX_BYTES_PROMPT=2000\r\n".encode("utf-16-le"),
        b"\n\n# caf\xc3\xa9\r\nexport BROADCAST_MAX_BYTES_PROMPT = '2000' # small\r\n",
        b'broadcast_max_bytes_prompt="2000"',
    ],
)
def test_the_file_is_read_as_people_save_it(box, content):
    box.write(box.state_home / ".env", content)
    assert (Settings.of_process().prompt_budget, Settings.of_process().problems()) == (2000, [])


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"BROADCAST_MAX_BYTES_PROMPT=lots", "'lots' is ignored: use a whole number"),
        (b"BROADCAST_MAX_BYTES_PROMPT=511", "512 bytes or more"),
        (b"CI_MANIFESTO_ENABLED=2", "AGENTSTATE_MANIFESTO_ENABLED='2' is ignored"),
        (b"CI_MANIFESTO_ENABLED=2", "may be set as CI_MANIFESTO_ENABLED"),
        (b"A=1\nBROADCAST_MAX_BYTES_PROMPT 2000", "line 2 is not NAME=value"),
        (b"AGENTSTATE_CHANELS=ops", "AGENTSTATE_CHANELS"),
        (b"A=1\nB=caf\xe9", "line 2 is not valid Unicode"),
        (b"#" * (2 << 20), "larger than the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_value_gives_the_default_and_is_named(box, content, named):
    box.write(box.state_home / ".env", content)
    assert Settings.of_process().prompt_budget == 8192
    (problem,) = Settings.of_process().problems()
    assert named in problem


def test_a_change_is_seen_even_if_the_size_and_mtime_are_the_same(box):
    path = box.write(box.state_home / ".env", "BROADCAST_MAX_BYTES_PROMPT=2000")
    time.sleep(0.05)
    before = path.stat()
    assert Settings.of_process().prompt_budget == 2000
    path.write_text("BROADCAST_MAX_BYTES_PROMPT=3000")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Settings.of_process().prompt_budget == 3000


def test_a_token_is_never_copied_to_the_cache(box):
    box.write(box.state_home / ".env", "BRAIN_HTTP_TOKEN=s3cret\nBRAIN_CHANNEL=mind")
    time.sleep(0.05)
    assert (Settings.of_process().brain_token, Settings.of_process().brain_channel) == (
        "s3cret",
        "mind",
    )
    (slot,) = (box.state_home / "cache").iterdir()
    assert b"mind" in slot.read_bytes()
    assert b"s3cret" not in slot.read_bytes()


def test_a_setting_inherited_from_another_tool_also_answers_to_our_own_name(box):
    box.write(
        box.state_home / ".env",
        "BRAIN_CHANNEL=old\nagentstate_brain_channel=new\nAGENTSTATE_BRAIN_HTTP_TOKEN=t",
    )
    assert (box.settings.brain_channel, box.settings.brain_token) == ("new", "t")
    box.env.update(SPELLBOOK_PROTECTED_BRANCHES="a", BRAIN_CHANNEL="outer")
    assert (box.settings.protected_branches, box.settings.brain_channel) == (("a",), "outer")
    box.env.update(AGENTSTATE_PROTECTED_BRANCHES="b")
    assert (box.settings.protected_branches, box.settings.problems()) == (("b",), [])
    assert INHERITED.keys() <= {each.name for each in Settings.known()}


def test_a_changed_network_does_not_rename_a_mac(box, monkeypatch):
    box.state_home.mkdir(exist_ok=True)
    monkeypatch.setattr("sys.platform", "darwin")
    for name in ("Studio.local", "dhcp-10-1-2-3.cafe.example"):
        monkeypatch.setattr(os, "uname", lambda name=name: os.uname_result(("", name, "", "", "")))
        assert Settings.of_process().host_name == "studio"
