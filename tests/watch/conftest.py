from tests.agents.conftest import terminal, worktree  # noqa: F401
