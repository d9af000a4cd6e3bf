"""The clients that are running on this machine, found among its processes."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress

import psutil

from agentstate.clients import setup
from agentstate.settings import Settings


def running(
    settings: Settings, client: str, known: Collection[int] = ()
) -> Iterator[tuple[psutil.Process, Settings]]:
    """This user's processes of a client that read the same settings directory as we do.

    `known` has the ids of processes that are that client, whatever their program is called.
    """
    declared = setup.load(client)
    directory = declared.directory(settings.environ)
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid in known or _is_session(process, client, declared):
                environ = process.environ()
                theirs = declared.directory(environ)
                if "HOME" in environ and setup.is_same_place(theirs, directory):
                    yield process, Settings(None, environ, process.cwd())


def is_wrapper(process: psutil.Process | None) -> bool:
    """Whether a process is Node or Bun, which may be the client or may only start it."""
    words = process.cmdline() if process else []
    return bool(words) and os.path.basename(words[0]) in ("node", "nodejs", "bun")


def has_worker(client: psutil.Process) -> bool:
    with suppress(psutil.Error):
        for child in client.children():
            with suppress(psutil.Error):
                if "worker:claude" in child.cmdline():
                    return True
    return False


def _is_session(process: psutil.Process, client: str, declared: setup.Setup) -> bool:
    words = process.cmdline()
    program, *arguments = (words[1:] if is_wrapper(process) else words) or [""]
    while program.startswith("-") and arguments:  # These are Node's own options.
        program, *arguments = arguments
    is_client = (
        os.path.basename(program).removesuffix(".exe") == client
        or f"/{declared.package}/" in program
    )
    first = os.path.basename(arguments[0]) if arguments else ""
    return is_client and first not in (*declared.other_commands, "--version")
