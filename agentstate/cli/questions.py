"""Questions, replies, and the person's inbox."""

from collections.abc import Sequence

import click

from agentstate.api import OPERATOR, Agent, Answer, Answers, Broadcast, Published, State, label
from agentstate.base.errors import InputError
from agentstate.base.text import count, inert
from agentstate.base.times import parse_ttl
from agentstate.cli._commands import WithState
from agentstate.cli._gate import TIMED_OUT
from agentstate.cli._messages import (
    broadcast_json,
    except_option,
    read_message,
    to_option,
    warn_of_sleepers,
)
from agentstate.cli._output import ago, indented, json_option, say, say_json, wants_json, warn


@click.command(cls=WithState)
@click.argument("words", metavar="MESSAGE|-", nargs=-1)
@to_option
@except_option
@click.option("--wait", metavar="DURATION", help="Print the answers as they come, for this long.")
@click.option("--show", "shown_id", metavar="ID", help="Report on an earlier question instead.")
@json_option
def ask_command(
    state: State,
    words: tuple[str, ...],
    to: tuple[str, ...],
    exclude: tuple[str, ...],
    wait: str | None,
    shown_id: str | None,
) -> int:
    """Ask the running agents something, and wake the idle ones. Each answer comes only to you.

    With --wait the status is 3 if someone has not answered.

    $ agentstate ask --wait 2m "What are you working on?"
    $ agentstate ask --to @billing "Is the invoice schema final?"
    $ agentstate ask --show 4f7k2m9x0a
    """
    if shown_id is not None and (words or to or exclude):
        raise InputError("--show reports on an earlier question: give no message or target with it")
    if wait is not None:
        parse_ttl(wait, "duration")
    if shown_id is None:
        question = state.ask(read_message(words), to=to or None, exclude=exclude)
        shown_id = question.id
        for caution in question.cautions:
            warn(caution)
        warn_of_sleepers(state, question)
        if wait is None and not wants_json():
            say(f"Asked {_whom(question)}. {_what_next(question)}")
            return 0
    report = state.answers(shown_id, wait, on_answer=_print_answer)
    say_json(_as_json(report))
    if report.missing:
        say(f"No answer to {report.id} from {_names(report.missing)}.")
    elif not report.answers:
        say(f"Nobody has answered {report.id}.")
    return TIMED_OUT if wait is not None and report.missing else 0


def _what_next(question: Published) -> str:
    """Only a person is shown the command for answers, since an agent would poll with it."""
    if question.sender != OPERATOR.name:
        return f"Answers to {question.id} will come to you as messages."
    return f"For answers, run: agentstate ask --show {question.id}"


def _whom(question: Published) -> str:
    if question.handed_over:
        return "the fleet"
    return count(question.recipients, "agent") if question.recipients else "the operator"


def _print_answer(answer: Answer) -> None:
    mark = " (implicit: the last message of its turn)" if answer.implicit else ""
    # Lines are indented so that one agent's answer cannot pass for another's.
    say(f"{_names([answer.agent])}{mark}: " + inert(answer.text).replace("\n", "\n    "))


def _names(agents: Sequence[Agent | None]) -> str:
    return ", ".join(label(agent) if agent else "the operator" for agent in agents)


def _as_json(report: Answers) -> dict[str, object]:
    answers = [
        {**_who(each.agent), "text": each.text, "implicit": each.implicit}
        for each in report.answers
    ]
    return {"id": report.id, "answers": answers, "missing": list(map(_who, report.missing))}


def _who(agent: Agent | None) -> dict[str, object]:
    handle = (agent.handle or agent.session_handle) if agent else "operator"
    ids = {name: getattr(agent, name, None) for name in ("session_id", "agent_id", "host")}
    return {"handle": handle, **ids}


@click.command(cls=WithState, context_settings={"ignore_unknown_options": True})
@click.argument("broadcast_id", metavar="ID")
@click.argument("words", metavar="TEXT|-", nargs=-1, required=True)
@json_option
def reply_command(state: State, broadcast_id: str, words: tuple[str, ...]) -> None:
    """Answer a question, or any other message. Only its sender gets the reply.

    $ agentstate reply 4f7k2m9x0a "Yes, the schema is final"
    """
    reply = state.reply(broadcast_id, read_message(words))
    original = state.entry(broadcast_id)
    say_json(broadcast_json(reply))
    if reply.recipients or reply.handed_over or "operator" in reply.to:
        say(f"Replied to {original.speaker}.")
    else:
        say(f"Replied to {original.speaker}, which is not running: it reads this if it resumes.")


@click.command(cls=WithState)
@json_option
def inbox_command(state: State) -> None:
    """Print what agents have sent you.

    These are replies, and messages to `operator`, with the newest last.
    Answer one with `reply ID TEXT`, and remove one with `retract ID`.

    $ agentstate inbox
    """
    found = state.inbox()
    say_json(map(broadcast_json, found))
    for broadcast in found:
        age = ago(broadcast.created_at)
        say(f"{broadcast.id}  {_kind(broadcast)} from {broadcast.speaker}, {age}:")
        say(indented(inert(broadcast.message), "    "))
    if not found:
        say("Nothing has been sent to you.")


def _kind(broadcast: Broadcast) -> str:
    if broadcast.reply_to:
        return f"{'implicit answer' if broadcast.implicit else 'reply'} to {broadcast.reply_to}"
    return "question" if broadcast.question else broadcast.severity
