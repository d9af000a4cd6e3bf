"""The one service layer: `State`, `Runner` and the public types.

Front ends import from here and from nothing below. The names that `public` and `presenting` list
are attributes of this package, and each is loaded on its first use.
"""

import os

from agentstate.base.lazy import exports, load

PUBLIC = exports(os.path.join(__path__[0], "public.py"))
_TARGETS = PUBLIC | exports(os.path.join(__path__[0], "presenting.py"))

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.api.presenting import *  # noqa: F403
    from agentstate.api.public import *  # noqa: F403
else:

    def __getattr__(name):
        if name not in _TARGETS:
            raise AttributeError(f"module 'agentstate.api' has no attribute {name!r}")
        globals()[name] = load(_TARGETS[name])
        return globals()[name]
