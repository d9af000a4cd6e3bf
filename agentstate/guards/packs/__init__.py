"""The rule packs: a TOML file each, in the format of a user's `[[tiers]]`."""

from __future__ import annotations

import marshal
import os

from agentstate import config
from agentstate.base.files import cached

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

OPT_IN = ("secrets", "checks")
"""`install --guards` turns on all the others."""
TOOLS = "tools"
"""The key of every rule that names a tool. Other keys are actions, and `prefixes.key_of`."""
_DIRECTORY = os.path.dirname(__file__)


class Packs:
    """Every pack's rules. A call decodes only those that are indexed under its words."""

    def __init__(self, home: str) -> None:
        files = sorted(name for name in os.listdir(_DIRECTORY) if name.endswith(".toml"))
        self.names = [name.removesuffix(".toml") for name in files]
        stamps = [os.stat(f"{_DIRECTORY}{os.sep}{name}").st_ctime_ns for name in files]

        def build(_: str) -> tuple[dict[str, bytes], dict[str, list[int]]]:
            return _indexed(self.names)

        self._encoded, self._index = cached(home, __file__, build, str(stamps)) or build("")
        self.ids = list(self._encoded)

    def rules(self, keys: Iterable[str] | None = None) -> list[dict[str, Any]]:
        """Those under any of these keys of the index, in order. By default, all."""
        wanted = self._index if keys is None else keys
        numbers = {number for key in wanted for number in self._index.get(key, ())}
        return [marshal.loads(self._encoded[self.ids[number]]) for number in sorted(numbers)]


def _indexed(names: list[str]) -> tuple[dict[str, bytes], dict[str, list[int]]]:
    from agentstate.config import validation
    from agentstate.shell.prefixes import key_of

    encoded: dict[str, bytes] = {}
    index: dict[str, list[int]] = {}
    for name in names:
        path = os.path.join(_DIRECTORY, f"{name}.toml")
        file = config.ConfigFile(path, *validation.read(path))
        if faults := file.faults_in():
            raise RuntimeError(faults[0])
        for record in file.records("tiers"):
            fields = {**record, "id": f"{name}.{record['id']}", "pack": name}
            fields["source"] = f"the {name} pack"
            tools = [TOOLS] if record["tools"] else []
            for key in {*map(key_of, record["patterns"]), *tools, record["action"]} - {""}:
                index.setdefault(key, []).append(len(encoded))
            encoded[fields["id"]] = marshal.dumps(fields)
    return encoded, index
