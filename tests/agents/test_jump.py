"""`jump`, against a tmux server of the test's own."""

import shutil
import subprocess

import pytest

from agentstate import InputError
from tests.support import missing


@pytest.fixture
def tmux(box):
    """Two windows, with panes %0 and %1 in the first. %2, in the second, is selected."""
    if not shutil.which("tmux"):
        missing("tmux is not installed")

    def run(*arguments):
        argv = ["tmux", "-f", "/dev/null", "-S", str(box.root / "tmux,1"), *arguments]
        return subprocess.run(argv, capture_output=True, text=True).stdout.strip()

    for command in ("new-session", "split-window"):
        run(command, "-d", "sleep 600")
    run("new-window", "sleep 600")
    yield run
    run("kill-server")


def in_pane(box, pane):
    return {"TMUX": f"{box.root / 'tmux,1'},42,0", "TMUX_PANE": pane}


def test_with_no_handle_it_goes_to_whoever_has_waited_longest(box, tmux):
    first, second = (box.session(inline=True, env=in_pane(box, pane)) for pane in ("%0", "%1"))
    assert box.cli("jump").stdout == "No agent needs you.\n"
    for agent in (second, first):
        agent.event("StopFailure", error="rate_limit")
    box.cli("jump")
    assert tmux("display-message", "-p", "#{pane_id}") == "%1"


def test_it_selects_the_pane_of_a_session_or_of_its_subagent(box, state, tmux):
    box.session(inline=True, session_title="api", env=in_pane(box, "%1"))
    helper = box.session(inline=True, env=in_pane(box, "%2")).subagent()
    said = box.cli("jump", "@api").stdout
    assert tmux("display-message", "-p", "#{pane_id}") == "%1"
    assert said.startswith("Selected @api") and said.endswith("attach -t '%1'\n")
    state.jump(helper.key)
    assert tmux("display-message", "-p", "#{pane_id}") == "%2"


def test_it_says_where_an_agent_is_if_its_pane_has_gone(box, state, tmux):
    box.session(inline=True, env=in_pane(box, "%9"))
    said = state.jump("project")
    assert "cannot be selected" in said and str(box.project) in said
    assert tmux("display-message", "-p", "#{pane_id}") == "%2"


def test_outside_tmux_it_gives_the_worktree_branch_and_process(state, worktree, terminal):
    place = worktree("wt", "feat/x")
    one = terminal(cwd=place)
    where = f"@wt is not in tmux. It is in {place} on branch feat/x, as process {one.process.pid}"
    assert state.jump("@wt").startswith(where)
    one.kill()
    with pytest.raises(InputError, match="no longer running"):
        state.jump(one.session.key)
