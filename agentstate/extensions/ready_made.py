"""The handlers that need no process: default arguments and context files."""

import os
import stat

from agentstate.base.files import encoding_of
from agentstate.events import ToolCall
from agentstate.extensions.declared import Declared
from agentstate.extensions.result import Broken, Result


def fill_defaults(handler: Declared, call: ToolCall) -> Result | None:
    missing = {key: value for key, value in handler.argument.items() if key not in call.input}
    return Result(updated_input={**call.input, **missing}) if missing else None


def context_path(handler: Declared, root: str) -> str:
    return os.path.normpath(os.path.join(root, str(handler.argument)))


def read_context(handler: Declared, root: str, characters: int) -> Result | None:
    """The start of a context file. A project need not have one that is named relative to it."""
    path = context_path(handler, root)
    is_projects = not os.path.isabs(handler.argument)
    if is_projects and not os.path.exists(path):
        return None
    # Whoever wrote the project could otherwise link the name to one of the user's secrets.
    if is_projects and not os.path.realpath(path).startswith(os.path.join(root, "")):
        raise Broken(f"was not read, since {path} leads out of the project")
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise Broken(f"was not read, since {path} is not a regular file")
        with open(path, "rb", buffering=0) as raw:
            encoding = encoding_of(raw.read(4))
        with open(path, encoding=encoding, errors="replace") as file:
            text = file.read(characters + 1)
    except OSError as error:
        raise Broken(f"could not be read: {path}: {error.strerror}") from None
    if len(text) > characters:
        text = f"{text}\n{pointer(path)}"
    return Result(context=f"From {path}:\n{text.strip()}") if text.strip() else None


def pointer(path: str) -> str:
    return f"(Cut to fit. Read {path} for the rest.)"
