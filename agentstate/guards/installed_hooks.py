"""Whether a change to a client's settings would remove or disable our hooks."""

from __future__ import annotations

import os

from agentstate.base.files import text_if_any
from agentstate.base.hints import Any, Iterator, Mapping
from agentstate.clients import hook_files
from agentstate.clients.hook_files import ENDINGS
from agentstate.guards.context import CallContext
from agentstate.paths.disk import TREE, Write, relative

_EDIT_KEYS = (
    ("old_string", "new_string"),
    ("old_str", "new_str"),
    ("oldString", "newString"),
    ("oldText", "newText"),
)
_SIGNS = ("agentstate", "disableallhooks", "enabledplugins", "hooksconfig")
_EDITORS = ("sed", "gsed", "perl", "awk", "jq", "yq", "sd", "python", "python3", "node", "patch")


def harmed_files(context: CallContext) -> Iterator[str]:
    """The settings files in which the call could stop our hooks from running."""
    places = (context.settings.expand("~"), context.project, context.cwd)
    known = set(map(context.disk.real, hook_files.paths(places, context.settings.environ)))
    for write in context.named_writes:
        if write.kind == TREE:
            inside = (path for path in known if relative(path, write.path))
            if write.content == "":  # It is deleted or moved away.
                yield from (path for path in inside if hook_files.facts(path, text_if_any(path))[0])
            continue
        is_named = (write.alias or write.path).lower().replace(os.sep, "/").endswith(ENDINGS)
        if (is_named or write.path in known) and _harms(write, context):
            yield write.path


def _harms(write: Write, context: CallContext) -> bool:
    before = text_if_any(write.path)
    ours, switches = hook_files.facts(write.path, before)
    if (after := _new_text(write, before, context)) is None:
        return _may_harm(write, context, has_ours=bool(ours))
    still_ours, new_switches = hook_files.facts(write.path, after)
    return not (ours <= still_ours and new_switches <= switches)


def _new_text(write: Write, text: str, context: CallContext) -> str | None:
    """The file's text after the write, or None if that cannot be told."""
    if write.content is not None:
        return write.content
    if write.source:
        return text_if_any(write.source) if os.path.isfile(write.source) else None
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
