"""Starting work that nobody waits for.

No such process shares a stream with its parent, because a client drops the reply of a hook whose
pipes stay open.
"""

from __future__ import annotations

import _thread
import os
import sys

from agentstate.base import startup
from agentstate.base.files import PACKAGE
from agentstate.base.hints import Mapping, Sequence

_BOOTSTRAP = """import json, os, sys
os.closerange(3, 256)
os.chdir(os.environ["AGENTSTATE_HOME"])
sys.path[:], arguments = json.loads(os.environ.pop("AGENTSTATE_DETACHED"))
from agentstate.base.lazy import load
load(sys.argv[1])(*arguments)"""


def call(
    target: str, home: str, environ: Mapping[str, str], *arguments: object, stdin: int | None = None
) -> None:
    """Call `package.module:function` in a new Python, in the home, with arguments that JSON takes.

    The arguments travel in its environment, which other users cannot list. `stdin` is a
    descriptor for it to inherit.
    """
    argv = [sys.executable, "-I", "-S", "-Xutf8", "-c", _BOOTSTRAP, target]
    paths = [*filter(os.path.isabs, sys.path), os.path.dirname(PACKAGE)]
    environ = {
        **environ,
        "AGENTSTATE_HOME": home,
        "AGENTSTATE_DETACHED": startup.dump_json([paths, arguments]),
    }
    try:  # Importing `subprocess` would double a hook's time.
        streams = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
        given = [] if stdin is None else [(os.POSIX_SPAWN_DUP2, stdin, 0)]
        # A group of its own outlives the hook's. Some builds of Python cannot start a session here.
        pid = os.posix_spawn(argv[0], argv, environ, file_actions=[*streams, *given], setpgroup=0)
        if not startup.is_hurried:  # A script hook is about to exit.
            _thread.start_new_thread(os.waitpid, (pid, 0))
    except AttributeError:
        start(argv, home, environ, b"" if stdin is None else stdin)


def start(
    argv: Sequence[str],
    cwd: str,
    environ: Mapping[str, str] | None = None,
    stdin: bytes | int = b"",
) -> None:
    """Start any command. A thread collects its status, so that a worker gathers no zombies."""
    import subprocess
    from tempfile import TemporaryFile

    with TemporaryFile() as given:
        given.write(stdin if isinstance(stdin, bytes) else b"")
        given.seek(0)
        process = subprocess.Popen(
            argv,
            stdin=given if isinstance(stdin, bytes) else stdin,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=cwd,
            env=environ,
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
    _thread.start_new_thread(process.wait, ())
