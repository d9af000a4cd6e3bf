"""A hook as a process: the one place that reads stdin, the environment and the directory."""

from __future__ import annotations

import os

from agentstate.base.hints import TYPE_CHECKING, Any, Mapping, Sequence
from agentstate.hook.handle import Invocation, handle
from agentstate.settings import working_directory

if TYPE_CHECKING:
    from agentstate.extensions.declared import Declared


MAX_INPUT_BYTES = 64 << 20
WAKE_STATUS = 2
_NOT_AN_ERROR = "This is not an error."
"""The client presents a script's wake-up as a failure."""
_MAX_SKIPPED_BYTES = 512 << 20
_CHUNK = 1 << 16


def invocation(
    client: str, payload: bytes | Mapping[str, Any], home: str | None = None
) -> Invocation:
    """A payload, as this process was given it."""
    # The client is our parent: it starts a shell, which the installed command replaces by `exec`.
    return Invocation(payload, os.environ, working_directory(), client, os.getppid(), home)


def serve(
    client: str,
    own: Sequence[Declared] = (),
    home: str | None = None,
    *,
    exit: bool = True,
    stdout: int | None = None,
    is_installed: bool = False,
) -> int:
    """Answer the payload on stdin. With `exit` the process ends here, and otherwise returns.

    One stray line would void a deny, so the real stdout is moved to a descriptor of our own, unless
    the caller has done that and passes it.
    """
    if stdout is None:
        stdout = os.dup(1)
        os.dup2(2, 1)
    given = invocation(client, _read_stdin(), home)
    response = handle(given.replace(is_installed_script=is_installed), own)
    try:
        _write(stdout, response.text and f"{response.text}\n")
    except OSError:
        return 0  # The client has gone, so what was reserved must not count as sent.
    response.finish()
    _write(2, response.wake and f"{response.wake} {_NOT_AN_ERROR}")
    status = WAKE_STATUS if response.wake else 0
    if exit:
        os._exit(status)  # Closing the database would cost a checkpoint and four syncs.
    response.close()
    return status


def _read_stdin() -> bytes:
    """Of more than fits, only the two ends are kept. They tell whether it was a tool call."""
    chunks: list[bytes] = []
    with open(0, "rb", closefd=False) as stdin:
        try:
            while len(chunks) * _CHUNK <= MAX_INPUT_BYTES:
                chunks.append(stdin.read(_CHUNK))
                if len(chunks[-1]) < _CHUNK:
                    return b"".join(chunks)
        except MemoryError:
            pass
        del chunks[1:-2]
        for _ in range(_MAX_SKIPPED_BYTES // _CHUNK):
            if not (more := stdin.read(_CHUNK)):
                break
            chunks[-2:] = chunks[-1], more
    return b"\0".join((chunks[0], b"".join(chunks[1:])))


def _write(descriptor: int, text: str) -> None:
    data = text.encode()
    while data:
        data = data[os.write(descriptor, data) :]
