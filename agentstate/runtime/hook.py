"""From a payload's bytes to a reply's."""

from __future__ import annotations

import os

from agentstate import clients
from agentstate.base.record import freeze
from agentstate.base.startup import dump_json, load_json
from agentstate.runtime.dispatch import dispatch, finish
from agentstate.runtime.home import Home
from agentstate.runtime.registry import Registry
from agentstate.runtime.run import Run
from agentstate.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from agentstate.events import Client

WAKE_STATUS = 2
_kept: list[Home] = []
"""Keeps the connection open until the process ends, because closing it would sync the disk."""


def serve(
    client: str,
    payload: bytes,
    stdout: int,
    registry: Registry | None = None,
    home_path: str | None = None,
) -> int:
    """Answer one payload on a file descriptor, and return the exit status."""
    _kept.append(home := Home(Settings(home_path), for_hook=True))
    try:
        if home.settings.disabled or not payload.strip():
            return 0
        fields = load_json(payload.decode("utf-8", "replace").lstrip("\ufeff"))
        if not isinstance(fields, dict):
            return 0
        wake = answer(
            *(home, clients.load(client), registry or Registry(), fields),
            send=lambda text: _write(stdout, f"{text}\n"),
        )
        _write(2, wake)
    except Exception as error:  # noqa: BLE001 - the one boundary of this entry point.
        from agentstate.base import log

        log.record(home.settings.home, "hook", error)
        return 0
    return WAKE_STATUS if wake else 0


def answer(
    home: Home,
    client: Client,
    registry: Registry,
    payload: Mapping[str, Any],
    send: Callable[[str], object],
) -> str:
    """Send the reply as JSON, if there is one. Returns any text with which to wake the session."""
    event = client.parse(freeze(payload))
    if event is None:
        return ""
    run = Run(home, client, event)
    reply = dispatch(run, registry)
    if output := client.render(run.event, reply):
        send(dump_json(output))
    finish(run)
    return reply.wake


def _write(descriptor: int, text: str) -> None:
    data = text.encode()
    while data:
        data = data[os.write(descriptor, data) :]
