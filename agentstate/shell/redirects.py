"""Redirects, and what a command would put in files that it may go on to read or run."""

from __future__ import annotations

import os

from agentstate.shell.effects import Target
from agentstate.shell.parts import INPUT, PART
from agentstate.shell.state import locate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from agentstate.paths.disk import Disk
    from agentstate.shell.parts import Parts
    from agentstate.shell.script import Script
    from agentstate.shell.state import Shell
    from agentstate.shell.targets import Targets
    from agentstate.shell.words import Expander


class Streams:
    """Where one statement's input comes from, and where its output goes."""

    def __init__(self, shell: Shell, stdin: str) -> None:
        self.cwd, self.certain, self.stdin = shell.cwd, shell.certain, stdin
        self.source: str | None = None
        self.destinations: list[tuple[str, str]] = []


class Files:
    def __init__(
        self, script: Script, parts: Parts, words: Expander, targets: Targets, disk: Disk
    ) -> None:
        self._script, self._parts, self._words, self._targets = script, parts, words, targets
        self._disk = disk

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
            target = Target(word, content=output if replaces else None)
            for write in self._targets.of_redirect(target, streams.cwd):
                self._script.writes.append(
                    write if streams.certain else write.replace(certain=False)
                )
            if replaces or operator == ">>":
                path = os.path.normpath(locate(streams.cwd, word))
                before = "" if replaces else self._disk.drafts.get(path, "")
                self._disk.drafts[path] = before + output
                output = ""
        return output
