import marshal
import sys
import time

from agentstate.base import files
from agentstate.base.files import cached


def test_a_cached_result_depends_on_the_code_that_made_it_and_on_no_other(box):
    path = box.write(box.state_home / "notes", "text")
    time.sleep(0.1)  # A file is not cached in the instant that it was written.
    assert cached(str(box.state_home), str(path), files.read_text, uses=("agentstate.events",))
    (slot,) = (box.state_home / "cache").iterdir()
    sources = {source for source, _ in marshal.loads(slot.read_bytes())[1]}
    assert {files.__file__, sys.modules["agentstate.events"].__file__} <= sources
    assert sys.modules["agentstate.api.state"].__file__ not in sources
