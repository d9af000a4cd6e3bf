"""The home as a directory: who can use it, what it is on, and what has been left in it."""

import os
import re
import shlex
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from agentstate.agents import registry
from agentstate.base.text import count
from agentstate.base.times import DAY
from agentstate.broadcasts import wake
from agentstate.doctor import database
from agentstate.doctor.context import DoctorContext, Problem

MOUNTS = Path("/proc/self/mounts")
_SHARED = re.compile(
    r"nfs\d?|cifs|smb\w*|afpfs|afs|webdav|davfs|9p|ceph|lustre|gpfs|virtiofs|vboxsf|fakeowner"
    r"|fuse\.(sshfs|glusterfs|rclone|s3fs|gcsfuse|grpcfuse|vmhgfs-fuse)"
)
_WINDOWS_REMOTE_DRIVE = 4


def permissions(context: DoctorContext) -> Iterator[Problem]:
    home, path = context.settings.home, context.database
    if os.path.exists(home) and not os.path.isdir(home):
        yield Problem(f"{home} is not a directory", "Move it, or set AGENTSTATE_HOME.")
        return
    if sys.platform == "win32":
        return
    for each, needed in ((home, 0o700), *((path + end, 0o600) for end in ("", "-wal", "-shm"))):
        try:
            status = os.stat(each)
        except OSError:
            continue
        mode, quoted = stat.S_IMODE(status.st_mode), shlex.quote(each)
        if status.st_uid != os.geteuid():
            remedy = f"Run agentstate as its owner, or `sudo chown -R $USER {shlex.quote(home)}`."
            yield Problem(f"{each} belongs to another user", remedy)
        elif mode & needed != needed or (each == home and mode & 0o077):
            who = "is open to other users" if mode & needed == needed else "is closed to its owner"
            problem, remedy = f"{each} {who} (mode {mode:03o})", f"Run `chmod {needed:o} {quoted}`."
            yield Problem(problem, remedy, partial(_change_mode, each, needed))


def filesystem(context: DoctorContext) -> Iterator[Problem]:
    home = os.path.realpath(context.settings.home)
    if kind := _shared_filesystem(home):
        yield Problem(
            f"{home} is on a shared filesystem ({kind}), where SQLite's WAL can be corrupted",
            "Set AGENTSTATE_HOME to a local disk. `agentstate relay` joins machines.",
        )


def clear_leftovers(context: DoctorContext) -> Iterator[str]:
    """Remove markers and bells that nothing is waiting on. They do no harm, so are no finding."""
    home = context.settings.home
    with database.opened(context) as store:
        claimed = store.column("SELECT token FROM injections WHERE state = 'claimed' AND open = 1")
        hung = {wake.bell(home, agent.session_id) for agent in registry.running(store)}
    markers = (path for path in Path(home).glob("*.sent") if path.stem not in claimed)
    bells = (path for path in Path(home, "wake").glob("*") if str(path) not in hung)
    removed = 0
    for path in (*markers, *bells):
        with suppress(FileNotFoundError):
            # A new one may belong to a session that the database has yet to hear of.
            if path.stat().st_mtime < time.time() - DAY:
                path.unlink()
                removed += 1
    if removed:
        yield f"Removed {count(removed, 'stale marker or bell', 'stale markers and bells')}"


def _change_mode(path: str, mode: int) -> str:
    os.chmod(path, mode)
    return f"Set the mode of {path} to {mode:o}"


def _shared_filesystem(path: str) -> str | None:
    if sys.platform == "win32":
        import ctypes

        drive = ctypes.windll.kernel32.GetDriveTypeW(os.path.splitdrive(path)[0] + os.sep)
        return "a network drive" if drive == _WINDOWS_REMOTE_DRIVE else None
    above = {point: kind for point, kind in _mounts() if Path(path).is_relative_to(point)}
    kind = above[max(above, key=len)] if above else ""
    return kind if _SHARED.fullmatch(kind) else None


def _mounts() -> Iterator[tuple[str, str]]:
    """Each mount point with its type. One that is listed later hides an earlier one."""
    if MOUNTS.exists():
        for line in os.fsdecode(MOUNTS.read_bytes()).splitlines():
            _, point, kind, *_ = line.split(" ")
            yield re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), point), kind
    else:
        listing = subprocess.run(["/sbin/mount"], capture_output=True, timeout=10).stdout
        yield from re.findall(r"(?m) on (.+) \((\w+)", os.fsdecode(listing))
