from tests.agents.conftest import terminal  # noqa: F401
