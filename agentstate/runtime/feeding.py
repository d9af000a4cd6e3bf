"""The handlers that keep the brain's feed fresh and carry the manifesto."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.runtime.run import Result, Run


def refresh(run: Run) -> None:
    """Sync a source that changed or is due."""


def manifesto(run: Run) -> Result | None:
    return None
