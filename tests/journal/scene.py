"""More that agents do to files, on top of `tests.changes.scene`."""

import os


def numbered(count):
    return "".join(f"line {number}\n" for number in range(1, count + 1))


def replace(worker, name, old, new):
    """An Edit call."""
    path = worker.cwd / name
    call, answer = worker.begin("Edit", file_path=str(path), old_string=old, new_string=new)
    assert answer.verdict is None, answer.reason
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
    worker.end(call)


def tree(top):
    """Each file outside `.git`, with its bytes and whether it is a program; a link's target."""
    return {
        str(path.relative_to(top)): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in top.rglob("*")
        if ".git" not in path.parts and (path.is_symlink() or path.is_file())
    }
