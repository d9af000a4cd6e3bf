"""No size of tree, list or pattern hides something protected. What is not read to the end asks."""

import os

import pytest

from agentstate.paths import disk
from tests.changes.scene import Repository


def test_what_lies_past_twelve_thousand_files_is_still_protected(box):
    repo = Repository(box)
    first = box.write("assets/first", "")
    for number in range(12_000):
        os.link(first, f"{first}-{number}")
    box.write(".git/info/exclude", "first*\n.block\nvault/\n")
    ann, bob = repo.agent("ann"), repo.agent("bob")
    assert bob.ask("rm -rf assets").verdict is None

    ann.edit("assets/z/draft.tmp")
    assert "@ann" in bob.ask("find . -name '*.tmp' -delete").reason
    ann.run("git add -A && git commit -m draft")
    ann.fake.run("claim", "**/*.tmp")
    assert "is claimed by" in bob.ask("rm -rf assets").reason
    box.write("assets/z/vault/deep/.block", "")
    assert "holds the marker" in bob.ask("rm -rf assets").reason


@pytest.mark.parametrize("tree", ["node_modules", ".venv", "venv", ".cache"])
def test_a_marker_inside_a_generated_tree_counts(guards, tree):
    guards.files({f"{tree}/a/b/.block": "", f"{tree}/a/b/model.bin": ""})
    assert guards.misjudged("deny", f"rm -rf {tree}\nfind . -name '*.bin' -delete") == {}


def test_a_pattern_reaches_into_a_generated_tree_that_it_names(guards):
    guards.files({".block": {"blocked": [".cache/**/*.bin", "**/*.js"]}, ".cache/a/b/c.bin": ""})
    guards.files({"node_modules/d3/example/.block": "license: mit", "node_modules/d3/a.js": ""})
    assert guards.bash("rm -rf .cache").verdict == "deny"
    assert guards.bash("rm -rf node_modules").verdict == "allow"


@pytest.mark.parametrize(
    "command", ["rm -rf big", "find big -name '*.tmp' -delete", "rm big/*/*/x", "cp -r big copy"]
)
def test_a_walk_that_is_cut_short_asks(guards, monkeypatch, command):
    guards.files({f"big/{a}/{b}/f": "" for a in range(9) for b in range(9)})
    os.symlink(".", "big/loop")
    assert guards.bash(command).verdict == "allow"
    monkeypatch.setattr(disk, "MAX_ENTRIES", 50)
    monkeypatch.setattr(disk, "MAX_SCANNED", 99)
    assert guards.bash(command).rules == {"GUARD-LIMIT"}
    assert guards.files({"big/0/.block": ""}).bash("rm -rf big").verdict == "deny"


def test_find_reads_nothing_that_it_prunes(guards):
    guards.files({f"big/{number}/f": "" for number in range(30)})
    for command in (
        "find . -name big -prune -o -name f -delete",
        "find . -maxdepth 1 -name f -delete",
    ):
        assert guards.bash(command).case.disk.entries_read < 10


def test_long_lists_are_followed_to_their_end(guards):
    guards.files({".block": {"blocked": ["f999"]}, "f999": ""})
    names = [f"f{number}" for number in range(1000)]
    guards.files({"big.diff": " same\n" * 200_000 + "--- a/f999\n+++ b/f999\n"})
    for command in (
        "rm f{1..1000}",
        "for n in {1..1000}; do rm f$n; done",
        f"rm {{{','.join(names)}}}",
        f'python -c "import os\nfor name in {names}: os.remove(name)"',
        "git apply big.diff",
    ):
        assert guards.bash(command).verdict == "deny", command[:30]
    assert guards.bash("for n in {1..9999999}; do echo $n; done").verdict == "allow"
    assert guards.misjudged("ask", f"rm g{{1..9999999}}\nrm {'*' * 5000}") == {}


def test_a_file_too_large_to_search_may_hold_the_text(vault, monkeypatch):
    command = "grep -rl old . | xargs sed -i s/old/new/"
    assert vault.files({"vault/large": "x" * 100}).bash(command).verdict == "allow"
    monkeypatch.setattr(disk, "MAX_SEARCHED_BYTES", 160)
    assert vault.bash(command).verdict == "ask"
