"""A file's weave: every line that it has held since its last commit, in order, with who wrote it.

Lines that are gone stay in their places, so any set of changes can be taken out without a merge.
A change is named by the id of the version that it made. Everything here is a pure function.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from heapq import merge
from itertools import groupby
from typing import NamedTuple

from agentstate.journal.lines import Hunk, essence, hunks, resembles

UNSEEN = "?"
"""Stands for a change that no look saw."""
_DISTINCTIVE = 4
"""A line with fewer characters of substance says nothing about where it came from."""
_MOST_COMPARED = 50


class WovenLine(NamedTuple):
    text: bytes
    born: str = ""
    """The change that put it here. It is empty for a committed line."""
    by: str = ""
    """The change that wrote it, which is an earlier one if `born` only moved or reformatted it."""
    needs: tuple[str, ...] = ()
    """The changes without which it would have no sure place."""
    died: str = ""
    lives_on: bool = False
    """The change that removed it put it back in another form or place."""


Weave = list[WovenLine]


class Woven(NamedTuple):
    weave: Weave
    edited: list[WovenLine]
    """The uncommitted lines that were replaced by similar ones."""
    dropped: list[WovenLine]
    """Those of which nothing is left."""
    borrowed: set[bytes]
    """The essence of each line that came from a donor."""


def start(committed: Sequence[bytes]) -> Weave:
    return [WovenLine(text) for text in committed]


def present(weave: Weave) -> list[bytes]:
    return [line.text for line in weave if not line.died]


def donors_of(lines: Sequence[WovenLine]) -> dict[bytes, str]:
    """Who wrote each of these lines, by its essence, in case it turns up somewhere else."""
    pairs = ((essence(line.text), line.by) for line in lines if line.by)
    return {text: by for text, by in pairs if len(text) >= _DISTINCTIVE}


def apply(weave: Weave, after: Sequence[bytes], change: str, donors: Mapping[bytes, str]) -> Woven:
    """Weave in the change that turned the present lines into `after`."""
    places = [place for place, line in enumerate(weave) if not line.died]
    alive = [weave[place] for place in places]
    pieces = list(_pieces([line.text for line in alive], after))
    rewritten = [hunk for hunk, is_reformat in pieces if not is_reformat]
    removed = [line for hunk in rewritten for line in alive[hunk.start : hunk.end]]
    moved = donors_of(removed)
    added = {essence(text) for hunk in rewritten for text in after[hunk.new_start : hunk.new_end]}
    result, done = Woven([], [], [], added & donors.keys()), 0
    for hunk, is_reformat in pieces:
        first, last = _span(places, hunk)
        old, new = alive[hunk.start : hunk.end], after[hunk.new_start : hunk.new_end]
        needs = _needs(weave, places, hunk) - {change}
        result.weave.extend(weave[done:first])
        for line in weave[first:last]:
            if line.died:
                result.weave.append(line)
                continue
            lives_on = is_reformat or (essence(line.text) in added and essence(line.text) in moved)
            result.weave.append(line._replace(died=change, lives_on=lives_on))
            if line.by and not lives_on and line.text.strip():
                is_edited = any(resembles(line.text, text) for text in _near(line, old, new))
                (result.edited if is_edited else result.dropped).append(line)
        if is_reformat:
            result.weave.extend(_reformatted(old, new, change, needs))
        else:
            for text in new:
                by = moved.get(essence(text)) or donors.get(essence(text))
                sources = needs | {by} if by else needs
                result.weave.append(WovenLine(text, change, by or change, tuple(sorted(sources))))
        done = last
    result.weave.extend(weave[done:])
    return result


def _pieces(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[tuple[Hunk, bool]]:
    """The hunks, cut so that each either changes only the layout, or does not."""
    for start, end, new_start, new_end in hunks(old, new):
        before = [essence(text) for text in old[start:end]]
        after = [essence(text) for text in new[new_start:new_end]]
        done = new_done = 0
        for i, j, k, m in (*hunks(before, after), (len(before), 0, len(after), 0)):
            for one, other in zip(range(done, i), range(new_done, k), strict=True):
                one, other = start + one, new_start + other
                yield Hunk(one, one + 1, other, other + 1), True
            if i < j or k < m:
                is_reformat = b"".join(before[i:j]) == b"".join(after[k:m])
                yield Hunk(start + i, start + j, new_start + k, new_start + m), is_reformat
            done, new_done = j, m


def _span(places: list[int], hunk: Hunk) -> tuple[int, int]:
    """Where a hunk is in the weave. An insertion goes straight after the line before it."""
    if hunk.start < hunk.end:
        return places[hunk.start], places[hunk.end - 1] + 1
    place = places[hunk.start - 1] + 1 if hunk.start else 0
    return place, place


def _needs(weave: Weave, places: list[int], hunk: Hunk) -> set[str]:
    """The changes that a hunk lies within: a block that one wrote, or a gap that one left."""
    first, last = _span(places, hunk)
    before = weave[places[hunk.start - 1]].by if hunk.start else ""
    after = weave[places[hunk.end]] if hunk.end < len(places) else WovenLine(b"")
    if first == last:
        gap = weave[first : places[hunk.end] if hunk.end < len(places) else None]
        found = {line.died for line in gap if not line.lives_on} - {after.born}
    else:
        found = {line.died for line in weave[first:last] if not line.lives_on}
    return (found | {before} if before == after.by else found) - {""}


def _near(line: WovenLine, old: Sequence[WovenLine], new: Sequence[bytes]) -> Sequence[bytes]:
    """The new lines that may stand for an old one. In a long hunk, those at about its place."""
    if len(new) <= _MOST_COMPARED or len(old) > _MOST_COMPARED**2:
        return new[:_MOST_COMPARED]
    middle = old.index(line) * len(new) // len(old)
    return new[max(middle - _MOST_COMPARED // 2, 0) : middle + _MOST_COMPARED // 2]


def _reformatted(
    old: Sequence[WovenLine], new: Sequence[bytes], change: str, needs: set[str]
) -> Iterator[WovenLine]:
    """New lines that keep their author. Where several authors' were joined, they need them all."""
    authors = {line.by for line in old} or needs or {""}
    by = max(authors)
    needs = needs - {by} | {need for line in old for need in line.needs}
    needs |= authors - {""} if len(authors) > 1 else set()
    return (WovenLine(text, change, by, tuple(sorted(needs))) for text in new)


def without(weave: Weave, changes: Collection[str]) -> Weave:
    """The weave as it would be had these changes never been made. See `tangled` first."""
    kept = (line for line in weave if line.born not in changes and line.by not in changes)
    return [
        line._replace(died="", lives_on=False) if line.died in changes else line for line in kept
    ]


def tangled(
    weave: Weave, changes: Collection[str], formatters: Collection[str]
) -> dict[int, set[str]]:
    """Where other changes build on these: by the number of a present line, those changes.

    Lines that one of `formatters` only laid out anew can still be taken out.
    """
    restores = any(line.died in changes and line.born not in changes for line in weave)
    # A formatter that changed committed lines might have changed those that would come back.
    reshaped = {line.died for line in weave if line.lives_on and not line.by} if restores else set()
    harmless = set(formatters) - reshaped
    found: dict[int, set[str]] = {}
    number = 1
    for line in weave:
        is_ours = line.born in changes or line.by in changes
        is_needy = line.born not in changes and any(need in changes for need in line.needs)
        if is_ours and line.died and line.died not in changes:
            if not (line.lives_on and line.died in harmless):
                found.setdefault(number, set()).add(line.died)
        elif is_needy and (not line.died or line.died in changes):
            found.setdefault(number, set()).add(line.born)
        number += not line.died
    return found


def net(weave: Weave) -> Weave:
    """Only what differs from the commit now: without lines that came and went, or came back."""
    result: Weave = []
    for is_changed, run in groupby(weave, key=lambda line: bool(line.born or line.died)):
        lines = list(run)
        base = [(place, line) for place, line in enumerate(lines) if not line.born]
        result += _against(base, lines) if is_changed else lines
    return result


def rebased(weave: Weave, committed: Sequence[bytes]) -> Weave:
    """The same present lines, over another commit. Those that it holds are nobody's any more."""
    gone = {line.text: (place, line) for place, line in enumerate(weave) if line.died}
    base = (gone.get(text, (-1, WovenLine(text))) for text in committed)
    return _against([(at, line._replace(born="", by="", needs=())) for at, line in base], weave)


def _against(base: list[tuple[int, WovenLine]], weave: Weave) -> Weave:
    """Compare a weave's present lines with committed ones, each given with its place in it."""
    alive = [(place, line) for place, line in enumerate(weave) if not line.died]
    successors = {line.born: line.died for line in weave if line.born and line.died}
    committed = [line.text for _, line in base]
    result: Weave = []
    done = 0
    for hunk in hunks(committed, [line.text for _, line in alive]):
        new = alive[hunk.new_start : hunk.new_end]
        writers = {change for _, line in new for change in (line.born, line.by)}
        # Two diffs may pair up equal lines differently, which leaves one with no change of its own.
        usual = next((line for _, line in new if line.born), WovenLine(b"", UNSEEN, UNSEEN))
        added = [(at, line if line.born else usual._replace(text=line.text)) for at, line in new]
        removed = [
            (at, line._replace(died=_last(line.died or usual.born, successors, writers)))
            for at, line in base[hunk.start : hunk.end]
        ]
        result += start(committed[done : hunk.start])
        result += (line for _, line in merge(removed, added, key=lambda pair: pair[0]))
        done = hunk.end
    return result + start(committed[done:])


def _last(remover: str, successors: Mapping[str, str], writers: Collection[str]) -> str:
    """If what replaced a line has been replaced in turn, the later change stands for both."""
    for _ in successors:
        if remover in writers or remover not in successors:
            break
        remover = successors[remover]
    return remover


def authors(weave: Weave, edits: Collection[str]) -> set[str]:
    """The changes whose work differs from the commit.

    Layout counts only if it is all there is, or in one of `edits`, where a bracket is meant.
    """
    lines = net(weave)
    writers = {line.by or (line.died if not line.lives_on else "") for line in lines} - {""}
    writers.update(line.born for line in lines if line.born in edits)
    return writers or {line.born or line.died for line in lines} - {""}


def makers_of(weave: Weave, lines: Sequence[bytes]) -> set[str]:
    """The changes that may have turned the committed lines into these."""
    committed = Counter(essence(line.text) for line in weave if not line.born)
    there = Counter(map(essence, lines))
    added, removed = there - committed, committed - there
    found = {
        line.by if line.born else line.died
        for line in weave
        if (text := essence(line.text)) and text in (added if line.born else removed)
    }
    return found - {""}


def only(weave: Weave, changes: Collection[str]) -> list[bytes]:
    """The committed lines, with just what these changes have made of them."""
    texts = [
        line.text
        for line in net(weave)
        if line.by in changes
        or (line.born in changes and not _is_laid_out(line))
        or not (line.born or line.died in changes)
    ]
    # The line that ended the file may now have others after it.
    end = b"\r\n" if texts and texts[0].endswith(b"\r\n") else b"\n"
    return [text if text.endswith(b"\n") else text + end for text in texts[:-1]] + texts[-1:]


def _is_laid_out(line: WovenLine) -> bool:
    """Whether it is an uncommitted line that a later change has given another form."""
    return line.by not in ("", line.born, *line.needs)


def encode(weave: Weave) -> bytes:
    """Runs of lines that share a history. Present lines are counted, since the file has them."""
    runs = []
    for history, run in groupby(weave, key=lambda line: line[1:]):
        lines = list(run)
        texts = [line.text.decode("latin-1") for line in lines] if lines[0].died else len(lines)
        runs.append([texts, *history])
    return json.dumps(runs).encode()


def decode(data: bytes, lines: Sequence[bytes]) -> Weave:
    weave: Weave = []
    done = 0
    for texts, born, by, needs, died, lives_on in json.loads(data):
        if died:
            run: Sequence[bytes] = [text.encode("latin-1") for text in texts]
        else:
            run, done = lines[done : done + texts], done + texts
        weave += (WovenLine(text, born, by, tuple(needs), died, lives_on) for text in run)
    return weave
