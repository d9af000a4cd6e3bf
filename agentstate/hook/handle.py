"""`handle`: from everything that a hook is given to everything that it answers.

Nothing below this reads the process or keeps an event's state in a module, so one process may call
it any number of times, from any thread.
"""

from __future__ import annotations

from agentstate import clients, events
from agentstate.base.errors import InputError, StoreError
from agentstate.base.hints import TYPE_CHECKING, Any, Mapping, Sequence
from agentstate.base.record import Record, freeze
from agentstate.base.startup import dump_json, load_json
from agentstate.clients import fields
from agentstate.events import Client
from agentstate.hook import pipeline
from agentstate.hook.context import Hook
from agentstate.hook.reply import compose
from agentstate.settings import Settings
from agentstate.store.connection import Store

if TYPE_CHECKING:
    from agentstate.extensions.declared import Declared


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
    """Only the installed script leaves events to the worker. A user's own `Runner` inherits the
    same variable, and must still answer."""
    is_in_worker: bool = False


class Response:
    """What to tell the client. Call `finish` once it has been told, and then `close`."""

    def __init__(
        self,
        output: dict[str, Any] | list[dict[str, Any]],
        wake: str = "",
        hook: Hook | None = None,
    ):
        lines = output if isinstance(output, list) else (output,)
        self.text = "\n".join(dump_json(line) for line in lines if line)
        """The reply as JSON, or nothing."""
        self.wake = wake
        """Text with which to wake an idle session."""
        self.hook = hook
        self.token = hook.reserved.token if hook and hook.reserved else ""
        """The token under which the broadcasts in the reply were reserved, if there are any."""

    def finish(self, *, is_sent: bool = True) -> None:
        """Do the work that had to wait for the reply.

        A caller that learns only later whether the client was told marks `token` as sent itself.
        """
        if self.hook is None:
            return
        if self.token and is_sent:
            from agentstate.delivery.injections import mark_sent

            try:
                mark_sent(self.hook.store, self.token)
            except (OSError, StoreError) as error:
                self.hook.report("after the reply", error)
        pipeline.finish(self.hook)
        self.hook.store.bound_wal()

    def close(self) -> None:
        if self.hook:
            self.hook.store.close()


def handle(
    invocation: Invocation, own: Sequence[Declared] = (), store: Store | None = None
) -> Response:
    """Never raises for a known client. If a tool call cannot be judged, the answer is `ask`.

    `own` has a `Runner`'s handlers. A caller that has the database open passes it as `store`.
    """
    client = clients.load(invocation.client)
    settings = Settings(invocation.home, invocation.environ, invocation.cwd)
    store = store or Store(settings.home, for_hook=True)
    try:
        payload = None if settings.disabled else _decode(invocation.payload)
        event = client.parse(payload, invocation.environ, invocation.cwd) if payload else None
        if event is None:
            return Response({})
        hook = Hook.of(settings, store, client, event, invocation.client_pid)
        if invocation.is_installed_script and hook.roster.shim_serves(event.name):
            return Response({})
        hook = hook.replace(
            can_wake=invocation.can_wake,
            is_installed=invocation.is_installed_script or invocation.is_in_worker,
            is_in_worker=invocation.is_in_worker,
        )
        hook = pipeline.answer(hook, own)
        reply = compose(hook)
        return Response(client.render(hook.event, reply), reply.wake, hook)
    except Exception as error:  # noqa: BLE001 - the one boundary of a hook.
        from agentstate.base import log

        store.close()
        failure = log.describe(error)
    # Out here, what the failed attempt held in memory has been freed.
    log.record(settings.home, "hook", failure)
    return _unjudged(invocation, client, failure)


def _decode(payload: bytes | Mapping[str, Any]) -> Mapping[str, Any] | None:
    data: object = payload
    if isinstance(payload, bytes):
        if b"\0" in payload:  # No JSON holds one, so `script` marks its cut with it.
            raise InputError("the client's payload is too large, or is not text")
        if not payload or payload.isspace():
            return None
        data = load_json(payload.decode("utf-8", "replace").removeprefix("\ufeff"))
    try:
        return freeze({**data}) if hasattr(data, "keys") else None  # type: ignore[dict-item]
    except RecursionError:
        raise InputError("the client's payload is nested too deeply") from None


def _unjudged(invocation: Invocation, client: Client, failure: str) -> Response:
    if not (event := fields.unread_call(invocation.payload, client.BEFORE_TOOL, invocation.cwd)):
        return Response({})
    from agentstate.guards.findings import crashed

    finding = crashed("the hook", failure)
    reply = events.Reply(verdict="ask", reason=f"{finding.rule_id}: {finding.message}")
    return Response(client.render(event, reply))
