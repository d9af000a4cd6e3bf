"""A repository that keeps its refs in a reftable is read like any other."""

import pytest

from agentstate.git import checkout, layout, stash


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_the_branch_is_read_as_git_reads_it(box, reftable, hashes):
    reftable.sh(f"git init -q --object-format={hashes} ../other")
    top = box.home / "other"
    for step in (
        "true",
        "git commit -q --allow-empty -m one",
        f"git switch -qc é/{'x' * 200}",
        "seq 500 | sed 's|.*|create refs/heads/b& HEAD|' | git update-ref --stdin",
        "git reset -q --hard; git switch -q b7",
        "git pack-refs --all",
        "git switch -q --detach",
        "git switch -q main; git tag -am tag v1",
    ):
        branch = reftable.sh(f"{step}; git branch --show-current", top).strip()
        assert checkout.current_branch(str(top)) == (branch or None), step


def test_a_freeze_on_a_branch_binds_in_each_worktree(box, reftable):
    reftable.sh("git worktree add -q ../fix -b fix/login")
    here, there = reftable.agent("here"), reftable.agent("there", box.home / "fix")
    box.cli("broadcast", "Freeze", "--to", "branch:fix/*", "--hold", "make deploy")
    assert [each.ask("make deploy").verdict for each in (here, there)] == [None, "deny"]


def test_a_cherry_pick_that_stopped_is_seen_until_it_ends(reftable):
    reftable.sh("git switch -qc other; echo 1 > a.py; git commit -qam one; git switch -q main")
    reftable.sh("echo 2 > a.py; git commit -qam two; git cherry-pick other", check=False)
    assert layout.is_in_progress(str(reftable.top), "cherry-pick")
    reftable.sh("git cherry-pick --abort")
    assert not layout.is_in_progress(str(reftable.top), "cherry-pick")


def test_a_stash_is_its_makers(reftable):
    ann, bob = reftable.agent("ann"), reftable.agent("bob")
    assert stash.stack(str(reftable.top)) == []
    ann.edit("a.py")
    ann.run("git stash -m 'half done'")
    assert 'half done"), which @ann made' in bob.ask("git stash pop").reason


@pytest.mark.parametrize("damage", [b"", b"REFT\1" + b"\0" * 19 + b"r\xff\xff\xff\x80\x80"])
def test_a_damaged_table_names_no_branch(box, damage):
    box.write(".git/reftable/tables.list", "one.ref\n")
    box.write(".git/reftable/one.ref", damage)
    assert checkout.current_branch(str(box.project)) is None
