"""State and broadcasts for coding-agent hooks, in one SQLite file.

Only the names in `__all__` are public. They load on first use, since every hook imports this.
"""

__version__ = "0.2.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.api.public import *  # noqa: F403


def __getattr__(name: str) -> object:
    if name in ("Event", "InputError", "Result", "Runner"):
        from agentstate.api import runner  # A hook of the user's own need not load `State`.

        return getattr(runner, name)
    if name in ("__all__", "sdk_hooks") or name[:1].isupper():
        from agentstate.api import public

        names = {each: value for each, value in vars(public).items() if each[0] != "_"}
        globals().update(names, __all__=sorted(names))
    if name not in globals():
        raise AttributeError(f"module 'agentstate' has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    __getattr__("__all__")
    return sorted(globals())
