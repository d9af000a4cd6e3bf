"""The guard that obeys `.block` files."""

from __future__ import annotations

import os

from agentstate.base.hints import Iterator, Sequence
from agentstate.base.text import one_line
from agentstate.guards import markers
from agentstate.guards.context import CallContext
from agentstate.guards.findings import CRITICAL, HIGH, Finding
from agentstate.paths.disk import BULK, FILE, TREE, Write, is_generated

_GUIDE_BYTES = 1000
_ASK_THE_USER = "Leave it as it is, or ask the user to make the change."
_SPELL_IT_OUT = "If you mean other files, name them in full."


def judge(context: CallContext) -> Iterator[Finding]:
    guard = BlockRules(context)
    for number, write in enumerate(context.writes):
        finding = guard.objection(write)
        if finding and write.certain:
            yield finding
        elif finding:
            fact = finding.message.removeprefix("BLOCKED: ")
            advice = f" {_SPELL_IT_OUT}" if number < len(context.named_writes) else ""
            message = f"This may change {context.shown(write.path)}. {fact}{advice}"
            yield Finding("BLOCK-UNSURE", HIGH, message, ask=True)


def _finding(rule_id: str, marker: markers.Marker, fact: str, guide: str, advice: str) -> Finding:
    if guide:
        message = f"{one_line(guide, _GUIDE_BYTES)} ({fact})"
    elif marker.asks:
        message = f"{fact}. Changing it needs the user's approval."
    else:
        message = f"BLOCKED: {fact}. {advice}"
    return Finding(
        rule_id, HIGH if marker.asks else CRITICAL, message, ask=marker.asks, source=marker.path
    )


class BlockRules:
    """What the markers on disk have to say to one caller."""

    def __init__(self, context: CallContext) -> None:
        self._context, self._markers = context, markers.Markers()
        self._type = None if context.caller.acts_as_main else context.caller.agent_type or ""
        """The caller's subagent type, or None for the main agent."""
        self._protections: dict[str, markers.Protection | None] = {}

    def objection(self, write: Write) -> Finding | None:
        """The first reason to deny a write or, if there is none, the first reason to ask."""
        asking = None
        for finding in filter(None, self._objections(write)):
            if not finding.ask:
                return finding
            asking = asking or finding
        return asking

    def _objections(self, write: Write) -> Iterator[Finding | None]:
        is_folder = write.kind != FILE
        governing = self._markers.governing(
            write.path if is_folder else os.path.dirname(write.path)
        )
        yield self._marker_itself(write, governing)
        yield self._by_rules(write.path, is_folder)
        if write.alias:
            yield self._by_alias(write.alias, is_folder)
        if write.kind == TREE:
            yield from self._within(write.path)
        yield self._new_marker(write, governing)
        for marker in governing:
            if marker.mode == markers.FOREIGN:
                shown = self._context.shown
                fact = f"{shown(write.path)} is under {shown(marker.path)}, which looks like"
                yield _finding("BLOCK-FOREIGN", marker, f"{fact} another tool's file", "", "")

    def _protection(self, directory: str) -> markers.Protection | None:
        if directory not in self._protections:
            governing = self._markers.governing(directory)
            self._protections[directory] = markers.protection(governing, self._type)
            for marker in (each for each in governing if each.mode == markers.BLOCKED):
                self._context.warnings += (f"{marker.path}: {fault}" for fault in marker.faults)
        return self._protections[directory]

    def _by_rules(self, path: str, is_folder: bool, directory: str = "") -> Finding | None:
        rules = self._protection(directory or (path if is_folder else os.path.dirname(path)))
        if rules is None:
            return None
        ignore_case = self._context.disk.ignores_case(os.path.dirname(path))
        if (refusal := rules.refusal(path, is_folder=is_folder, ignore_case=ignore_case)) is None:
            return None
        refusing, why, guide = refusal
        target, marker = self._context.shown(path), self._context.shown(refusing.path)
        if rules.mode == markers.BROKEN:
            message = f"BLOCKED: {target} is under {marker}, which is invalid: {why}."
            return Finding("BLOCK-CONFIG", CRITICAL, f"{message} Ask the user to correct it.")
        fact = f"{target} is protected by {marker}{': ' if why else ''}{why}"
        return _finding("BLOCK", refusing, fact, guide, _ASK_THE_USER)

    def _by_alias(self, alias: str, is_folder: bool) -> Finding | None:
        """A symlink's own name can be protected. An allowed list goes by where it leads."""
        rules = self._protection(alias if is_folder else os.path.dirname(alias))
        if rules is None or rules.mode == markers.ALLOWED:
            return None
        return self._by_rules(alias, is_folder)

    def _marker_itself(self, write: Write, governing: Sequence[markers.Marker]) -> Finding | None:
        paths = [path for path in (write.alias, write.path) if path and markers.is_marker(path)]
        paths += (
            marker.path
            for marker in governing
            if os.path.islink(marker.path) and os.path.realpath(marker.path) == write.path
        )
        for path in paths:
            is_there = os.path.lexists(path) and not os.path.isdir(path)
            if is_there and markers.read(path).mode != markers.FOREIGN:
                message = f"Cannot modify {self._context.shown(path)}: markers protect themselves."
                return Finding("BLOCK-MARKER", CRITICAL, f"{message} {_ASK_THE_USER}")
        return None

    def _within(self, top: str) -> Iterator[Finding | None]:
        shown = self._context.shown
        for marker in self._markers_below(top):
            if marker.binds(self._type):
                guides = (marker.guide, *(guide for _, guide in marker.patterns))
                fact = f"{shown(top)} holds the marker {shown(marker.path)}"
                advice = "Name the files to change, or ask the user to make the change."
                yield _finding("BLOCK-MARKER", marker, fact, next(filter(None, guides), ""), advice)
        if (rules := self._protection(top)) is None or not rules.reaches(top):
            return
        patterns = " ".join(glob.pattern for each in rules.markers for glob, _ in each.patterns)
        for path, is_directory in self._context.disk.below(top, patterns):
            if not is_directory:
                parent = os.path.dirname(path)
                as_one = is_generated(parent, patterns)
                yield self._by_rules(parent if as_one else path, as_one, top)

    def _markers_below(self, top: str) -> Iterator[markers.Marker]:
        """The markers in a tree, with those that a worktree takes from its main checkout."""
        disk = self._context.disk
        for path in filter(markers.is_marker, disk.hidden_below(top)):
            marker = None if os.path.isdir(path) else markers.read(path)
            if marker and (marker.mode != markers.FOREIGN or BULK.isdisjoint(path.split(os.sep))):
                yield marker
        for path, is_directory in disk.below(top) if self._markers.is_in_worktree(top) else ():
            if is_directory:
                yield from (each for each in self._markers.governing(path) if each.place == path)

    def _new_marker(self, write: Write, governing: Sequence[markers.Marker]) -> Finding | None:
        if not governing or write.kind != FILE or not markers.is_marker(write.path):
            return None

        # Unknown content is taken at its worst, which is a list that replaces all the others.
        new = markers.Marker(write.path, markers.ALLOWED)
        if write.content is not None and len(write.content) <= markers.MAX_BYTES:
            new = markers.parse(write.path, write.content)
        if (loosened := markers.loosened_by(new, governing)) is None:
            return None
        shown = self._context.shown
        message = (
            f"Cannot modify the rules: {shown(write.path)} could loosen {shown(loosened.path)}."
        )
        return Finding("BLOCK-MARKER", CRITICAL, f"{message} Ask the user to create it.")
