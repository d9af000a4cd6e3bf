"""Keeping the manifesto in the user's `CLAUDE.md`, and the rest of that file as it is."""

import os
import re

from agentstate.base.errors import InputError
from agentstate.brain import manifesto
from agentstate.clients.claude.sessions import config_directory
from agentstate.install import user_files
from agentstate.settings import Settings

BEGIN = "<!-- BEGIN agentstate manifesto (`agentstate install` rewrites this block) -->"
END = "<!-- END agentstate manifesto -->"
_MARKER = re.compile(
    rf"(?:^|(?<=\A\ufeff))({re.escape(BEGIN)}|{re.escape(END)})(?=[ \t]*\r?$)", re.MULTILINE
)
_AGENTIHOOKS = "<!-- BEGIN CI MANIFESTO"


def install(settings: Settings, *, dry_run: bool) -> list[str]:
    """Returns what to tell the user, a line each. The hooks are in by now, so a fault is a line."""
    if not settings.manifesto_enabled:
        return uninstall(settings, dry_run=dry_run)
    if (source := manifesto.path_of(settings)) is None:
        return []
    path = os.path.join(config_directory(settings.environ), "CLAUDE.md")
    try:
        before, encoding = user_files.read_exactly(path)
        after = _with_block(before, _manifesto_text(source, path), path)
        if after != before and not dry_run:
            user_files.write(path, after, encoding)
    except InputError as error:
        return [f"The manifesto was not written: {error}"]
    done = "Would write the manifesto to" if dry_run else "Wrote the manifesto to"
    notes = [f"{done if after != before else 'The manifesto is already in'} {path}"]
    if _AGENTIHOOKS in after:
        notes.append("That file has agentihooks' manifesto block too: delete it to avoid a repeat.")
    return notes


def uninstall(settings: Settings, *, dry_run: bool) -> list[str]:
    path = os.path.join(config_directory(settings.environ), "CLAUDE.md")
    try:
        text, encoding = user_files.read_exactly(path)
        if span := _find_block(text or "", path):
            user_files.check_writable(path)
    except InputError as error:
        return [f"The manifesto was not removed: {error}"]
    if text is None or span is None:
        return []
    if not dry_run:
        rest = _without_block(text, *span)
        if rest or span[0] or os.path.islink(path):
            user_files.write(path, rest, encoding)
        else:
            os.unlink(path)  # It starts with the block and holds nothing else, so we made it.
    return [f"{'Would remove' if dry_run else 'Removed'} the manifesto from {path}"]


def _manifesto_text(source: str, memory_file: str) -> str:
    places = (memory_file, os.path.dirname(memory_file))
    if os.path.realpath(source) in map(os.path.realpath, places):
        raise InputError(
            f"{memory_file} would be copied into itself; check AGENTSTATE_MANIFESTO_PATH"
        )
    if not (text := manifesto.read(source)):
        raise InputError(f"{source} holds no text; check AGENTSTATE_MANIFESTO_PATH")
    return text


def _find_block(text: str, path: str) -> tuple[int, int] | None:
    markers = list(_MARKER.finditer(text))
    if not markers:
        return None
    if [marker[1] for marker in markers] != [BEGIN, END]:
        raise InputError(f"{path} does not have one BEGIN and one END marker; fix or delete them")
    return markers[0].start(), markers[1].end()


def _with_block(text: str | None, content: str, path: str) -> str:
    newline = "\r\n" if "\r\n" in (text or "") else "\n"
    quoted = _MARKER.sub(r" \1", content)  # An indented marker cannot end our block.
    block = f"{BEGIN}\n{quoted}\n{END}".replace("\n", newline)
    if text is None:
        return block + newline
    if span := _find_block(text, path):
        return text[: span[0]] + block + text[span[1] :]
    return text + newline + block + newline


def _without_block(text: str, start: int, end: int) -> str:
    """The text less the block and its two line ends. One stays if two lines would be joined."""
    newline = "\r\n" if "\r\n" in text[start:end] else "\n"
    before, after = text[:start], text[end:].removeprefix(newline)
    shorter = before.removesuffix(newline)
    return shorter + after if not after or shorter.endswith("\n") else before + after
