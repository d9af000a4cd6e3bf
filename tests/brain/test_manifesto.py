import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentstate.install import manifesto
from agentstate.install.manifesto import BEGIN, END
from agentstate.settings import Settings


@pytest.fixture
def doctrine(box, monkeypatch):
    path = box.write("doctrine.md", "Never push on Friday. 凍結\n")
    monkeypatch.setenv("CI_MANIFESTO_PATH", str(path))
    return path


@pytest.fixture
def memory(box):
    return box.config / "CLAUDE.md"


def install(dry_run=False):
    return manifesto.install(Settings.of_process(), dry_run=dry_run)


def uninstall(dry_run=False):
    return manifesto.uninstall(Settings.of_process(), dry_run=dry_run)


def test_the_commands_add_the_block_and_take_away_the_file_they_made(box, doctrine, memory):
    done = box.cli("install", env={"CI_MANIFESTO_PATH": str(doctrine)})
    assert f"Wrote the manifesto to {memory}" in done.stdout
    assert memory.read_text() == f"{BEGIN}\nNever push on Friday. 凍結\n{END}\n"
    box.cli("uninstall")
    assert not memory.exists()


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(["# Mine", "é", "\n", "\r\n", " "])).map("".join),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_the_rest_of_the_file_is_kept_byte_for_byte(doctrine, memory, text, encoding):
    memory.write_bytes(original := text.encode(encoding))
    install()
    once = memory.read_bytes()
    assert once.startswith(original) and "Friday" in once.decode(encoding, "replace")
    assert "already" in install()[0] and memory.read_bytes() == once
    uninstall()
    assert memory.read_bytes() == original


def test_a_new_edition_replaces_the_block_where_it_stands(doctrine, memory):
    memory.write_text("Above")
    install()
    memory.write_text(memory.read_text() + "Below\n")
    doctrine.write_text(f"Second\n{END}\n\\1 edition")
    install()
    assert memory.read_text() == f"Above\n{BEGIN}\nSecond\n {END}\n\\1 edition\n{END}\nBelow\n"
    uninstall()
    assert memory.read_text() == "Above\nBelow\n"


def test_a_dry_run_writes_nothing(doctrine, memory):
    assert "Would write" in install(dry_run=True)[0] and not memory.exists()
    install()
    assert "Would remove" in uninstall(dry_run=True)[0] and memory.exists()


def test_a_linked_file_stays_a_link(box, doctrine, memory):
    memory.symlink_to(target := box.write("dotfiles/CLAUDE.md", "Mine\n"))
    install()
    assert memory.is_symlink() and "Friday" in target.read_text()


def test_neither_the_file_itself_nor_nothing_is_a_manifesto(box, memory, monkeypatch):
    memory.write_text("Mine\n")
    for source, cause in ((memory, "itself"), (box.config, "itself"), (box.project, "no text")):
        monkeypatch.setenv("CI_MANIFESTO_PATH", str(source))
        assert cause in install()[0] and memory.read_text() == "Mine\n"


def test_a_lone_marker_is_reported_and_nothing_is_lost(doctrine, memory):
    memory.write_text(text := f"{BEGIN}\nMy own notes\n")
    assert "one BEGIN and one END" in install()[0] and "not removed" in uninstall()[0]
    assert memory.read_text() == text


def test_a_missing_manifesto_leaves_the_block_and_switching_it_off_removes_it(
    doctrine, memory, monkeypatch
):
    install()
    doctrine.unlink()
    assert "check AGENTSTATE_MANIFESTO_PATH" in install()[0] and "Friday" in memory.read_text()
    monkeypatch.setenv("CI_MANIFESTO_ENABLED", "false")
    install()
    assert not memory.exists()


def test_a_directory_is_its_files_in_order_less_the_readme(box, memory, monkeypatch):
    for name in ("b", "a", "README"):
        box.write(f"rules/{name}.md", name)
    monkeypatch.setenv("CI_MANIFESTO_PATH", "rules")
    install()
    assert memory.read_text() == f"{BEGIN}\na\n\nb\n{END}\n"


def test_injection_is_opt_in_and_only_for_a_conversation_that_lacks_it(box, doctrine):
    env = {"CI_MANIFESTO_PATH": str(doctrine)}
    assert box.session(inline=True, env=env).read == []
    agent = box.session(env={**env, "CI_MANIFESTO_RUNTIME_INJECT": "true"})
    scout = agent.subagent()
    assert agent.read == scout.read == ["Never push on Friday. 凍結"]
    assert agent.start("resume") == scout.start() == ""
    assert "Friday" in agent.start("compact")


@pytest.mark.parametrize(("cap", "limit"), [(0, 8192), (600, 700), (50_000, 8192)])
def test_a_long_manifesto_shares_the_budget_and_ends_with_its_path(box, doctrine, cap, limit):
    doctrine.write_text("凍結 " * 20_000)
    box.state.publish("Mail")
    env = {"CI_MANIFESTO_PATH": str(doctrine), "CI_MANIFESTO_RUNTIME_INJECT": "1"}
    (told,) = box.session(inline=True, env={**env, "CI_MANIFESTO_MAX_BYTES": str(cap)}).read
    assert limit - 300 < len(told.encode()) <= min(limit + 100, 8192)
    assert "Mail" in told and told.endswith(str(doctrine)) and told.count("Cut here") == 1
