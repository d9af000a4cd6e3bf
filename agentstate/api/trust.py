"""`State`: which projects' files may run commands, add context or rewrite calls."""

import os

from agentstate.api.service import Service
from agentstate.base.errors import InputError
from agentstate.base.record import Record
from agentstate.base.startup import dump_json
from agentstate.base.text import shell_line
from agentstate.extensions import declared, trust
from agentstate.extensions.declared import Declared
from agentstate.git.checkout import project_of
from agentstate.settings import PROJECT_FILE


class ProjectFile(Record):
    """One content of a project's `.agentstate.toml`."""

    path: str
    sha256: str
    declares: list[str]
    """A line for each thing that it would do and that needs trust."""
    is_trusted: bool


class TrustMethods(Service):
    def project_file(self, directory: str = ".") -> ProjectFile:
        """The file of the project that a directory is in, for review."""
        if not os.path.isdir(directory):
            raise InputError(f"{directory} is not a directory: name the project's")
        home, path = self._settings.home, _path_in(directory)
        if not os.path.exists(path):
            raise InputError(f"there is no {path}: run this in a project that has one")
        plan = declared.load(home, path)
        if plan.faults:
            raise InputError(f"nothing was trusted, because {plan.faults[0]}")
        powers = [_describe(handler) for handler in plan.handlers() if not handler.only_tightens]
        return ProjectFile(path, plan.digest, powers, trust.digest_of(home, path) == plan.digest)

    def trust(self, file: ProjectFile) -> None:
        """Trust the content that was reviewed, whatever the file holds by now."""
        trust.record(self._settings.home, file.path, file.sha256)

    def revoke_trust(self, directory: str = ".") -> tuple[str, bool]:
        """Returns the path of the project's file, and whether it was trusted."""
        path = _path_in(directory)
        return path, trust.record(self._settings.home, path, None)

    def trusted_files(self) -> dict[str, str]:
        """Each file that was ever trusted, as `trusted`, `changed` or `gone`."""
        home = self._settings.home
        return {path: _state(home, path, digest) for path, digest in trust.everything(home).items()}


def _path_in(directory: str) -> str:
    return os.path.join(project_of(directory), PROJECT_FILE)


def _describe(handler: Declared) -> str:
    if handler.action == declared.COMMAND:
        what = f"runs {shell_line(*handler.argument)}"
    elif handler.action == declared.FILE:
        what = f"shows the model {handler.argument}"
    else:
        what = f"adds {dump_json(handler.argument)} to calls of {', '.join(handler.tools)}"
    # The text stays on one line, so that an argument cannot pass for the end of the list.
    return f"{handler.name}, at {', '.join(handler.events)}: {what}".replace("\n", "\\n")


def _state(home: str, path: str, digest: str) -> str:
    if not os.path.exists(path):
        return "gone"
    return "trusted" if declared.load(home, path).digest == digest else "changed"
