"""A client's JSON settings file, changed so that the change can be undone byte for byte."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from agentstate.base.errors import InputError
from agentstate.install import user_files
from agentstate.install.json_text import JsonText, Keys, without_comments
from agentstate.install.launcher import MARKER
from agentstate.install.user_files import Additions

Hook = dict[str, Any]
_BOM = "\ufeff"
_ALLOW = ("permissions", "allow")


class SettingsFile:
    def __init__(
        self, path: str, additions: Additions | None = None, *, allows_comments: bool = False
    ) -> None:
        self.path, self.additions = path, additions or Additions()
        text, self._encoding = user_files.read_exactly(path)
        self._mark = _BOM if (text or "").startswith(_BOM) else ""
        text = (text or "").removeprefix(_BOM)
        if self._encoding == "utf-8" and text != text.encode(errors="replace").decode():
            raise InputError(f"{path} is not valid Unicode, so it was left alone: save it as UTF-8")
        self._seed, self._missing = "", user_files.missing(path)
        if not (without_comments(text) if allows_comments else text).strip(" \t\r\n"):
            self._seed = "\n{}\n" if text else "{}\n"
        self._original = text + self._seed
        try:
            self._json = JsonText(self._original, allows_comments=allows_comments)
        except ValueError as error:
            raise self._refusal(f"is not valid JSON ({error})") from None
        except RecursionError:
            raise self._refusal("is nested too deeply") from None
        if not isinstance(self.data, dict):
            raise self._refusal("does not hold a JSON object")
        self.get(("hooks",), dict)

    @property
    def data(self) -> dict[str, Any]:
        return self._json.data  # type: ignore[no-any-return]

    @property
    def has_changed(self) -> bool:
        return self._json.text != self._original

    def table(self, key: str) -> dict[str, Any]:
        value = self.data.get(key)
        return value if isinstance(value, dict) else {}

    def hooks(self) -> Iterator[tuple[str, Hook]]:
        return hooks_in(self.table("hooks"))

    def our_hooks(self) -> list[tuple[str, Hook]]:
        return [(event, hook) for event, hook in self.hooks() if is_ours(hook)]

    def our_positions(self) -> list[tuple[str, int, int]]:
        """For each of our hooks: its event, the index of its group, and its index in that."""
        return [
            (event, at, index)
            for event in dict(self.our_hooks())
            for at, group in enumerate(self.table("hooks")[event])
            for index, hook in enumerate(_hooks_of(group))
            if is_ours(hook)
        ]

    def get(self, keys: Keys, kind: Callable[[], Any]) -> Any:
        """The dict or list there, or an empty one. Anything else in the way is refused."""
        value: Any = self.data
        for depth, key in enumerate(keys, 1):
            expected = kind() if depth == len(keys) else {}
            if not isinstance(value := value.get(key, expected), type(expected)):
                what = "an object" if expected == {} else "a list"
                raise self._refusal(
                    f'has a "{".".join(map(str, keys[:depth]))}" that is not {what}'
                )
        return value

    def add(self, keys: Keys, key: str | None, value: Any) -> None:
        """Add to the object, or with no key the list, that `keys` lead to, making it if need be."""
        container = self.get(keys, list if key is None else dict)
        if keys and keys[-1] not in self.get(keys[:-1], dict):
            self.add(keys[:-1], str(keys[-1]), [value] if key is None else {key: value})
            return
        if not container:
            self.additions.empty.setdefault(json.dumps(keys), self._json.padding(keys))
        self._json.append(keys, key, value)

    def replace(self, keys: Keys, value: Any) -> None:
        self._json.replace(keys, value)

    def remove(self, keys: Keys) -> None:
        """Also removes the containers that this empties, except those that were found empty."""
        above = keys[:-1]
        padding = self.additions.empty.get(json.dumps(above))
        self._json.remove(keys, padding or "")
        if above and padding is None and self._json.is_bare(above):
            self.remove(above)

    def set_hooks(self, wanted: Mapping[str, list[Hook]]) -> None:
        """Make these our only groups. A group of ours keeps its place, as Codex's trust needs."""
        for event in dict.fromkeys((*(event for event, _ in self.our_hooks()), *wanted)):
            groups, new = self.get(("hooks", event), list), wanted.get(event, [])
            ours = [at for at, group in enumerate(groups) if _is_only_ours(group)]
            for at, group in zip(ours, new, strict=False):
                if groups[at] != group:
                    self.replace(("hooks", event, at), group)
            for group in new[len(ours) :]:
                self.add(("hooks", event), None, group)
            for at, group in reversed(list(enumerate(groups))):
                if at in ours[len(new) :]:
                    self.remove(("hooks", event, at))
                elif at not in ours:
                    for index, hook in reversed(list(enumerate(_hooks_of(group)))):
                        if is_ours(hook):
                            self.remove(("hooks", event, at, "hooks", index))

    def set_variable(self, name: str, value: str) -> None:
        """Put a variable of ours in the environment that the file gives hooks. "" takes it out."""
        if name not in self.table("env"):
            if value:
                self.add(("env",), name, value)
        elif not value:
            self.remove(("env", name))
        elif value != self.table("env")[name]:
            self.replace(("env", name), value)

    def allowed(self) -> list[Any]:
        rules = self.table(_ALLOW[0]).get(_ALLOW[1])
        return rules if isinstance(rules, list) else []

    def set_permissions(self, rules: tuple[str, ...]) -> None:
        """Allow these rules, and remove any others that were added here before."""
        for rule in reversed(self.additions.rules):
            if rule not in rules and rule in self.allowed():
                self.remove((*_ALLOW, self.allowed().index(rule)))
        added = [
            rule for rule in rules if rule in self.additions.rules or rule not in self.allowed()
        ]
        for rule in added:
            if rule not in self.allowed():
                self.add(_ALLOW, None, rule)
        self.additions.rules = added

    def check_writable(self, remedy: str = "") -> None:
        """Refuse a change to a read-only file, with what the user can do instead."""
        if self.has_changed:
            user_files.check_writable(self.path, remedy)

    def save(self, home: str, *, is_installed: bool) -> None:
        """The ledger gains a record before the file is edited, and loses it only afterwards."""
        additions, text = self.additions, self._json.text
        self.check_writable()
        if is_installed:
            if self._seed:
                additions.seed, additions.made = self._seed, self._missing
            user_files.record(home, self.path, additions)
        elif not self.data and additions.seed:
            text = text.removesuffix(additions.seed)
        if self.has_changed and not text and additions.made:
            os.unlink(os.path.realpath(self.path))
            user_files.remove_empty(additions.made[1:])
        elif self.has_changed:
            user_files.write(self.path, self._mark + text, self._encoding)
        if not is_installed:
            user_files.record(home, self.path, None)

    def _refusal(self, fault: str) -> InputError:
        return InputError(f"{os.path.normpath(self.path)} {fault}, so it was left alone: fix it")


def hooks_in(table: Mapping[str, Any]) -> Iterator[tuple[str, Hook]]:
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


def _is_only_ours(group: object) -> bool:
    return bool(_hooks_of(group)) and all(map(is_ours, _hooks_of(group)))
