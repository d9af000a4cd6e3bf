"""From a payload's bytes to a reply's, for the installed hook."""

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

WAKE_STATUS = 2


def serve(client_name: str, payload: bytes, stdout: int) -> int:
    """Answer one payload on a file descriptor, and return the exit status."""
    settings = Settings()
    try:
        if settings.disabled or not payload.strip():
            return 0
        client = clients.load(client_name)
        fields = load_json(payload.decode("utf-8", "replace").lstrip("\ufeff"))
        event = client.parse(freeze(fields)) if isinstance(fields, dict) else None
        if event is None:
            return 0
        run = Run(Home(settings, for_hook=True), client, event)
        reply = dispatch(run, Registry())
        if output := client.render(run.event, reply):
            _write(stdout, dump_json(output) + "\n")
        finish(run)
        _kept.append(run)
        _write(2, reply.wake)
    except Exception as error:  # noqa: BLE001 - the one boundary of this entry point.
        from agentstate.base import log

        log.record(settings.home, "hook", error)
        return 0
    return WAKE_STATUS if reply.wake else 0


_kept: list[Run] = []
"""Keeps the connection open until the process ends, because closing it would sync the disk."""


def _write(descriptor: int, text: str) -> None:
    data = text.encode()
    while data:
        data = data[os.write(descriptor, data) :]
