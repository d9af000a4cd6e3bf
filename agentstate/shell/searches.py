"""The files that `find` or a search would act on or list, going by the files that are there.

For a search, as in `grep -rl old . | xargs sed -i s/old/new/`, the answer errs towards too many,
and is only ever a reason to ask.
"""

from __future__ import annotations

import os

from agentstate.base.hints import Callable, Iterator, Sequence
from agentstate.paths.disk import LITTER, MAX_PATH_CHARS, Disk
from agentstate.paths.patterns import PathPattern, Wildcard
from agentstate.shell.options import Options
from agentstate.shell.script import GAP, Command, GapSource, Steps, Unknowns, locate
from agentstate.shell.state import Shell, Wrapped

Test = Callable[[str, bool, set[int]], bool | None]

RUNNERS = ("-exec", "-execdir", "-ok", "-okdir")
_FD_RUNNERS = ("-x", "--exec", "-X", "--exec-batch")
_LEADING = ("-H", "-L", "-P", "-E", "-X", "-d", "-s", "-x", "-f", "-O1", "-O2", "-O3")
"""Options that come before the paths. Most are BSD's, whose `-f` is followed by a path."""
_PRINT, _PRUNE = -1, -2
_NAMES = ("-name", "-iname")
_PATHS = ("-path", "-ipath", "-wholename")
_PRINTERS = ("-print", "-print0", "-printf", "-ls")
_FILE_PRINTERS = ("-fprint", "-fprint0", "-fprintf", "-fls")


class Find:
    """One `find` command: the commands it would start, and the paths it would print."""

    def __init__(self, command: Command, shell: Shell, disk: Disk, steps: Steps) -> None:
        self._shell, self._disk, self._steps, self._cwd = shell, disk, steps, command.cwd
        words = command.arguments if command.program == "find" else _from_fd(command.arguments)
        self._words, self._roots = list(reversed(words)), []
        while self._words and self._words[-1] in _LEADING:
            option = self._words.pop()
            if option == "-f":
                self._roots.append(self._argument())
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
        level, depth = [(root, os.path.isdir(top))], 0
        while level:
            self._steps.spend(len(level) * (4 + self._size) // 256)
            entered = [
                path
                for path, is_directory in level
                if self._visit(path, is_directory, depth, reached) and is_directory
            ]
            depth += 1
            is_last = depth > self._depths["-maxdepth"]
            level = [] if is_last else [entry for path in entered for entry in self._inside(path)]

    def _visit(
        self, path: str, is_directory: bool, depth: int, reached: dict[int, list[str]]
    ) -> bool:
        """Note which actions a path reaches. Returns whether `find` would go on below it."""
        if depth < self._depths["-mindepth"]:
            return True
        actions: set[int] = set()
        if self._test(path, is_directory, actions) is not False and not self._prints:
            actions.add(_PRINT)
        for action in actions:
            reached.setdefault(action, []).append(path)
        return _PRUNE not in actions

    def _inside(self, directory: str) -> list[tuple[str, bool]]:
        """A repository's objects are many, so they are listed only if `find` starts among them."""
        prefix = os.path.join(directory, "")
        if prefix.endswith(".git/objects/") and not any(".git" in root for root in self._roots):
            return []
        listing = self._disk.listing(locate(self._cwd, directory))
        return [(prefix + name, is_one) for name, is_one in listing.items() if name not in LITTER]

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


def _from_fd(words: Sequence[str]) -> list[str]:
    """The arguments with which `find` would do the same, or a little more."""
    end = next((at for at, word in enumerate(words) if word in _FD_RUNNERS), len(words))
    valued = "-e --extension -t --type -E --exclude -d --max-depth -S --size --changed-within"
    options = Options(words[:end], f"{valued} --changed-before --search-path -j --threads")
    pattern, *roots = options.operands or [""]
    found = [*roots, *options.values("--search-path")] or ["."]
    found += ("-mindepth", "1")
    for depth in options.values("-d --max-depth"):
        found += ("-maxdepth", depth)
    hidden = [] if options.has("-H --hidden -u --unrestricted") else [".*"]
    ignored = [] if options.has("-I --no-ignore -u --unrestricted") else ["node_modules"]
    for glob in (*options.values("-E --exclude"), *hidden, *ignored):
        found += ("-name", glob, "-prune", "-o")
    if endings := options.values("-e --extension"):
        tests = (word for each in endings for word in ("-o", "-iname", "*." + each.lstrip(".")))
        found += ("(", *list(tests)[1:], ")")
    if len(kinds := options.values("-t --type")) == 1 and kinds[0][:1] in ("f", "d"):
        found += ("-type", kinds[0][0])
    text = pattern.replace("\\.", "?").replace(".*", "*").replace(".", "?")
    if options.has("-g --glob"):
        found += ("-iname", pattern.rpartition("/")[2])
    elif not options.has("-p --full-path") and set(text.strip("^$")).isdisjoint("\\[({|+^$"):
        start, stop = "" if text[:1] == "^" else "*", "" if text[-1:] == "$" else "*"
        found += ("-iname", start + text.strip("^$") + stop)
    if not (command := [word for word in words[end + 1 :] if word != ";"]):
        return [*found, "-print"]
    has_place = any("{" in word for word in command)
    return [*found, "-exec", *command, *([] if has_place else ["{}"]), ";"]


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
    if GAP in pattern or len(pattern) > MAX_PATH_CHARS:
        return lambda *_: None
    fold = str.lower if option.startswith("-i") else str
    wildcard = Wildcard(fold(pattern))
    part = os.path.basename if option in _NAMES else str
    return lambda path, *_: wildcard.matches(fold(part(path)))


_VALUED = (
    "-e --regexp -f --file -m --max-count -A -B -C --context --max-depth --threads --include"
    " --exclude --exclude-dir"
)
_VALUED_BY = {
    "rg": f"{_VALUED} -g --glob --iglob -t --type -T --type-not -d -j -E --encoding --color --sort"
    " --sortr --max-filesize --ignore-file",
    "git ls-files": "-x --exclude -X --exclude-from",
}
_TYPES = {
    "python": "py",
    "rust": "rs",
    "ruby": "rb",
    "markdown": "md",
    "yaml": "y*ml",
    "typescript": "ts",
    "js": "{*js,vue}",
    "c": "{c,h}",
    "cpp": "{c,h}",
}
_LITERAL_START = r"(?:\^|\\[b<])*((?:(?:[\w /:=,'\"@#<>-]|\\\.)(?![*?{]|\\[?{]))*)"


class Search:
    """One run of `grep`, `rg`, `git grep` or `git ls-files`."""

    def __init__(self, command: Command, disk: Disk, unknowns: Unknowns, steps: Steps) -> None:
        self._command, self._disk, self._unknowns, self._steps = command, disk, unknowns, steps
        valued = _VALUED_BY.get(command.program, _VALUED)
        self._options = options = Options(command.arguments, valued)
        self._lists_all = command.program == "git ls-files" or options.has("--files")
        self._patterns, self._roots = options.values("-e --regexp"), options.operands
        if not (self._patterns or self._lists_all or options.has("-f --file")):
            self._patterns, self._roots = self._roots[:1], self._roots[1:]

    def clues(self) -> Sequence[str]:
        """The paths that it would print or, if it prints something else, its own words."""
        command, options = self._command, self._options
        only_changed = options.has("-o --others -m --modified -d --deleted") and self._lists_all
        if GAP in command.cwd or only_changed:
            return command.arguments
        if options.has("--files-without-match") or (options.has("-L") and command.program != "rg"):
            return list(self._files())
        if self._lists_all or options.has("-l --files-with-matches --name-only"):
            texts = self._required_texts()
            return [
                name
                for name in self._files()
                if not texts or self._disk.may_hold(os.path.join(command.cwd, name), texts)
            ]
        if self._roots:
            return command.arguments
        lines = self._known(command.stdin.splitlines())
        if options.has("-v --invert-match"):
            texts = self._sufficient_texts()
            return [line for line in lines if not any(text in f"^{line}$" for text in texts)]
        texts = self._required_texts()
        return [line for line in lines if not texts or any(text in line.lower() for text in texts)]

    def _known(self, words: Sequence[str]) -> list[str]:
        found = self._unknowns.clues(GapSource(self._command.cwd, lambda: words, exact=False))
        self._steps.spend(len(found) // 16)
        return found

    def _alternatives(self) -> list[str]:
        """The literal start of each of the patterns' alternatives."""
        if self._options.has("-F --fixed-strings"):
            return [pattern.partition(GAP)[0] for pattern in self._patterns]
        import re

        choices = (choice for pattern in self._patterns for choice in pattern.split("|"))
        starts = filter(None, (re.match(_LITERAL_START, choice) for choice in choices))
        return [start[1].replace("\\", "") for start in starts]

    def _sufficient_texts(self) -> list[str]:
        """A line matches if, written between `^` and `$`, it holds one of these."""
        choices = (choice for pattern in self._patterns for choice in pattern.split("|"))
        plain = (choice.rstrip("\\").replace("\\.", ".") for choice in choices)
        return (
            [] if self._options.has("-w --word-regexp -x --line-regexp") else [*filter(None, plain)]
        )

    def _required_texts(self) -> list[str]:
        """Whatever matches holds one of these, in some letter case. Empty if none can be told."""
        texts = [text.lower() for text in self._alternatives()]
        return texts if all(texts) and not self._options.has("-v --invert-match") else []

    def _files(self) -> Iterator[str]:
        options, by_git = self._options, self._command.program.startswith("git")
        globs = options.values("-g --glob")
        wanted = options.values("--include") + [glob for glob in globs if glob[:1] != "!"]
        wanted += (f"*.{_TYPES.get(kind, kind)}*" for kind in options.values("-t --type"))
        unwanted = [*options.values("--exclude --exclude-dir"), ".git"]
        unwanted += (glob[1:] for glob in globs if glob[:1] == "!")
        if self._command.program == "rg" and not options.has("--hidden -. -u"):
            unwanted.append(".?*")
        roots = self._known(self._roots)
        if by_git:
            roots = [root.replace(":(exclude)", ":!") for root in roots]
            unwanted += (root[2:] for root in roots if root[:2] in (":!", ":^"))
            roots = [root for root in roots if root[:1] != ":"]
            wanted += (root for root in roots if "*" in root)
            roots = list(dict.fromkeys("" if "*" in root else root for root in roots))
        wanted = [plain for glob in wanted for plain in _widened(glob)]
        included, excluded = _matcher(wanted), _matcher(unwanted)
        for root in roots or ([] if self._roots and not by_git else [""]):
            top = os.path.join(self._command.cwd, root)
            entries = self._disk.below(top) if os.path.isdir(top) else [(top, False)]
            self._steps.spend(len(entries) * (4 + len(wanted + unwanted)) // 64)
            takes_all = not wanted or (by_git and root)  # git's pathspecs add up.
            for path, is_directory in entries:
                name = root + path[len(top) :]
                if not is_directory and (takes_all or included(name)) and not excluded(name):
                    yield name


def _widened(glob: str) -> list[str]:
    """Globs without braces or brackets, which between them match all that this one does."""
    import re

    head, _, rest = glob[:256].partition("{")
    choices, _, tail = rest.partition("}")
    if len(glob) > 256 or "{" in choices:
        return ["*"]
    return [re.sub(r"\[.*\]|\{.*\}", "**", head + each + tail) for each in choices.split(",")]


def _matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Whether the globs name a path, at any depth, or a directory above it."""
    plain = (glob.removeprefix("./").removeprefix("**/").strip("/")[:4096] for glob in globs)
    patterns = [PathPattern(f"**/{glob}", contents=True) for glob in plain]
    return lambda path: any(p.matches(os.path.normpath(path).replace("../", "")) for p in patterns)
