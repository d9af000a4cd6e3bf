"""A pattern names a deed: a push goes by where it lands, and a script by its name."""

import subprocess
import time

import pytest

from agentstate.events import Agent, ToolCall
from agentstate.guards.holds import held_by

ON_GITHUB = {"owner": "org", "repo": "app"}


@pytest.fixture
def git(box):
    def run(line):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        command = ["git", *identity, *line.split()]
        subprocess.run(command, cwd=box.project, env=box.env, check=True, capture_output=True)

    run("init -b main")
    run("commit --allow-empty -m Start")
    run("remote add origin git@example.invalid:org/app.git")
    run("remote add fork git@example.invalid:me/app.git")
    return run


@pytest.fixture(params=["hold", "rule", "lock"])
def bind(request, box, state):
    """Bind a pattern, and get a function that gives the commands that it stops."""

    def bound(pattern):
        if request.param == "hold":
            state.publish("Freeze", hold=[pattern])
        elif request.param == "rule":
            box.write(".agentstate.toml", f"[[tiers]]\npattern = '{pattern}'\ntier = 'deny'")
        else:
            box.write(".agentstate.toml", f"[[locks]]\nname = 'x'\ncommands = ['{pattern}']")

        def stops(command=None, **call):
            found = {each.rule_id for each in state.check(command, **call).findings}
            return bool(found & {"HOLD", "TIER-DENY", "LOCK-NEEDED"})

        return stops

    return bound


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def test_a_push_is_bound_by_where_it_lands(git, bind):
    git("config remotes.both origin")
    stops = bind("git push origin main")
    landing = """
        git push
        git push -u origin HEAD
        git push origin HEAD:main
        git push origin +topic:refs/heads/main
        git push origin topic main
        git push origin :main
        git push --all
        git push --mirr origin
        git push origin 'refs/heads/*'
        git push https://example.invalid/org/app HEAD:main
        git push both main
        git send-pack git@example.invalid:org/app.git main
        git -c push.default=upstream -c branch.x.merge=refs/heads/main push origin x
        git checkout -b x && git checkout main && git -C . push
    """
    elsewhere = """
        git push origin main:topic
        git push origin topic
        git push fork main
        git -c remote.pushDefault=fork push
        git push --tags
        git push --help
        git switch -c topic && git push
    """
    assert [line for line in lines(landing) if not stops(line)] == []
    assert [line for line in lines(elsewhere) if stops(line)] == []


@pytest.mark.parametrize(
    ("pattern", "stopped", "passed"),
    [
        ("git push origin", "git push", "git push fork"),
        ("git push main", "git push fork HEAD:main", "git push origin topic"),
        ("git push origin/main", "git push", "git push fork main"),
        ("git push origin HEAD:main", "git push", "git push origin main:topic"),
        ("git push origin release/*", "git push origin HEAD:release/2", "git push"),
        ("git push --force", "git push origin +topic", "git push origin topic"),
        ("git push -f origin main", "git push --force", "git push"),
        ("git push --delete", "git push origin :topic", "git push origin topic"),
        ("git push * :*", "git push origin :topic", "git push origin topic"),
        ("npm run deploy:*", "yarn deploy:prod", "npm run deployed"),
        ("git reset --hard", "git reset --har", "git reset --soft"),
        ("git push --force-with-lease", "git push --force-w", "git push --force"),
    ],
)
def test_a_pattern_may_be_spelled_in_any_way_too(git, state, pattern, stopped, passed):
    state.publish("Freeze", hold=[pattern])
    assert [state.check(each).verdict for each in (stopped, passed)] == ["deny", "allow"]


def test_a_push_that_may_land_on_a_held_branch_asks(git, state):
    state.publish("Freeze", hold=["git push origin main"])
    commands = ('git push origin "$b"', 'git checkout "$b" && git push', 'git push origin "fix/$b"')
    assert [state.check(each).verdict for each in commands] == ["ask", "ask", "allow"]


def test_a_write_to_a_branch_through_an_mcp_tool_is_a_push(git, bind):
    stops = bind("git push origin main")
    for tool in ("github__push_files", "github__create_or_update_file", "gitea__delete_file"):
        assert stops(tool=f"mcp__{tool}", input={**ON_GITHUB, "branch": "main"})
        assert stops(tool=f"mcp__{tool}", input=ON_GITHUB)
        assert not stops(tool=f"mcp__{tool}", input={**ON_GITHUB, "branch": "topic"})
    assert stops(tool="mcp__git__git_push", input={})
    assert not stops(tool="mcp__git__git_push", input={"remote": "fork"})
    for tool in ("get_file_contents", "list_commits", "create_commit_status", "create_branch"):
        assert not stops(tool=f"mcp__github__{tool}", input={**ON_GITHUB, "branch": "main"})
    assert not stops(tool="mcp__files__write_file", input={"path": "a", "content": "a"})


@pytest.mark.parametrize(
    ("hold", "verdict"),
    [("git push", "deny"), ("git push origin main", "ask"), ("git push --force", "allow")],
)
def test_a_hold_on_a_push_covers_the_merge_of_a_pull_request(state, hold, verdict):
    state.publish("Freeze", hold=[hold, "path:infra/**", "make merge"])
    merges = (
        "gh -R o/r pr merge 7 --auto",
        "glab mr accept 7",
        "gh api -X PUT repos/o/r/pulls/7/merge",
    )
    assert {state.check(each).verdict for each in merges} == {verdict}
    assert state.check(tool="mcp__github__merge_pull_request", input=ON_GITHUB).verdict == verdict
    others = ("gh pr merge --disable-auto", "gh pr merge --help", "gh pr view --json mergeable")
    assert {state.check(each).verdict for each in (*others, "git merge topic")} == {"allow"}


def test_an_mcp_write_to_a_protected_branch_asks(guards):
    def verdict(branch, **more):
        return guards.tool("mcp__github__push_files", **ON_GITHUB, branch=branch, **more).verdict

    assert [verdict("main"), verdict("refs/heads/main"), verdict("x")] == ["ask", "ask", "allow"]
    assert verdict("main", force=True) == "deny"


def test_an_exception_passes_only_a_push_that_lands_wholly_within_it(guards):
    rule = "pattern = 'git push'\nexcept = 'git push origin agent/*'\ntier = 'deny'"
    guards.on_branch("agent/a").files({".agentstate.toml": f"[[tiers]]\n{rule}"})
    assert guards.misjudged("allow", "git push origin HEAD\ngit push origin x:agent/b") == {}
    denied = "git push origin agent/a x\ngit push origin agent/a:x\ngit push --all"
    assert guards.misjudged("deny", denied) == {}


def test_checkout_takes_a_branch_before_a_file_of_the_same_name(guards, git):
    git("branch stable")
    git("switch -c topic")
    guards.files({"main": "", "stable": "", "notes": ""})
    guards.files({".agentstate.toml": "[protected]\nbranches = ['stable', 'notes']"})
    denied = "git checkout main && git push -f\ngit checkout stable && git push -f"
    assert guards.misjudged("deny", denied) == {}
    assert guards.bash("git checkout notes && git push -f").verdict == "allow"
    assert guards.bash("git push --mirr").verdict == "ask"


@pytest.mark.parametrize("pattern", ["npm test", "yarn run test"])
def test_every_managers_spelling_of_a_script_is_one_command(bind, pattern):
    stops = bind(pattern)
    same = """
        npm test
        npm t
        npm run test -- --watch
        npm run-script -s test
        npm --prefix web run test
        npm -w api test
        pnpm t
        pnpm -r --filter api test
        yarn test
        yarn workspace api test
        yarn workspaces foreach -A run test
        bun run test
        node --run test
        deno task test
        corepack pnpm test
    """
    others = """
        npm run test:unit
        npm run build test
        npm install test
        pnpm add test
        yarn workspace test build
        node test
        npm run test --help
    """
    assert [line for line in lines(same) if not stops(line)] == []
    assert [line for line in lines(others) if stops(line)] == []


def test_a_rule_about_a_manager_leaves_the_others_alone(guards):
    rule = "pattern = ['npm install', 'npm test', 'yarn']\nexcept = 'pnpm test'\ntier = 'deny'"
    guards.files({".agentstate.toml": f"[[tiers]]\n{rule}"})
    assert guards.misjudged("deny", "npm install\nnpm t\nyarn build") == {}
    assert guards.misjudged("allow", "pnpm install\npnpm test\nnpm run build") == {}


def test_the_gate_reads_spellings_as_the_hook_does(box, git, state):
    freeze = state.publish("Freeze", hold=["git push origin main", "npm run release"])
    with box.store() as store:
        for command in ("git push", "yarn release"):
            call = ToolCall("Bash", command=command)
            found = held_by(store, box.settings, Agent("s"), call, str(box.project), time.time())
            assert found == [freeze.id]
