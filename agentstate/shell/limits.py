"""How much work one call may cost. Past any of these, the call is put to the user."""

from __future__ import annotations

from agentstate.base.errors import LimitError as LimitError

MAX_COMMAND_CHARS = 8 << 20
MAX_SYNTAX_CHARS = 128 << 10
"""What is left of a command without its heredocs, comments and quoted text."""
MAX_OPERATORS = 2000
"""Pipes, redirects and brackets. On a malformed run of these the parser takes quadratic time."""
MAX_PARSE_SECONDS = 1
"""Of processor time. No valid command comes near it, but recovering from errors can."""
MAX_NESTING = 48
MAX_STEPS = 50_000
"""Commands followed and words produced, with loops unrolled."""


class Steps:
    """Counts steps and, as a context manager, levels of nesting."""

    def __init__(self) -> None:
        self.steps = self.depth = 0

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise LimitError(f"it expands to more than {MAX_STEPS:,} steps")

    def __enter__(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise LimitError(f"it is nested more than {MAX_NESTING} levels deep")

    def __exit__(self, *error: object) -> None:
        self.depth -= 1
