"""What one commit changes from another: which paths, and which lines."""

import codecs
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from agentstate.branches.scratch import Scratch
from agentstate.git.run import fields

_DIRECTORY = "040000"
_HUNK = re.compile(rb"@@ -\S+ \+(\d+)\S* @@ ?(.*)")
_LONGEST_LINE = 1000
"""Past this, a line is data or minified code."""


class PatchLine(NamedTuple):
    path: str
    number: int
    """For an added line, in the new file."""
    is_added: bool
    text: str
    heading: str
    """The nearest line above it that is not indented, as far as the patch shows."""


def statuses(scratch: Scratch, base: str, commit: str) -> tuple[dict[str, str], dict[str, str]]:
    """`A`, `D`, `M` or `T` for each file that differs, and for every directory above one."""
    items = fields(scratch.git.run("diff-tree", "-r", "-t", "-z", "--no-renames", base, commit))
    files: dict[str, str] = {}
    directories: dict[str, str] = {}
    for details, path in zip(items[::2], items[1::2], strict=True):
        (directories if _DIRECTORY in details[1:].split()[:2] else files)[path] = details[-1]
    return files, directories


def lines(scratch: Scratch, base: str, commit: str) -> Iterator[PatchLine]:
    """The added and removed lines of text files. A file that has only moved has none."""
    patch = scratch.git.run("diff-tree", "-r", "-U0", "-M", base, commit)
    names = {b"-": "", b"+": ""}
    number, heading, in_header = 0, "", False
    for line in patch.split(b"\n"):
        sign = line[:1]
        if line.startswith(b"diff "):
            in_header = True
        elif sign == b"@" and (hunk := _HUNK.match(line)):
            number, heading, in_header = int(hunk[1]), hunk[2].decode(errors="replace"), False
        elif sign in names and in_header:
            names[sign] = _unquoted(line[4:])[2:]
        elif sign in names:
            text = line[1:].decode(errors="replace").removeprefix("\ufeff")
            if len(text) <= _LONGEST_LINE:
                yield PatchLine(names[sign], number, sign == b"+", text, heading)
            if text[:1].strip():
                heading = text
            number += sign == b"+"


def _unquoted(name: bytes) -> str:
    name = name.removesuffix(b"\t")
    return os.fsdecode(codecs.escape_decode(name[1:-1])[0] if name.startswith(b'"') else name)
