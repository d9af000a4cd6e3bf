"""Which processes a command would signal."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping

from agentstate.base.record import Record
from agentstate.processes import programs
from agentstate.processes.lookups import Lookups
from agentstate.processes.table import Process, ProcessTable
from agentstate.shell.options import Options
from agentstate.shell.script import GAP, Command, Script

_SIGNALS = {each.name.removeprefix("SIG") for each in signal.Signals}
_HARMLESS = ("0", "CONT", "WINCH", "INFO", "CHLD", "URG")
_PANES = {
    "kill-server": ("list-panes", "-a"),
    "kill-session": ("list-panes", "-s"),
    "kill-window": ("list-panes",),
    "kill-pane": ("display-message", "-p"),
}
"""For each of tmux's kills, the command that lists the same panes."""
_TMUX_PATIENCE = 1.0


class Kill(Record):
    command: Command
    hits: tuple[Process, ...]
    is_by_number: bool
    """The command spells out every pid, so its author chose them."""
    signal: str = ""
    """As it was given, less any `SIG`."""
    ports: tuple[int, ...] = ()
    """The ports by which it chose them."""


def find(script: Script, table: ProcessTable, environ: Mapping[str, str]) -> Iterator[Kill]:
    lookups = Lookups(table, script)
    for command in script.commands:
        if command.program in ("pnpm", "yarn") and command.arguments[:1] == ("kill-port",):
            command = command.replace(words=command.arguments)
        if not command.elsewhere and (kill := _read(command, lookups, environ)):
            ports = (lookups.ports[each.pid] for each in kill.hits if each.pid in lookups.ports)
            yield kill.replace(hits=tuple(_with_panes(kill.hits, table)), ports=tuple(ports))


def _read(command: Command, lookups: Lookups, environ: Mapping[str, str]) -> Kill | None:
    program, table = command.program, lookups.table
    if program == "tmux":
        panes = table.among(_panes(command, environ))
        return Kill(command, tuple(table.with_descendants(panes) if panes else ()), False)
    name, command = _without_signal(command)
    options = Options(command.arguments)
    if name in _HARMLESS or options.has("--help --version"):
        return None
    if program == "kill":
        return None if options.has("-l -L") else _by_number(command, name, lookups)
    if program == "pkill":
        rows = lookups.pgrep(command)
    elif program == "killall":
        rows = lookups.killall(command)
    elif program == "fuser" and options.has("-k --kill"):
        rows = lookups.fuser(command)
    elif program in ("kill-port", "killport"):
        rows = lookups.kill_port(command)
    else:
        return None
    return Kill(command, tuple(table.among(row.pid for row in rows)), False, name)


def _without_signal(command: Command) -> tuple[str, Command]:
    """The signal, and the command without it. For `kill`, a later `-9` is a process group."""
    words = list(command.arguments)
    named_by = ("--signal",) if command.program in ("pkill", "fuser") else ("--signal", "-s", "-n")
    for at, word in enumerate(words[:1] if command.program == "kill" else words):
        name, length = word.removeprefix("--signal=").removeprefix("-"), 1
        if word in named_by:
            name, length = "".join(words[at + 1 : at + 2]), 2
        name = name.upper().removeprefix("SIG")
        if word.startswith("-") and (length == 2 or name.isdecimal() or name in _SIGNALS):
            return name, command.replace(
                words=(command.program, *words[:at], *words[at + length :])
            )
    return "", command


def _by_number(command: Command, name: str, lookups: Lookups) -> Kill:
    words, table = [word for word in command.arguments if word != "--"], lookups.table
    hits = table.among(lookups.pids(word for word in words if not word.startswith(("-", "%"))))
    if groups := lookups.pids(word[1:] for word in words if word.startswith("-")):
        hits += (each for each in table.everything if each.group in groups or 1 in groups)
    return Kill(command, tuple(hits), "-1" not in words and GAP not in "".join(words), name)


def _panes(command: Command, environ: Mapping[str, str]) -> list[int]:
    """Only tmux knows what a target means, so it is asked."""
    options = Options(command.arguments, "-L -S -f -T -c", in_order=True)
    verb, *rest = options.operands or [""]
    listings = [listing for name, listing in _PANES.items() if name.startswith(verb)]
    if len(listings) != 1 or GAP in "".join((command.cwd, *command.arguments)):
        return []
    server = [word for pair in options.given if pair[0] in ("-L", "-S") for word in pair]
    targets = Options(rest, "-t")
    target = [word for each in targets.values("-t") for word in ("-t", each.removesuffix(";"))]

    def ask(*words: str) -> set[int]:
        argv = ["tmux", *(word.removesuffix(";") for word in server), *words, "-F", "#{pane_pid}"]
        try:
            done = subprocess.run(
                argv,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                cwd=command.cwd if os.path.isdir(command.cwd) else None,
                env=environ,
                timeout=_TMUX_PATIENCE,
                check=False,
            )
        except FileNotFoundError:
            return set()
        return {int(word) for word in done.stdout.split() if word.isdigit()}

    named = ask(*listings[0], *target)
    return sorted(ask(*_PANES["kill-server"]) - named if targets.has("-a") else named)


def _with_panes(hits: tuple[Process, ...], table: ProcessTable) -> list[Process]:
    """A tmux server counts for what runs in it, which ends with it."""
    servers = [p for p in hits if p.is_leader and programs.name_of(p) in programs.MULTIPLEXERS]
    inside = table.with_descendants(servers) if servers else []
    return [process for process in dict.fromkeys((*hits, *inside)) if process not in servers]
