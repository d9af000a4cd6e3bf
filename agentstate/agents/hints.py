"""What clients' own files show, where no hook fires: Esc, an approval, a compaction and /rename.

No hook's contract covers those files, and without them a change shows at the agent's next event.
"""

from agentstate.base.lazy import load
from agentstate.events import Hint


def read(client: str, path: str | None, session_id: str) -> Hint:
    """The reader is found by name, because whoever asks may belong to another client."""
    if path is None:
        return Hint()
    hint: Hint = load(f"agentstate.clients.{client}.status:read")(path, session_id)
    return hint
