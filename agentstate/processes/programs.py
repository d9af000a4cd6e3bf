"""What a process is, by its name and arguments alone."""

from __future__ import annotations

import os
import re

from agentstate.base.text import shell_line
from agentstate.processes.marks import VARIABLES
from agentstate.processes.table import Process
from agentstate.shell.outline import outline

MULTIPLEXERS = ("tmux", "screen", "zellij")
_DESKTOP = """
    alacritty chrome chromium code code-insiders codium cursor electron emacs firefox ghostty
    gnome-terminal- goland gvim idea kate kitty konsole mvim neovide nvim pycharm sublime_text
    vim webstorm wezterm-gui windsurf xterm zed zed-editor
""".split()  # noqa: SIM905
_AUTOMATED = ("--headless", "-headless", "--remote-debugging")
_DAEMONS_OF_GIT = ("credential-cache--daemon", "fsmonitor--daemon", "gpg-agent --", " [mux]")
_INTERPRETER = re.compile(r"node|bun|ruby|perl|php|(ba|z)?sh|[pP]ython[\d.]*")
_SHELLS = ("sh", "bash", "zsh", "fish", "dash", "ksh", "tcsh", "nu", "pwsh")


def name_of(process: Process) -> str:
    """Its name without the title that follows, as in `tmux: server`."""
    return process.name.lower().replace(":", " ").partition(" ")[0].removesuffix(".exe")


def serves_the_person(process: Process) -> bool:
    """Whether it runs what the person asks of it, whoever started it, as an editor does."""
    if name_of(process) in MULTIPLEXERS:
        return process.is_leader
    return name_of(process) in _DESKTOP and not any(
        word.startswith(_AUTOMATED) for word in process.argv
    )


def is_terminal_shell(process: Process) -> bool:
    """Whether it is the shell that a new terminal gives a person to type in."""
    if not (process.is_leader and name_of(process) in _SHELLS):
        return False
    arguments = process.argv[1:]
    is_given_code = "-c" in arguments or "-lc" in arguments or "-ic" in arguments
    has_script = arguments and not arguments[0].startswith("-")
    return not (is_given_code or has_script) and bool(process.terminal)


def client_of(process: Process) -> str | None:
    """The client that it is, or that it launches, as `node codex.js` does."""
    names = [os.path.basename(word).partition(".")[0] for word in process.argv[:2]]
    name = "".join(names[1:] if names[:1] in (["node"], ["bun"]) else names[:1])
    return name if name in VARIABLES else None


def serves_git(process: Process) -> bool:
    """Whether it is one of the daemons that a push leaves behind, which push nothing."""
    return any(word in process.command for word in _DAEMONS_OF_GIT)


def as_typed(process: Process) -> str:
    """A program that sets its own title leaves one word with spaces in it, and empty ones."""
    words = [word for word in process.argv if word]
    return shell_line(*words) if len(words) > 1 else process.command


def describe(process: Process) -> str:
    """As any agent may be told of it: `npm run dev` (pid 4242)."""
    text, words = as_typed(process), process.argv
    if words and _INTERPRETER.fullmatch(os.path.basename(words[0])):
        # The script says more than `node` does, and its name is no secret.
        at = next((at for at, word in enumerate(words) if at and not word.startswith("-")), 0)
        if at and os.path.isfile(os.path.join(process.cwd, words[at])):
            text = shell_line(*words[at:])
    return f"`{outline(text)}` (pid {process.pid})"
