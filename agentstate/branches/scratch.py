"""A throwaway repository that borrows another's objects, in which states are committed and merged.

It has a configuration of its own, so no hook, filter or merge driver of the user's can run.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from agentstate.git.checkout import read, shared_file
from agentstate.git.run import Git, fields

TIMEOUT = 120.0
MARKER_SIZE = 31
"""Of conflict markers. git's usual seven equals signs also underline headings."""

_BORROWED_SETTINGS = (
    "core.attributesfile",
    "core.autocrlf",
    "diff.renamelimit",
    "diff.renames",
    "merge.directoryrenames",
    "merge.renamelimit",
    "merge.renames",
    "merge.renormalize",
)
_OWN_SETTINGS = {
    "core.bigfilethreshold": "1m",  # A larger file is still merged, but is not read for names.
    "core.compression": "0",
    "core.fsync": "none",
    "fastimport.unpacklimit": "0",
}


class Uncommitted(NamedTuple):
    """An uncommitted file."""

    path: str
    mode: str
    content: bytes | None
    """None if it is deleted."""


class Scratch:
    def __init__(self, git: Git, source: Git) -> None:
        self.git = git
        self.source = source
        """git in the real repository, which alone knows its refs."""

    def commit(self, head: str, files: Sequence[Uncommitted]) -> str:
        """A commit of these files on top of `head`. It reads no tree that they do not touch."""
        if not files:
            return head
        script = [b"commit refs/state\nmark :1\ncommitter - <-> 4000000000 +0000\ndata 0\n"]
        script.append(f"from {head}\n".encode())
        # Deletions go first, since a file may have replaced a directory.
        script += (b"D %s\n" % _quoted(file.path) for file in files if file.content is None)
        normalized = self._with_stored_line_ends(head, files)
        for path, mode, content in files:
            if blob := normalized.get(path):
                script.append(b"M %s %s %s\n" % (mode.encode(), blob, _quoted(path)))
            elif content is not None:
                header = b"M %s inline %s\ndata %d\n" % (mode.encode(), _quoted(path), len(content))
                script += (header, content, b"\n")
        script.append(b"\nget-mark :1\n")
        return self.text("fast-import", "--quiet", "--force", stdin=b"".join(script))

    def _with_stored_line_ends(self, head: str, files: Sequence[Uncommitted]) -> dict[str, bytes]:
        """The blobs that `git add` would make of the files that have CRLF only on disk."""
        suspects = {
            path: content
            for path, _, content in files
            if content and b"\r\n" in content and b"\0" not in content and "\n" not in path
        }
        committed = self.contents(f"{head}:{path}" for path in suspects)
        return {
            path: self.git.run("hash-object", "-w", "--stdin", f"--path={path}", stdin=new).strip()
            for (path, new), old in zip(suspects.items(), committed, strict=True)
            if b"\r\n" not in old
        }

    def contents(self, names: Iterable[str]) -> list[bytes]:
        """Of blobs that are named by id or as `TREE:PATH`. What is not a file is empty."""
        asked = [os.fsencode(name) for name in names]
        if not asked:
            return []
        output = self.git.run("cat-file", "--batch", "-z", stdin=b"\0".join(asked) + b"\0")
        found, start = [], 0
        for name in asked:
            if output.startswith(missing := name + b" missing\n", start):
                found.append(b"")
                start += len(missing)
                continue
            body = output.index(b"\n", start) + 1
            _, kind, size = output[start:body].split()
            end = body + (int(size) if size.isdigit() else 0)
            found.append(output[body:end] if kind == b"blob" else b"")
            start = end + 1
        return found

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return self.git.run(*arguments, stdin=stdin).decode().strip()

    def fork(self, commit: str, *others: str) -> str | None:
        """The latest commit that `commit` shares with any of the others."""
        return self.git.run("merge-base", commit, *others, statuses=(0, 1)).decode().strip() or None

    def kept_by_driver(self, paths: Sequence[str]) -> set[str]:
        """Those whose merge driver is `true`, which keeps one side and so never conflicts."""
        drivers = {
            key.removeprefix("merge.").removesuffix(".driver")
            for key, command in self.source.settings.items()
            if key.startswith("merge.") and os.path.basename(command) in ("true", ":", "exit 0")
        }
        if not drivers:
            return set()
        names = b"".join(os.fsencode(path) + b"\0" for path in paths)
        items = fields(self.git.run("check-attr", "-z", "--stdin", "merge", stdin=names))
        return {path for path, name in zip(items[::3], items[2::3], strict=True) if name in drivers}


@contextmanager
def beside(source: Git, environ: Mapping[str, str], parent: str | None = None) -> Iterator[Scratch]:
    """A scratch repository in `parent`, which takes its attributes from `source`'s checkout."""
    shared = shared_file(source.top) or ""
    kind = source.settings.get("extensions.objectformat")
    attributes = read(shared, "info/attributes")
    files = {
        "HEAD": "ref: refs/heads/none",
        "config": f"[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat={kind or 'sha1'}",
        "objects/info/alternates": os.fsdecode(_quoted(os.path.join(shared, "objects"))),
        "info/attributes": f"{attributes}\n* conflict-marker-size={MARKER_SIZE}",
        "shallow": read(shared, "shallow"),
    }
    borrowed = {key: source.settings[key] for key in _BORROWED_SETTINGS if key in source.settings}
    settings = borrowed | _OWN_SETTINGS
    with TemporaryDirectory(prefix="scratch-", dir=parent) as directory:
        for name in ("objects/info", "objects/pack", "info", "refs"):
            Path(directory, name).mkdir(parents=True)
        for name, text in files.items():
            if text:
                Path(directory, name).write_bytes(os.fsencode(text + "\n"))
        variables = {
            "GIT_DIR": directory,
            "GIT_WORK_TREE": source.top,
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_PARAMETERS": "",
            "GIT_CONFIG_COUNT": str(len(settings)),
        }
        for number, (key, value) in enumerate(settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        yield Scratch(Git(source.top, environ, TIMEOUT, variables=variables), source)


def _quoted(path: str) -> bytes:
    escaped = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
    return b'"' + escaped + b'"'
