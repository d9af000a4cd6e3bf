"""Which processes `pgrep`, `lsof`, `ps` and their kin would list, without running them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence

from agentstate.base.files import text_if_any
from agentstate.base.record import Record
from agentstate.processes.table import Process, ProcessTable, Socket
from agentstate.shell.options import Options
from agentstate.shell.script import GAP, Command, GapSource, Script, filled, locate

_NAME_LENGTH = 15 if sys.platform == "linux" else None
"""Linux keeps only this much of a process's name."""
_CLASSES = {
    "space": r"\s",
    "blank": r" \t",
    "digit": r"\d",
    "alpha": "a-zA-Z",
    "alnum": r"a-zA-Z\d",
}
_PGREP_VALUES = "-d -P -g -G -s -t -u -U -F -O --parent --pgroup --session --euid --uid --pidfile"


class Listed(Record):
    """A line of a listing."""

    pid: int
    text: str = ""


class Lookups:
    def __init__(self, table: ProcessTable, script: Script) -> None:
        self.table, self._unknowns = table, script.unknowns
        self._printed: dict[str, list[Listed]] = {}
        self.ports: dict[int, int] = {}
        """By pid: the port of each server that has been looked up by its sockets."""

    def rows(self, text: str) -> list[Listed]:
        """The processes that a text names, by number or by a command whose output it holds."""
        words = filled(text, " ").replace(",", " ").split()
        found = [Listed(int(word), word) for word in words if word.isdecimal() and len(word) < 10]
        for gap, source in self._unknowns.within(text).items():
            if gap not in self._printed:
                self._printed[gap] = self._output(source)
            found += self._printed[gap]
        return found

    def pids(self, words: Iterable[str]) -> list[int]:
        return [row.pid for word in words for row in self.rows(word)]

    def _output(self, source: GapSource) -> list[Listed]:
        command = source.command
        if command is None:
            words = source.words()
            if source.exact or GAP in "".join(words):
                return self.rows(" ".join(words))
            return self._in_files(words, source.cwd)  # The clue to `< FILE` is that name.
        if command.elsewhere:
            return []
        if command.program in _LISTINGS:
            return _LISTINGS[command.program](self, command)
        if command.program in ("cat", "head", "tail") and not command.stdin:
            return self._in_files(Options(command.arguments, "-n").operands, command.cwd)
        rows = self.rows(command.stdin)
        return _FILTERS[command.program](command, rows) if command.program in _FILTERS else rows

    def _in_files(self, names: Iterable[str], cwd: str) -> list[Listed]:
        """The numbers in pid files. Whatever else such a file holds comes after the first line."""
        rows: list[Listed] = []
        for path in (locate(cwd, name) for name in names):
            lines = text_if_any(path).split() if GAP not in path else []
            rows += self.rows(" ".join(lines if all(map(str.isdecimal, lines)) else lines[:1]))
        return rows

    def pgrep(self, command: Command) -> list[Listed]:
        options = Options(command.arguments, _PGREP_VALUES)
        tests = self._tests(options, command.cwd)
        for pattern in options.operands:
            is_full, is_exact = options.has("-f --full"), options.has("-x --exact")
            matches = _matcher(pattern, options.has("-i --ignore-case"), is_exact)
            tests.append(_by_name(matches, is_full))
        if not tests or (command.program == "pgrep" and options.has("-c --count")):
            return []
        is_inverse = options.has("-v --inverse")
        found = [p for p in self.table.everything if all(test(p) for test in tests) != is_inverse]
        if found and options.has("-n --newest -o --oldest"):
            choose = max if options.has("-n --newest") else min
            found = [choose(found, key=lambda each: (each.started_at, each.pid))]
        is_long = options.has("-a --list-full -l --list-name")
        return [Listed(p.pid, f"{p.pid} {p.command}" if is_long else str(p.pid)) for p in found]

    def _tests(self, options: Options, cwd: str) -> list[Callable[[Process], bool]]:
        """What `pgrep` asks of a process besides its name. Other users' are ruled out later."""
        tests: list[Callable[[Process], bool]] = []
        for names, fact in (
            ("-P --parent", "parent_pid"),
            ("-g --pgroup", "group"),
            ("-s --session", "leader_pid"),
        ):
            if options.has(names):
                tests.append(_has(fact, self.pids(options.values(names))))
        if files := options.values("-F --pidfile"):
            tests.append(_has("pid", [row.pid for row in self._in_files(files, cwd)]))
        if terminals := options.values("-t"):
            tests.append(_has("terminal", [f"/dev/{each}" for each in terminals]))
        if users := ",".join(options.values("-u -U --euid --uid")):
            is_own = GAP in users or users.isdecimal()
            tests.append(bool if is_own else _has("user", users.split(",")))
        return tests

    def pidof(self, command: Command) -> list[Listed]:
        names = [os.path.basename(name) for name in Options(command.arguments, "-o").operands]
        return _rows(
            process
            for process in self.table.everything
            if process.name in names or os.path.basename("".join(process.argv[:1])) in names
        )

    def killall(self, command: Command) -> list[Listed]:
        options = Options(command.arguments, "-u --user -o -y -t -n")
        is_pattern, ignores_case = options.has("-r --regexp -m"), options.has("-I --ignore-case")
        found = self.table.everything if options.has("-u --user") and not options.operands else []
        for name in options.operands:
            pattern = name if is_pattern else re.escape(os.path.basename(name)[:_NAME_LENGTH])
            test = _by_name(_matcher(pattern, ignores_case, not is_pattern), is_full=False)
            found = [*found, *filter(test, self.table.everything)]
        return _rows(found)

    def ps(self, command: Command) -> list[Listed]:
        options = Options(command.arguments, "-o -p -C -u -U --pid --ppid --sort --format")
        columns = " ".join(options.values("-o --format") + options.operands)
        found = self.table.among(self.pids(options.values("-p --pid")))
        if options.has("-C --ppid"):
            names, parents = options.values("-C"), self.pids(options.values("--ppid"))
            found = [p for p in self.table.everything if p.name in names or p.parent_pid in parents]
        elif not options.has("-p --pid") and command.arguments:
            found = self.table.everything
        if columns.rstrip("=") in ("ppid", "pgid"):
            return [Listed(p.parent_pid if "ppid" in columns else p.group) for p in found]
        only_name = re.search(r"\b(comm|ucomm)\b", columns) is not None
        return [Listed(p.pid, f"{p.pid} {p.name if only_name else p.command}") for p in found]

    def lsof(self, command: Command) -> list[Listed]:
        """Its options add to each other, unless `-a` makes each narrow the rest."""
        words = ["-D" if word in ("+D", "+d") else word for word in command.arguments]
        options = Options(words, "-c -p -u -d -D", "-i -s")
        apart = [
            word for word in options.operands if re.match(r"[46]?(tcp|udp)?[:@]", word.lower())
        ]
        states = [word for word in (*options.values("-s"), *apart) if re.search(":[A-Z]", word)]
        addresses = [word for word in (*options.values("-i"), *apart) if word not in states]
        groups = []
        if options.has("-i"):
            sockets = self._sockets(list(filter(None, addresses)) or [""], with_peers=True)
            wanted = [each for each in sockets if not states or each.state in "".join(states)]
            groups.append(self._socket_rows(wanted))
        if names := tuple(options.values("-c")):
            groups.append(_rows(p for p in self.table.everything if p.name.startswith(names)))
        if options.has("-p"):
            groups.append(self.rows(" ".join(options.values("-p"))))
        if paths := [word for word in options.operands if word not in apart] + options.values("-D"):
            groups.append(self._using(paths, command.cwd, with_contents=options.has("-D")))
        if groups and options.has("-a"):
            shared = set.intersection(*({row.pid for row in group} for group in groups))
            return [row for row in groups[0] if row.pid in shared]
        return [row for group in groups for row in group]

    def fuser(self, command: Command) -> list[Listed]:
        options = Options(command.arguments, "-n --namespace")
        space, rows = "".join(options.values("-n --namespace")), []
        for word in options.operands:
            port, _, protocol = word.rpartition("/") if "/" in word else (word, "", space)
            if protocol in ("tcp", "udp"):
                rows += self._socket_rows(self._sockets([f"{protocol}:{port}"]))
            else:
                rows += self._using([word], command.cwd, with_contents=options.has("-m --mount"))
        return rows

    def kill_port(self, command: Command) -> list[Listed]:
        ports = Options(command.arguments, "-m --method").operands
        sockets = self._sockets([f":{each}" for each in ports])
        return self._socket_rows(each for each in sockets if not each.peer_port)

    def netstat(self, command: Command) -> list[Listed]:
        """And `ss`, which takes a filter such as `sport = :3000`."""
        options = Options(command.arguments)
        ports = re.findall(r":\d+", " ".join(options.operands))
        sockets = self._sockets(ports or [""])
        only_listening = options.has("-l --listening")
        return self._socket_rows(
            each for each in sockets if each.is_listening or not only_listening
        )

    def _sockets(self, addresses: Sequence[str], *, with_peers: bool = False) -> list[Socket]:
        """An address is as `lsof` takes it: `tcp@host:3000,8000-8010`, with any part left out."""
        found = []
        for address in map(str.lower, addresses):
            head, colon, ports = address.rpartition(":") if ":" in address else (address, "", "")
            protocol = "".join(re.findall("tcp|udp", head.partition("@")[0]))
            spans = re.findall(r"(\d{1,5})(?:-(\d{1,5}))?", ports)
            wanted = [range(int(first), int(last or first) + 1) for first, last in spans]
            for each in self.table.sockets:
                own = (each.port, each.peer_port or 0) if with_peers else (each.port,)
                is_wanted = not colon or any(port in span for port in own for span in wanted)
                if is_wanted and protocol in ("", each.protocol):
                    found.append(each)
        return found

    def _socket_rows(self, sockets: Iterable[Socket]) -> list[Listed]:
        """Each line has what any of the programs would print, for a `grep` to find."""
        rows = []
        for each in sockets:
            if process := self.table.get(each.pid):
                peer = f"->localhost:{each.peer_port}" if each.peer_port else ""
                address = f"{each.protocol} {each.protocol.upper()} *:{each.port}{peer}"
                text = f"{process.name} {address} ({each.state}) pid={each.pid}/{process.name}"
                rows.append(Listed(each.pid, text))
                if each.is_listening:
                    self.ports[each.pid] = each.port
        return rows

    def _using(self, names: Sequence[str], cwd: str, *, with_contents: bool) -> list[Listed]:
        paths = [locate(cwd, name) for name in names]
        wanted = [os.path.realpath(path) for path in paths if GAP not in path]
        below = tuple(os.path.join(path, "") for path in wanted if with_contents)
        return _rows(
            process
            for process in (self.table.everything if wanted else ())
            if any(path in wanted or path.startswith(below) for path in process.open_paths)
        )


def _rows(processes: Iterable[Process]) -> list[Listed]:
    return [Listed(process.pid, f"{process.name} {process.pid}") for process in processes]


def _has(fact: str, values: Sequence[object]) -> Callable[[Process], bool]:
    return lambda process: getattr(process, fact) in values


def _by_name(matches: Callable[[str], object], is_full: bool) -> Callable[[Process], bool]:
    return lambda each: bool(matches(each.command if is_full else each.name))


def _matcher(pattern: str, ignores_case: bool, is_whole: bool = False) -> Callable[[str], object]:
    """For an extended regular expression. One that is invalid, or not known, matches nothing."""
    pattern = re.sub(r"\[:(\w+):\]", lambda found: _CLASSES.get(found[1], r"\w"), pattern)
    try:
        compiled = re.compile(re.sub(r"\\[<>]", r"\\b", pattern), re.IGNORECASE * ignores_case)
    except re.error:
        return lambda _: False
    return compiled.fullmatch if is_whole else compiled.search


def _grep(command: Command, rows: list[Listed]) -> list[Listed]:
    options = Options(command.arguments, "-e --regexp -m -A -B -C")
    patterns = options.values("-e --regexp") or options.operands[:1]
    if options.has("-o --only-matching"):  # That picks the pid out of a line.
        return rows
    if options.has("-F --fixed-strings"):
        patterns = list(map(re.escape, patterns))
    elif command.program == "grep" and not options.has("-E -P --extended-regexp"):
        # A basic expression has the backslashes the other way round.
        swap = lambda found: found[2] if found[1] else f"\\{found[2]}"  # noqa: E731
        patterns = [re.sub(r"(\\?)([|()+?{}])", swap, each) for each in patterns]
    pattern = rf"\b(?:{'|'.join(patterns)})\b" if options.has("-w") else "|".join(patterns)
    matches = _matcher(pattern, options.has("-i --ignore-case"))
    return [row for row in rows if bool(matches(row.text)) != options.has("-v --invert-match")]


def _awk(command: Command, rows: list[Listed]) -> list[Listed]:
    """Of its condition, only the `/patterns/` and the strings that a field must equal count."""
    condition = "".join(Options(command.arguments, "-F -v").operands[:1]).partition("{")[0]
    tests = re.findall(r'(!?)~?\s*/((?:[^/\\]|\\.)+)/|==\s*"([^"]+)"', condition)
    checks = [(bool(no), _matcher(regex or re.escape(text), False)) for no, regex, text in tests]
    combine = any if "||" in condition and checks else all
    return [row for row in rows if combine(bool(test(row.text)) != no for no, test in checks)]


def _end(command: Command, rows: list[Listed]) -> list[Listed]:
    found = re.fullmatch(r"-n? ?(\d{1,9})", " ".join(command.arguments) or "-10")
    if not found:
        return rows
    return rows[: int(found[1])] if command.program == "head" else rows[-int(found[1]) :]


_LISTINGS: dict[str, Callable[[Lookups, Command], list[Listed]]] = {
    "pgrep": Lookups.pgrep,
    "pidof": Lookups.pidof,
    "ps": Lookups.ps,
    "lsof": Lookups.lsof,
    "fuser": Lookups.fuser,
    "netstat": Lookups.netstat,
    "ss": Lookups.netstat,
}
_FILTERS: dict[str, Callable[[Command, list[Listed]], list[Listed]]] = {
    **dict.fromkeys(("grep", "egrep", "rg"), _grep),
    **dict.fromkeys(("awk", "gawk"), _awk),
    **dict.fromkeys(("head", "tail"), _end),
}
