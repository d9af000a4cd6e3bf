from tests.changes.conftest import ann, bob, repo  # noqa: F401
