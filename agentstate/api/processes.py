"""`State`: what agents have left running."""

from collections.abc import Iterable

from agentstate.api.service import Service, reader
from agentstate.base.errors import InputError
from agentstate.processes import running
from agentstate.processes.owners import Ownership, is_run_by_agent
from agentstate.processes.running import AgentProcess


class ProcessMethods(Service):
    @reader
    def processes(self, *, listening: bool = False) -> list[AgentProcess]:
        """The processes on this machine that agents' calls started, oldest first.

        With `listening`, only those that listen on a port, which is quicker.
        """
        return running.find(Ownership(self._store), only_listening=listening)

    def stop_processes(self, listed: Iterable[AgentProcess]) -> list[AgentProcess]:
        """End processes that `processes` gave, and return any that would not end.

        Each gets SIGTERM, and SIGKILL after 3 seconds. Only the operator may.
        """
        if self._own_session() or is_run_by_agent(self._store):
            raise InputError("only the user can stop agents' processes: end your own with `kill`")
        listed = list(listed)
        if not all(isinstance(each, AgentProcess) for each in listed):
            raise InputError("give the records that `processes` returned, and not pids")
        return running.stop(listed)
