"""`State`: named locks."""

from agentstate.api.service import Service


class LockMethods(Service):
    pass
