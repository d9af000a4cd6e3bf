"""Running the user's `[notify] command`."""

from collections.abc import Iterable, Mapping

from agentstate import config
from agentstate.agents import registry, tree
from agentstate.base import detached, log
from agentstate.base.startup import dump_json
from agentstate.base.text import one_line
from agentstate.broadcasts.messages import Broadcast
from agentstate.events import Agent
from agentstate.settings import Settings


def of_waiting(settings: Settings, agent: Agent) -> None:
    """Say that an agent needs the person.

    A notification may leave the machine, so it has no prompt or last words, and only the
    outline of a call.
    """
    from agentstate.shell.outline import is_question, outline_summary

    if agent.doing and not (agent.needs == "question" and is_question(agent.doing)):
        agent = agent.replace(doing=outline_summary(agent.doing))
    agent = agent.replace(task=None, said=None)
    message = f"{registry.label(agent)}: {tree.state(agent)}"
    if activity := tree.activity(agent):
        message += f" ({activity})"
    send(settings, {"event": "waiting", "message": message, **tree.as_json(agent)})


def of_messages(settings: Settings, broadcasts: Iterable[Broadcast]) -> None:
    """Tell of each that is meant for the operator. It is stored already."""
    for each in broadcasts:
        if "operator" in each.to and each.starts_at is None:
            facts = {
                "event": "reply" if each.reply_to else "question" if each.question else "message",
                "message": f"{each.speaker}: {one_line(each.message, 200)}",
                "id": each.id,
                "reply_to": each.reply_to,
                "severity": each.severity,
            }
            send(settings, facts)


def send(settings: Settings, facts: Mapping[str, object]) -> None:
    """Start the command, if there is one, with `facts` as JSON on its stdin, and do not wait."""
    for record in config.of_user(settings).records("notify"):
        program, *arguments = record["command"]
        argv, stdin = [settings.expand(program), *arguments], f"{dump_json(dict(facts))}\n"
        try:
            detached.start(argv, settings.home, settings.environ, stdin.encode())
        except OSError as error:
            log.record(settings.home, "notify", error)
