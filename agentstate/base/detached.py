"""Starting a command that nobody waits for."""

import subprocess
import threading
from collections.abc import Mapping, Sequence
from tempfile import TemporaryFile


def start(
    argv: Sequence[str], cwd: str, environ: Mapping[str, str] | None = None, stdin: bytes = b""
) -> None:
    """It shares no stream with a hook: a client drops a reply whose pipes stay open."""
    with TemporaryFile() as given:
        given.write(stdin)
        given.seek(0)
        process = subprocess.Popen(
            argv,
            stdin=given,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=cwd,
            env=environ,
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # No zombie in a long-lived process.
