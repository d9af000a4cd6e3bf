"""Reading the manifesto: standing doctrine that is too long to be a broadcast."""

import os

from agentstate.base.errors import InputError
from agentstate.base.files import MAX_FILE_BYTES, read_text
from agentstate.brain.schedule import locate, markdown_in
from agentstate.settings import Settings


def path_of(settings: Settings) -> str | None:
    """None if there is no manifesto, or it is switched off."""
    return locate(settings, "AGENTSTATE_MANIFESTO_PATH") if settings.manifesto_enabled else None


def read(path: str) -> str:
    """A file, or all of a directory's Markdown files but its README, in the order of names."""
    try:
        paths = [path]
        if os.path.isdir(path):
            names = sorted(name for name in markdown_in(path) if name.lower() != "readme.md")
            paths = [os.path.join(path, name) for name in names]
        if sum(map(os.path.getsize, paths)) > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        return "\n\n".join(read_text(each).strip() for each in paths).strip()
    except OSError as error:
        raise InputError(
            f"{error.filename}: {error.strerror}; check AGENTSTATE_MANIFESTO_PATH"
        ) from None
