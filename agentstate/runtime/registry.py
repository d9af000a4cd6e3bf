"""The handlers, and the order that they run in."""

from __future__ import annotations

from _thread import allocate_lock

from agentstate import events
from agentstate.base.errors import InputError
from agentstate.base.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from agentstate.runtime.run import Result, Run

# Rewrites come before the guards that judge them, and delivery fills the room that is left.
PREPARE, EXTEND, GUARD, DELIVER = range(4)


class Handler(Record):
    name: str
    stage: int
    applies: Callable[[Run], object]
    call: Callable[[Run], Result | None]
    guards: bool = False
    """If it crashes, the call that it was judging is put to the user."""


class Registry:
    """Safe to change from any thread: a dispatch keeps the handlers that it began with."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self.handlers: tuple[Handler, ...] = _BUILT_IN

    def add(self, handler: Handler) -> None:
        with self._lock:
            if any(other.name == handler.name for other in self.handlers):
                raise InputError(
                    f"a handler is already named {handler.name!r}: choose another name"
                )
            self.handlers = tuple(sorted((*self.handlers, handler), key=lambda each: each.stage))

    def remove(self, name: str) -> bool:
        """Whether there was such a handler. The built-in ones stay."""
        with self._lock:
            before = self.handlers
            self.handlers = tuple(each for each in before if each.name != name or each in _BUILT_IN)
            return len(self.handlers) < len(before)


def _lazy(module: str, function: str) -> Callable[[Run], Result | None]:
    """A handler whose module is imported only by an event that it applies to."""

    def call(run: Run) -> Result | None:
        loaded = __import__(f"agentstate.runtime.{module}", fromlist=[function])
        result: Result | None = getattr(loaded, function)(run)
        return result

    return call


def _on(*names: str) -> Callable[[Run], bool]:
    return lambda run: run.event.name in names


def _has_extensions(run: Run) -> bool:
    for document in (run.settings.config, run.settings.project_config(run.caller.project)):
        if document.error or not _EXTENSION_TABLES.isdisjoint(map(str.lower, document.data)):
            return True
    return False


def _has_feed(run: Run) -> bool:
    names = (events.SESSION_START, events.SUBAGENT_START, events.PROMPT, run.client.MID_TURN)
    return run.is_recipient and run.event.name in names


def _has_mail(run: Run) -> bool:
    idle = run.event.name in (events.PRE_TOOL, events.POST_TOOL) and not (
        run.has_changed or run.settings.critical_on_pretool or run.event.name == run.client.MID_TURN
    )
    return run.is_recipient and not idle


_EXTENSION_TABLES = {"handlers", "after_edit", "tools", "mcp", "tool_defaults", "context_files"}
_STARTS = _on(events.SESSION_START, events.SUBAGENT_START)
_SESSION_EDGES = _on(events.SESSION_START, events.SESSION_END)
_BELL = _on(events.SESSION_START, events.SESSION_END, events.CWD_CHANGED, events.FILE_CHANGED)
_BUILT_IN = (
    Handler("feed", PREPARE, _has_feed, _lazy("feeding", "refresh")),
    Handler("manifesto", PREPARE, _STARTS, _lazy("feeding", "manifesto")),
    Handler("extensions", EXTEND, _has_extensions, _lazy("extending", "run_declared"), guards=True),
    Handler("guards", GUARD, _on(events.PRE_TOOL), _lazy("guarding", "judge"), guards=True),
    Handler("delivery", DELIVER, _has_mail, _lazy("delivering", "deliver")),
    Handler("wake", DELIVER, _BELL, _lazy("waking", "tend_bell")),
    Handler("upkeep", DELIVER, _SESSION_EDGES, _lazy("upkeep", "schedule")),
)
