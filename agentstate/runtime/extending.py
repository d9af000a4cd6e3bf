"""The handler that runs the commands which users declare."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.runtime.run import Run
    from agentstate.settings import Settings


def run_declared(run: Run) -> None:
    """Each goes through `dispatch.call_handler`."""


def time_needed(settings: Settings, project: str) -> dict[str, float]:
    """The seconds that declared commands may take, by event. `install` hooks these events."""
    return {}
