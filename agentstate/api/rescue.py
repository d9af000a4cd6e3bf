"""`State`: copies of discarded files."""

from agentstate.api.service import Service


class RescueMethods(Service):
    pass
