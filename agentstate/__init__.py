"""State and broadcasts for coding-agent hooks, in one SQLite file."""

__version__ = "0.1.0"
