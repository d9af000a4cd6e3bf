import json
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentstate.base.record import Record, freeze
from agentstate.base.startup import dump_json, load_json
from tests.support import REPOSITORY

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(VALUES)
def test_json_agrees_with_the_standard_library(value):
    assert dump_json(freeze(value)) == json.dumps(value, separators=(",", ":"))
    assert load_json(f" {json.dumps(value, ensure_ascii=False)}\n") == value


@pytest.mark.parametrize("text", ["", "{", "{} x", '{"a":}', "[" * 200_000])
def test_bad_json_is_a_value_error(text):
    with pytest.raises(ValueError):
        load_json(text)


@pytest.mark.parametrize("hidden", ["_json", "_functools", "nothing"])
def test_each_trick_falls_back_to_the_public_api(hidden):
    code = f"""
import sys
sys.path.append({str(REPOSITORY)!r})
sys.modules[{hidden!r}] = None
from agentstate.base.startup import dump_json, hurry, import_sqlite, load_json
hurry()
sqlite = import_sqlite()
import functools
print(dump_json(load_json('[1]')), sqlite.connect(':memory:').execute('SELECT 2').fetchall())
print(functools.reduce(max, [3, 4]))
"""
    done = subprocess.run([sys.executable, "-I", "-S", "-c", code], capture_output=True, text=True)
    assert done.stdout == "[1] [(2,)]\n4\n", done.stderr


class Point(Record):
    x: int
    y: int = 0


def test_a_record_is_an_immutable_value():
    point = Point(1)
    assert point.replace(y=2) == Point(x=1, y=2) != point
    assert len({point, Point(1, 0)}) == 1
    with pytest.raises(AttributeError):
        point.x = 2


@pytest.mark.parametrize(
    ("args", "kwargs"), [((), {}), ((1, 2, 3), {}), ((1,), {"z": 1}), ((1,), {"x": 1})]
)
def test_a_record_refuses_the_wrong_fields(args, kwargs):
    with pytest.raises(TypeError, match="takes x, y"):
        Point(*args, **kwargs)


def test_the_quick_importer_never_runs_stale_or_damaged_bytecode(box):
    copy = box.root / "agentstate"
    shutil.copytree(REPOSITORY / "agentstate" / "base", copy / "base")
    (copy / "__init__.py").touch()
    code = f"""
import sys
sys.path.append({str(box.root)!r})
from agentstate.base.startup import hurry
hurry()
from agentstate import sample
"".encode("cp1252")  # A codec is imported by a call with keywords.
print(sample.value, "general" if sample.__spec__ else "quick")
"""

    def load():
        return subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True).split()

    (copy / "sample.py").write_text("value = 1")
    assert [load(), load()] == [["1", "general"], ["1", "quick"]]
    (copy / "sample.py").write_text("value = 22")
    assert load() == ["22", "general"]
    next((copy / "__pycache__").glob("sample.*")).write_bytes(b"junk")
    assert load() == ["22", "general"]
