"""Adding up handlers' results: one verdict, and one text within one budget."""

from __future__ import annotations

from agentstate import events
from agentstate.base.text import MARK, Budget, inert, one_line
from agentstate.events import Reply
from agentstate.hook.budgets import budget_of
from agentstate.hook.context import Contribution, Hook
from agentstate.settings import MIN_BUDGET

_CUT = "(Cut to fit.)"
_WARNING_BYTES = 1000


def compose(hook: Hook) -> Reply:
    ruling, said = hook.ruling, hook.said
    if hook.event.name == events.BEFORE_RUN:  # All else was said at the call's first verdict.
        return Reply(verdict=ruling.verdict, reason=ruling.reason)
    messages = hook.reserved.text if hook.reserved else ""
    left = budget_of(hook.event.name, hook.settings, hook.client)
    left = left.after(f"{messages}\n") if messages else left
    feedback = _share([(inert(each.feedback), each.if_cut) for each in said], left)
    context = _share([(_context(each), each.if_cut) for each in said], left.after(feedback))
    warnings = dict.fromkeys(each.warning for each in said if each.warning)
    prompt = "".join(each.prompt for each in said)
    rewritten = hook.calls[1:] if ruling.verdict != "deny" else ()
    return Reply(
        context="\n".join(filter(None, (messages, context))),
        verdict=ruling.verdict,
        reason=ruling.reason,
        updated_input=rewritten[0].input if rewritten else None,
        feedback=feedback,
        warning="\n".join(one_line(warning, _WARNING_BYTES) for warning in list(warnings)[:5]),
        watch_paths=tuple(path for each in said for path in each.watch_paths),
        wake=prompt or "".join(each.wake for each in said),
        is_persons=bool(prompt),
        resolution=next((each.resolution for each in said if each.resolution), None),
        refusal="".join(each.refusal for each in said),
    )


def budget_for_messages(hook: Hook) -> Budget:
    """What other handlers leave of the budget, but half at least: their text can be cut to fit."""
    budget = budget_of(hook.event.name, hook.settings, hook.client)
    texts = [text for each in hook.said for text in (each.feedback, _context(each)) if text]
    if not texts:
        return budget
    left = budget.after("".join(f"{text}\n" for text in texts))
    return Budget(
        max(left.bytes, budget.bytes // 2, MIN_BUDGET), max(left.units, budget.units // 2)
    )


def _context(said: Contribution) -> str:
    notices = (f"{MARK}] {line}" for line in inert(said.notice).splitlines())
    return "\n".join(filter(None, (*notices, inert(said.context))))


def _share(texts: list[tuple[str, str]], budget_left: Budget) -> str:
    """Join texts, each with the line that ends it if it is cut. Short ones are kept whole first."""
    wanted = [(text, inert(if_cut) or _CUT) for text, if_cut in dict.fromkeys(texts) if text]
    fitted = [""] * len(wanted)
    by_length = sorted(range(len(wanted)), key=lambda place: len(wanted[place][0]))
    for done, place in enumerate(by_length):
        text, if_cut = wanted[place]
        sharers = len(wanted) - done
        share = Budget(budget_left.bytes // sharers, budget_left.units // sharers)
        if not share.fits(text + "\n"):
            ending = f"\n{if_cut}"
            head = share.after(ending + "\n").take(text)
            text = (head + ending).lstrip("\n") if share.fits(ending + "\n") else ""
        fitted[place] = text
        budget_left = budget_left.after(text + "\n")
    return "\n".join(filter(None, fitted))
