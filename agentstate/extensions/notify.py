"""Running the user's `[notify] command`."""

from __future__ import annotations

from agentstate import config
from agentstate.base.startup import dump_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from agentstate.settings import Settings


def send(settings: Settings, facts: Mapping[str, object]) -> None:
    """Start the command, if there is one, with `facts` as JSON on its stdin, and do not wait.

    Raises OSError if it cannot be started.
    """
    for record in config.of_user(settings).records("notify"):
        from agentstate.base.detached import start

        program, *arguments = record["command"]
        stdin = f"{dump_json(dict(facts))}\n".encode()
        start([settings.expand(program), *arguments], settings.home, settings.environ, stdin)
