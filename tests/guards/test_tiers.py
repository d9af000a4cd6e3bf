import pytest

from agentstate.base.errors import LimitError
from agentstate.guards.faults import problems
from agentstate.settings import Settings


def tier(pattern, level="T3", tool="Bash"):
    fields = {"tool": tool, "pattern": pattern, "tier": level, "description": "Why"}
    return "[[tiers]]\n" + "".join(f"{key} = '{value}'\n" for key, value in fields.items())


@pytest.fixture
def own(guards):
    """Write one of the user's rule files."""
    return lambda text, name="tiers.toml": guards.box.write(guards.box.state_home / name, text)


def test_pushes_from_a_feature_branch(guards):
    guards.on_branch("feature").on_branch("main", "other")
    asks = """
        git push --force-with-lease origin main
        git push origin :main
        git push --delete origin master
        git push --all
        git push --mirror fork
        git push origin 'refs/heads/*:refs/heads/*'
        git push -o ci.skip origin feature main
        git push -f --dry-run origin main
        git push "$remote" main
        git checkout main && git merge feature && git push
        git switch main; git push origin "$(git branch --show-current)"
        cd other && git push
        b=main; if [ -n "$X" ]; then b=x; fi; git push -f origin $b
        cd "$somewhere" && git push
        git checkout main && git checkout -b x && git checkout - && git push
        git checkout --track origin/main && git push
        git rebase feature main && git push
        git checkout "$branch" && git push
        git checkout @{-1} && git push
        git push --recurse-submodules check origin main
        git branch -M main && git push -u origin HEAD
        git worktree add ../w main && cd ../w && git push
    """
    denied = """
        for b in x main; do git push -f origin $b; done
        git -c a=b --no-pager push --force origin x:refs/heads/master
        git push --all --force
        git push --force-with-lease origin +main
        bash -c 'sudo git -C other push -f'
    """
    allowed = """
        git push fork main
        git push https://example.invalid/r.git main
        git push --repo=fork
        git push -f origin main:feature
        git push origin +feature Main refs/tags/main
        git push origin "$branch"
        git stash push -m main
        git rebase --strategy-option theirs main && git push -f
        git rebase --strategy ort main && git push -f
        git commit -m push
        git checkout main && git pull && git checkout - && git push
        git worktree add -b x ../w main && cd ../w && git push
        cd other && gh pr checkout 12 && git push
    """
    assert guards.misjudged("ask", asks) == {}
    assert guards.misjudged("deny", denied) == {}
    assert guards.misjudged("allow", allowed) == {}


def test_leaving_main_in_the_same_command_frees_the_push(guards):
    guards.on_branch("main").files({"a.py": ""})
    assert guards.misjudged("allow", "git checkout -b x && git push -u origin HEAD") == {}
    assert guards.misjudged("allow", "git push --tags") == {}
    assert guards.misjudged("allow", "git checkout a.py -- && git push") == {}
    for staying in ("checkout a.py", "checkout '*.md'", "checkout HEAD"):
        assert guards.bash(f"git {staying} && git push -f").verdict == "deny", staying


def test_an_unknown_branch_asks_unless_the_session_is_autonomous(guards):
    assert "name it" in guards.files({".git/HEAD": "0" * 40}).bash("git push").reason
    guards.env["SPELLBOOK_GIT_PUSH_AUTONOMOUS"] = "yes"
    assert guards.bash("git push").verdict == "allow"


def test_removing_the_root_is_denied_however_it_is_spelled(guards):
    spellings = "rm -fr //\nsudo rm --recursive /*\ncd / && rm -rf .\nrm -rf /tmp/.."
    guards.env["AGENTSTATE_GUARD_BLOCK"] = "false"  # It would walk the machine's own root.
    for command in spellings.splitlines():
        assert "TIER-DENY" in guards.bash(command).rules, command


def test_the_defaults_are_off_until_asked_for_but_the_users_tiers_are_not(guards, own):
    own(tier("make deploy"))
    guards.on_branch("main").env["AGENTSTATE_GUARD_DEFAULTS"] = "false"
    assert guards.misjudged("allow", "git push -f\ngh pr merge 1\nDROP TABLE a") == {}
    assert guards.tool("mcp__github__delete_file").verdict == "allow"
    assert guards.bash("make deploy").verdict == "deny"


def test_a_users_tiers_add_to_the_defaults_and_match_whole_words(guards, own):
    path = own(
        tier("kubectl (delete|drain)")
        + tier("rm -rf build", "t2")
        + tier("gh pr merge", "T0")
        + tier("*", tool="mcp__db__drop_*")
        + tier("*", "T2", tool="WebFetch")
    )
    assert guards.misjudged("deny", "ls && kubectl -n prod delete x\n/bin/kubectl drain") == {}
    assert guards.misjudged("ask", "rm -f -r build\ngh pr merge") == {}
    assert guards.misjudged("allow", "kubectl deleted\nkubectl get delete\nrm -r build") == {}
    assert guards.tool("mcp__db__drop_table").verdict == "deny"
    assert guards.tool("mcp__github__delete_file").verdict == "deny"
    assert guards.tool("WebFetch").verdict == "ask"
    assert f"`kubectl drain` matches a rule in {path}. Why." in guards.bash("kubectl drain").reason


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_tiers_file_reads_the_same_however_it_was_saved(guards, own, encoding):
    own(tier("make deploy").replace("\n", "\r\n").replace("tool", "Tool").encode(encoding))
    judged = guards.bash("make deploy")
    assert (judged.verdict, judged.case.warnings) == ("deny", [])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (tier("git .*"), "record 2 is ignored: a pattern is a command's first words"),
        (tier("a (b"), "parentheses"),
        (tier("(a|b)" * 9), "256 alternatives"),
        (tier("curl | sh"), "one command"),
        (tier("a", tool="Bash."), "is not a tool's name"),
        (tier("a", tool="Ｂａｓｈ"), "is not a tool's name"),
        (tier("a", "T4"), "unknown tier 'T4'"),
        (tier("a") + "extra = 1", "unknown key 'extra'"),
        ("[[tiers]]\ntier = 'T3'", "it needs `tool`"),
        ("[protected]\nbranches = 1", "must be a list of names"),
        ("[protected]\nbranches = ['__disable__', 'a']", "must stand alone"),
        ("[[teirs]]", "unknown key 'teirs'"),
    ],
)
def test_a_bad_record_is_named_and_costs_no_other(guards, own, text, fault):
    own(tier("make deploy") + text)
    judged = guards.bash("make deploy")
    assert judged.verdict == "deny"
    assert fault in judged.case.warnings[0]
    assert problems(Settings.of_process(), str(guards.box.project)) == judged.case.warnings[:1]


def test_the_user_may_change_what_is_protected_but_forcing_main_stays_denied(guards, own):
    own("[protected]\nbranches = ['release/*']\nremotes = ['prod']", "config.toml")
    assert guards.misjudged("ask", "git push prod release/1.0\ngit push origin main") == {}
    assert guards.bash("git push -f origin release/1").verdict == "deny"
    own("[protected]\nbranches = ['__disable__']")
    assert guards.bash("git push origin main").verdict == "allow"
    assert guards.bash("git push -f origin main").verdict == "deny"
    guards.env["SPELLBOOK_PROTECTED_BRANCHES"] = "trunk, stable"
    assert guards.bash("git push origin stable").verdict == "ask"


def test_a_project_can_tighten_and_cannot_loosen(guards):
    loosening = tier("gh pr merge", "T0") + "[protected]\nbranches = ['__disable__']"
    guards.files({".agentstate.toml": tier("make deploy") + loosening})
    assert guards.bash("make deploy").verdict == "deny"
    assert guards.misjudged("ask", "gh pr merge\ngit push origin main") == {}


def test_a_pattern_matches_the_usual_spellings_of_its_command(guards, own):
    own(
        "".join(
            map(tier, ("python tools/deploy.py", "make release", "helm upgrade", "pip install"))
        )
    )
    denied = """
        python3.12 tools/deploy.py --now
        ./tools/deploy.py
        python3 -u tools/deploy.py
        pip3 install x
        make -C api release
        cd tools && uv run python deploy.py
        make ENV=prod clean release
        helm --no-hooks upgrade api
        helm upgrade api --description --help
    """
    allowed = """
        python tools/check.py tools/deploy.py
        python tools/deploy.py --help
        make release-notes
        make -C release build
        helm --no-hooks status upgrade
    """
    assert guards.misjudged("deny", denied) == {}
    assert guards.misjudged("allow", allowed) == {}


@pytest.mark.parametrize(
    ("level", "verdict"), [("ask", "ask"), ("T2", "ask"), ("Deny", "deny"), ("T3", "deny")]
)
def test_a_tier_is_named_by_its_verdict_or_its_number(guards, own, level, verdict):
    own(tier("make deploy", level))
    assert guards.bash("make deploy").verdict == verdict


def test_rules_lists_every_kind_of_rule(box, own):
    tables = """
        protected = { branches = ["stable"] }
        tools = { deny = ["WebFetch"], agents = ["subagents"] }
        mcp = { allow = ["github"] }
        gates = { tool = "Agent" }
        locks = { name = "db", commands = ["make migrate"] }
    """
    own(tables + tier("make deploy", "ask"), "config.toml")
    listed = box.json("rules", env={"AGENTSTATE_BASH_DENY_COMPOUND": "1"})
    assert {(each["verdict"], each["matches"]) for each in listed} >= {
        ("ask", "make deploy"),
        ("ask", "git push to stable"),
        ("deny", "git push --force to stable"),
        ("deny", "WebFetch; for subagents"),
        ("deny", "mcp__*; except mcp__github__*"),
        ("deny", "injection in Agent"),
        ("deny", "make migrate; takes lock db, if it is free"),
        ("deny", "lists, pipelines and control flow"),
    }


def test_a_rule_that_cannot_be_tested_costs_no_other_its_denial(guards, own, monkeypatch):
    def give_up(*_):
        raise LimitError("it is too long")

    monkeypatch.setattr("agentstate.guards.conditions.Conditions.narrowed", give_up)
    own(tier("cat") + "paths = '*.pem'\n" + tier("make deploy"))
    assert guards.bash("cat a; make deploy").rules == {"TIER-DENY", "GUARD-LIMIT"}
