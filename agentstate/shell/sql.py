"""Whether the text given to the `sqlite3` shell would change its database."""

from __future__ import annotations

import re

from agentstate.base.hints import Iterable

_DOT_COMMAND = re.compile(r"^[ \t]*\.(\w+)(.*)", re.MULTILINE)
_NOT_CODE = re.compile(r"""--.*|/\*(?s:.*?)(?:\*/|\Z)|'[^']*'?|"[^"]*"?|`[^`]*`?""")
_CHANGE = re.compile(r"\b(?:insert|update|delete)\b|\breplace\s+into\b")
_PRAGMA = re.compile(r"pragma\s+(?:\w+\.)?(\w+)\s*([=(]?)")
_TEMPORARY = re.compile(r"create\s+temp(?:orary)?\s")
# fmt: off
_READING = ("select", "values", "explain", "describe", "show", "summarize", "from", "begin",
    "commit", "end", "rollback", "attach", "detach")
_STORED_PRAGMAS = ("journal_mode", "user_version", "application_id", "schema_version", "page_size",
    "auto_vacuum", "encoding")
# fmt: on
_ACTING_PRAGMAS = ("wal_checkpoint", "optimize", "incremental_vacuum")
_LOADING = ("import", "read", "restore")
_SAVING = ("output", "once", "backup", "save", "clone")


def effects(texts: Iterable[str]) -> tuple[bool, list[str]]:
    """Whether the database is written, and the other files that are."""
    writes, files = False, []
    for text in texts:
        for name, rest in _DOT_COMMAND.findall(text):
            writes |= name in _LOADING
            last = "".join(rest.split()[-1:]).strip("'\";")
            if name in _SAVING and last not in ("", "stdout") and not {"|", "-"} & {last[0]}:
                files.append(last)
        code = _NOT_CODE.sub(" ", _DOT_COMMAND.sub(";", text)).lower()
        writes |= not all(_only_reads(each.strip("( \t\n")) for each in code.split(";"))
    return writes, files


def _only_reads(statement: str) -> bool:
    if pragma := _PRAGMA.match(statement):
        name, has_value = pragma.groups()
        return name not in _ACTING_PRAGMAS and not (has_value and name in _STORED_PRAGMAS)
    if statement.startswith("with"):
        return not _CHANGE.search(statement)
    return not statement or statement.startswith(_READING) or bool(_TEMPORARY.match(statement))
