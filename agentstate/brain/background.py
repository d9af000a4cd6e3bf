"""Starting `agentstate brain sync` from a hook, and leaving it to run."""

from __future__ import annotations

import os
import sys

from agentstate.base.files import PACKAGE

_BOOTSTRAP = """import os,sys
os.closerange(3,256)
os.chdir(os.environ['AGENTSTATE_HOME'])
sys.path[:]=os.environ['AGENTSTATE_IMPORT_PATH'].split(os.pathsep)
from agentstate.cli import main
main()"""
_INHERITED = ("HOME", "USERPROFILE", "SYSTEMROOT", "LD_LIBRARY_PATH")
"""What Python itself needs. No setting, proxy or certificate comes from a project's environment."""


def start_sync(home: str) -> None:
    """The child shares no stream with the hook: the client drops a reply whose pipes stay open."""
    argv = [sys.executable, "-I", "-S", "-Xutf8", "-c", _BOOTSTRAP, "brain", "sync", "--detached"]
    paths = [*filter(os.path.isabs, sys.path), os.path.dirname(PACKAGE)]
    environ = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environ.update(AGENTSTATE_HOME=home, AGENTSTATE_IMPORT_PATH=os.pathsep.join(paths))
    try:
        streams = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
        os.posix_spawn(argv[0], argv, environ, file_actions=streams, setsid=True)
    except (AttributeError, NotImplementedError):
        _start_portably(argv, environ)


def _start_portably(argv: list[str], environ: dict[str, str]) -> None:
    """The same at the price of an import that would double the hook's time."""
    import subprocess

    subprocess.Popen(
        argv,
        env=environ,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
