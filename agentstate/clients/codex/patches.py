"""The files that one of Codex's patches would change."""

from __future__ import annotations

import os

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_ADD = "*** Add File"
_HEADERS = (_ADD, "*** Update File", "*** Delete File", "*** Move to")
_PROGRAMS = ("apply_patch", "applypatch")
_SEPARATORS = str.maketrans(";&|()", "\n" * 5)
_QUOTING = str.maketrans("<'\"", " " * 3)


def paths(patch: str) -> tuple[str, ...]:
    """Both ends of a move count."""
    return tuple(dict.fromkeys(path for _, path in _headers(patch)))


def only_adds(patch: str) -> bool:
    return {header for header, _ in _headers(patch)} == {_ADD}


def paths_in_shell(command: str) -> tuple[str, ...]:
    """The same for patches that a shell command spells out and gives to `apply_patch`.

    Codex reports a lone `apply_patch <<EOF` again as a patch. Any other form just runs the program
    of that name, which it puts on the PATH.
    """
    if _BEGIN not in command:
        return ()
    found: list[str] = []
    directory, is_applied = "", False
    while command:
        shell, _, rest = command.partition(_BEGIN)
        patch, _, command = rest.partition(_END)
        for step in shell.translate(_SEPARATORS).split("\n"):
            program, _, argument = step.strip().partition(" ")
            if program == "cd":
                directory = os.path.join(directory, argument.strip().strip("'\""))
            words = step.translate(_QUOTING).split()
            is_applied |= any(os.path.basename(word) in _PROGRAMS for word in words)
        if "\n" not in patch:  # As `printf` and `$'…'` take it.
            patch = patch.replace("\\n", "\n")
        found += (os.path.join(directory, path) for path in paths(patch))
    return tuple(found) if is_applied else ()


def _headers(patch: str) -> list[tuple[str, str]]:
    """Codex takes an indented header too."""
    lines = (line.strip().partition(": ") for line in patch.split("\n") if "*** " in line)
    return [(header, path) for header, _, path in lines if header in _HEADERS]
