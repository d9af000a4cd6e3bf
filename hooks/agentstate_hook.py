"""The one script that clients run: a payload on stdin, one reply or nothing on stdout.

Given `worker:CLIENT` in place of a client's name, it stays to answer many payloads.
Installed commands name this module and call `main`, so both names are permanent.
"""

import gc
import os
import sys

_VERDICT = (
    b'"permissionDecision":"%s",'
    b'"permissionDecisionReason":"agentstate could not start, so this call was not judged.'
    b' Approve it only if it is safe, and run `agentstate doctor`."'
)
_NESTED = b'{"hookSpecificOutput":{"hookEventName":"PreToolUse",%s}}\n' % _VERDICT
_REPLIES = {
    "claude": _NESTED % b"ask",
    "opencode": _NESTED % b"deny",
    "copilot": b"{%s}\n" % _VERDICT % b"deny",
}
_BLOCK = 2
"""The exit status that refuses a call in the other clients."""


def main() -> None:
    client, status = sys.argv[1], 0
    if client.startswith("worker:"):
        from agentstate.hook import worker

        worker.serve(client.removeprefix("worker:"))
    stdout = 1
    try:
        # One stray line would void a deny, so stdout is put out of everyone else's reach.
        stdout = os.dup(1)
        os.dup2(2, 1)
        gc.disable()
        from agentstate.base.startup import hurry

        hurry()
        from agentstate.hook.script import serve

        status = serve(client, stdout=stdout, is_installed=True)
    except BaseException as error:  # noqa: BLE001 - with the package broken, nothing else can answer.
        os.write(2, f"agentstate: {error!r}\n".encode("ascii", "replace"))
        status = _unjudged(client, stdout)
    finally:
        # A normal exit would close the database, which costs a checkpoint and four syncs.
        os._exit(status)


def _unjudged(client: str, stdout: int) -> int:
    """Keep a call from passing only because the package would not load."""
    payload = sys.stdin.buffer.read(1 << 16)
    is_disabled = os.environ.get("AGENTSTATE_DISABLE", "").lower() in ("1", "true", "yes", "on")
    if is_disabled or not (b'"PreToolUse"' in payload or b'"BeforeTool"' in payload):
        return 0
    if client not in _REPLIES:
        return _BLOCK
    os.write(stdout, _REPLIES[client])
    return 0
