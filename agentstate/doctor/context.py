"""What a check is given, and what it reports."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from agentstate.base.errors import StoreError
from agentstate.clients.setup import Problem as Problem
from agentstate.settings import Settings
from agentstate.store.connection import FILE_NAME, SCHEMA_VERSION, Store

LOCK_TIMEOUT = 3.0


@dataclass(frozen=True)
class DoctorContext:
    settings: Settings
    cwd: str
    started_at: float = field(default_factory=time.time)

    @property
    def database(self) -> str:
        return self.settings.path(FILE_NAME)

    @property
    def has_database(self) -> bool:
        return os.path.exists(self.database)

    def schema_version(self) -> int:
        if not self.has_database:
            raise Skipped("there is no database yet")
        try:
            with read_only(self.database) as connection:
                return int(connection.execute("PRAGMA user_version").fetchone()[0])
        except sqlite3.Error:
            raise Skipped("the database cannot be read") from None

    @contextmanager
    def store(self) -> Iterator[Store]:
        """For a check that needs a current database. It never creates or upgrades one."""
        if self.schema_version() != SCHEMA_VERSION:
            raise Skipped("the database is in another format")
        try:
            with Store(self.settings.home) as store:
                yield store
        except StoreError:
            raise Skipped("the database cannot be read") from None


class Skipped(Exception):
    """A check cannot be made, for a reason that another check reports. The message says why."""


def read_only(path: str) -> closing[sqlite3.Connection]:
    """A connection that cannot create, upgrade or checkpoint what is being examined."""
    uri = f"{Path(path).as_uri()}?mode=ro"
    return closing(sqlite3.connect(uri, uri=True, timeout=LOCK_TIMEOUT))
