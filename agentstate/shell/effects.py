"""The ways in which programs change files. `writers` says which program does which."""

from __future__ import annotations

import os

from agentstate.base.record import Record
from agentstate.paths.disk import FILE, FOLDER, TREE
from agentstate.shell.options import Options
from agentstate.shell.state import locate
from agentstate.shell.unknowns import GAP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from agentstate.paths.disk import Disk
    from agentstate.shell.script import Command


class Target(Record):
    """A path as a command spells it."""

    word: str
    kind: str = FILE
    follow: bool = True
    content: str | None = None


class ProgramRun:
    """One run of a writing program."""

    def __init__(self, command: Command, options: Options, disk: Disk, recursive: bool) -> None:
        self.command, self.options, self.disk, self.recursive = command, options, disk, recursive
        self.operands = options.operands
        self.kind = TREE if recursive else FILE

    def path(self, word: str) -> str:
        return locate(self.command.cwd, word)


class Writer(Record):
    """How to find a program's targets. Lists of options are strings, such as `"-o --output"`."""

    effect: Callable[[ProgramRun], Iterable[Target]] | None = None
    """What it does to its operands."""
    valued: str = ""
    glued: str = ""
    skip: int = 0
    """How many operands come before the files, such as a mode or a script."""
    instead: str = ""
    """Options that take the place of those operands."""
    needs: str = ""
    """If there are any, the operands are written only with one of these options."""
    unless: str = ""
    """Options with which the operands are left alone."""
    recursive: str = ""
    """Options that extend the effect to whole trees, or `always`."""
    files: str = ""
    """Options whose value is a file that gets written."""
    folders: str = ""

    def targets(self, command: Command, disk: Disk) -> Iterator[Target]:
        valued = f"{self.valued} {self.instead} {self.files} {self.folders}"
        options = Options(command.arguments, valued, self.glued)
        if options.has("--help --dry-run"):
            return
        yield from (Target(word) for word in options.values(self.files) if word != "-")
        yield from (Target(word, FOLDER) for word in options.values(self.folders))
        wanted = not self.needs or options.has(self.needs)
        if self.effect and wanted and not options.has(self.unless):
            recursive = self.recursive == "always" or options.has(self.recursive)
            run = ProgramRun(command, options, disk, recursive)
            skip = 0 if options.has(self.instead) else self.skip
            run.operands = [word for word in run.operands if word][skip:]
            yield from self.effect(run)


def change(run: ProgramRun) -> Iterator[Target]:
    return (Target(word, run.kind) for word in run.operands if word != "-")


def remove(run: ProgramRun) -> Iterator[Target]:
    return (Target(word, run.kind, follow=False) for word in run.operands)


def touch(run: ProgramRun) -> Iterator[Target]:
    return (Target(word, content="") for word in run.operands)


def fill(run: ProgramRun) -> Iterator[Target]:
    content = None if run.options.has("-a --append") else run.command.stdin
    return (Target(word, content=content) for word in run.operands)


def make_folders(run: ProgramRun) -> Iterator[Target]:
    return (Target(word, FOLDER) for word in run.operands if not os.path.isdir(run.path(word)))


def reformat(run: ProgramRun) -> Iterator[Target]:
    """With no operand, a formatter takes the current directory."""
    return (Target(word) for word in run.operands or ["."] if word != "-")


def operand(position: int, kind: str = FILE) -> Callable[[ProgramRun], Iterator[Target]]:
    """The effect of a program that writes just one of its operands."""
    return lambda run: (Target(word, kind) for word in run.operands[position:][:1] if word != "-")


def copy(run: ProgramRun) -> Iterator[Target]:
    return _landings(run, follow=True)


def link(run: ProgramRun) -> Iterator[Target]:
    if len(run.operands) == 1 and not run.options.has("-t --target-directory"):
        run.operands = [*run.operands, "."]
    return _landings(run, follow=False)


def move(run: ProgramRun) -> Iterator[Target]:
    yield from (Target(word, TREE, follow=False) for word in _ends(run)[0])
    yield from _landings(run, follow=False)


def install(run: ProgramRun) -> Iterator[Target]:
    return make_folders(run) if run.options.has("-d --directory") else copy(run)


def synchronise(run: ProgramRun) -> Iterator[Target]:
    """rsync and scp: `host:path` is elsewhere, and to rsync `source/` means what is in it."""
    if len(run.operands) < 2:
        return
    *sources, destination = run.operands
    if run.options.has("--remove-source-files"):
        yield from (Target(word, run.kind, follow=False) for word in sources if not _remote(word))
    if _remote(destination):
        return
    deletes = any(name.startswith("--del") for name, _ in run.options.given)
    filtered = run.options.has("--exclude --exclude-from --include --filter --files-from")
    for source in sources:
        name = os.path.basename(source.partition(":")[2] if _remote(source) else source)
        is_tree = os.path.isdir(run.path(source))
        into = is_tree or len(sources) > 1 or _is_folder(run, destination)
        landing = os.path.join(destination, name) if into else destination
        yield Target(landing, TREE if deletes else FOLDER if is_tree else FILE)
        if not filtered:
            yield from _contents(run, source, landing)


def _remote(word: str) -> bool:
    return ":" in word.partition("/")[0][1:]


def _ends(run: ProgramRun) -> tuple[list[str], str]:
    """The sources and the destination."""
    for directory in run.options.values("-t --target-directory"):
        return run.operands, directory + "/"
    return run.operands[:-1], "".join(run.operands[-1:])


def _is_folder(run: ProgramRun, word: str) -> bool:
    return word.endswith("/") or run.disk.is_directory(run.path(word))


def _landings(run: ProgramRun, *, follow: bool) -> Iterator[Target]:
    sources, destination = _ends(run)
    exact = run.options.has("-T --no-target-directory") or (
        run.options.has("-n -h") and not follow and os.path.islink(run.path(destination))
    )
    into = not exact and (len(sources) > 1 or _is_folder(run, destination))
    for source in sources:
        name = source if run.options.has("--parents") else os.path.basename(source.rstrip("/"))
        landing = os.path.join(destination, name.lstrip("/")) if into else destination
        if into and GAP in name:
            yield Target(destination, FOLDER)
        is_tree = run.recursive and run.disk.is_directory(run.path(source))
        yield Target(landing, FOLDER if is_tree else FILE, follow)
        yield from _contents(run, source, landing)


def _contents(run: ProgramRun, source: str, landing: str) -> Iterator[Target]:
    """Where each file of a copied tree ends up."""
    top = run.path(source)
    for path, is_directory in run.disk.below(top) if run.recursive else ():
        if not is_directory:
            yield Target(os.path.join(landing, path[len(top) :].lstrip(os.sep)))


def compress(suffix: str, *, keeps: bool = False) -> Callable[[ProgramRun], Iterator[Target]]:
    """The effect of gzip and its kin, in either direction."""

    def effect(run: ProgramRun) -> Iterator[Target]:
        undo = run.options.has("-d --decompress") or "un" in run.command.program
        if run.options.has("--rm") or not (keeps or run.options.has("-k --keep")):
            yield from remove(run)
        if not run.options.has("-o"):
            for word in run.operands:
                yield Target(word.removesuffix(suffix) if undo else word + suffix)

    return effect


def dd(run: ProgramRun) -> Iterator[Target]:
    return (Target(word[3:]) for word in run.operands if word.startswith("of="))


def awk(run: ProgramRun) -> Iterator[Target]:
    if any(value.startswith("inplace") for value in run.options.values("-i --include")):
        yield from (Target(word) for word in run.operands if "=" not in word)
