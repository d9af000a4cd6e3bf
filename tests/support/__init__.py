import os
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
PAYLOADS = Path(__file__).with_name("payloads")
OUTER_ENVIRONMENT = dict(os.environ)
"""As it was before any test replaced it. Only for finding tools and installing packages."""


def missing(reason):
    """Skip a test that needs a tool which is not here. In CI nothing may be skipped."""
    if OUTER_ENVIRONMENT.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def wait_for(condition, what="", timeout=60):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out: {what() if callable(what) else what}"
        time.sleep(0.05)
    return result
