"""The `agentstate` command, and what it does to start quickly."""

import errno
import gc
import os
import sys
from collections.abc import Callable

from agentstate.base.errors import AgentStateError
from agentstate.base.startup import hurry, import_click, import_quickly
from agentstate.settings import Settings

_EVERYDAY = (
    *("--help", "ack", "agents", "allow", "answer", "branches", "broadcast", "changes", "claim"),
    *("diff", "dismiss", "history", "inbox", "jump", "list", "log", "name", "overlaps"),
    *("processes", "receipts", "reply", "rescue", "retract", "show", "status", "tell", "undo"),
)
"""Unless they `--wait`, these import our modules on one thread, as `import_quickly` requires."""


def main() -> None:
    gc.set_threshold(100_000)  # Imports make many objects and almost no garbage.
    if sys.argv[1:] == ["status", "--line"]:
        _print_status_line()
    if is_everyday := bool(sys.argv[1:]) and sys.argv[1] in _EVERYDAY and "--wait" not in sys.argv:
        import_click()
        import_quickly()
    from agentstate import cli

    try:
        cli.main(lambda: _dispatch(cli.run))
    except SystemExit as ending:
        if is_everyday and isinstance(ending.code, int):
            os._exit(ending.code)  # All is written and closed, and freeing the modules takes 2 ms.
        raise


def _dispatch(run: Callable[[], object]) -> object:
    """Run the command here or, where a sandbox keeps it from the home, through the courier."""
    settings = Settings.of_process()
    if _is_read_only(settings.path("state.db")):
        from agentstate.sandbox import inside

        if session_id := inside.session_of(settings):
            return inside.run(sys.argv[1:], settings, session_id)
    return run()


def _is_read_only(path: str) -> bool:
    """This opens the file, since some sandboxes refuse writes that its permissions allow."""
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError as error:
        return os.name == "posix" and error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)
    return False


def _print_status_line() -> None:
    """A status bar runs this every few seconds, so it does without the rest of the CLI."""
    hurry()
    from agentstate.api.status_line import line
    from agentstate.store.connection import Store

    try:
        os.write(1, f"{line(Store(Settings.of_process().home))}\n".encode(errors="replace"))
    except AgentStateError as error:
        sys.exit(f"agentstate: {error}")
    os._exit(0)  # Closing the database could cost a checkpoint.


if __name__ == "__main__":
    main()
