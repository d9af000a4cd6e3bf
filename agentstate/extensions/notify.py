"""Running the user's `[notify] command`."""

from __future__ import annotations

from agentstate import config
from agentstate.base.startup import dump_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from agentstate.settings import Settings


def send(settings: Settings, facts: Mapping[str, object]) -> None:
    """Start the command, if there is one, with `facts` as JSON on its stdin, and do not wait.

    Raises OSError if it cannot be started.
    """
    for record in config.of_user(settings).records("notify"):
        _start(settings, record["command"], f"{dump_json(dict(facts))}\n".encode())


def _start(settings: Settings, argv: Sequence[str], stdin: bytes) -> None:
    """It shares no stream with the hook: a client drops a reply whose pipes stay open."""
    import subprocess
    import threading
    from tempfile import TemporaryFile

    with TemporaryFile() as given:
        given.write(stdin)
        given.seek(0)
        process = subprocess.Popen(
            [settings.expand(argv[0]), *argv[1:]],
            stdin=given,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=settings.home,
            env=settings.environ,
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # No zombie in a long-lived process.
