"""What `find` would act on, by trying its expression on the files that are there."""

from __future__ import annotations

import os

from agentstate.paths.disk import Disk
from agentstate.paths.patterns import Wildcard
from agentstate.shell.script import GAP, Command, GapSource, Steps, locate
from agentstate.shell.state import Shell
from agentstate.shell.wrappers import Wrapped

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    # Given a path, whether it is a directory, and a set in which to note the actions reached.
    # None means that it cannot be told, as with `-mtime`.
    Test = Callable[[str, bool, set[int]], bool | None]

RUNNERS = ("-exec", "-execdir", "-ok", "-okdir")
_PRINT, _PRUNE = -1, -2
_NAMES = ("-name", "-iname")
_PATHS = ("-path", "-ipath", "-wholename")
_PRINTERS = ("-print", "-print0", "-printf", "-ls")
_FILE_PRINTERS = ("-fprint", "-fprint0", "-fprintf", "-fls")


class Find:
    """One `find` command: the commands it would start, and the paths it would print."""

    def __init__(self, command: Command, shell: Shell, disk: Disk, steps: Steps) -> None:
        self._shell, self._disk, self._steps, self._cwd = shell, disk, steps, command.cwd
        self._words = [
            word for word in reversed(command.arguments) if word not in ("-H", "-L", "-P")
        ]
        self._roots = []
        while self._words and self._words[-1][:1] not in ("-", "(", "!"):
            self._roots.append(self._words.pop())
        self._depths = {"-mindepth": 0, "-maxdepth": 1 << 30}
        self._size = len(self._words)
        self._prints = False
        self._reached: dict[int, list[str]] | None = None
        self.launches: list[Wrapped] = []
        self._test = self._either()
        self.output = self._paths_at(_PRINT) if self._prints or not self.launches else None
        """None if only the commands that it starts print anything."""

    def _paths_at(self, action: int, directory: str = "") -> str:
        def paths() -> list[str]:
            if self._reached is None:
                self._reached = {}
                for root in self._roots or ["."]:
                    self._walk(root, self._reached)
            return [locate(directory, path) for path in self._reached.get(action, ())]

        return self._shell.unknowns.add(GapSource(self._cwd, paths, True))

    def _walk(self, root: str, reached: dict[int, list[str]]) -> None:
        top = locate(self._cwd, root)
        if GAP in top:
            for action in (_PRINT, *range(len(self.launches))):
                reached.setdefault(action, []).append(root)
            return
        entries = [(top, os.path.isdir(top)), *self._disk.below(top)]
        self._steps.spend(len(entries) * (4 + self._size) // 64)
        pruned: set[str] = set()
        for path, is_directory in entries:
            tail = path[len(top) :].lstrip("/")
            depth = tail.count("/") + bool(tail)
            actions: set[int] = set()
            if tail and os.path.dirname(tail) in pruned:
                actions.add(_PRUNE)
            elif self._depths["-mindepth"] <= depth <= self._depths["-maxdepth"]:
                shown = os.path.join(root, tail) if tail else root
                if self._test(shown, is_directory, actions) is not False and not self._prints:
                    actions.add(_PRINT)
                for action in actions:
                    reached.setdefault(action, []).append(shown)
            if _PRUNE in actions:
                pruned.add(tail)

    def _next_is(self, *words: str) -> bool:
        return bool(self._words) and self._words[-1] in words and bool(self._words.pop())

    def _argument(self) -> str:
        return self._words.pop() if self._words else ""

    def _either(self) -> Test:
        tests = [self._both()]
        while self._next_is("-o", "-or", ","):
            tests.append(self._both())
        return _until(True, tests)

    def _both(self) -> Test:
        tests = []
        while self._words and self._words[-1] not in ("-o", "-or", ",", ")"):
            if not self._next_is("-a", "-and"):
                with self._steps:
                    tests.append(self._primary())
        return _until(False, tests)

    def _primary(self) -> Test:
        word = self._argument()
        if word in ("!", "-not"):
            with self._steps:
                inner = self._primary()
            return lambda *file: None if (result := inner(*file)) is None else not result
        if word == "(":
            group = self._either()
            self._next_is(")")
            return group
        if word in _NAMES + _PATHS:
            return _matching(word, self._argument())
        if word == "-type":
            letters = self._argument()
            return lambda path, is_directory, _: ("d" in letters) == is_directory or "," in letters
        if word == "-empty":
            return lambda path, is_directory, _: self._is_empty(path, is_directory)
        if word in self._depths:
            depth = self._argument()[:9]
            self._depths[word] = int(depth) if depth.isdecimal() else self._depths[word]
            return lambda *_: True
        if word in (*RUNNERS, "-delete"):
            return self._runner(word)
        if word in _FILE_PRINTERS:
            self.launches.append(Wrapped(("tee", self._argument())))
        while self._words and self._words[-1][:1] not in ("-", "(", ")", "!", ","):
            self._words.pop()
        self._prints |= word in _PRINTERS
        if word in (*_PRINTERS, "-prune"):
            return _action(_PRUNE if word == "-prune" else _PRINT, True)
        return lambda *_: None

    def _is_empty(self, shown: str, is_directory: bool) -> bool:
        path = locate(self._cwd, shown)
        if is_directory:
            return not self._disk.listing(path)
        return os.path.isfile(path) and not os.path.getsize(path)

    def _runner(self, word: str) -> Test:
        words = ["unlink", "--", "{}"] if word == "-delete" else []
        while word != "-delete" and self._words and not self._next_is(";", "+"):
            words.append(self._words.pop())
        action, elsewhere = len(self.launches), word.endswith("dir")
        paths = self._paths_at(action, self._cwd if elsewhere else "")
        self.launches.append(
            Wrapped(
                tuple(word.replace("{}", paths) for word in words),
                directories=(self._shell.gap(),) if elsewhere else (),
            )
        )
        return _action(action, None)


def _until(decisive: bool, tests: list[Test]) -> Test:
    """`-o` stops at the first true test, and `-a` at the first false one."""

    def test(path: str, is_directory: bool, actions: set[int]) -> bool | None:
        outcome: bool | None = not decisive
        for each in tests:
            result = each(path, is_directory, actions)
            if result is decisive:
                return decisive
            outcome = None if result is None else outcome
        return outcome

    return test


def _action(action: int, result: bool | None) -> Test:
    def test(path: str, is_directory: bool, actions: set[int]) -> bool | None:
        actions.add(action)
        return result

    return test


def _matching(option: str, pattern: str) -> Test:
    if GAP in pattern:
        return lambda *_: None
    fold = str.lower if option.startswith("-i") else str
    wildcard = Wildcard(fold(pattern[:4096]))
    part = os.path.basename if option in _NAMES else str
    return lambda path, *_: wildcard.matches(fold(part(path)))
