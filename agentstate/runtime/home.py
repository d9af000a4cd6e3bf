"""One home as one process sees it: its settings, and its database once that is needed."""

from __future__ import annotations

from agentstate.base.errors import StoreError
from agentstate.store.connection import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self

    from agentstate.settings import Settings


class Home:
    def __init__(self, settings: Settings, *, for_hook: bool = False) -> None:
        self.settings = settings
        self._for_hook = for_hook
        self._store: Store | None = None
        self._failure: StoreError | None = None

    @property
    def store(self) -> Store:
        """Raises StoreError. A hook tries only once, since each try may wait for a lock."""
        if self._failure:
            raise self._failure
        if self._store is None:
            try:
                self._store = Store(self.settings.home, for_hook=self._for_hook)
            except StoreError as error:
                self._failure = error if self._for_hook else None
                raise
        return self._store

    def bound_wal(self) -> None:
        if self._store:
            self._store.bound_wal()

    def close(self) -> None:
        if self._store:
            self._store.close()
        self._store = self._failure = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
