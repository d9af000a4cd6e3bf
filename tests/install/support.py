"""Stand-ins that keep these tests quick."""

import io
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest import mock

import pytest

from agentstate.cli import main


def run_inline(box, *arguments, env=None, cwd=None, check=True):
    """`box.cli`, in this process."""
    if "state" in vars(box):
        box.state.close()  # A command opens and closes the file, which drops this process's locks.
    with (
        mock.patch.dict(os.environ, {**box.env, **(env or {})}, clear=True),
        mock.patch.object(sys, "argv", ["agentstate", *map(str, arguments)]),
        chdir(cwd or box.project),
        redirect_stdout(io.StringIO()) as stdout,
        redirect_stderr(io.StringIO()) as stderr,
        pytest.raises(SystemExit) as ended,
    ):
        main()
    assert not (check and ended.value.code), stderr.getvalue()
    return subprocess.CompletedProcess(
        arguments, ended.value.code, stdout.getvalue(), stderr.getvalue()
    )


def fake_client(box, name, version):
    program = box.write(box.root / "bin" / name, f"#!/bin/sh\necho '{version}'\n")
    program.chmod(0o755)
    return {"PATH": f"{program.parent}:{box.env['PATH']}"}
