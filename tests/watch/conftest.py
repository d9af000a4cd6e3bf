from tests.agents.conftest import terminal, worktree  # noqa: F401
from tests.processes.conftest import machine  # noqa: F401
