"""The tables as the database itself describes them, so that a new one needs no code here."""

from dataclasses import dataclass

from agentstate.store.connection import Store


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, str]
    """The declared type of each column that is stored and not computed."""
    serial: str | None
    """The column that numbers rows, if one does. Its values mean nothing in another file."""


def tables(store: Store) -> list[Table]:
    """In the order of creation, which puts each after those it refers to."""
    found = []
    for name in store.column(
        "SELECT name FROM sqlite_master WHERE type = 'table'"
        " AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '_*' ORDER BY rowid"
    ):
        rows = store.rows("SELECT name, upper(type), pk FROM pragma_table_info(?)", name)
        keys = [(column, kind) for column, kind, in_key in rows if in_key]
        serial = keys[0][0] if [kind for _, kind in keys] == ["INTEGER"] else None
        found.append(Table(name, {column: kind for column, kind, _ in rows}, serial))
    return found


def quoted(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
