"""The `agentstate` command. `status --line` is answered before the rest of the CLI is loaded."""

import os
import sys


def main() -> None:
    if sys.argv[1:] == ["status", "--line"]:
        _print_status_line()
    from agentstate import cli

    cli.main()


def _print_status_line() -> None:
    from agentstate.base.errors import AgentStateError
    from agentstate.base.startup import hurry

    hurry()
    from agentstate.api.status_line import line
    from agentstate.settings import Settings
    from agentstate.store.connection import Store

    try:
        os.write(1, f"{line(Store(Settings.of_process().home))}\n".encode(errors="replace"))
    except AgentStateError as error:
        sys.exit(f"agentstate: {error}")
    os._exit(0)  # Closing the database could cost a checkpoint.


if __name__ == "__main__":
    main()
