"""What is accepted, what is refused, and whom a handler applies to."""

import pytest

from agentstate.config import channels, of_project, of_user
from agentstate.extensions import declared

GUARD = {"name": "g", "kind": "guard", "events": ["PreToolUse"], "run": ["true"]}


def read(config):
    plan = declared.load(str(config.box.state_home), str(config.path))
    return plan.handlers(), plan.faults


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"events": ["PostToolUse"]}, "the kind guard has no effect at PostToolUse"),
        ({"kind": "feedback"}, "the kind feedback has no effect at PreToolUse"),
        ({"kind": "rewrite", "events": ["Stop"]}, "the kind rewrite has no effect at Stop"),
        ({"kind": "context", "events": ["Stop"]}, "the kind context has no effect at Stop"),
        ({"kind": "context", "events": "SessionStart", "tools": "Bash"}, "has no tool call"),
        ({"kind": "observer", "on_error": "ask"}, "`on_error` is for guards"),
        ({"events": []}, "it needs `events`"),
        ({"events": ["PreTool"]}, "did you mean PreToolUse?"),
        ({"tool": "Bash"}, "did you mean tools?"),
        ({"tools": "mcp__.*"}, "only * is special"),
        ({"tools": "Bash(git *)"}, "[[tiers]]"),
        ({"agents": "Explore"}, "type:NAME"),
        ({"files": "!*.py"}, "is not a glob"),
        ({"files": "*.[jt]s"}, "only *, **, ? and {a,b} are special"),
        ({"timeout": "10"}, "`timeout` must be a number"),
        ({"timeout": 601}, "up to 600"),
        ({"timeout": True}, "`timeout` must be a number"),
        ({"max_per_minute": -1}, "whole number"),
        ({"run": []}, "it needs `run`"),
        ({"run": "lint && test"}, "not given to a shell"),
        ({"run": "lint 'a"}, "never closed"),
        ({"run": ["sh", "-c", "lint {file}"]}, "an argument of its own"),
        ({"run": ["bash", "-lc", "{file}"]}, "an argument of its own"),
        ({"run": ["a\0b"]}, "NUL"),
        ({"run": ["x" * 5000]}, "limit of 4,096"),
        ({"tools": ["a"] * 501}, "limit of 500"),
    ],
)
def test_a_wrong_declaration_is_refused_when_loaded_with_its_cause(config, changes, why):
    config.add("handlers", **{**GUARD, **changes})
    config.add("after_edit", run="ruff check {file}")
    handlers, (fault,) = read(config)
    assert f"{config.path}: [[handlers]] record 1 is refused" in fault and why in fault
    assert [handler.name for handler in handlers if handler.timeout] == ["ruff"]


def test_two_commands_cannot_share_a_name(config):
    config.add("after_edit", run="ruff check")
    config.add("after_edit", run="ruff format")
    assert "another command is named 'ruff'" in read(config)[1][0]


def test_a_table_with_too_many_records_is_refused_whole(box, config):
    box.write(config.path, '[[tools]]\ndeny = ["Bash"]\n' * 65)
    assert "more than 64 records" in box.session(inline=True).tool("Read").reason


@pytest.mark.parametrize(
    ("text", "why"),
    [("a = " + "[" * 40 + "]" * 40, "32 levels deep"), ("#" * (2 << 20), "larger than the limit")],
    ids=["deep", "large"],
)
def test_a_file_past_a_limit_is_refused(box, config, text, why):
    box.write(config.path, f'{text}\n[[after_edit]]\nrun = "true"')
    handlers, (fault,) = read(config)
    assert handlers == [] and why in fault


@pytest.mark.parametrize("typo", [{"timeuot": 5}, {"kind": "timeuot"}])
def test_a_refused_guard_asks_for_its_tools_and_the_user_is_told(box, config, typo):
    config.add("handlers", **GUARD | typo, tools="Bash")
    agent = box.session(inline=True, start=False)
    assert "timeuot" in agent.event("SessionStart").output["systemMessage"]
    assert agent.tool("Bash", command="ls").verdict == "ask"
    assert agent.tool("Read", file_path="a").verdict is None


@pytest.mark.parametrize(
    ("text", "verdict"), [('[tools]\ndeny = ["Bash"', "ask"), ('[[after_edit]]\nrun = "a', None)]
)
def test_a_file_that_does_not_parse_asks_only_if_it_held_a_guard(box, config, text, verdict):
    box.write(config.path, text)
    agent = box.session(inline=True)
    assert agent.tool("Read", file_path="a").verdict == verdict
    assert str(config.path) in agent.event("UserPromptSubmit").output["systemMessage"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_as_windows_saves_it(box, config, encoding):
    box.write(config.path, '[Tools]\r\nDeny = "webfetch | Bash"\r\n'.encode(encoding))
    assert box.session(inline=True).tool("WebFetch").verdict == "deny"


@pytest.mark.parametrize(
    ("agents", "denied"),
    [
        ("main", {"main"}),
        ("subagents", {"Explore", "Plan", "alice"}),
        ("teammates", {"alice"}),
        (["main", "type:Expl*"], {"main", "Explore"}),
    ],
)
def test_the_agent_filter_goes_by_resolved_identity(box, config, agents, denied):
    config.add("tools", deny="WebFetch", agents=agents)
    main = box.session(inline=True)
    box.team("crew", main.session_id, {"alice": {}})
    callers = {"main": main, "alice": main.teammate("alice")}
    callers |= {name: main.subagent(name) for name in ("Explore", "Plan")}
    assert {name for name, each in callers.items() if each.tool("WebFetch").verdict} == denied


@pytest.mark.parametrize(
    ("files", "checked"),
    [
        ([], {"a.py", "src/b.py", "src/c.md"}),
        (["*.py"], {"a.py", "src/b.py", "../d.py"}),
        (["src/"], {"src/b.py", "src/c.md"}),
        (["src"], {"src/b.py", "src/c.md"}),
        (["~/project/src", "a.py", "[id].tsx"], {"a.py", "src/b.py", "src/c.md"}),
        (["./*.py", "**/*.md"], {"a.py", "src/c.md"}),
        (["~/*.py"], {"../d.py"}),
    ],
)
def test_a_check_runs_for_the_files_that_it_names(box, config, edit, files, checked):
    config.add("after_edit", run="false", files=files)
    agent = box.session(inline=True)
    paths = ("a.py", "src/b.py", "src/c.md", "../d.py")
    assert {path for path in paths if edit(agent, path).output} == checked
    assert edit(agent, tool="Read").output == {}


@pytest.mark.parametrize("tool", ["mcp__db__drop_table", "MCP__Db__DROP_table"])
@pytest.mark.parametrize("pattern", ["mcp__*__drop_*", "MCP__*__Drop_*"])
@pytest.mark.parametrize("table", ["tools", "tiers"])
def test_a_tool_pattern_means_the_same_in_every_table(box, config, table, pattern, tool):
    config.add(
        table, **({"deny": pattern} if table == "tools" else {"tool": pattern, "tier": "T3"})
    )
    agent = box.session(inline=True, start=False)
    assert (agent.tool(tool).verdict, agent.tool("mcp__db__list_drops").verdict) == ("deny", None)


def test_a_tilde_is_the_home_of_the_call_and_not_of_the_process(box, config, edit):
    elsewhere = box.root / "elsewhere"
    box.write(elsewhere / "notes.md", "From elsewhere")
    box.write(elsewhere / "check", "echo checked; exit 1")
    config.add("context_files", path="~/notes.md")
    config.add("after_edit", run=["sh", "~/check"], files="~/*.py")
    agent = box.session(inline=True, env={"HOME": str(elsewhere)})
    assert "From elsewhere" in agent.everything
    assert "checked" in str(edit(agent, elsewhere / "a.py").output)


def test_unknown_tables_are_named_and_channels_are_read_in_any_letter_case(box, config):
    box.write(config.path, 'Channels = "ops"\n[[handler]]')
    assert channels(box.settings, None) == ["ops"]
    assert "'handler': did you mean handlers?" in of_user(box.settings).faults_in()[0]


def test_a_project_can_declare_a_lock_but_no_notifier(box, project_file):
    project_file.add("locks", name="db", commands="make (migrate|seed)")
    project_file.add("locks", name="no spaces", commands="make")
    project_file.add("notify", command="say hello")
    file = of_project(box.settings, str(box.project))
    assert file.records("locks") == [{"name": "db", "commands": ["make migrate", "make seed"]}]
    assert "`name` must be up to 64 letters" in file.faults_in("locks")[0]
    assert not file.records("notify") and "only your own" in file.faults_in("notify")[0]
