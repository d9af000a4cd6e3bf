"""Claims: who gets one, whom it stops, and when it ends."""

import itertools
import os
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from freezegun import freeze_time
from hypothesis import given, settings
from hypothesis import strategies as st

from agentstate import InputError
from agentstate.agents import registry
from agentstate.claims import claims
from agentstate.claims.claiming import MAX_CLAIMS, Claimant, Pattern, overlap, parse
from agentstate.settings import Settings
from agentstate.store.connection import Store


@pytest.fixture
def ann(box):
    return box.session(inline=True)


@pytest.fixture
def ben(box):
    return box.session(inline=True)


def claim(agent, *patterns, ttl="20m", reason=None):
    with Store(Settings.of_process().home) as store:
        holder = agent and registry.get(store, agent.key)
        return Claimant(store, holder, os.getcwd(), {}).claim(patterns, ttl, reason, time.time())


def edit(agent, path):
    return agent.tool("Edit", file_path=str(agent.box.project / path))


def test_another_agents_write_asks_and_names_the_holder_and_the_reason(box):
    ann, ben = box.session(), box.session()
    done = ann.run("claim", "src/auth/**", "--ttl", "20m", "--reason", "Moving to OAuth")
    assert done.stdout.startswith("Claimed src/auth/** until ")
    answer = edit(ben, "src/auth/login.py")
    assert answer.verdict == "ask"
    assert "src/auth/** is claimed by @project for another " in answer.reason
    assert '("Moving to OAuth")' in answer.reason
    assert f"--to agent:{ann.key}" in answer.reason
    assert edit(ben, "src/authors.py").verdict is None
    assert edit(ann, "src/auth/login.py").verdict is None
    assert ben.tool("Read", file_path=str(box.project / "src/auth/login.py")).verdict is None
    assert box.errors() == []


@pytest.mark.parametrize(
    ("pattern", "command", "verdict"),
    [
        ("src/auth", "echo x > src/auth/new.py", "ask"),
        ("src/auth", "cd src && sed -i s/a/b/ auth/login.py", "ask"),
        ("src/auth", "rm -r src", "ask"),
        ("src/auth", "mv src/auth old", "ask"),
        ("src/auth", "touch link/new.py", "ask"),
        ("link/*.py", "touch src/auth/new.py", "ask"),
        ("src/auth/login.py", "rm -r src", "ask"),
        ("**/*.py", "rm -r src/auth", "ask"),
        ("*/auth", "touch src/auth/new.py", "ask"),
        ("planned", "touch planned/new.py", "ask"),
        ("Makefile", "touch Makefile", "ask"),
        ("**/*.md", "rm -r src/auth", None),
        ("planned/**", "rm -r src", None),
        ("src/*.py", "touch src/auth/new.py", None),
        ("src/auth", "cat src/auth/login.py > copy.py", None),
        ("src/auth", "mkdir -p src", None),
    ],
)
def test_shell_writes_are_judged_by_what_they_change(box, ann, ben, pattern, command, verdict):
    box.write("src/auth/login.py", "")
    (box.project / "link").symlink_to("src/auth")
    claim(ann, pattern)
    assert ben.tool("Bash", command=command).verdict == verdict


def test_the_same_path_in_another_checkout_is_free(box, ann):
    (elsewhere := box.home / "worktree").mkdir()
    claim(ann, "src/**")
    other = box.session(inline=True, cwd=elsewhere)
    assert other.tool("Write", file_path=str(elsewhere / "src/a.py")).verdict is None
    assert edit(other, "src/a.py").verdict == "ask"


def test_a_holders_subagents_share_its_claim_and_its_teammates_do_not(box, ann, ben):
    claim(ann, "src/**")
    box.team("crew", ann.session_id, {"mate": {}})
    assert edit(ann.subagent(), "src/a.py").verdict is None
    assert edit(ben.subagent(), "src/a.py").verdict == "ask"
    assert edit(ann.teammate("mate"), "src/a.py").verdict == "ask"


def test_a_subagents_claim_binds_its_sibling_and_its_parent(ann):
    one, two = ann.subagent(), ann.subagent()
    claim(ann, "src/**")
    claim(one, "src/auth/**")
    assert [edit(each, "src/auth/a.py").verdict for each in (one, two, ann)] == [None, "ask", "ask"]
    with pytest.raises(InputError, match=f"claimed by Explore {one.key[:8]} of @project"):
        claim(two, "src/auth/a.py")
    claim(ann, "src/**", ttl="1h")


def test_a_nested_subagent_shares_the_claims_of_all_above_it(box, ann):
    child, other = ann.subagent(), ann.subagent()
    grandchild = ann.subagent(start=False)
    box.write(grandchild.transcript.with_suffix(".meta.json"), {"parentAgentId": child.key})
    for holder, pattern in ((ann, "a"), (child, "b"), (other, "c")):
        claim(holder, pattern)
    assert [edit(grandchild, f"{name}/x").verdict for name in "abc"] == [None, None, "ask"]


def test_a_claim_ends_with_its_ttl(ann, ben):
    (held,) = claim(ann, "src/**")
    with freeze_time("2100-01-01") as clock:
        clock.tick(held.expires_at - time.time() - 1)
        assert edit(ben, "src/a.py").verdict == "ask"
        clock.tick(2)
        assert edit(ben, "src/a.py").verdict is None
        claim(ben, "src/**")


def test_a_claim_outlasts_a_turn_but_not_its_holder_even_if_that_is_resumed(box, ann, ben):
    helper = ann.subagent()
    claim(ann, "src/**")
    claim(helper, "docs/**")
    helper.stop()
    ann.stop()
    helper.start()
    assert [edit(ben, path).verdict for path in ("src/a.py", "docs/a.md")] == ["ask", None]
    ann.end()
    ann.start("resume")
    assert edit(ben, "src/a.py").verdict is None
    assert box.sql("SELECT * FROM claims") == []


def test_a_claim_ends_when_its_holder_is_killed(box, ben):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as client:
        claim(box.session(inline=True, env={"CLAUDE_PID": str(client.pid)}), "src/**")
        assert edit(ben, "src/a.py").verdict == "ask"
        client.kill()
    assert edit(ben, "src/a.py").verdict is None


def test_only_the_holder_and_the_operator_can_release(box, ann, ben):
    _, docs = claim(ann, "src/**", "docs/")
    assert "only its own" in ben.run("claim", "--release", "src/**", check=False).stderr
    assert box.state.release() == []
    assert ann.run("claim", "--release", "src").stdout == "Released src/**.\n"
    assert [edit(ben, path).verdict for path in ("src/a.py", "docs/a.md")] == [None, "ask"]
    box.cli("claim", "--release", docs.id)
    assert edit(ben, "docs/a.md").verdict is None


def test_the_operators_claim_binds_every_agent_and_is_listed(box, ann):
    (made,) = box.json("claim", "notes.md", "-r", "[agentstate x] mine")
    assert "claimed by the operator" in edit(ann, "notes.md").reason
    assert box.json("claim", "--list") == [made]
    assert "[agentstate" not in box.cli("claim").stdout + edit(ann, "notes.md").reason
    assert box.sql("SELECT pattern, holder, expires_at FROM claims") == [
        (str(box.project / "notes.md"), "the operator", made["expires_at"])
    ]


def test_claiming_again_renews_and_keeps_the_reason(ann):
    (first,) = claim(ann, "src", reason="why")
    (second,) = claim(ann, "./src/**", ttl="2h")
    assert (second.id, second.reason) == (first.id, "why")
    assert second.expires_at > first.expires_at + 3600


def test_a_refusal_claims_none_of_the_patterns(box, ann, ben):
    claim(ann, "src/auth/**")
    with pytest.raises(InputError, match="nothing was claimed"):
        claim(ben, "docs/**", "**/*.py")
    assert box.sql("SELECT count(*) FROM claims") == [(1,)]


def test_of_agents_racing_for_overlapping_paths_exactly_one_wins(box):
    agents = [box.session(inline=True) for _ in range(4)]
    start = threading.Barrier(len(agents))

    def attempt(agent, pattern):
        start.wait(60)
        try:
            return bool(claim(agent, pattern))
        except InputError:
            return False

    with ThreadPoolExecutor(len(agents)) as pool:
        for turn in range(15):
            patterns = [f"{turn}/{glob}" for glob in ("**", "a/*.py", "*/b.py", "a/b.*")]
            assert sum(pool.map(attempt, agents, patterns)) == 1


def test_identical_commands_in_one_session_are_told_apart_or_refused(box, ann):
    one, two = ann.subagent(), ann.subagent()
    two.tool("Bash", command="agentstate claim src --reason second")
    assert "cannot tell which" in one.run("claim", "src", check=False).stderr
    one.run("claim", "src", "--reason", "first")
    assert box.sql("SELECT agent_id FROM claims") == [(one.key,)]


def test_the_guard_needs_no_write_lock_and_can_be_turned_off(box, ann, ben):
    claim(ann, "src/**")
    with closing(sqlite3.connect(box.database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "CLAIMED" in edit(ben, "src/a.py").reason
    ben.env["AGENTSTATE_GUARD_CLAIMS"] = "false"
    assert edit(ben, "src/a.py").verdict is None


def test_pruning_takes_only_what_ended_before_the_time(box, ann):
    claim(ann, "old", ttl="1s")
    (kept,) = claim(ann, "new")
    with box.store() as store:
        claims.prune(store, time.time() + 2)
    assert box.sql("SELECT id FROM leases") == [(kept.id,)]


@pytest.mark.parametrize(
    ("patterns", "options", "cause"),
    [
        ([""], {}, "bad pattern"),
        (["a\nb"], {}, "printable"),
        (["src/{a,b}/**"], {}, "braces"),
        (["*/../x"], {}, "cannot follow a wildcard"),
        (["*" + "a" * 200], {}, "at most 200"),
        (["a"], {"ttl": "never"}, "up to 1d"),
        (["a"], {"ttl": "2d"}, "up to 1d"),
        (["a"], {"reason": "x" * 201}, "bad reason"),
        ([str(number) for number in range(MAX_CLAIMS + 1)], {}, "1 to 100"),
    ],
)
def test_bad_input_is_refused_with_its_cause(ann, patterns, options, cause):
    with pytest.raises(InputError, match=cause):
        claim(ann, *patterns, **options)


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("src", "src/a.py", True),
        ("src/a*", "src/*b", True),
        ("**/test_*.py", "src/**", True),
        ("*/auth", "src/auth/deep/a.py", True),
        ("caf\u00e9*", "cafe\u0301?", True),
        ("src", "src2", False),
        ("src/**/*.py", "src/**/*.css", False),
        ("src/a.py", "**/*.md", False),
        ("src/*", "src/auth/a.py", False),
        ("app/[id]/*", "app/i/*", False),
    ],
)
def test_patterns_overlap_only_if_a_file_could_fall_under_both(box, one, other, expected):
    first, second = parse(one, str(box.project), {}), parse(other, str(box.project), {})
    assert overlap(first, second) is overlap(second, first) is expected


def test_a_tilde_is_the_home_of_the_given_environment():
    assert parse("~/notes/*.md", "/top", {"HOME": "/nobody"}) == ("/nobody/notes", "*.md")


PATHS = [
    "/".join(names)
    for depth in (1, 2, 3)
    for names in itertools.product(("a", "b", "aa", "ab", "ba", "bb"), repeat=depth)
]
NAMES = st.sampled_from(("a", "b", "ab", "*", "**", "a*", "*b", "?", "?a", "a**", "*a*"))
PATTERNS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)


def files_under(pattern: Pattern):
    """By the matcher that judges writes."""
    matcher = claims.matcher(*pattern)
    return {path for path in PATHS if matcher.matches(f"/top/{path}")}


@given(PATTERNS, PATTERNS)
@settings(max_examples=300)
def test_two_patterns_that_share_a_file_always_overlap(one, other):
    first, second = parse(one, "/top", {}), parse(other, "/top", {})
    assert overlap(first, second) or not files_under(first) & files_under(second)


@given(PATTERNS)
@settings(max_examples=40)
def test_a_pattern_overlaps_exactly_the_files_that_it_matches(spelled):
    pattern = parse(spelled, "/top", {})
    overlapped = {path for path in PATHS if overlap(pattern, Pattern(f"/top/{path}", ""))}
    assert overlapped == files_under(pattern)
