"""How a client is given our hooks, and what can keep it from running them.

Each client's `setup` module has a `Setup`, named `SETUP`. No hook imports any of this.
"""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from agentstate import clients
from agentstate.base import jsonc
from agentstate.base.files import read_text
from agentstate.base.lazy import load as load_by_name

TIMEOUT = 30
"""Seconds. A hook ends within two, but the first one may have to wait for an upgrade."""
SPARE = "spare"
"""The role of a project's hook that stands aside when the user's own hooks do its work."""
BATCH = "batch"
"""The role of a spare hook that reports one finished call as a whole batch."""
SYSTEM_ROOT = "AGENTSTATE_SYSTEM_ROOT"
"""Names a directory in which to look for /etc and /Library, so that tests never read the real."""

UNREADABLE = "(unreadable)"

Groups = dict[str, list[dict[str, Any]]]
"""The "hooks" object of a settings file."""
Version = tuple[int, ...]


class Launch(Protocol):
    """How a client is to start the hook."""

    @property
    def is_shared(self) -> bool:
        """Whether the file is committed, and so is read by colleagues' clients of any age."""

    @property
    def worker(self) -> str:
        """How Claude Code's script hooks stand to the worker's mod, or "" if there is no mod."""

    @property
    def argv(self) -> tuple[str, ...] | None:
        """The command, on a system that has no POSIX shell."""

    @property
    def shim_commands(self) -> dict[str, list[str]]:
        """For a shim inside the client: how to start the `worker`, and the one-shot `script`."""

    def shell(self, event: str, role: str = "", first: Sequence[str] = ()) -> str:
        """The command as a line of `sh`. `first` has steps that the client needs before ours."""


@dataclass(frozen=True)
class Handlers:
    """What a plugin must allow for, of the user's own handlers."""

    seconds: Mapping[str, float] = field(default_factory=dict)
    """How long the handlers in `config.toml` may take, by event."""
    in_runner: Collection[str] = ()
    """The events that are left to a `Runner`."""


@dataclass(frozen=True)
class Problem:
    """What one of doctor's checks found."""

    problem: str
    remedy: str
    fix: Callable[[], str] | None = field(default=None, compare=False)
    """A repair that is safe to make unasked. It returns what it did."""
    is_note: bool = False
    """It is worth knowing, but nothing is off."""


@dataclass(frozen=True)
class ClientFile:
    """One of a client's settings files, as read."""

    path: str
    data: Mapping[str, Any]
    scope: str = "managed"
    our_hooks: Sequence[tuple[str, int, int]] = ()
    """Each one's event, the index of its group, and its index in that."""

    def get(self, *keys: str) -> Any:
        """None if it is not there."""
        value: Any = self.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def table(self, *keys: str) -> dict[str, Any]:
        return value if isinstance(value := self.get(*keys), dict) else {}


@dataclass(frozen=True)
class Situation:
    """What a client would find if it were started here."""

    files: Sequence[ClientFile]
    """The user's and the project's hook files, with the one that wins last."""
    environ: Mapping[str, str]
    cwd: str
    project: str
    """The top of the checkout."""

    def system_path(self, path: str) -> str:
        return self.environ.get(SYSTEM_ROOT, "").rstrip("/") + path


@dataclass(frozen=True)
class Trial:
    """The scratch machine of `doctor --live`."""

    home: str
    project: str
    url: str
    """The address of the throwaway model."""
    hooks: Mapping[str, Groups]
    """Our hooks and no others, by scope."""
    plugin: str | None


@dataclass(frozen=True)
class TrialRun:
    arguments: Sequence[str]
    environ: Mapping[str, str]
    files: Mapping[str, Any]
    """What to write first, by path: text, or a value for JSON."""


class Setup(Protocol):
    title: str
    package: str
    """Its name on npm."""
    oldest: Version = ()
    """The oldest version that may be given personal hooks."""
    too_new: Version = ()
    """The first version that cannot run them."""
    scopes: tuple[str, ...] = ("user", "project")
    note: str = ""
    """What the user must still do before the hooks run, if anything."""
    permissions: tuple[str, ...] = ()
    """The rules that let an agent run what our messages tell it to."""
    has_extras: bool = False
    """Whether `install` can keep the manifesto and the MCP server in its files."""
    allows_comments: bool = False
    searches_upward: bool = False
    """Whether a session in a subdirectory loads the project's file."""
    calls_at_start: bool = True
    """Whether a hook runs before the first prompt."""
    plugin_runs_hooks: bool = True
    """Whether the hooks are of no use without `plugin_files`, where there are any."""
    has_flat_reply: bool = False
    """Whether a reply is a hook's last line, with no `hookSpecificOutput` round its fields."""
    other_commands: tuple[str, ...] = ()
    """Subcommands, and scripts by their file's name, that run for long but are no session."""
    off_switches: Mapping[str, str] = {}
    """The variables that turn hooks off, each with the flag that does the same."""
    hooked: Mapping[str, str] = {}
    """Our name for each event that gets a hook, by the client's name for it."""
    hooks_file: str
    """A project's JSON file of hooks. The user's has `directory` in place of the first folder."""
    directory_variable: str
    """The variable that moves `directory`."""
    shell_directory: str
    """`directory`, as a shell word."""
    personal_hooks_test: str = ""
    """A shell test, for spare hooks, of whether the user's own run in this session."""

    def directory(self, environ: Mapping[str, str]) -> str:
        """Where the user's own settings are."""

    def settings_path(self, scope: str, project: str, environ: Mapping[str, str]) -> str:
        folder, *names = self.hooks_file.split("/")
        top = self.directory(environ) if scope == "user" else os.path.join(project, folder)
        return os.path.join(top, *names)

    def hook_groups(self, launch: Launch, extra: Mapping[str, float]) -> Groups:
        """`extra` has the seconds that users' handlers may take, by our event names."""
        return {
            theirs: [{"hooks": [self.hook(launch, theirs, timeout(extra, ours))]}]
            for theirs, ours in self.hooked.items()
        }

    def hook(self, launch: Launch, event: str, seconds: int) -> dict[str, Any]:
        """The hook for one of `hooked`. A project's is spare, or a client would run it twice."""
        command = launch.shell(self.hooked[event], SPARE if launch.is_shared else "")
        return {"type": "command", "command": command, "timeout": seconds}

    def companions(self, launch: Launch, project: str) -> dict[str, Any]:
        """Files that go with those hooks and are wholly ours, by path: text, or a JSON value."""
        return {}

    def plugin_files(self, launch: Launch, hooks_path: str, handlers: Handlers) -> dict[str, str]:
        """The text of a plugin that passes events to the worker, by path."""
        return {}

    def notice(self, text: str) -> dict[str, str]:
        """What a hook prints to tell the person something, and no more."""
        return {"systemMessage": text}

    def too_old(self, version: Version) -> str:
        """What a version before `oldest` does with our hooks."""
        return "is too old for them"

    def problems(self, here: Situation) -> Iterator[Problem]:
        """The client's own doctor checks. They are made only where our hooks are installed."""

    def managed(self, here: Situation) -> list[ClientFile]:
        """An organisation's files that may hold hooks in the form that `hook_groups` gives."""
        return []

    def variables(self, file: ClientFile) -> dict[str, str]:
        """What a settings file adds to the environment of hooks."""
        return {}

    def plugins(self, files: Sequence[ClientFile]) -> dict[str, str]:
        """The enabled plugins' full names, by their short ones in lower case."""
        return {}

    def trial_hazard(self, here: Situation) -> str | None:
        """A managed setting, which no scratch home escapes, that could spend or run something."""

    def trial(self, here: Situation, trial: Trial) -> TrialRun:
        """One headless turn, with nothing of the user's but what switches hooks off."""

    def model_reply(self, command: str | None) -> list[dict[str, Any]]:
        """The events of a streamed reply that runs this command, or else ends the turn.

        By default they are OpenAI's chat completions, for a client whose shell tool is `bash`.
        """
        arguments = json.dumps({"command": command, "description": "A test"})
        function = {"name": "bash", "arguments": arguments}
        call = {"index": 0, "id": "call_doctor", "type": "function", "function": function}
        said = {"tool_calls": [call]} if command else {"content": "done"}
        ending = "tool_calls" if command else "stop"
        choice = {"index": 0, "delta": {"role": "assistant", **said}, "finish_reason": ending}
        return [{"id": "chatcmpl-doctor", "object": "chat.completion.chunk", "choices": [choice]}]


def load(name: str) -> Setup:
    """A client's setup, which is loaded by name because its module imports this one."""
    setup: Setup = load_by_name(f"agentstate.clients.{clients.load(name).NAME}.setup:SETUP")
    return setup


def shim_source(name: str) -> str:
    """One of the JavaScript files in `shims/`."""
    return read_text(os.path.join(os.path.dirname(__file__), "shims", name))


def timeout(extra: Mapping[str, float], event: str) -> int:
    """The seconds that a hook is given, with those that users' handlers may take at its event."""
    return TIMEOUT + round(extra.get(event, 0))


def read_files(*paths: str, parse: Callable[[str], Any] = jsonc.load) -> list[ClientFile]:
    """The files that exist. One that cannot be read has the one key `UNREADABLE`."""
    files = []
    for path in filter(os.path.lexists, paths):
        try:
            data = parse(read_text(path))
        except (OSError, ValueError, RecursionError):
            data = None
        files.append(ClientFile(path, data if isinstance(data, dict) else {UNREADABLE: True}))
    return files


def deciding(files: Sequence[ClientFile], *keys: str) -> ClientFile | None:
    """The last file that has this key."""
    return next((file for file in reversed(files) if file.get(*keys) is not None), None)


def turning_on(files: Sequence[ClientFile], *keys: str) -> ClientFile | None:
    """The last file that has this key, if it is true there."""
    file = deciding(files, *keys)
    return file if file and file.get(*keys) else None


def is_on(text: object) -> bool:
    return str(text).strip().lower() in ("1", "true", "yes", "on")


def is_same_place(one: str, other: str) -> bool:
    """By identity where it can be, since on macOS names ignore letter case."""
    with suppress(OSError):
        return os.path.samefile(one, other)
    return os.path.realpath(one) == os.path.realpath(other)


def is_within(path: str, folder: str) -> bool:
    """By identity, since on macOS /tmp is a link and names ignore letter case."""
    real = Path(path).resolve()
    return os.path.isdir(folder) and any(each.samefile(folder) for each in (real, *real.parents))


def sandbox_note(title: str, where: str) -> Problem:
    return Problem(
        f"{where} puts {title}'s commands in a sandbox, where they cannot write agentstate's home",
        "Hooks run outside it. An agent's `ack`, `broadcast` and the like take effect at its next"
        " hook. Do not make the home writable there: an agent could add a handler.",
        is_note=True,
    )
