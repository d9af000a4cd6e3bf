"""Turning the paths that commands and redirects spell into writes, with guesses at any gaps."""

from __future__ import annotations

import os

from agentstate.base.hints import TYPE_CHECKING, Iterable, Iterator
from agentstate.base.record import Record
from agentstate.paths.disk import FILE, FOLDER, MAX_PATH_CHARS, Write
from agentstate.shell.script import GAP, Command, Script, Unknowns, filled, locate
from agentstate.shell.state import Shell
from agentstate.shell.syntax import INPUT, PART
from agentstate.shell.words import Expander, escape, expand_names

if TYPE_CHECKING:
    from agentstate.shell.writers import Writer


class Target(Record):
    """A path as a command spells it."""

    word: str
    kind: str = FILE
    follow: bool = True
    content: str | None = None
    source: str | None = None
    removes: bool = False
    replaces: bool = False


class Streams:
    """Where one statement's input comes from, and where its output goes."""

    def __init__(self, shell: Shell, stdin: str) -> None:
        self.cwd, self.certain, self.stdin = shell.cwd, shell.certain, stdin
        self.source: str | None = None
        self.destinations: list[tuple[str, str]] = []


class Targets:
    """Also notes what would be put in files, which the command may go on to read or run."""

    def __init__(self, script: Script, words: Expander, unknowns: Unknowns) -> None:
        self._script, self._words, self._unknowns = script, words, unknowns
        self._parts, self._disk, self._steps = words.parts, words.disk, words.steps

    def of_command(self, writer: Writer, command: Command) -> Iterator[Write]:
        # Tried once with its gaps first, so that `find -exec sed -n` never walks the tree.
        if next(writer.targets(command, self._disk), None) is None:
            return
        for cwd, *words in self._cases((command.cwd, *command.words)):
            case = command.replace(cwd=cwd, words=tuple(words))
            for target in writer.targets(case, self._disk):
                is_edit = target.replaces and self._is_reworked(target, cwd)
                written = target.replace(replaces=False) if is_edit else target
                yield from self._writes(written, cwd, command.certain)

    def _is_reworked(self, target: Target, cwd: str) -> bool:
        """Whether the call makes the new text from the old, as in `jq . f > new && mv new f`."""
        is_known = target.content is not None and GAP not in target.content
        if is_known or (target.source and os.path.lexists(target.source)):
            return False
        path = os.path.normpath(locate(cwd, target.word))
        earlier, name = self._script.commands[:-1], os.path.basename(path)
        self._steps.spend(len(earlier) // 16)
        return path in self._script.redirects or any(
            word.endswith(name) and os.path.normpath(locate(each.cwd, word)) == path
            for each in earlier
            for word in each.arguments
        )

    def named(self, words: Iterable[str], cwd: str) -> Iterator[Write]:
        """Uncertain writes to whichever of these words name something that exists."""
        for word in words:
            self._steps.spend()
            path = os.path.join(cwd, word)
            if word.strip("./") and len(path) <= MAX_PATH_CHARS and os.path.lexists(path):
                yield from self._guess(path, FILE)

    def _cases(self, words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        """The words once for each value of the gaps whose values are known."""
        pending = [words]
        while pending:
            words = pending.pop()
            gaps = self._unknowns.within("".join(words))
            gap = next((gap for gap, source in gaps.items() if source.exact), None)
            if gap is None:
                yield words
                continue
            values = gaps[gap].words()
            self._steps.spend(len(values) * (1 + sum(map(len, words)) // 256))
            pending += (tuple(word.replace(gap, value) for word in words) for value in values)

    def _writes(self, target: Target, cwd: str, certain: bool) -> Iterator[Write]:
        self._steps.spend()
        path = locate(cwd, target.word)
        self._steps.spend_on(path)
        if GAP in path:
            for guess in self._guesses(path, target.kind):
                yield guess.replace(removes=target.removes and guess.kind != FOLDER)
        elif _is_device(path):
            self._script.devices.append(os.path.normpath(path))
        elif target.word:
            write = self._disk.write(path, target.kind, follow=target.follow)
            if target.kind == FOLDER:
                self._plan(os.path.normpath(path))
            known = target.content is not None and GAP not in target.content
            yield write.replace(
                certain=certain,
                content=target.content if known else None,
                source=target.source,
                removes=target.removes,
                replaces=target.replaces,
            )

    def _plan(self, directory: str) -> None:
        while directory not in self._disk.planned:
            self._disk.planned.add(directory)
            directory = os.path.dirname(directory)

    def _guess(self, path: str, kind: str) -> Iterator[Write]:
        if not _is_device(path):
            yield self._disk.write(path, kind).replace(certain=False)

    def _guesses(self, path: str, kind: str) -> Iterator[Write]:
        """What a path with gaps names: by its known text, and by where the gaps come from."""
        for gap, source in list(self._unknowns.within(path).items())[:1]:
            before, _, after = path.partition(gap)
            if not before:
                clues = self._unknowns.clues(source)
                yield from self.named(clues, source.cwd)
                yield from self.named((clue + after for clue in clues if after), source.cwd)
            name = filled(os.path.basename(path.rstrip("/")), "")
            if before:
                yield from self._guess(os.path.dirname(before), FOLDER)
            if before and name:
                yield from self._guess(filled(path, "_"), kind)
            elif after.startswith("/") and GAP in after:
                yield from self.named([os.path.dirname(after[1:].partition(GAP)[0])], source.cwd)
            if name:
                known = path if before or after[:1] != "/" else after.lstrip("/")
                pattern = filled(escape(known), "*")
                found = expand_names(pattern, source.cwd, self._disk, self._steps)
                yield from self.named(found, source.cwd)

    def pipe(self, content: str) -> str:
        """The path that a process substitution stands for."""
        path = f"/dev/fd/{63 + len(self._disk.drafts)}"
        self._disk.drafts[path] = content
        return path

    def open(self, redirects: Iterable[tuple[str, str]], shell: Shell, stdin: str) -> Streams:
        streams = Streams(shell, stdin)
        for operator, word in redirects:
            if word[:1] == PART and word[1:] and self._parts[word[1]][0] == INPUT:
                streams.stdin = self._words.text(word, shell)
                continue
            for name in self._words.fields([word], shell):
                if operator.endswith("&") and (name.isdecimal() or name == "-"):
                    continue
                path = os.path.normpath(locate(shell.cwd, name))
                self._script.redirects.append(path)
                if ">" in operator:
                    streams.destinations.append((operator, name))
                else:
                    streams.source, streams.stdin = path, self._disk.draft(path) or shell.gap(name)
        return streams

    def close(self, streams: Streams, output: str) -> str:
        """Record the writes, and return whatever output went to no file."""
        for operator, word in streams.destinations:
            replaces = operator in (">", "1>", ">|")
            truncates = not operator.endswith((">>", "<>"))
            for cwd, name in self._cases((streams.cwd, word)):
                content = output if replaces else None
                target = Target(name, content=content, replaces=truncates)
                self._script.writes += self._writes(target, cwd, streams.certain)
            if replaces or operator == ">>":
                path = os.path.normpath(locate(streams.cwd, word))
                before = "" if replaces else self._disk.drafts.get(path, "")
                self._disk.drafts[path] = before + output
                output = ""
        return output


def _is_device(path: str) -> bool:
    path = os.path.normpath(path)
    return path.startswith(("/dev/", "/proc/self/fd/")) and not path.startswith("/dev/shm/")
