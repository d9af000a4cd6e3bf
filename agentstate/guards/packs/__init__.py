"""The rule packs: a TOML file each, in the format of a user's `[[tiers]]`."""

from __future__ import annotations

import marshal
import os

from agentstate import config
from agentstate.base.files import cached
from agentstate.base.hints import Any, Iterable, Iterator, Mapping
from agentstate.guards.context import CallContext
from agentstate.settings import Settings
from agentstate.shell import prefixes

OPT_IN = ("secrets", "checks")
"""`install --guards` turns on all the others."""
DELETERS = frozenset(("rm", "unlink", "rimraf", "shred", "rsync"))
_ORDINARY_DEVICES = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/")
_ALWAYS, _KEY_LETTERS = "always", 4
_DIRECTORY = os.path.dirname(__file__)
_versions: dict[str, tuple[dict[str, bytes], dict[str, list[int]]]] = {}
"""The packs as this process has read them, for a worker that cannot write the cache."""


class Packs:
    """Every pack's rules. A call decodes only those that are indexed under its words."""

    def __init__(self, home: str) -> None:
        files = sorted(name for name in os.listdir(_DIRECTORY) if name.endswith(".toml"))
        self.names = [name.removesuffix(".toml") for name in files]
        stamps = [os.stat(f"{_DIRECTORY}{os.sep}{name}").st_ctime_ns for name in files]

        def build(_: str) -> tuple[dict[str, bytes], dict[str, list[int]]]:
            return _indexed(self.names)

        if (version := str(stamps)) not in _versions:
            stored = cached(home, __file__, build, version, config.VALIDATORS)
            _versions[version] = stored or _indexed(self.names)
        self._encoded, self.index = _versions[version]
        self.ids = list(self._encoded)

    def rules(self, keys: Iterable[str] | None = None) -> list[dict[str, Any]]:
        """The rules under any of these keys of the index, in order. By default, all of them."""
        wanted = self.index if keys is None else keys
        numbers = {number for key in wanted for number in self.index.get(key, ())}
        return [marshal.loads(self._encoded[self.ids[number]]) for number in sorted(numbers)]


def of(settings: Settings) -> Packs:
    if _DIRECTORY not in settings.config_files:
        settings.config_files[_DIRECTORY] = Packs(settings.home)
    found: Packs = settings.config_files[_DIRECTORY]
    return found


def may_concern(context: CallContext) -> bool:
    """False for most calls, which then need no matcher. Opt-in packs do not count."""
    packs = of(context.settings)
    numbers = (number for key in keys(context) for number in packs.index.get(key, ()))
    return any(not packs.ids[number].startswith(OPT_IN) for number in numbers)


def keys(context: CallContext) -> Iterator[str]:
    """A call's keys in the index. Every rule that could match it is under one of them."""
    yield from (_ALWAYS,) if context.call.command else (_ALWAYS, "device", "tool")
    for command in context.commands:
        # Without an option or a wrapper, `rm` deletes single files.
        is_plain = not command.wrappers and not any(word[:1] == "-" for word in command.words)
        if command.program in DELETERS and not (command.program == "rm" and is_plain):
            yield "delete"
        # A script is known by its name, which follows its interpreter and that one's flags.
        for word in command.words[:5]:
            program = _stem(word.rpartition("/")[2])
            yield from (f"{program} {each}" for each in ("", *command.arguments))
    if context.pushes:
        yield "git push"
    devices = context.script.devices if context.script else ()
    if not all(path.startswith(_ORDINARY_DEVICES) for path in devices):
        yield "device"


def _stem(program: str) -> str:
    """A start of the name that is the same for `mkfs.ext4` and `mkfs*`, or `cdk` and `cdk@2`."""
    return program.partition("@")[0].partition(".")[0].rstrip("0123456789")[:_KEY_LETTERS].lower()


def _keys_of_rule(record: Mapping[str, Any]) -> Iterator[str]:
    for program, *operands in map(prefixes.program_and_operands, record["patterns"]):
        literal = next((word for word in operands if word.replace("-", "").isalpha()), "")
        yield _ALWAYS if "*" in program[:_KEY_LETTERS] else f"{_stem(program)} {literal}"
    for pattern in filter(prefixes.script_of, record["patterns"]):
        yield from (f"{_stem(program)} " for program in prefixes.programs_of(pattern))
    if record["tools"]:
        yield "tool"
    if record["action"]:
        on_devices = record["paths"] and all(path.startswith("/dev/") for path in record["paths"])
        yield "delete" if record["action"] == "delete" else "device" if on_devices else _ALWAYS


def _indexed(names: list[str]) -> tuple[dict[str, bytes], dict[str, list[int]]]:
    from agentstate.config import validation

    encoded: dict[str, bytes] = {}
    index: dict[str, list[int]] = {}
    for name in names:
        path = os.path.join(_DIRECTORY, f"{name}.toml")
        file = validation.read(path)
        if faults := file.faults_in():
            raise RuntimeError(faults[0])
        for record in file.records("tiers"):
            fields = {**record, "id": f"{name}.{record['id']}", "pack": name, "group": name}
            fields["source"] = f"the {name} pack"
            for key in set(_keys_of_rule(record)):
                index.setdefault(key, []).append(len(encoded))
            encoded[fields["id"]] = marshal.dumps(fields)
    return encoded, index
