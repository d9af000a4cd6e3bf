"""Running git so that it only reads: no lock, no remote, and no program that a repository names."""

from __future__ import annotations

import os
import time

from agentstate.base.errors import GitError as GitError
from agentstate.base.hints import Mapping, Sequence
from agentstate.base.lazy import cached_property
from agentstate.base.text import one_line

TIMEOUT = 10.0
"""Seconds from when a `Git` is made. A client abandons a slow hook and runs the call."""

_OVERRIDES = (
    "core.fsmonitor=",
    f"core.hooksPath={os.devnull}",
    "diff.autoRefreshIndex=false",  # `git diff` rewrites the index despite GIT_OPTIONAL_LOCKS.
    "log.showSignature=false",
    "log.follow=false",
)
_SWITCHED_OFF = {
    "filter": ("clean=", "smudge=", "process=", "required=false"),
    "hook": ("enabled=false",),
}
"""The programs that a configuration can define by name, and what turns each of them off."""
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",  # An older git, which ignores the line above, then cannot fetch.
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
}


class Git:
    """git in one checkout, with one time limit for everything that it is asked.

    `variables` are git's own, such as `GIT_DIR`, which are never taken from `environ`.
    """

    def __init__(
        self,
        top: str,
        environ: Mapping[str, str],
        timeout: float | None = None,
        *,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.top, self.environ = top, environ
        self._deadline = time.monotonic() + (TIMEOUT if timeout is None else timeout)
        self._variables = variables or {}

    @cached_property
    def settings(self) -> dict[str, str]:
        """The configuration in force, with sections and names in lower case."""
        items = fields(self._execute(("config", "--list", "-z")))
        pairs = (item.partition("\n") for item in items)
        return {key: value if has_value else "true" for key, has_value, value in pairs}

    @property
    def filters(self) -> set[str]:
        """The names of the configured content filters, such as `lfs`."""
        return self._subsections("filter")

    def _subsections(self, section: str) -> set[str]:
        keys = (key.partition(".")[2] for key in self.settings if key.startswith(f"{section}."))
        return {key.rpartition(".")[0] for key in keys if "." in key}

    def run(
        self,
        *arguments: str,
        statuses: Sequence[int] = (0,),
        stdin: bytes = b"",
        into: int | None = None,
    ) -> bytes:
        """A command's output. Paths are literal. Any exit status but these raises GitError.

        Output that is too long to hold in memory can go `into` a file's descriptor instead.
        """
        overrides: list[str] = []
        for section, settings in _SWITCHED_OFF.items():
            for name in sorted(self._subsections(section)):
                if "=" in name:
                    raise GitError(
                        f"git's {section} {name!r} in {self.top} cannot be turned off: rename it"
                    )
                overrides += (f"{section}.{name}.{setting}" for setting in settings)
        return self._execute(arguments, overrides, statuses, stdin, into)

    def _execute(
        self,
        arguments: Sequence[str],
        more: Sequence[str] = (),
        statuses: Sequence[int] = (0,),
        stdin: bytes = b"",
        into: int | None = None,
    ) -> bytes:
        import signal
        import subprocess

        overrides = [word for setting in (*_OVERRIDES, *more) for word in ("-c", setting)]
        what = f"`git {arguments[0]}` in {self.top}"
        try:
            process = subprocess.Popen(
                ["git", "--no-pager", "-C", self.top, *overrides, *arguments],
                stdin=subprocess.PIPE,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self._environment(),
                start_new_session=True,
            )
        except FileNotFoundError:
            raise GitError("git was not found: install it, or add it to PATH") from None
        except OSError as error:
            raise GitError(f"{what} could not be started: {error.strerror}") from None
        with process:
            try:
                output, complaint = process.communicate(stdin, self._deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                if hasattr(os, "killpg"):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
                raise GitError(f"{what} took too long and was stopped") from None
        if process.returncode not in statuses:
            said = one_line(complaint.decode(errors="replace"), 300)
            raise GitError(f"{what} failed: {said or f'exit status {process.returncode}'}")
        return output or b""

    def _environment(self) -> dict[str, str]:
        """No variable may point git at another repository, nor PATH at a `git` inside this one."""
        kept = {
            name: value
            for name, value in self.environ.items()
            if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")
        }
        path = filter(os.path.isabs, os.get_exec_path(kept))
        return {
            **kept,
            **_VARIABLES,
            "PATH": os.pathsep.join(path) or os.defpath,
            "GIT_CEILING_DIRECTORIES": os.path.dirname(self.top),
            **self._variables,
        }


class Gits:
    """A `Git` for each checkout, all with one time limit."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ, self.deadline = environ, time.monotonic() + TIMEOUT
        self.by_top: dict[str, Git] = {}

    def __call__(self, top: str) -> Git:
        if top not in self.by_top:
            self.by_top[top] = Git(top, self.environ, self.deadline - time.monotonic())
        return self.by_top[top]


def fields(output: bytes) -> list[str]:
    """The items of output that was asked for with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]
