"""The errors that people are meant to read."""


class AgentStateError(Exception):
    """Something the user can put right. The message is one line: the cause, then the fix."""


class InputError(AgentStateError, ValueError):
    """An argument or a file that cannot be accepted. Nothing was stored."""


class StoreError(AgentStateError):
    """The database is locked, full, damaged or from a newer release."""


class LimitError(InputError):
    """A call too large or too intricate to be followed to its end."""


class StoreBusyError(StoreError):
    """Another process has the database for now, so the same work can be tried again later."""


class GitError(AgentStateError):
    """git is missing, was too slow, or failed."""
