"""Protection does not lapse through a typo, or through a spelling that is only plausible."""

import shutil

import pytest

from agentstate.base import choices
from agentstate.base.errors import InputError

RULES = """
[[tiers]]
pattern = "make deploy"
tier = "deny"

[protected]
branches = ["stable"]

[[locks]]
name = "db"
commands = ["make migrate"]
"""
STOPPED = ("make deploy", "git push -f origin stable", "make migrate &")
TYPOS = {
    "an open quote": ('"make deploy"', '"make deploy'),
    "a merge conflict": ("[protected]", "<<<<<<< HEAD\n[protected]\n======="),
    "a table's name": ("[[tiers]]", "[[teirs]]"),
    "a key": ("branches", "branchs"),
    "a value": ('"deny"', '"T33"'),
    "a lock's key": ("commands", "command"),
    "a code page": ("deploy", "d\xe9ploy"),
    "a size": ("[protected]", "#" * (1 << 20)),
}


@pytest.fixture(params=["user", "project"])
def rule_file(request, box, state):
    return box.state_home / "config.toml" if request.param == "user" else ".agentstate.toml"


def verdicts(state, *commands):
    return [state.check(command).verdict for command in commands]


@pytest.mark.parametrize("typo", TYPOS)
def test_the_last_good_version_stays_in_force_until_the_file_is_mended(box, state, rule_file, typo):
    box.write(rule_file, RULES)
    assert verdicts(state, *STOPPED) == ["deny"] * 3
    box.write(rule_file, RULES.replace(*TYPOS[typo]).encode("cp1252"))
    shutil.rmtree(box.state_home / "cache", ignore_errors=True)
    assert verdicts(state, *STOPPED, "ls") == ["deny", "deny", "deny", "allow"]
    assert "last good version" in " ".join(state.check("ls").warnings)
    box.write(rule_file, "# No rules.")
    assert verdicts(state, *STOPPED) == ["allow"] * 3
    assert state.check("ls").warnings == ()


def test_a_file_that_was_never_good_loses_only_its_broken_table(box, state, rule_file):
    box.write(rule_file, RULES.replace('"stable"', '"stable'))
    assert verdicts(state, *STOPPED) == ["deny", "allow", "deny"]
    assert "line 7" in state.check("ls").warnings[0]


def test_a_tool_list_survives_a_typo_without_stopping_other_tools(box, state, rule_file):
    for text in ('[tools]\ndeny = ["WebFetch"]', '[tools]\ndeny = ["WebFetch"'):
        box.write(rule_file, text)
        assert [state.check(tool=name).verdict for name in ("WebFetch", "Glob")] == [
            "deny",
            "allow",
        ]


def test_no_version_of_a_projects_file_loosens_a_rule(guards):
    loosening = "[rules]\noff = ['git']\n[protected]\nbranches = ['__disable__']\n"
    for text in (loosening, loosening + "[[oops"):
        guards.files({".agentstate.toml": text})
        assert guards.bash("git push origin main").verdict == "ask"


@pytest.mark.parametrize(
    "value",
    [
        "main,develop",
        "main develop",
        "main; develop",
        "main|develop",
        '["main", "develop"]',
        "{main,develop}",
        "refs/heads/main origin/develop",
    ],
)
def test_the_variable_protects_its_branches_without_the_packs(guards, value):
    guards.env |= {"AGENTSTATE_GUARD_DEFAULTS": "false", "AGENTSTATE_PROTECTED_BRANCHES": value}
    assert guards.misjudged("ask", "git push origin main\ngit push origin HEAD:develop") == {}
    judged = guards.bash("git push origin master")
    assert (judged.verdict, judged.case.warnings) == ("allow", [])


@pytest.mark.parametrize(
    "value", ["^release/.*$", "main:develop", "!topic", "(" + "a|" * 300 + ")"]
)
def test_a_variable_that_cannot_be_read_is_named_and_keeps_the_defaults(guards, value):
    guards.env["AGENTSTATE_PROTECTED_BRANCHES"] = value
    judged = guards.bash("git push origin main")
    assert judged.verdict == "ask"
    assert judged.case.warnings[0].startswith("AGENTSTATE_PROTECTED_BRANCHES: ")


@pytest.mark.parametrize(
    "name",
    [
        "origin/release/2",
        "refs/remotes/origin/release/*",
        "refs/heads/release/2",
        "release/",
        "release/{1,2}",
        "stable release/2",
    ],
)
def test_a_protected_branch_may_be_named_as_git_shows_it(guards, name):
    guards.files({".agentstate.toml": f"[protected]\nbranches = ['{name}']"})
    assert guards.bash("git push origin release/2").verdict == "ask"
    assert guards.bash("git push -f origin release/2").verdict == "deny"
    assert guards.misjudged("allow", "git push origin 2\ngit push -f fork release/2") == {}


def test_a_protected_remote_with_no_branches_means_the_usual_ones(guards):
    guards.env["AGENTSTATE_GUARD_DEFAULTS"] = "false"
    guards.files({".agentstate.toml": "[protected]\nremotes = ['prod-*']"})
    assert guards.bash("git push prod-eu main").verdict == "ask"


@pytest.mark.parametrize("glob", ["*.{sql,py}", "*.{sql, py}", "*.(sql|py)", "*.sql, *.py"])
@pytest.mark.parametrize("where", ["marker", "rule", "hold"])
def test_a_path_pattern_may_list_choices(box, state, where, glob):
    if where == "marker":
        box.write(".block", {"blocked": [glob]})
    elif where == "rule":
        box.write(".agentstate.toml", f"[[tiers]]\naction='write'\npaths='{glob}'\ntier='deny'")
    else:
        state.publish("Hands off", hold=[f"path:{glob}"])
    assert verdicts(state, "touch a.sql", "touch a.py", "touch a.md") == ["deny", "deny", "allow"]


@pytest.mark.parametrize("glob", ["*.[ch]", "!a.c", r"^.*\.c$"])
def test_a_glob_of_another_dialect_is_named(box, state, glob):
    box.write(".block", {"blocked": [glob]})
    assert "is not a glob" in state.check("touch a.c").warnings[0]
    with pytest.raises(InputError, match="is not a glob"):
        state.publish("Hands off", hold=[f"path:{glob}"])


@pytest.mark.parametrize("name", ["app/[id]/page.tsx", "[...all].ts", "{{name}}/a, b.txt"])
def test_a_name_with_brackets_is_itself(name):
    assert choices.of_path(name) == [name]


@pytest.mark.parametrize("pattern", ["make (ship|tag)", "make {ship,tag}", "Bash(make ship:*)"])
def test_a_hold_takes_the_patterns_that_a_rule_takes(state, pattern):
    state.publish("Freeze", hold=[pattern])
    assert verdicts(state, "make ship", "make test") == ["deny", "allow"]


def test_a_markers_agents_match_in_any_letter_case(guards):
    guards.files({".block": {"agents": ["explore"]}})
    assert guards.write("a", agent_type="Explore").verdict == "deny"
