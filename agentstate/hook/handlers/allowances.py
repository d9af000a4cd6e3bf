from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentstate.hook.context import Contribution, HookContext


def apply(run: HookContext) -> Contribution | None:
    return None
