"""The one place that imports by name, for tables whose rows are loaded only when they are used."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def load(target: str) -> Any:
    """What `package.module:name` names.

    `importlib` would cost a hook its own import, and would pass by the quick path in `startup`.
    """
    module, _, name = target.partition(":")
    return getattr(__import__(module, None, None, (name,)), name)
