"""Whether a change to a client's settings would remove or disable our hooks."""

from __future__ import annotations

import os

from agentstate.base import jsonc
from agentstate.base.files import read_text
from agentstate.base.hints import Any, Iterator, Mapping
from agentstate.guards.context import CallContext
from agentstate.paths.disk import TREE, Write, relative

_FILES = {
    ".claude": ("settings.json", "settings.local.json"),
    ".codex": ("hooks.json", "config.toml"),
    ".copilot": ("hooks/agentstate.json", "settings.json", "config.json"),
    ".gemini": ("settings.json",),
    ".github": ("hooks/agentstate.json", "copilot/settings.json", "copilot/settings.local.json"),
}
"""What holds our hooks or can turn them off, by its directory in a home or a project."""
_MOVED_BY = {"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex", "COPILOT_HOME": ".copilot"}
_ENDINGS = tuple(f"/{folder}/{name}" for folder, names in _FILES.items() for name in names)
_EDIT_KEYS = (
    ("old_string", "new_string"),
    ("old_str", "new_str"),
    ("oldString", "newString"),
    ("oldText", "newText"),
)
_SWITCHES = ("AGENTSTATE_DISABLE", "AGENTSTATE_HOME", "AGENTSTATE_GUARD_")
_FLAGS = (("hooksConfig", "enabled"), ("features", "hooks"), ("features", "codex_hooks"))
"""A client runs no hook while one of these is false."""
_SIGNS = ("agentstate", "disableallhooks", "enabledplugins", "hooksconfig")
_EDITORS = ("sed", "gsed", "perl", "awk", "jq", "yq", "sd", "python", "python3", "node", "patch")


def harmed_files(context: CallContext) -> Iterator[str]:
    """The settings files in which the call could stop our hooks from running."""
    environ = context.settings.environ
    places = (context.settings.expand("~"), context.project, context.cwd)
    folders = [(os.path.join(place, folder), folder) for place in places for folder in _FILES]
    folders += ((environ[name], folder) for name, folder in _MOVED_BY.items() if environ.get(name))
    paths = (os.path.join(path, name) for path, folder in folders for name in _FILES[folder])
    known = set(map(context.disk.real, paths))
    for write in context.named_writes:
        if write.kind == TREE:
            inside = (path for path in known if relative(path, write.path))
            if write.content == "":  # It is deleted or moved away.
                yield from (path for path in inside if _facts(path, _read(path))[0])
            continue
        is_named = (write.alias or write.path).lower().replace(os.sep, "/").endswith(_ENDINGS)
        if (is_named or write.path in known) and _harms(write, context):
            yield write.path


def _harms(write: Write, context: CallContext) -> bool:
    before = _read(write.path)
    ours, switches = _facts(write.path, before)
    if (after := _new_text(write, before, context)) is None:
        return _may_harm(write, context, has_ours=bool(ours))
    still_ours, new_switches = _facts(write.path, after)
    return not (ours <= still_ours and new_switches <= switches)


def _new_text(write: Write, text: str, context: CallContext) -> str | None:
    """The file's text after the write, or None if that cannot be told."""
    if write.content is not None:
        return write.content
    if write.source:
        return _read(write.source) if os.path.isfile(write.source) else None
    edits = context.call.input.get("edits")
    for edit in edits if isinstance(edits, (list, tuple)) else [context.call.input]:
        fields: Mapping[str, Any] = edit if hasattr(edit, "get") else {}
        pairs = ((fields[old], fields.get(new)) for old, new in _EDIT_KEYS if old in fields)
        old, new = next(pairs, (None, None))
        if not (isinstance(old, str) and isinstance(new, str) and old in text):
            return None
        is_every = fields.get("replace_all") or fields.get("replaceAll")
        text = text.replace(old, new, -1 if is_every else 1)
    return text


def _may_harm(write: Write, context: CallContext, *, has_ours: bool) -> bool:
    """With the result unknown, go by what the call mentions, and whether it keeps the rest."""
    text = context.call.command or "\n".join(map(str, context.call.input.values()))
    if "\n@@" in text:  # A patch, whose unchanged lines do not count.
        text = "\n".join(line for line in text.splitlines() if line.startswith(("+", "-", "*** D")))
    for path in (write.path, os.path.dirname(write.path), context.cwd, "hooks.json"):
        text = text.replace(path, "")
    text = text.lower()
    if any(sign in text for sign in _SIGNS):
        return True
    if "hook" in text and "+=" not in text and ".append(" not in text:
        return has_ours or "false" in text
    is_edit = not context.commands or any(each.program in _EDITORS for each in context.commands)
    return has_ours and (not is_edit or "*** delete file" in text)


def _read(path: str) -> str:
    try:
        return read_text(path)
    except (OSError, ValueError):
        return ""


def _facts(path: str, text: str) -> tuple[set[str], set[str]]:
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
