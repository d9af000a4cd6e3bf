"""Starting the server. Every session pays for this, and most of it is the SDK's import.

No saving here changes a result, so a release of the SDK that defeats one is only slower.
"""

import gc
import sys
from typing import Any

import pydantic


def serve() -> None:
    gc.disable()
    _defer_models()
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
