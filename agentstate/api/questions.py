"""`State`: questions and replies."""

from agentstate.api.service import Service


class QuestionMethods(Service):
    pass
