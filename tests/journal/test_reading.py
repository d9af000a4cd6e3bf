"""Committed contents are read from git in batches, as they would be on disk."""

from unittest import mock

import pytest

from agentstate.git.run import Git
from agentstate.journal.contents import MissingError
from agentstate.journal.reading import FileReader
from agentstate.journal.tables import File
from tests.changes.scene import Repository

ON_DISK = {
    "a.bat": b"one\r\ntwo\r\n",
    "b c.txt": b"no end",
    "empty": b"",
    "zero.bin": b"\0\n\n",
    " odd\nname": b"alone\n",
}


@pytest.fixture
def reading(box):
    box.write(".gitattributes", "*.bat text eol=crlf\n")
    for name, data in ON_DISK.items():
        box.write(name, data)
    Repository(box, ())
    git = Git(str(box.project), box.env)
    blobs = {name: git.run("rev-parse", f"HEAD:{name}").decode().strip() for name in ON_DISK}
    with box.store() as store:
        yield FileReader(store, git), [File(n, base=blobs[n], base_mode=0o100644) for n in blobs]


def test_one_run_of_git_serves_every_ordinary_name(reading):
    reader, files = reading
    reader.expect(files)
    with mock.patch.object(reader.git, "run", wraps=reader.git.run) as run:
        assert {file.path: reader.data(file, file.base) for file in files} == ON_DISK
    assert run.call_count == 2


def test_a_missing_object_spoils_no_other(reading):
    reader, files = reading
    gone = File("gone", base="1" * 40, base_mode=0o100644)
    reader.expect([files[0], gone, *files[1:]])
    assert {file.path: reader.data(file, file.base) for file in files} == ON_DISK
    with pytest.raises(MissingError):
        reader.data(gone, gone.base)
