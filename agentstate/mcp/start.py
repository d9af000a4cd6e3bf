"""Starting the server. Every session pays for this, and most of it is the SDK's import.

No saving here changes a result, so a release of the SDK that defeats one is only slower.
"""

import gc
import sys
from importlib.util import find_spec, module_from_spec
from typing import Any

import pydantic


def serve() -> None:
    gc.disable()
    _defer_models()
    _defer_package("mcp")  # Its `__init__` imports the whole client.
    # The SDK loads these if it can, for coloured logs and for serving HTTP.
    absent: dict[str, Any] = dict.fromkeys({"rich", "uvicorn"} - sys.modules.keys())
    sys.modules.update(absent)
    from agentstate.mcp.server import build

    server = build()
    gc.freeze()
    gc.enable()
    server.run()


def _defer_models() -> None:
    """The SDK defines over 500 models and a session uses few, so each is built on first use."""
    pydantic.BaseModel.model_config["defer_build"] = True
    pydantic.TypeAdapter._defer_build = True  # type: ignore[assignment, method-assign]


def _defer_package(name: str) -> None:
    """Let a package's modules be imported, and run its `__init__` only if a name is wanted."""
    spec: Any = find_spec(name)

    def complete(attribute: str) -> object:
        del vars(package)["__getattr__"]
        spec.loader.exec_module(package)
        return getattr(package, attribute)

    package = module_from_spec(spec)
    vars(package)["__getattr__"] = complete
    sys.modules.setdefault(name, package)
