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


def test_a_copy_of_a_record_refuses_an_unknown_field():
    with pytest.raises(TypeError, match="takes x, y"):
        Point(1).replace(z=2)


@pytest.fixture
def package(box):
    """A package that has only `base`, and to which a test adds modules."""
    copy = box.root / "agentstate"
    shutil.copytree(REPOSITORY / "agentstate" / "base", copy / "base")
    (copy / "__init__.py").touch()
    return copy


def in_a_hurry(package, code, bundles=None, flags=(), env=None):
    start = f"""
import sys
sys.path.append({str(package.parent)!r})
from agentstate.base.startup import hurry
hurry(**{bundles or {}})
"""
    command = [sys.executable, "-I", "-S", "-Xutf8", *flags, "-c", start + code]
    return subprocess.check_output(command, text=True, env=env).split()


@pytest.mark.parametrize("bundles", [None, {"sample": "sample other missing"}])
def test_the_quick_importer_never_runs_stale_or_damaged_bytecode(package, bundles):
    code = """
from agentstate import sample
"".encode("cp1252")  # A codec is imported by a call with keywords.
print(sample.value)
"""
    (package / "other.py").write_text("value = 0")
    for value in ("1", "22"):
        (package / "sample.py").write_text(f"value = {value}")
        assert in_a_hurry(package, code, bundles) == in_a_hurry(package, code, bundles) == [value]
    (cache,) = (package / "__pycache__").glob("sample.*")
    assert cache.suffix == (".bundle" if bundles else ".pyc")
    whole, written_at = cache.read_bytes(), cache.stat().st_mtime_ns
    assert in_a_hurry(package, code, bundles) == ["22"]
    assert cache.stat().st_mtime_ns == written_at
    for damaged in (b"junk", whole[:-9]) if bundles else (b"junk",):
        cache.write_bytes(damaged)
        assert in_a_hurry(package, code, bundles) == ["22"]


def test_a_bundle_is_not_needed_where_bytecode_may_not_be_written(package):
    (package / "sample.py").write_text("value = 1")
    code = "from agentstate.sample import value; print(value)"
    assert in_a_hurry(package, code, {"sample": "sample"}, ["-B"]) == ["1"]
    assert not list(package.rglob("*.bundle"))


def test_a_bundle_keeps_all_but_what_annotations_need(package):
    (package / "sample.py").write_text('''"""A module."""
from agentstate.base.record import Record, freeze as freeze
from agentstate.missing import Number
class Pair(Record):
    left: Number
    right: int = 2
    def check(self, limit: int = 1) -> None:
        """A method."""
        assert self.right < limit
''')
    code = """
from agentstate.sample import Pair, freeze
try:
    Pair(1).check()
except AssertionError as error:
    print(*Pair._fields, error.__traceback__.tb_next.tb_lineno)
"""
    assert in_a_hurry(package, code, {"sample": "sample"}) == ["left", "right", "9"]


def test_a_module_runs_at_its_first_use_and_a_broken_one_fails_at_every_use(package):
    (package / "sample.py").write_text("print('ran'); value = 1")
    (package / "broken.py").write_text("1 / 0")
    code = """
from agentstate import broken, sample
print("imported")
print(sample.value, sample.value, hasattr(sample, "other"))
for attempt in ("broken.value", "broken.value", "from agentstate import missing"):
    try:
        exec(attempt)
    except Exception as error:
        print(type(error).__name__)
"""
    used = ["imported", "ran", "1", "1", "False"]
    assert in_a_hurry(package, code) == [*used, *["ZeroDivisionError"] * 2, "ImportError"]


def test_a_class_is_not_taken_for_a_module_on_a_disk_that_ignores_case(package):
    (package / "api").mkdir()
    (package / "api" / "__init__.py").write_text("State = 'class'")
    (package / "api" / "State.py").touch()  # Such a disk finds state.py by this name.
    assert in_a_hurry(package, "from agentstate.api import State; print(State)") == ["class"]


def test_a_slow_library_loads_at_its_first_use_by_one_of_our_modules(package):
    (package / "sample.py").write_text("import json\ndef one(): return json.loads('1')")
    code = """
from agentstate.sample import one
print("json" in sys.modules, one(), "json" in sys.modules)
import socket
print(socket is sys.modules["socket"])
"""
    assert in_a_hurry(package, code) == ["False", "1", "True", "True"]


def test_the_quickly_loaded_os_serves_the_standard_library(package):
    code = """
import os
print("_collections_abc" in sys.modules, ascii(os.environ["NAME"]), os.getenv("OTHER"))
import collections.abc, pathlib, subprocess
print(isinstance(pathlib.Path(), os.PathLike), isinstance(os.environ, collections.abc.Mapping))
child = subprocess.run(["sh", "-c", 'printf %s "$NAME"'], env=os.environ, capture_output=True)
print(child.stdout.hex())
"""
    printed = in_a_hurry(package, code, env={b"NAME": b"\xc3\xa9\xff", b"PATH": b"/bin"})
    assert printed == ["False", r"'\xe9\udcff'", "None", "True", "True", "c3a9ff"]
