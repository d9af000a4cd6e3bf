"""Whether a client would accept what a hook printed."""

import json

from agentstate.base.text import Budget, one_line, size


def examine(stdout: str, event: str, budget: Budget, cap: Budget) -> tuple[str, list[str]]:
    """The text that the model would get, and what is wrong with the reply."""
    try:
        reply = json.loads(stdout.strip() or "{}")
    except (ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict):
        return "", [f"printed something that is not one JSON object: {one_line(stdout, 80)}"]
    details = reply.get("hookSpecificOutput", {})
    context = details.get("additionalContext", "") if isinstance(details, dict) else None
    if not isinstance(context, str) or "additionalContext" in reply:
        return "", ["gave its context in a form that the client drops"]
    problems = []
    if details and details.get("hookEventName") != event:
        problems.append("named another event in its reply, which the client then drops")
    if details.get("permissionDecision") not in (None, "ask", "deny"):
        problems.append(f"gave the verdict {details['permissionDecision']!r}, not ask or deny")
    if not cap.fits(context):
        problems.append(f"injected {len(context):,} characters, past the client's cap")
    elif not budget.fits(context):
        problems.append(f"injected {size(context):,} bytes, past the budget of {budget.bytes:,}")
    return context, problems
