"""The one script that clients run: a payload on stdin, one reply or nothing on stdout.

Given `worker:CLIENT` in place of a client's name, it stays to answer many payloads.
Installed commands name this module and call `main`, so both names are permanent.
"""

import gc
import sys

if sys.platform == "win32":
    import nt as system
else:
    import posix as system  # `hurry` has a quicker way to load `os`.

BUNDLES = {
    "hook": """base.errors base.files base.hints base.lazy base.record base.text events settings
        store.connection git.checkout config agents.caller agents.registry calls.life calls.table
        clients clients.fields sandbox.drop_box hook.budgets hook.context hook.handle hook.pipeline
        hook.recording hook.reply hook.script hook.table
        base.masking base.times broadcasts.columns broadcasts.inbox brain.schedule
        clients.claude clients.claude.sessions hook.handlers.delivery hook.handlers.feed""",
    "prompt": "agents.turns agents.words hook.handlers.health hook.handlers.turns",
    "journal": "hook.handlers.journal journal.queue",
    "files": "journal.tables",
    "delivery": """base.ids broadcasts.deliveries delivery.injections delivery.render
        delivery.reserve""",
    "guards": """paths.disk broadcasts.holds calls.describing guards.context guards.engine
        guards.findings guards.holds hook.admission hook.handlers.guards""",
    "writes": """base.choices base.jsonc paths.patterns guards.block guards.markers
        guards.self_protection guards.work.others journal.generated hook.reach""",
    "shell": """shell.options shell.programs shell.reader shell.state shell.syntax shell.targets
        shell.words""",
    "script": "shell.program_names shell.script",
    "writers": "shell.writers",
    "stops": "guards.decisions hook.stops",
    "start": "agents.newcomers broadcasts.addressing delivery.arrival",
}
"""Modules that are used together, and so load from one file. Any other loads from its own."""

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
        stdout = system.dup(1)
        system.dup2(2, 1)
        gc.disable()
        from agentstate.base.startup import hurry

        hurry(**BUNDLES)
        from agentstate.hook.script import serve

        status = serve(client, stdout=stdout, is_installed=True)
    except BaseException as error:  # noqa: BLE001 - with the package broken, nothing else can answer.
        system.write(2, f"agentstate: {error!r}\n".encode("ascii", "replace"))
        status = _unjudged(client, stdout)
    finally:
        # A normal exit would close the database, which costs a checkpoint and four syncs.
        system._exit(status)


def _unjudged(client: str, stdout: int) -> int:
    """Keep a call from passing only because the package would not load."""
    import os

    payload = sys.stdin.buffer.read(1 << 16)
    is_disabled = os.environ.get("AGENTSTATE_DISABLE", "").lower() in ("1", "true", "yes", "on")
    if is_disabled or not (b'"PreToolUse"' in payload or b'"BeforeTool"' in payload):
        return 0
    if client not in _REPLIES:
        return _BLOCK
    os.write(stdout, _REPLIES[client])
    return 0
