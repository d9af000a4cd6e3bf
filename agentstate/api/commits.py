"""`State`: what a session has committed."""

from agentstate.api.changes import ChangeMethods
from agentstate.api.service import reader
from agentstate.journal import outcome


class CommitMethods(ChangeMethods):
    @reader
    def committed(self, handle: str) -> bytes:
        """The commits that a session has made since its last prompt. Only the person may ask."""
        self._refuse_agents("only the user can see a session's commits here: use `git log`")
        self._catch_up()
        agent = self._session(handle)
        return outcome.committed(self._store, self._settings, agent.terminal or agent.key)
