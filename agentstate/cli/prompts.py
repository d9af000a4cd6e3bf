"""Answering an agent, and telling it something."""

import time

import click

from agentstate.api import Agent, Prompt, State, label, tree
from agentstate.base.errors import InputError
from agentstate.base.times import span, stamped
from agentstate.cli._commands import WithState
from agentstate.cli._output import indented, json_option, print_table, say, say_json, wants_json

_AFTER_A_TURN = ("reply", "review")


@click.command(cls=WithState)
@click.argument("agent", metavar="[@HANDLE|ID]", required=False)
@click.argument("words", metavar="[ANSWER]...", nargs=-1)
@click.option("--yes", is_flag=True, help="Approve the call, this once.")
@click.option("--no", is_flag=True, help="Refuse. The agent reads any words that follow.")
@json_option
def answer_command(
    state: State, agent: str | None, words: tuple[str, ...], yes: bool, no: bool
) -> None:
    """Show an agent's permission prompt or question, or answer it.

    An ANSWER is an option, its number or your own words: give one for each part of the question.
    The prompt in the agent's terminal stays open, and the first answer wins. No agent can run this.
    For an agent whose turn has ended, this shows its last words, or tells it yours.

    $ agentstate answer @billing
    $ agentstate answer @billing --yes
    $ agentstate answer @billing --no "Use the staging database"
    $ agentstate answer @billing Stripe
    """
    is_verdict = yes or no
    waiting = state.prompts(agent) if words or not is_verdict else []
    if words and any(words[0] == prompt.id for prompt in waiting):
        agent, words = words[0], words[1:]
        waiting = state.prompts(agent)
    idle = state.details(agent).agent if agent and not (is_verdict or waiting) else None
    if idle and idle.needs in _AFTER_A_TURN:
        _answer_turn(state, idle, words)
        return
    if not (is_verdict or words):
        seen = [state.prompt(each.id) for each in waiting]
        _show(seen or ([state.prompt(agent)] if agent else []), agent)
        return
    if agent is None:
        raise InputError("say whom to answer: `agentstate answer` lists who is waiting")
    choices, reason = ((), " ".join(words)) if no else (words, None)
    prompt = state.answer(agent, *choices, yes=yes, no=reason)
    say_json({**_as_json(prompt), "approved": not no})
    if prompt.questions and not no:
        say(f"Answered {label(prompt.agent)}: {prompt.summary}")
    else:
        say(f"{'Refused' if no else 'Approved, once,'} for {label(prompt.agent)}:")
        say(_request(prompt))


def _answer_turn(state: State, agent: Agent, words: tuple[str, ...]) -> None:
    sent = state.tell(agent.key, " ".join(words)) if words else None
    say_json({**tree.as_json(agent), "told": sent and sent.id})
    if sent:
        say(f"Told {label(agent)}, {tree.when_read(agent, state.can_wake(agent))}.")
    else:
        say(f"{label(agent)} {tree.state(agent)} ({span(time.time() - tree.since(agent))} so far):")
        say(indented(agent.said or "Its last words are not on record."))
        say(f"To answer: agentstate answer @{agent.handle} 'YOUR WORDS'")


def _show(prompts: list[Prompt], agent: str | None) -> None:
    say_json(map(_as_json, prompts))
    if not (prompts or wants_json()):
        raise InputError("no agent is at a prompt: see `agentstate agents --waiting`")
    if agent and len(prompts) == 1:
        _show_whole(prompts[0])
    else:
        now = time.time()
        rows = ((p.id, label(p.agent), span(now - p.since), p.summary) for p in prompts)
        print_table(("ID", "AGENT", "FOR", "ASKS"), rows)


def _show_whole(prompt: Prompt) -> None:
    wants = "has a question" if prompt.agent.needs == "question" else "needs approval"
    say(f"{label(prompt.agent)} {wants} ({span(time.time() - prompt.since)} so far):")
    say(_request(prompt))
    if prompt.objection:
        say(f"A guard asked: {prompt.objection}")
    if not prompt.is_answerable:
        handle = prompt.agent.handle or prompt.agent.session_handle
        say(f"Only its own terminal can answer this one: agentstate jump @{handle}")
    elif prompt.questions:
        say(f"To answer: agentstate answer {prompt.id}" + " ANSWER" * len(prompt.questions))
    else:
        say(f"To answer: agentstate answer {prompt.id} --yes, or --no 'REASON'")


def _request(prompt: Prompt) -> str:
    lines = [] if prompt.questions else [f"{prompt.tool}, in {prompt.cwd}", prompt.request]
    for question in prompt.questions:
        lines.append(
            question.text + " (any of these, with commas between)" * question.takes_several
        )
        described = zip(question.options, question.descriptions, strict=True)
        lines += (
            f"  {number}. {option}" + f": {about}" * (about not in ("", option))
            for number, (option, about) in enumerate(described, 1)
        )
    return indented("\n".join(lines))


def _as_json(prompt: Prompt) -> dict[str, object]:
    agent = prompt.agent
    return {**stamped(prompt), "agent": agent.key, "handle": agent.handle or agent.session_handle}


@click.command(cls=WithState)
@click.argument("agent", metavar="@HANDLE")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@json_option
def tell_command(state: State, agent: str, words: tuple[str, ...]) -> None:
    """Tell one agent something, and wake it if it is idle.

    $ agentstate tell @search "Use trigram, then commit"
    """
    sent = state.tell(agent, " ".join(words))
    (reader, *_) = (receipt.agent for receipt in state.receipts(sent.id))
    when = tree.when_read(reader, state.can_wake(reader))
    say_json({"id": sent.id, "agent": reader.key, "handle": reader.handle, "when": when})
    say(f"Told {label(reader)}, {when}. For the receipt: agentstate receipts {sent.id}")
