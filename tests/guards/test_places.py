"""A call is judged by the checkout that it acts in, and by what git would really do there."""

import shutil
import subprocess

import pytest

NO_SHIPPING = '[[tiers]]\ntool = "Bash"\npattern = "make ship"\ntier = "T3"\n'
TO_UPSTREAM = "branch.topic.merge=refs/heads/main push.default=upstream"
REWRITTEN = "url.git@example.invalid:.insteadOf=ex: remote.gh.url=ex:org/app"


@pytest.fixture
def git(box):
    def run(*arguments, cwd="."):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        command = ["git", *identity, *arguments]
        subprocess.run(command, cwd=box.project / cwd, env=box.env, check=True, capture_output=True)

    return run


@pytest.fixture
def repository(box, git):
    def make(files, directory="."):
        for path, content in {"README": "", **files}.items():
            box.write(f"{directory}/{path}", content)
        git("init", "-b", "main", cwd=directory)
        git("add", "-A", cwd=directory)
        git("commit", "-m", "Start", cwd=directory)
        name = "app" if directory == "." else directory
        git("remote", "add", "origin", f"git@example.invalid:org/{name}.git", cwd=directory)

    return make


@pytest.fixture(params=[".claude/worktrees/fix", "../beside"])
def worktree(request, guards, repository, git):
    repository({".block": {"blocked": [".claude/**", "*.lock"]}, "uv.lock": "", "db/old/a": ""})
    git("worktree", "add", request.param)
    return request.param


def test_a_worktree_obeys_its_own_markers_and_not_those_around_it(guards, worktree):
    assert guards.write(f"{worktree}/src/a.py").verdict == "allow"
    assert guards.bash("touch a.py", cwd=worktree).verdict == "allow"
    for path in (f"{worktree}/uv.lock", f"{worktree}/.claude/a", ".claude/a"):
        assert guards.write(path).verdict == "deny"


def test_the_main_checkouts_local_markers_apply_in_a_worktree(guards, worktree):
    guards.files({".block.local": {"blocked": ["README"]}, "db/old/.block.local": ""})
    for command in ("touch README", "touch db/old/b", "rm -r db"):
        judged = guards.bash(command, cwd=worktree)
        assert (judged.verdict, "project/" in judged.reason) == ("deny", True), command
    assert guards.bash("touch db/b", cwd=worktree).verdict == "allow"


def test_a_marker_above_the_repository_still_binds_its_worktrees(guards, worktree):
    guards.files({"../.block": {"blocked": ["**/*.pem"]}})
    assert guards.write(f"{worktree}/a.pem").verdict == "deny"


def test_a_worktree_may_be_removed_unless_protected_changes_would_be_lost(guards, worktree):
    removals = f"git worktree remove {worktree}\ngit worktree remove --force {worktree}"
    assert guards.misjudged("allow", removals) == {}
    guards.files({f"{worktree}/uv.lock": "changed"})
    assert guards.bash(f"git worktree remove --force {worktree}").verdict == "deny"


def test_a_path_hold_starts_at_the_top_of_a_worktree(box, state, worktree):
    state.publish("Hands off", hold=["path:.claude/**", "path:infra/**"])
    agent = box.session(inline=True)
    paths = (f"{worktree}/a.py", f"{worktree}/infra/a.tf")
    assert [agent.tool("Write", file_path=path).verdict for path in paths] == [None, "deny"]


def test_a_worktrees_own_rule_file_applies_in_it(guards, worktree):
    guards.files({f"{worktree}/.agentstate.toml": NO_SHIPPING})
    assert [guards.bash("make ship", cwd=cwd).verdict for cwd in (worktree, ".")] == [
        "deny",
        "allow",
    ]


def test_git_commands_that_name_no_path_are_judged_by_what_they_would_change(guards, repository):
    repository({"vault/.block": "", "vault/a": ""})
    guards.files({"README": "changed", "new": ""})
    assert guards.misjudged("allow", "git stash\ngit reset --hard\ngit clean -fd") == {}
    guards.files({"vault/a": "changed"})
    assert guards.misjudged("deny", "git stash\ngit reset --hard") == {}
    assert guards.bash("git clean -fd").verdict == "allow"
    assert guards.files({"vault/new": ""}).bash("git clean -fd").verdict == "deny"


@pytest.mark.parametrize("persistent", [True, False])
def test_a_session_above_a_repository_is_bound_by_its_holds(box, state, repository, persistent):
    repository({}, "app"), repository({}, "other")
    agent = box.session(inline=True)
    holds = ["git push", "path:infra/**"]
    state.publish("Freeze", to=[f"project:{box.project}/app"], hold=holds, persistent=persistent)
    expected = {
        "cd app && git push": "deny",
        "git -C app push": "deny",
        "touch app/infra/a": "deny",
        "cd app && git status; cd ../other && git push": None,
        "touch app/a other/infra/a": None,
    }
    assert {line: agent.tool("Bash", command=line).verdict for line in expected} == expected


def test_a_session_above_a_repository_is_bound_by_its_rules(guards, repository):
    rules = f'[protected]\nbranches = ["live"]\n{NO_SHIPPING}'
    repository({".agentstate.toml": rules}, "app")
    stopped = "cd app && make ship\nmake -C app ship\ncd app; git push -f origin live"
    assert guards.misjudged("deny", stopped) == {}
    assert guards.misjudged("allow", "make ship; cd app && make test") == {}


def test_aliases_are_followed_for_every_guard(box, guards, repository, git):
    repository({"vault/.block": "", "vault/a": "", "src/a": ""})
    git("config", "alias.pf", "push --force")
    git("config", "alias.again", "pf origin")
    git("config", "alias.wipe", "!f() { rm -r $1; }; f")
    box.write("../aliases", "[alias]\n\tCO = checkout\n")
    box.write("../.gitconfig", "[include]\n\tpath = aliases\n")
    stopped = """
        git pf origin main
        git again main
        git -c alias.x='push -f' x
        cd src && git wipe vault
        git -C vault co -- a
    """
    assert guards.misjudged("deny", stopped) == {}
    assert guards.misjudged("allow", "git pf origin topic\ngit wipe src\ngit lfs ls-files") == {}


@pytest.mark.parametrize(
    ("settings", "command", "verdict"),
    [
        ("", "git push -f", "allow"),
        ("push.default=upstream", "git push -f", "allow"),
        ("branch.topic.merge=refs/heads/main", "git push -f", "allow"),
        (TO_UPSTREAM, "git push", "ask"),
        (TO_UPSTREAM, "git push -f", "deny"),
        (TO_UPSTREAM, "git push origin +topic", "deny"),
        (TO_UPSTREAM, "git push origin topic:x", "allow"),
        ("branch.topic.merge=refs/heads/main", "git -c push.default=upstream push -f", "deny"),
        ("push.default=upstream", "git checkout -b new origin/main && git push -f", "deny"),
        ("push.default=matching", "git push", "ask"),
        ("remote.origin.mirror=true", "git push", "ask"),
        ("remote.origin.push=+HEAD:main remote.origin.push=a:b", "git push", "deny"),
        ("remote.origin.push=refs/heads/topic:refs/heads/main", "git push origin topic", "ask"),
        ("remote.origin.push=HEAD:topic", "git switch main && git push -f", "deny"),
        ("", "git push -f https://example.invalid/org/app main", "deny"),
        ("remote.origin.pushurl=../bare.git", "git push -f ~/bare.git main", "deny"),
        ("remote.origin.pushurl=../bare.git", "git push -f ~/other.git main", "allow"),
        (REWRITTEN, "git push -f gh main", "deny"),
        ("remote.fork.url=git@example.invalid:me/app.git", "git push -f fork main", "allow"),
        ("", "git subtree push --prefix src origin main", "ask"),
        ("", "with-vpn git push -f origin main", "ask"),
    ],
)  # fmt: skip
def test_a_push_is_judged_by_where_git_would_send_it(
    guards, repository, git, settings, command, verdict
):
    repository({})
    git("switch", "-c", "topic")
    for setting in settings.split():
        git("config", "--add", *setting.split("=", 1))
    assert guards.bash(command).verdict == verdict


def test_a_forced_push_from_main_is_stopped_in_a_reftable_repository(current_git, guards, git):
    git("init", "-b", "main", "--ref-format=reftable")
    assert guards.bash("git push -f").verdict == "deny"


def test_a_call_that_needs_git_asks_when_git_is_missing(box, guards, repository, git):
    repository({})
    git("switch", "-c", "topic")
    guards.env["PATH"] = str(box.root / "tmp")
    assert shutil.which("git", path=guards.env["PATH"]) is None
    assert guards.misjudged("ask", "git pf\ngit push") == {}
    assert guards.misjudged("allow", "git status\ngit push origin topic") == {}


def test_letter_case_counts_only_on_a_disk_where_it_does(box, state):
    box.write(".block", {"blocked": ["infra/**"]})
    state.publish("Hands off", hold=["path:db/**"])
    agent = box.session(inline=True)

    def verdicts():
        return [agent.tool("Write", file_path=path).verdict for path in ("Infra/a", "DB/a", "b")]

    other_spelling = box.home / "PROJECT"
    if not other_spelling.exists():
        assert verdicts() == [None] * 3
        other_spelling.symlink_to(box.project)  # As a disk that ignores case would answer.
    assert verdicts() == ["deny", "deny", None]
