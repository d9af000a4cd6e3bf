"""Taking a person to an agent's terminal."""

import subprocess
from collections.abc import Mapping

from agentstate.agents import registry
from agentstate.base.text import shell_line
from agentstate.events import Agent
from agentstate.store.connection import Store

_TIMEOUT = 10.0


def jump(store: Store, agent: Agent, environ: Mapping[str, str]) -> str:
    """Select its tmux pane, if it has one. Returns a line that says so, or else where it is."""
    label = registry.label(agent)
    place = f"{agent.worktree or agent.project or 'an unknown directory'}"
    place += f" on branch {agent.branch}" if agent.branch else ""
    if agent.host:
        return f"{label} is on the machine {agent.host}, in {place}."
    query = "SELECT pane, tmux_socket, pid FROM conversations WHERE key = ?"
    pane, socket, pid = store.row(query, agent.session_id) or store.row(query, agent.key)
    where = f"It is in {place}" + (f", as process {pid}{_terminal_of(pid)}." if pid else ".")
    if not pane:
        return f"{label} is not in tmux. {where}"
    tmux = ["tmux", "-S", socket] if socket else ["tmux"]
    if error := _run([*tmux, "select-window", "-t", pane, ";", "select-pane", "-t", pane], environ):
        return f"{label} was in tmux pane {pane}, which cannot be selected ({error}). {where}"
    here = environ.get("TMUX", "").rsplit(",", 2)[0]
    if here and socket in (here, None) and not _run([*tmux, "switch-client", "-t", pane], environ):
        return f"Selected {label}, in pane {pane}."
    attach = shell_line(*tmux, "attach", "-t", pane)
    return f"Selected {label}, in pane {pane}. To see it from here, run: {attach}"


def _run(argv: list[str], environ: Mapping[str, str]) -> str | None:
    """None, or why it failed."""
    try:
        done = subprocess.run(
            argv, env=environ, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT
        )
    except FileNotFoundError:
        return "tmux is not on the PATH"
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return done.stderr.strip() or "tmux failed" if done.returncode else None


def _terminal_of(pid: int) -> str:
    import psutil

    try:
        terminal = psutil.Process(pid).terminal()
    except (psutil.Error, AttributeError):  # Windows has no such method.
        return ""
    return f" on {terminal}" if terminal else ""
