"""State and broadcasts for coding-agent hooks, in one SQLite file.

Only the names in `__all__` are public. They load on first use, since every hook imports this.
"""

__version__ = "0.3.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.api.public import *  # noqa: F403
else:

    def __getattr__(name):
        if name in ("__all__", "sdk_hooks") or name[:1].isupper():
            from agentstate import api

            if name == "__all__":
                return sorted(api.PUBLIC)
            if name in api.PUBLIC:
                return getattr(api, name)
        raise AttributeError(f"module 'agentstate' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__getattr__("__all__")})
