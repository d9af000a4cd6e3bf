"""`State`: who has changed which files."""

from agentstate.api.service import Service


class ChangeMethods(Service):
    pass
