"""`handle`: from everything that a hook is given to everything that it answers.

Nothing below this reads the process or keeps an event's state in a module, so one process may call
it any number of times, from any thread.
"""

from __future__ import annotations

from agentstate import clients, events
from agentstate.base.errors import InputError
from agentstate.base.record import Record, freeze
from agentstate.base.startup import dump_json, load_json
from agentstate.hook import pipeline
from agentstate.hook.context import HookContext
from agentstate.settings import Settings
from agentstate.store.connection import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from agentstate.events import Client
    from agentstate.hook.pipeline import Handler


class Invocation(Record):
    """One call of a hook by a client."""

    payload: bytes | Mapping[str, Any]
    environ: Mapping[str, str]
    cwd: str
    client: str = "claude"
    client_pid: int | None = None
    """For a client that does not name its process in the environment."""
    home: str | None = None
    can_wake: bool = True
    """False for a caller that has no way to pass a wake-up on, which is then left unspent."""
    is_installed_script: bool = False
    """That alone stands aside for a shim. A program that an agent starts inherits its mark."""


class Response:
    """What to tell the client. Call `finish` once it has been told, and then `close`."""

    def __init__(
        self,
        output: dict[str, Any] | list[dict[str, Any]],
        wake: str = "",
        run: HookContext | None = None,
    ):
        lines = output if isinstance(output, list) else (output,)
        self.text = "\n".join(dump_json(line) for line in lines if line)
        """The reply as JSON, or nothing."""
        self.wake = wake
        """Text with which to wake an idle session."""
        self._run = run

    def finish(self) -> None:
        """Do the work that had to wait for the reply, such as marking broadcasts sent."""
        if self._run:
            self._run.finish()

    def finish_unsent(self) -> str:
        """`finish`, for a caller that learns only later whether the client was told.

        Returns the token to mark sent then, or "" if the reply carries no broadcast.
        """
        if self._run is None:
            return ""
        self._run.run_chores()
        return self._run.token

    def close(self) -> None:
        if self._run:
            self._run.store.close()


def handle(
    invocation: Invocation,
    handlers: tuple[Handler, ...] = pipeline.BUILT_IN,
    store: Store | None = None,
) -> Response:
    """Never raises for a known client. If a tool call cannot be judged, the answer is `ask`.

    A caller that has the home's database open already passes it as `store`.
    """
    client = clients.load(invocation.client)
    settings = Settings(invocation.home, invocation.environ, invocation.cwd)
    store = store or Store(settings.home, for_hook=True)
    try:
        payload = None if settings.disabled else _decode(invocation.payload)
        event = client.parse(payload, invocation.environ, invocation.cwd) if payload else None
        if event is None:
            return Response({})
        run = HookContext(settings, store, client, event, invocation.client_pid)
        if invocation.is_installed_script and run.roster.shim_serves(event.name):
            return Response({})
        run.can_wake = invocation.can_wake
        reply = pipeline.answer(run, handlers)
        return Response(client.render(run.event, reply), reply.wake, run)
    except Exception as error:  # noqa: BLE001 - the one boundary of a hook.
        from agentstate.base import log

        store.close()
        failure = log.describe(error)
    # Out here, what the failed attempt held in memory has been freed.
    log.record(settings.home, "hook", failure)
    return _unjudged(invocation, client, failure)


def _decode(payload: bytes | Mapping[str, Any]) -> Mapping[str, Any] | None:
    fields: object = payload
    if isinstance(payload, bytes):
        if b"\0" in payload:  # No JSON holds one, so `script` marks its cut with it.
            raise InputError("the client's payload is too large, or is not text")
        if not payload or payload.isspace():
            return None
        fields = load_json(payload.decode("utf-8", "replace").removeprefix("\ufeff"))
    try:
        return freeze({**fields}) if hasattr(fields, "keys") else None  # type: ignore[dict-item]
    except RecursionError:
        raise InputError("the client's payload is nested too deeply") from None


def _unjudged(invocation: Invocation, client: Client, failure: str) -> Response:
    payload, name = invocation.payload, client.BEFORE_TOOL
    if isinstance(payload, bytes):
        is_call = f'"{name}"'.encode() in payload
    else:
        is_call = payload.get("hook_event_name") == name
    if not is_call:
        return Response({})
    from agentstate.guards.findings import crashed

    finding = crashed("the hook", failure)
    event = events.Event(events.PRE_TOOL, "", invocation.cwd, payload={"hook_event_name": name})
    reply = events.Reply(verdict="ask", reason=f"{finding.rule_id}: {finding.message}")
    return Response(client.render(event, reply))
