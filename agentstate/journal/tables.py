"""What looks have found. This is the only module that writes `checkouts`, `files`,
`file_versions`, `authorship`, `edits` and `turns`."""

from __future__ import annotations

import os
import stat

from agentstate.base.hints import Any, Collection, Iterable, Mapping
from agentstate.base.record import Record
from agentstate.base.startup import dump_json, load_json
from agentstate.base.text import encodable
from agentstate.store.connection import Store

NOBODY = ""
"""In place of an agent's key: the person, or anything else that fires no hook."""
EDIT, COMMAND, SCRIPT, UNCERTAIN, UNKNOWN = "edit", "command", "script", "uncertain", "unknown"
"""How an author is known: by its edit tool, by a command that names the file, by being the only
one to run a command then, as one of several who may have done it, or not at all."""
CLEAN, IGNORED, SKIPPED = "clean", "ignored", "skipped"
CREATED, EDITED, DELETED, REVERTED = "created", "edited", "deleted", "reverted"
RESTORED, STAGED, STASHED = "restored", "staged", "stashed"
NOT_KEPT, SHREDDED = "~", "!"
"""These start the id of a content that was never stored, and of one that must not be again."""


class Checkout(Record):
    top: str
    project: str
    head: str = ""
    branch: str | None = None
    looked_at: float = 0.0
    changed_at: float = 0.0
    narrowed: str = ""
    """Why only the paths that calls name are looked at, if so."""
    narrowed_at: float = 0.0


class File(Record):
    """A file as it was last seen. The schema explains each field."""

    path: str
    status: str = CLEAN
    staged: bool = False
    base: str = ""
    base_mode: int = 0
    origin: str = ""
    indexed: str = ""
    content: str = ""
    mode: int = 0
    size: int = 0
    folders: str = ""
    stamp: str = ""
    steps: str = ""
    weave: str = ""
    """Text with a single step needs none. Otherwise a file with none is followed as a whole."""
    seen_at: float = 0.0

    @property
    def is_uncommitted(self) -> bool:
        """Whether `git add -A` and a commit would take it."""
        return self.status not in (CLEAN, IGNORED, SKIPPED)

    @property
    def is_unstored(self) -> bool:
        return self.content.startswith(NOT_KEPT)

    @property
    def is_as_committed(self) -> bool:
        """Whether its content on disk is HEAD's, whatever is staged."""
        is_base = self.content.lstrip(NOT_KEPT) == self.base or self.content == self.origin != ""
        return is_base and is_same_kind(self.mode, self.base_mode)


class Version(Record):
    """One content of a file, and the change that made it."""

    id: str
    checkout: str
    path: str
    seen_at: float
    agents: tuple[str, ...]
    evidence: str
    effect: str
    content: str
    mode: int
    size: int
    before: str = ""
    before_mode: int = 0
    committed: bool = False
    released: bool = False

    @property
    def is_edit(self) -> bool:
        """Whether one known agent made it, and not by only putting something back."""
        is_new = self.effect in (CREATED, EDITED, DELETED)
        return is_new and self.evidence in (EDIT, COMMAND, SCRIPT)


def is_same_kind(mode: int, other: int) -> bool:
    """git knows links, programs and other files, and nothing else about permissions."""
    return not (mode ^ other) & (0o170000 if stat.S_ISLNK(mode) else 0o170100)


def stored(path: str) -> str | bytes:
    """A path as SQLite can hold it. `os.fsdecode` gives it back."""
    return path if encodable(path) == path else os.fsencode(path)


def checkout(store: Store, top: str) -> Checkout | None:
    return next(iter(checkouts(store, "top = ?", top)), None)


def checkouts(store: Store, condition: str, *parameters: object) -> list[Checkout]:
    query = f"SELECT {', '.join(Checkout._fields)} FROM checkouts WHERE {condition}"
    return [Checkout(*row) for row in store.rows(query, *parameters)]


def save_checkout(store: Store, checkout: Checkout) -> None:
    _insert(store, "checkouts", [checkout.as_dict()])


def files(store: Store, top: str, paths: Collection[str] | None = None) -> dict[str, File]:
    """All of a checkout's, or those at these paths."""
    query = f"SELECT {', '.join(File._fields)} FROM files WHERE checkout = ?"
    if paths is None:
        rows = store.rows(query, top)
    else:
        rows = [row for at in paths for row in store.rows(f"{query} AND path = ?", top, stored(at))]
    return {file.path: file for file in (File(os.fsdecode(path), *rest) for path, *rest in rows)}


def stamps(store: Store, top: str, limit: int) -> dict[str, str]:
    """Of the files that hold uncommitted work, the latest first."""
    rows = store.rows(
        f"SELECT path, stamp FROM files WHERE checkout = ? AND status != '{CLEAN}'"
        f" ORDER BY status = '{IGNORED}', seen_at DESC LIMIT ?",
        top,
        limit,
    )
    return {os.fsdecode(path): stamp for path, stamp in rows}


def save_files(store: Store, top: str, changed: Iterable[File], gone: Iterable[str] = ()) -> None:
    rows = [{"checkout": top, **file.as_dict(), "path": stored(file.path)} for file in changed]
    _insert(store, "files", rows)
    keys = [(top, stored(path)) for path in gone]
    store.execute_many("DELETE FROM files WHERE checkout = ? AND path = ?", keys)


def versions(store: Store, condition: str, *parameters: object) -> list[Version]:
    """Oldest first."""
    query = f"SELECT {', '.join(Version._fields)} FROM file_versions WHERE {condition}"
    return [
        Version(id_, top, os.fsdecode(path), seen_at, tuple(load_json(agents)), *rest)
        for id_, top, path, seen_at, agents, *rest in store.rows(
            f"{query} ORDER BY +rowid", *parameters
        )
    ]


def makers_of(store: Store, top: str, path: str, content: str) -> tuple[str, ...]:
    """Who first gave a file this content."""
    where = "checkout = ? AND path = ? AND content = ?"
    found = versions(store, where, top, stored(path), content)
    return (found[0].agents if found else ()) or (NOBODY,)


def versioned(store: Store, place: str, table: str = "file_versions") -> list[tuple[str, str]]:
    """The checkout and name of each file at or below an absolute path that a table has."""
    near = "instr(?1 || '/', checkout || '/') = 1 OR instr(checkout, ?1 || '/') = 1"
    rows = store.rows(f"SELECT DISTINCT checkout, path FROM {table} WHERE {near}", encodable(place))
    found = ((top, os.fsdecode(name)) for top, name in rows)
    return [(top, name) for top, name in found if f"{top}/{name}/".startswith(f"{place}/")]


def add_versions(store: Store, new: Iterable[Version]) -> None:
    rows = [
        {**each.as_dict(), "path": stored(each.path), "agents": dump_json(list(each.agents))}
        for each in new
    ]
    _insert(store, "file_versions", rows)


def mark_committed(store: Store, top: str, paths: Iterable[str]) -> None:
    store.execute_many(
        "UPDATE file_versions SET committed = 1 WHERE checkout = ? AND path = ? AND NOT committed",
        [(top, stored(path)) for path in paths],
    )


def mark_kept(store: Store, top: str, found: Iterable[tuple[str, str, str]]) -> None:
    """Each is a path, the id that its content had while it was not kept, and its id now."""
    store.execute_many(
        "UPDATE file_versions SET content = ?4 WHERE checkout = ?1 AND path = ?2 AND content = ?3",
        [(top, stored(path), old, new) for path, old, new in found],
    )


def authorship(store: Store, top: str) -> dict[str, list[tuple[str, str, int]]]:
    """For each uncommitted file: whose work it holds, the evidence, and when it last changed."""
    found: dict[str, list[tuple[str, str, int]]] = {}
    query = "SELECT path, agent, evidence, changed_ns FROM authorship WHERE checkout = ?"
    for path, agent, evidence, changed_ns in store.rows(f"{query} ORDER BY changed_ns", top):
        found.setdefault(os.fsdecode(path), []).append((agent, evidence, changed_ns))
    return found


def agents_in(store: Store, top: str) -> list[str]:
    """The keys of all who have work in a checkout, or may have by now."""
    calls = "SELECT agent FROM tool_calls WHERE instr(places, ?1) AND ended_at"
    return store.column(
        f"SELECT agent FROM authorship WHERE checkout = ?1 UNION {calls} IS NULL"
        f" UNION {calls} >= ifnull((SELECT looked_at FROM checkouts WHERE top = ?1), 0)",
        top,
    )


def set_authors(store: Store, top: str, path: str, authors: Iterable[Version]) -> None:
    name = stored(path)
    rows = [
        (top, name, NOBODY if each.released else agent, each.evidence, int(each.seen_at * 1e9))
        for each in authors
        for agent in each.agents or (NOBODY,)
    ]
    store.execute("DELETE FROM authorship WHERE checkout = ? AND path = ?", top, name)
    store.execute_many("INSERT OR REPLACE INTO authorship VALUES (?, ?, ?, ?, ?)", rows)


def add_edits(store: Store, checkout: Checkout, new: Iterable[tuple[str, str, float]]) -> None:
    """Each is a path, with the agent that changed it and when."""
    rows = [
        (checkout.project, path, checkout.top, *rest) for path, *rest in new if stored(path) == path
    ]
    store.execute_many("INSERT OR REPLACE INTO edits VALUES (?, ?, ?, ?, ?)", rows)


def release(store: Store, keys: Collection[str]) -> None:
    """The lines that these agents wrote stop counting as theirs. History still names them."""
    listed = dump_json(list(keys))
    theirs = "IN (SELECT value FROM json_each(?))"
    store.execute(f"UPDATE OR REPLACE authorship SET agent = '' WHERE agent {theirs}", listed)
    store.execute(
        "UPDATE file_versions SET released = 1"
        f" WHERE EXISTS (SELECT 1 FROM json_each(agents) a WHERE a.value {theirs})",
        listed,
    )


def move(store: Store, top: str, new_top: str, names: Mapping[str, str]) -> None:
    """Give these files to another checkout, each under its new name."""
    rows = [(new_top, stored(new), top, stored(old)) for old, new in names.items()]
    for table in ("files", "file_versions", "authorship"):
        change = f"UPDATE OR REPLACE {table} SET checkout = ?, path = ?"
        store.execute_many(f"{change} WHERE checkout = ? AND path = ?", rows)


def forget(store: Store, top: str) -> None:
    """Drop a checkout that is gone. Its versions stay until they expire."""
    store.execute("DELETE FROM checkouts WHERE top = ?", top)
    store.execute("DELETE FROM files WHERE checkout = ?", top)
    store.execute("DELETE FROM authorship WHERE checkout = ?", top)


def prune(store: Store, before: float) -> None:
    """An old version stays while it names the author of uncommitted lines, or was lately there."""
    store.execute(f"DELETE FROM files WHERE status = '{CLEAN}' AND seen_at < ?", before)
    store.execute("DELETE FROM edits WHERE edited_at < ?", before)
    store.execute(
        "DELETE FROM file_versions AS v WHERE seen_at < ?1 AND NOT EXISTS (SELECT 1 FROM files f"
        "  WHERE (f.checkout, f.path) = (v.checkout, v.path) AND instr(steps, v.id))"
        " AND content NOT IN"
        " (SELECT before FROM file_versions WHERE seen_at >= ?1 AND before != '')",
        before,
    )


def _insert(store: Store, table: str, rows: list[dict[str, Any]]) -> None:
    if rows:
        columns, marks = ", ".join(rows[0]), ", ".join("?" * len(rows[0]))
        statement = f"INSERT OR REPLACE INTO {table} ({columns}) VALUES ({marks})"
        store.execute_many(statement, [tuple(row.values()) for row in rows])
