"""A client's JSON settings file, changed as little as possible."""

import codecs
import copy
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from agentstate.base.errors import InputError
from agentstate.base.files import decode, encoding_of, read_bytes, write_atomically
from agentstate.install.launcher import MARKER

MAX_BYTES = 8 << 20


class SettingsFile:
    """Keeps every foreign key and hook, and the file's indent, line ends and UTF-8 mark."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self._bytes = read_bytes(path, MAX_BYTES)
        except FileNotFoundError:
            self._bytes = b""
        self._text = decode(self._bytes, path)
        try:
            self.data: dict[str, Any] = json.loads(self._text if self._text.strip() else "{}")
            self._original: dict[str, Any] = copy.deepcopy(self.data)
        except ValueError as error:
            raise self._refusal(f"is not valid JSON ({error})") from None
        except RecursionError:
            raise self._refusal("is nested too deeply") from None
        if not isinstance(self.data, dict):
            raise self._refusal("does not hold a JSON object")
        hooks = self.data.get("hooks", {})
        if not isinstance(hooks, dict):
            raise self._refusal('has a "hooks" that is not an object')

    @property
    def has_changed(self) -> bool:
        return self.data != self._original

    def hooks(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return hooks_in(self.data.get("hooks", {}))

    def our_hooks(self) -> list[tuple[str, dict[str, Any]]]:
        return [(event, hook) for event, hook in self.hooks() if is_ours(hook)]

    def table(self, key: str) -> dict[str, Any]:
        value = self.data.get(key)
        return value if isinstance(value, dict) else {}

    def set_hooks(self, wanted: dict[str, Any]) -> None:
        """Make these our only hooks, a group for each event. One already in place stays there."""
        if not wanted and not self.our_hooks():
            return
        table = self.data.setdefault("hooks", {})
        for event in dict.fromkeys((*table, *wanted)):
            groups = table.get(event, [])
            if not isinstance(groups, list):
                if event in wanted:
                    raise self._refusal(f'has a "hooks.{event}" that is not a list')
                continue
            changed = _with_ours(groups, wanted.get(event))
            if changed:
                table[event] = changed
            elif groups:
                del table[event]
        if not table:
            del self.data["hooks"]

    def set_permissions(self, rules: tuple[str, ...], *, allowed: bool) -> None:
        permissions = self.data.get("permissions", {})
        allow = permissions.get("allow", []) if isinstance(permissions, dict) else None
        if not isinstance(allow, list):
            if allowed:
                raise self._refusal('has a "permissions.allow" that is not a list')
        elif allowed:
            allow += (rule for rule in rules if rule not in allow)
            self.data["permissions"] = {**permissions, "allow": allow}
        elif any(rule in allow for rule in rules):
            allow[:] = (rule for rule in allow if rule not in rules)
            if not allow:
                del permissions["allow"]
            if not permissions:
                del self.data["permissions"]

    def save(self) -> None:
        if not self.has_changed:
            return
        indent = re.search(r'^([ \t]+)"', self._text, re.MULTILINE)
        text = json.dumps(self.data, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
        if "\r\n" in self._bytes.decode(encoding_of(self._bytes)):
            text = text.replace("\n", "\r\n")
        mark = codecs.BOM_UTF8 if self._bytes.startswith(codecs.BOM_UTF8) else b""
        # A lone surrogate can only be in a string, where the backslash form is valid JSON.
        write_atomically(self.path, mark + text.encode("utf-8", "backslashreplace"))

    def _refusal(self, fault: str) -> InputError:
        return InputError(f"{os.path.normpath(self.path)} {fault}, so it was left alone: fix it")


def hooks_in(table: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each hook, whoever's it is, with its event. It is given its group's matcher, if narrow."""
    for event, groups in table.items():
        for group in groups if isinstance(groups, list) else ():
            for hook in _hooks_of(group):
                if isinstance(hook, dict):
                    matcher = group.get("matcher")
                    yield event, {**hook, "matcher": None if matcher in ("*", ".*") else matcher}


def is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and MARKER in f"{hook.get('command')} {hook.get('args')}"


def _hooks_of(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _with_ours(groups: list[Any], ours: dict[str, Any] | None) -> list[Any]:
    kept = []
    for group in groups:
        others = [hook for hook in _hooks_of(group) if not is_ours(hook)]
        if others == _hooks_of(group):
            kept.append(group)
        elif others:
            kept.append({**group, "hooks": others})
        elif ours:
            kept.append(ours)
            ours = None
    return [*kept, ours] if ours else kept
