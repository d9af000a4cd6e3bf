"""`State`: questions, their answers, and what is meant for the person."""

import time
from collections.abc import Callable, Iterable

from agentstate.agents import registry
from agentstate.api.broadcasts import BroadcastMethods
from agentstate.api.delivery import POLL_SECONDS, DeliveryMethods
from agentstate.api.service import text
from agentstate.base.record import Record
from agentstate.base.times import parse_ttl
from agentstate.broadcasts import drafts, replies
from agentstate.broadcasts.drafts import Draft
from agentstate.broadcasts.messages import Broadcast
from agentstate.broadcasts.publishing import Published
from agentstate.events import Agent
from agentstate.relay import handover
from agentstate.store.connection import Store


class Answer(Record):
    agent: Agent | None
    """None for the operator."""
    text: str
    implicit: bool
    """It is the last message of the turn that the question began, not a reply."""


class Answers(Record):
    """How a question stands."""

    id: str
    answers: list[Answer]
    missing: list[Agent | None]
    """Those who were asked and have not answered. None stands for the operator."""


class QuestionMethods(BroadcastMethods, DeliveryMethods):
    def ask(
        self,
        message: str,
        *,
        to: str | Iterable[str] | None = None,
        exclude: str | Iterable[str] = (),
        ttl: str | float | None = None,
    ) -> Published:
        """Put a question to the agents that are running, and wake the idle ones."""
        draft = Draft(drafts.check_message(text(message, "the question")), wake=True, question=True)
        return self._send(draft, to, exclude, ttl, is_fixed=True)

    def reply(self, broadcast_id: str, message: str) -> Published:
        """Answer any broadcast. It goes to that one's sender alone, who is woken if idle."""
        words = drafts.check_message(text(message, "the reply"))
        sender = self._sender(words)
        self._reap()
        sent = replies.send(
            self._store, self._settings, text(broadcast_id, "the id"), words, sender, time.time()
        )
        return self._pass_on(sent)

    def answers(
        self,
        broadcast_id: str,
        wait: str | float | None = None,
        *,
        on_answer: Callable[[Answer], object] | None = None,
    ) -> Answers:
        """One answer for each agent that has replied to a broadcast.

        With `wait`, this returns when nobody who could still answer is missing, or after that long.
        """
        limit = 0 if wait is None else parse_ttl(wait, "duration") or float("inf")
        deadline, question = time.monotonic() + limit, self.entry(broadcast_id)
        shown: set[tuple[str | None, str]] = set()
        with handover.mirror(self._store, self._settings, question.id) as mirror:
            while True:
                report = self._answers(question, mirror)
                for answer in report.answers:
                    if on_answer and (mark := (_place(answer.agent), answer.text)) not in shown:
                        shown.add(mark)
                        on_answer(answer)
                is_settled = all(agent and not agent.is_running for agent in report.missing)
                if is_settled or time.monotonic() >= deadline:
                    return report
                time.sleep(POLL_SECONDS)

    def _answers(self, question: Broadcast, mirror: Store | None) -> Answers:
        asked: list[Agent | None] = [each.agent for each in self._all_receipts(question.id, mirror)]
        asked += [None] if "operator" in question.to else []
        by_sender = {
            sender: Answer(_agent_of(store, sender), reply.message, reply.implicit)
            for store in filter(None, (mirror, self._store))
            for sender, reply in replies.to(store, question.id).items()
        }
        answers = list(by_sender.values())
        answered = {_place(answer.agent) for answer in answers}
        missing = [agent for agent in asked if _place(agent) not in answered]
        return Answers(question.id, answers, missing)

    def inbox(self) -> list[Broadcast]:
        """The messages and replies that are meant for the person, oldest first."""
        return replies.for_operator(self._store, time.time())


def _agent_of(store: Store, sender_id: str) -> Agent | None:
    key = sender_id.partition(":")[2]
    return (registry.get(store, key) or Agent(key)) if key else None


def _place(agent: Agent | None) -> str | None:
    """An answer from a terminal counts for its sessions before and after a /clear."""
    return (agent.agent_id or agent.terminal or agent.key) if agent else None
