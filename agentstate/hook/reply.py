"""Adding up handlers' results: one verdict, and one text within one budget."""

from agentstate import events
from agentstate.base.text import Budget, inert, one_line
from agentstate.events import Reply
from agentstate.hook.context import HookContext
from agentstate.settings import MIN_BUDGET

_CUT = "(Cut to fit.)"
_WARNING_BYTES = 1000


def compose(run: HookContext) -> Reply:
    budget_left = run.budget.after(run.messages + "\n") if run.messages else run.budget
    feedback = _share(
        [(result.feedback, result.if_cut) for result in run.contributions], budget_left
    )
    context = _share(
        [(result.context, result.if_cut) for result in run.contributions],
        budget_left.after(feedback),
    )
    warnings = dict.fromkeys(result.warning for result in run.contributions if result.warning)
    reply = Reply(
        context="\n".join(filter(None, (run.messages, context))),
        feedback=feedback,
        warning="\n".join(one_line(warning, _WARNING_BYTES) for warning in list(warnings)[:5]),
        updated_input=run.calls[1].input if run.calls[1:] else None,
        watch_paths=run.watch_paths,
        wake=run.wake,
    )
    is_judged = run.event.name in (events.PRE_TOOL, events.BEFORE_RUN)
    return _with_verdict(run, reply) if is_judged else reply


def budget_for_messages(run: HookContext) -> Budget:
    """What other handlers leave of the budget, but half at least: their text can be cut to fit."""
    budget = run.budget
    others = "".join(
        f"{text}\n" for r in run.contributions for text in (r.feedback, r.context) if text
    )
    left = budget.after(others)
    return Budget(
        max(left.bytes, budget.bytes // 2, MIN_BUDGET), max(left.units, budget.units // 2)
    )


def _with_verdict(run: HookContext, reply: Reply) -> Reply:
    if not (found := run.findings):
        return reply
    from agentstate.guards import decisions, findings

    verdict = findings.decide(found).verdict
    if verdict == findings.ALLOW:
        return reply
    allow_id, cwd = decisions.new_id(found), run.event.cwd
    run.after_reply.append(
        lambda: decisions.record(
            run.store, run.calls[-1], run.caller, cwd, found, run.now, allow_id
        )
    )
    return reply.replace(
        verdict=verdict,
        reason=findings.reason(found, run.caller, allow_id),
        updated_input=reply.updated_input if verdict == findings.ASK else None,
    )


def _share(texts: list[tuple[str, str]], budget_left: Budget) -> str:
    """Join texts, each with the line that ends it if it is cut. Short ones are kept whole first."""
    wanted = [(inert(text), inert(if_cut) or _CUT) for text, if_cut in dict.fromkeys(texts) if text]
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
