"""Working out what there is to import: in the usual places, or in the ones that are named."""

import glob
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from agentstate.base.errors import InputError
from agentstate.base.files import encoding_of
from agentstate.clients.claude.sessions import config_directory
from agentstate.transfer.agentihooks import BROADCASTS, DELIVERIES, SESSIONS
from agentstate.transfer.exporting import FORMAT
from agentstate.transfer.registries import BLOCK, PACT

_STATE_FILES = (BROADCASTS, SESSIONS, DELIVERIES)
_PACT_PLACES = (PACT, f"pact-sessions/{PACT}")
_BLOCK_PLACES = tuple(
    f"{folder}{BLOCK}"
    for folder in ("", "subagents/", "projects/*/subagents/", "projects/*/*/subagents/")
)
_SNIFF_BYTES = 4096


@dataclass
class Found:
    exports: list[str] = field(default_factory=list)
    agentihooks: list[dict[str, str]] = field(default_factory=list)
    """For each installation, its state files by name."""
    dotenvs: list[str] = field(default_factory=list)
    feed: str | None = None
    pact: list[str] = field(default_factory=list)
    block: list[str] = field(default_factory=list)

    @property
    def paths(self) -> list[str]:
        state = [path for files in self.agentihooks for path in files.values()]
        feed = [self.feed] if self.feed else []
        return [*self.exports, *state, *self.dotenvs, *feed, *self.pact, *self.block]


def in_usual_places(environ: Mapping[str, str]) -> Found:
    def directory(variable: str, default: str) -> str:
        return os.path.abspath(os.path.expanduser(environ.get(variable, "").strip() or default))

    found, fixed = Found(), os.path.expanduser("~/.agentihooks")
    home, config = directory("AGENTIHOOKS_HOME", fixed), config_directory(environ)
    # agentihooks keeps the first two of its state files in one place whatever its home is.
    _add_state(found, {**_state_in(home), **_state_in(fixed), **_state_in(home, DELIVERIES)})
    _add_settings(found, home)
    found.dotenvs += _matching(directory("AGENTIBRAIN_HOME", "~/.agentibrain"), [".env"])
    _add_registries(found, config)
    if not found.paths:
        raise InputError(
            f"there is nothing to import in {home} or {config}: name a file or a directory"
        )
    return found


def at(paths: Iterable[str]) -> Found:
    found = Found()
    for path in dict.fromkeys(map(os.path.abspath, paths)):
        if not os.path.exists(path):
            raise InputError(f"{path} does not exist: check the path")
        (_add_directory if os.path.isdir(path) else _add_file)(found, path)
    return found


def _add_directory(found: Found, path: str) -> None:
    before, state = len(found.paths), _state_in(path)
    _add_state(found, state)
    _add_settings(found, path)
    _add_registries(found, path)
    if len(found.paths) == before and not state:
        raise InputError(f"{path} holds nothing of agentihooks, PACT or block: check the path")


def _add_file(found: Found, path: str) -> None:
    folder, name = os.path.split(path)
    if name in _STATE_FILES:
        _add_state(found, _state_in(folder))
    elif _is_export(path):
        found.exports.append(path)
    elif name.endswith(".env"):
        found.dotenvs.append(path)
    elif name.endswith(".jsonl"):
        found.pact.append(path)
    elif name.endswith(BLOCK[1:]):
        found.block.append(path)
    else:
        known = ", ".join((*_STATE_FILES, ".env", PACT, BLOCK))
        raise InputError(f"{path} is not an agentstate export, nor named as one of {known}")


def _is_export(path: str) -> bool:
    """Only the start of the file is read, so that a huge one of another kind is refused quickly."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        head = file.read(_SNIFF_BYTES)
    return f'"{FORMAT}"' in head.decode(encoding_of(head), "replace")


def _state_in(folder: str, *names: str) -> dict[str, str]:
    paths = {name: os.path.join(folder, name) for name in names or _STATE_FILES}
    return {name: path for name, path in paths.items() if os.path.exists(path)}


def _add_state(found: Found, files: dict[str, str]) -> None:
    if files and files not in found.agentihooks:
        found.agentihooks.append(files)


def _add_settings(found: Found, folder: str) -> None:
    found.dotenvs += _matching(folder, [".env", "*.env"])
    if os.path.isdir(feed := os.path.join(folder, "brain-feed")):
        found.feed = feed


def _add_registries(found: Found, folder: str) -> None:
    found.pact += _matching(folder, _PACT_PLACES)
    found.block += _matching(folder, _BLOCK_PLACES)


def _matching(folder: str, patterns: Iterable[str]) -> list[str]:
    return [
        os.path.join(folder, name)
        for pattern in patterns
        for name in sorted(glob.glob(pattern, root_dir=folder))
    ]
