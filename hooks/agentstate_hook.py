"""The one script that clients run: a payload on stdin, one reply or nothing on stdout.

Installed commands name this module and call `main`, so both names are permanent.
"""

import os
import sys

MAX_INPUT_BYTES = 64 << 20


def main() -> None:
    status = 0
    try:
        # One stray line would void a deny, so stdout is put out of everyone else's reach.
        stdout = os.dup(1)
        os.dup2(2, 1)
        with open(0, "rb", closefd=False) as stdin:
            payload = b""
            while len(payload) <= MAX_INPUT_BYTES and (more := stdin.read(len(payload) + 65536)):
                payload += more

        from agentstate.base.startup import hurry

        hurry()
        from agentstate.runtime.hook import serve

        status = serve(sys.argv[1] if sys.argv[1:] else "claude", payload, stdout)
    except BaseException as error:  # noqa: BLE001 - a hook that fails must not block the client.
        os.write(2, f"agentstate: {error!r}\n".encode("ascii", "replace"))
    finally:
        # A normal exit would close the database, which costs a checkpoint and four syncs.
        os._exit(status)
