"""The files that a search would list, as in `grep -rl old . | xargs sed -i s/old/new/`.

The answer errs towards too many, and is only ever a reason to ask.
"""

from __future__ import annotations

import os
import re

from agentstate.paths.disk import Disk
from agentstate.paths.patterns import PathPattern
from agentstate.shell.options import Options
from agentstate.shell.script import GAP, Command, GapSource, Steps, Unknowns

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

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
_LITERAL_START = re.compile(r"(?:\^|\\[b<])*((?:(?:[\w /:=,'\"@#<>-]|\\\.)(?![*?{]|\\[?{]))*)")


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
                if not texts or self._disk.has_text(os.path.join(command.cwd, name), texts)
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
        choices = (choice for pattern in self._patterns for choice in pattern.split("|"))
        starts = filter(None, map(_LITERAL_START.match, choices))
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
