import json
import os

import pytest

from agentstate.guards.faults import problems
from agentstate.settings import Settings

LOCKS = {"blocked": ["*.lock"]}
TYPED = '{\n  // Généré\n  "blocked": [\n    "*.lock", /* and */ "a//b#c",\n  ],\n}\n'


@pytest.mark.parametrize(
    "content",
    [
        TYPED.encode(),
        TYPED.encode("utf-8-sig"),
        TYPED.encode("utf-16"),
        TYPED.encode("utf-16-be"),
        TYPED.replace("\n", "\r\n").encode(),
        TYPED.replace("\n", "\r").encode(),
        TYPED.replace("//", "#", 1).replace("blocked", "Blocked").encode(),
        b'{"blocked": "*.lock"}',
    ],
)
def test_a_marker_reads_the_same_however_it_was_saved(guards, content):
    guards.files({".block": content})
    assert (guards.write("a.lock").rules, guards.write("a.py").rules) == ({"BLOCK"}, set())


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ('{\n"blocked": ["a" "b"]}', "line 2 column 17"),
        ('{"guide": "é"}'.encode("latin-1"), "save it as UTF-8"),
        ('{"blocked": [], "Blocked": ["a"]}', "given twice"),
        ('{"blocked": [] /* }', "never closed"),
        ({"blocked": ["a", 7]}, "entry 2 of `blocked`"),
        ({"allowed": [], "blocked": [], "agents": []}, "cannot specify both allowed and blocked"),
        ("[" * 100_000, "32 levels"),
        (" " * 300_000, "262,144 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_marker_that_cannot_be_understood_denies_and_names_the_fault(guards, content, fault):
    judged = guards.files({"d/.block": content, "d/e/.block": {"allowed": ["*"]}}).write("d/e/a")
    assert judged.verdict == "deny"
    assert "d/.block" in judged.reason
    assert fault in judged.reason


def test_a_pipe_named_like_a_marker_is_not_waited_on_and_a_directory_is_no_marker(guards):
    os.mkfifo(".block")
    assert "not a regular file" in guards.write("a").reason
    os.unlink(".block")
    os.mkdir(".block")
    assert guards.write("a").verdict == "allow"


def test_modes_cannot_be_mixed_in_a_directory_or_below_an_allowed_list(guards):
    guards.files({"a/.block": {"allowed": ["**"]}, "a/b/.block": LOCKS})
    guards.files({"c/.block": {"allowed": ["**"]}, "c/.block.local": LOCKS})
    for path in ("a/b/x", "c/x"):
        assert "cannot mix allowed and blocked" in guards.write(path).reason


def test_a_reason_names_the_marker_and_the_pattern(guards):
    reason = guards.files({".block": LOCKS}).write("uv.lock").reason
    assert "BLOCKED: uv.lock is protected by .block: it matches `*.lock`" in reason
    assert "Cannot modify .block" in guards.write(".block").reason


def test_the_guide_comes_from_the_entry_then_the_local_file_then_the_nearest(guards):
    entries = [{"pattern": "*.a", "guide": "From the entry"}, "*.b"]
    guards.files({".block": {"blocked": entries, "guide": "From the top"}, "d/.block": LOCKS})
    assert "From the entry" in guards.write("x.a").reason
    assert "From the top" in guards.write("d/x.lock").reason
    assert "BLOCKED" not in guards.write("x.b").reason
    guards.files({".block.local": {"blocked": [], "guide": "From the local file"}})
    assert "From the local file" in guards.write("x.b").reason


def test_a_blocked_list_overrides_block_all_and_still_inherits_from_farther_up(guards):
    guards.files({".block": {"blocked": ["*.log"]}, "a/.block": "", "a/b/.block": LOCKS})
    assert [guards.write(f"a/b/x.{end}").verdict for end in ("py", "log")] == ["allow", "deny"]


def test_two_files_in_one_directory_each_keep_their_scope(guards):
    guards.files({".block": LOCKS, ".block.local": {"blocked": ["*.md"], "agents": ["Plan"]}})
    assert guards.write("a.lock").verdict == "deny"
    assert guards.write("a.md").verdict == "allow"
    assert guards.write("a.md", agent_type="Plan").verdict == "deny"


@pytest.mark.parametrize(
    ("parent", "child", "verdict"),
    [
        (LOCKS, {"allowed": ["**"]}, "deny"),
        (LOCKS, {"blocked": ["*.md"]}, "allow"),
        (LOCKS, {}, "allow"),
        ({"allowed": ["d/*"]}, {"allowed": ["**"]}, "deny"),
        ({"agents": ["Explore"]}, {"blocked": []}, "deny"),
        ({"agents": ["Explore"]}, {"blocked": [], "agents": ["Plan"]}, "allow"),
    ],
)
def test_a_new_marker_may_tighten_but_not_loosen(guards, parent, child, verdict):
    guards.files({".block": parent, "d/a": ""})
    text = json.dumps(child)
    assert guards.write("d/.block", text).verdict == verdict
    assert guards.bash(f"echo '{text}' > d/.block.local").verdict == verdict
    assert guards.bash(f"tee d/.block <<'EOF'\n{text}\nEOF").verdict == verdict


def test_a_new_marker_of_unknown_content_is_refused_only_under_another(guards):
    assert guards.bash("cp rules d/.block").verdict == "allow"
    guards.files({".block": LOCKS})
    assert (
        guards.misjudged("deny", "cp rules d/.block\nmake >> d/.block\nln -s x .block.local") == {}
    )
    assert guards.bash("touch d/.block").verdict == "allow"


def test_a_new_marker_cannot_move_an_inherited_pattern_off_its_files(guards):
    guards.files({".block": {"blocked": ["gen/*.py"]}, "src/.block": LOCKS})
    assert guards.write("src/gen/a.py").verdict == "deny"
    assert guards.write("src/gen/.block", '{"blocked": []}').verdict == "deny"


def test_symlinks_protect_by_name_and_by_destination(vault):
    vault.files({"rules.json": {"blocked": ["config/**"]}, "shared/a": ""})
    for name, target in {".block": "rules.json", "config": "shared", "s": "vault/sub"}.items():
        os.symlink(target, name)
    for path in ("config/a", "rules.json", "s/../a.txt"):
        assert vault.write(path).verdict == "deny", path
    assert vault.misjudged("deny", "rm -r s/\necho x > s/new") == {}
    assert vault.misjudged("allow", "rm -r s\ntouch shared/a\nln -sfn src s") == {}


def test_odd_characters_in_a_path_do_not_get_it_past_the_guard(vault):
    assert vault.write("vault/a\0\ud800\n").verdict == "deny"


def test_problems_names_each_fault_in_the_checkout(guards):
    guards.files({".block": {"blocked": ["dist"], "agents": "Plan", "giude": ""}, "dist/a": ""})
    found = "\n".join(
        problems(Settings.of_process(), str(guards.files({"d/.block": "{"}).box.project))
    )
    for fault in ("write `dist/`", "`agents` is ignored", "'giude'", "d/.block denies every write"):
        assert found.count(fault) == 1


def test_a_marker_may_ask_in_place_of_denying(guards):
    guards.files({"docs/.block": {"verdict": "Ask", "guide": "Docs are reviewed."}, "docs/a": ""})
    asked = guards.write("docs/a")
    assert (asked.verdict, "Docs are reviewed." in asked.reason) == ("ask", True)
    assert guards.misjudged("ask", "echo > docs/a\nrm -r ../project") == {}
    assert guards.bash("rm docs/.block").verdict == "deny"
    assert guards.files({"docs/law/.block": ""}).bash("rm -r docs").verdict == "deny"
    assert guards.files({"docs/.block": {"verdict": "allow"}}).write("docs/a").verdict == "deny"


@pytest.mark.parametrize("rules", ["", {"blocked": ["**/*.lock"]}, {"allowed": ["**/.block"]}])
def test_an_agent_cannot_turn_a_denial_into_an_ask_with_a_new_marker(guards, rules):
    guards.files({".block": rules})
    assert guards.write("sub/.block", '{"verdict": "ask"}').verdict == "deny"


def test_a_list_that_denies_wins_over_a_nearer_one_that_asks(guards):
    guards.files({".block": {"blocked": ["**/*.lock"]}})
    guards.files({"a/.block": {"blocked": ["*"], "verdict": "ask"}})
    assert [guards.write(path).verdict for path in ("a/x.lock", "a/x")] == ["deny", "ask"]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("license: mit\n", "ask"),
        ("\ufeffLicense: gpl-3.0\r\n\r\nheight: 600\r\n", "ask"),
        ("license: mit\nBlocked: '*.lock'\n", "deny"),
        ("license: mit\ndo not touch\n", "deny"),
    ],
)
def test_another_tools_block_file_asks(guards, text, verdict):
    assert guards.files({".block": text}).write("src/a.py").verdict == verdict


def test_another_tools_block_file_loosens_nothing(vault):
    assert vault.files({"vault/sub/.block": "license: mit"}).write("vault/sub/b").verdict == "deny"


def test_removing_a_parent_gives_the_nested_markers_guide(guards):
    guards.files({"db/schema/.block": {"guide": "Add a migration instead."}})
    assert "Add a migration instead." in guards.bash("rm -r db").reason
