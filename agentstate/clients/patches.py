"""The patches of `apply_patch`, the tool with which OpenAI's models edit files in any client."""

_ADD = "*** Add File"
_HEADERS = (_ADD, "*** Update File", "*** Delete File", "*** Move to")


def files(patch: str) -> tuple[str, ...]:
    """The files that a patch would change. Both ends of a move count."""
    return tuple(dict.fromkeys(path for _, path in _headers(patch)))


def tool_name(patch: str) -> str:
    """What rules call it."""
    return "Write" if {header for header, _ in _headers(patch)} == {_ADD} else "Edit"


def _headers(patch: str) -> list[tuple[str, str]]:
    """Codex takes an indented header, and OpenCode one with any spaces after the colon."""
    lines = (line.strip().partition(":") for line in patch.split("\n") if "*** " in line)
    return [(header, path.strip()) for header, _, path in lines if header in _HEADERS and path]
