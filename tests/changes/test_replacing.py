"""Replacing or deleting a whole file that holds another agent's work, by whatever tool."""

from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from tests.changes.scene import assert_denied, suggestion, verdicts

REPLACING = """
echo x > a.py
echo x >| a.py
make &> a.py
make 2> a.py
: > a.py
git show HEAD:a.py > a.py
git diff a.py; git show HEAD:a.py > a.py
git show HEAD:a.py > old && mv old a.py
cd src && cat ../b.py > ../a.py
cp b.py a.py
cp -r template/. .
cp template/a.py .
mv b.py a.py
git mv -f b.py a.py
install b.py a.py
ln -sf b.py a.py
rsync -a template/ .
echo x | tee a.py
make | tee log a.py
truncate -s 0 a.py
dd if=b.py of=a.py
curl -o a.py https://example.invalid/a.py
"""
KEEPING = """
echo x >> a.py
make 2>> a.py
make 2>&1 | tee -a a.py
sed -i s/a.py/b/ a.py
sed s/a.py/b/ a.py > new && mv new a.py
sort < a.py > new; cp new a.py
sort -o a.py a.py
sort a.py | sponge a.py
cp a.py a.bak && ./try; mv a.bak a.py
printf 'new\\nann was here\\n' > a.py
cp fuller.py a.py
cp -n b.py a.py
cp a.py b.py
mv a.py z.py
touch a.py
python3 -c "t = open('a.py').read(); open('a.py', 'w').write(t + 'x')"
echo x > b.py; echo x > new.py
"""


@pytest.fixture
def anns(repo, ann):
    repo.sh("mkdir template; echo x > template/a.py; printf 'ann was here\\nmore\\n' > fuller.py")
    ann.edit("a.py", "ann was here")


def write(worker, text, name="a.py", tool="Write"):
    return worker.begin(tool, file_path=str(worker.cwd / name), content=text)[1]


def test_every_way_to_replace_a_file_with_anothers_lines_is_denied(bob, anns):
    assert_denied(bob, REPLACING, "@ann")
    found = verdicts(bob, KEEPING)
    assert found == dict.fromkeys(found)


def test_a_write_is_denied_only_if_it_drops_their_lines(repo, bob, anns):
    answer = write(bob, "a.py\nbob was here\n".replace("was here", "rewrote it"))
    assert answer.verdict == "deny" and "@ann" in repo.sh(suggestion(answer))
    assert write(bob, "x\n", tool="mcp__files__write_file").verdict == "deny"
    assert write(bob, "x\n", tool="mcp__files__append_file").verdict is None
    assert write(bob, "first\n    ann was here\nlast\n").verdict is None


def test_only_a_stranger_or_a_sibling_that_worked_lately_is_protected(ann, bob, anns):
    first, second = bob.subagent(), bob.subagent()
    bob.edit("b.py"), first.edit("c.py")
    assert write(first, "x", "b.py").verdict is write(bob, "x", "c.py").verdict is None
    assert write(second, "x", "c.py").verdict == "deny"
    first.fake.stop()
    assert write(second, "x", "c.py").verdict is None
    ann.fake.stop()
    assert write(bob, "x").verdict == "deny"
    with freeze_time(datetime.now(UTC) + timedelta(minutes=31), tick=True):
        assert write(bob, "x").verdict is None


def patching(box, client, *lines):
    """The reason for which a client's hook stops a patch, if it does."""
    patch = "\n".join(("*** Begin Patch", *lines, "*** End Patch"))
    tool, given = {
        "codex": ("apply_patch", {"command": patch}),
        "codex-shell": ("Bash", {"command": f"apply_patch <<'EOF'\n{patch}\nEOF"}),
        "copilot": ("Edit", {"patch": patch}),
        "opencode": ("apply_patch", {"patchText": patch}),
    }[client]
    payload = {"hook_event_name": "PreToolUse", "session_id": client, "cwd": str(box.project)}
    payload |= {"tool_name": tool, "tool_input": given, "tool_use_id": "call"}
    return box.inline_hook(payload, client=client.partition("-")[0]).stdout.decode()


@pytest.mark.parametrize("client", ["codex", "codex-shell", "copilot", "opencode"])
def test_a_patch_that_deletes_or_replaces_a_file_is_judged_as_that(box, anns, client):
    assert "delete uncommitted work of @ann" in patching(box, client, "*** Delete File: a.py")
    assert "replace a.py" in patching(box, client, "*** Add File: a.py", "+x")
    assert "replace a.py" in patching(box, client, "*** Update File: b.py", "*** Move to: a.py")
    rewrite = ("*** Delete File: a.py", "*** Add File: a.py", "+ann was here", "+x")
    assert "deny" not in patching(box, client, *rewrite, "*** Delete File: b.py")


def test_an_mcp_tool_that_deletes_a_file_is_judged_as_that(bob, anns):
    assert bob.begin("mcp__files__delete_file", path="a.py")[1].verdict == "deny"
    assert bob.begin("mcp__files__delete_lines", path="a.py")[1].verdict is None


def test_a_delete_below_an_ignored_directory_takes_what_is_there(ann, bob):
    ann.edit("build/notes/plan.md")
    taking = """rm build/notes/plan.md
        rm -r build/notes
        rm -rf build/*
        cd build/notes && rm plan.md
        find build -name '*.md' -delete
        git clean -fdx build/notes
        echo x > build/notes/plan.md"""
    assert_denied(bob, taking, "@ann")
    assert bob.ask("rm -rf build/other build/notes/other.md").verdict is None


def test_what_tools_leave_behind_is_nobodys_work(ann, bob):
    ann.script("mkdir src/__pycache__; echo x > src/__pycache__/x.pyc; echo x > .coverage")
    found = verdicts(
        bob,
        """rm -rf src/__pycache__ .coverage
        find . -name __pycache__ -exec rm -rf {} +
        find . -name '*.pyc' -delete
        git clean -fd
        git switch -c fresh
        coverage report > .coverage""",
    )
    assert found == dict.fromkeys(found)
