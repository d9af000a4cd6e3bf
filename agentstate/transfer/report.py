"""What an import did, or would do."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.base.text import one_line

HARMLESS = ("info", "resolved")
"""The severities of a broadcast that warns of nothing."""


class Skip(Record):
    file: str
    record: str
    reason: str
    protects: bool = False
    """It is a freeze, a claim or something else on which a guard depends."""


@dataclass
class ImportReport:
    files: list[str] = field(default_factory=list)
    imported: Counter[str] = field(default_factory=Counter)
    present: Counter[str] = field(default_factory=Counter)
    """What was here already, and is as it was."""
    skipped: list[Skip] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Files that could not be read at all."""

    def count(self, kind: str, *, new: bool) -> None:
        (self.imported if new else self.present)[kind] += 1

    def skip(self, file: str, record: str, reason: object, protects: bool = False) -> None:
        self.skipped.append(Skip(file, one_line(record, 100), str(reason), protects))

    @contextmanager
    def skipping(self, file: str, record: str, protects: bool = False) -> Iterator[None]:
        """An InputError in the block costs only this record."""
        try:
            yield
        except InputError as error:
            self.skip(file, record, error, protects)
