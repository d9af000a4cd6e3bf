import os
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
PAYLOADS = Path(__file__).with_name("payloads")
OUTER_ENVIRONMENT = dict(os.environ)
"""As it was before any test replaced it. Only for tools, packages and coverage."""


def missing(reason):
    """Skip a test that needs a tool which is not here. In CI nothing may be skipped."""
    if OUTER_ENVIRONMENT.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def poll(condition, timeout):
    """What the condition gives, once that is true or the time is up."""
    deadline = time.monotonic() + timeout
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.03)
    return result


def wait_for(condition, what="", timeout=60):
    """What the condition gives, once that is true. The limit only ends a failing test."""
    result = poll(condition, timeout)
    assert result, f"timed out: {what() if callable(what) else what}"
    return result
