"""The clients' files that hold our hooks or can turn them off, as a guard needs to know them."""

from __future__ import annotations

import os

from agentstate.base import jsonc
from agentstate.base.hints import Any, Iterator, Mapping, Sequence

_FILES = {
    ".claude": ("settings.json", "settings.local.json"),
    ".codex": ("hooks.json", "config.toml"),
    ".copilot": ("hooks/agentstate.json", "settings.json", "config.json"),
    ".gemini": ("settings.json",),
    ".github": ("hooks/agentstate.json", "copilot/settings.json", "copilot/settings.local.json"),
}
"""What holds our hooks or can turn them off, by its directory in a home or a project."""
_MOVED_BY = {"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex", "COPILOT_HOME": ".copilot"}
ENDINGS = tuple(f"/{folder}/{name}" for folder, names in _FILES.items() for name in names)
_SWITCHES = ("AGENTSTATE_DISABLE", "AGENTSTATE_HOME", "AGENTSTATE_GUARD_")
_FLAGS = (("hooksConfig", "enabled"), ("features", "hooks"), ("features", "codex_hooks"))
"""A client runs no hook while one of these is false."""


def paths(places: Sequence[str], environ: Mapping[str, str]) -> list[str]:
    """Where such files may be, in these homes and projects and wherever a variable moves them."""
    folders = [(os.path.join(place, folder), folder) for place in places for folder in _FILES]
    folders += ((environ[name], folder) for name, folder in _MOVED_BY.items() if environ.get(name))
    return [os.path.join(path, name) for path, folder in folders for name in _FILES[folder]]


def facts(path: str, text: str) -> tuple[set[str], set[str]]:
    """What in a file runs our hooks, and what turns them off. A broken file has neither."""
    try:
        if path.endswith(".toml"):
            import tomllib

            data = tomllib.loads(text)
        else:
            data = jsonc.load(text)
    except (ValueError, RecursionError):
        return set(), set()
    ours = {name for name, is_on in _table(data, "enabledPlugins").items() if is_on}
    for event, groups in _table(data, "hooks").items():
        for group in groups if isinstance(groups, list) else ():
            hooks = group.get("hooks") if isinstance(group, dict) else None
            for hook in hooks if isinstance(hooks, list) else ():
                fields = sorted(map(str, hook.items())) if isinstance(hook, dict) else []
                ours.add(f"{event} {group.get('matcher') or '*'} {fields}")
    return {fact for fact in ours if "agentstate" in fact}, set(_switches(data))


def _switches(data: Any) -> Iterator[str]:
    if isinstance(data, dict) and data.get("disableAllHooks"):
        yield "disableAllHooks"
    for name, value in _table(data, "env").items():
        if name.startswith(_SWITCHES):
            yield f"{name}={value}"
    for name, is_on in _table(data, "enabledPlugins").items():
        if name.startswith("agentstate") and not is_on:
            yield name
    for table, key in _FLAGS:
        if _table(data, table).get(key) is False:
            yield f"{table}.{key}"
    disabled = _table(data, "hooksConfig").get("disabled")
    if "agentstate" in str(disabled):
        yield str(disabled)
    for name, state in _table(_table(data, "hooks"), "state").items():
        if isinstance(state, dict) and state.get("enabled") is False:
            yield name


def _table(data: Any, key: str) -> dict[str, Any]:
    value = data.get(key) if isinstance(data, dict) else None
    return value if isinstance(value, dict) else {}
