"""`State`: answering agents' prompts, and telling one agent something."""

import time

from agentstate.agents import registry
from agentstate.api.agents import AgentMethods
from agentstate.api.broadcasts import BroadcastMethods
from agentstate.api.service import text
from agentstate.base.errors import InputError
from agentstate.base.record import freeze
from agentstate.base.text import one_line
from agentstate.broadcasts import drafts
from agentstate.broadcasts.columns import TOLD
from agentstate.broadcasts.drafts import Draft
from agentstate.broadcasts.publishing import Published
from agentstate.calls import observing, prompts, table
from agentstate.calls.prompts import Prompt
from agentstate.calls.table import Call
from agentstate.events import Agent, Question, Resolution
from agentstate.processes.owners import is_run_by_agent

_OBJECTION = (
    "SELECT reason FROM verdicts WHERE id > (SELECT max(id) FROM verdicts) - 1000"
    " AND ifnull(agent_id, session_id) = ? AND verdict = 'ask' AND abs(decided_at - ?) < 1"
    " ORDER BY abs(decided_at - ?)"
)


class PromptMethods(BroadcastMethods, AgentMethods):
    def prompts(self, agent: str | None = None) -> list[Prompt]:
        """The open prompts, oldest first: all, or those of one agent and its subagents.

        A prompt's id may stand for `agent`. Only the person may ask.
        """
        self._require_person()
        return [self._whole(call) for call in self._waiting(agent)]

    def prompt(self, agent: str) -> Prompt:
        """The one prompt of an agent, or the one with this id, as the person is about to see it."""
        self._require_person()
        call = self._only(agent)
        table.mark_shown(self._store, call, time.time())
        return self._whole(call)

    def answer(self, agent: str, *choices: str, yes: bool = False, no: str | None = None) -> Prompt:
        """Approve a prompt once, refuse it with a reason (which may be ""), or answer its question.

        `agent` is as for `prompt`. Each of `choices` is for one part of the question: an option,
        its number, several of those with commas between, or free text. Returns what was answered.
        """
        if bool(yes) + (no is not None) + bool(choices) != 1:
            raise InputError("give one answer: yes, no, or a choice for each part of the question")
        self._require_person()
        call = self._only(agent)
        if agent.strip().lower() != call.prompt:
            self._require_unchanged(call)
        prompt = self._whole(call)
        if not prompt.is_answerable:
            raise InputError(
                f"only its own terminal can answer that prompt: run `{jump_line(prompt.agent)}`"
            )
        resolution = _resolution(prompt, [text(each, "a choice") for each in choices], no)
        reply = prompts.send(self._settings.home, prompt.id, resolution.as_dict())
        if reply is None or reply["error"]:
            raise InputError(
                reply["error"] if reply else "that prompt has gone, so nothing was sent"
            )
        table.mark_shown(self._store, call, None)
        return prompt

    def tell(self, agent: str, message: str) -> Published:
        """Wake an idle agent with a message, or reach a working one at its next step."""
        words = drafts.check_message(text(message, "the message"))
        found, sender = self._running(agent), self._sender(words)
        if sender.id == f"agent:{found.key}":
            raise InputError(f"{registry.label(found)} is you, so nothing was sent")
        is_persons = sender.kind == "operator"
        if is_persons and is_run_by_agent(self._store):
            raise InputError("an agent's process cannot speak as the user: keep its variables set")
        draft = Draft(words, wake=True, source=TOLD if is_persons else None)
        return self._send(draft, f"agent:{found.key}", (), None, is_fixed=True)

    def _require_person(self) -> None:
        if self._own_session() or is_run_by_agent(self._store):
            raise InputError("only the user can see and answer prompts: use a terminal of your own")

    def _running(self, name: str) -> Agent:
        if not (found := self._find_agent(name)).is_running:
            raise InputError(f"{registry.label(found)} has {found.status}, so nothing was sent")
        return found

    def _waiting(self, name: str | None) -> list[Call]:
        self._reap()
        calls = [each for each in observing.in_progress(self._store) if each.state == table.WAITING]
        if name is None:
            return calls
        wanted = text(name, "the agent").strip().lower()
        if by_id := [call for call in calls if call.prompt == wanted]:
            return by_id
        if table.select(self._store, "prompt = ?", one_line(wanted, 40)):
            raise InputError("that prompt has gone, so nothing was sent")
        agent = self._running(name)
        if agent.agent_id:
            return [call for call in calls if call.agent == agent.key]
        return [call for call in calls if call.terminal == agent.terminal]

    def _only(self, name: str) -> Call:
        match self._waiting(name):
            case [call]:
                return call
            case []:
                agent = self._running(name)
                with_words = f"agentstate answer @{agent.handle} 'YOUR WORDS'"
                line = jump_line(agent) if agent.is_blocked else with_words
                hint = f": run `{line}`" if agent.needs else ""
                raise InputError(
                    f"{registry.label(agent)} is at no prompt that is known here, so nothing was"
                    f" sent{hint}"
                )
            case calls:
                listed = ", ".join(f"{call.prompt} ({call.summary or call.tool})" for call in calls)
                raise InputError(f"{len(calls)} prompts wait, so give an id: {listed}")

    def _require_unchanged(self, call: Call) -> None:
        """An answer with no id is for the prompt that the person last saw, however long ago."""
        shown = table.select(self._store, "terminal = ? AND shown_at NOT NULL", call.terminal)
        if shown and all(each.prompt != call.prompt for each in shown):
            raise InputError(
                "the prompt that you were shown has gone, so nothing was sent. To see the one that"
                f" waits now, run `agentstate answer {call.prompt}`"
            )

    def _whole(self, call: Call) -> Prompt:
        store, agent = self._store, registry.get(self._store, call.agent)
        assert agent and call.prompt
        summary = call.summary or call.tool
        since = agent.needs_since or call.started_at
        objection = store.value(_OBJECTION, call.agent, call.started_at, call.started_at) or ""
        on_record = call.command or "\n".join(call.writes) or summary
        prompt = Prompt(call.prompt, agent, call.tool, call.cwd, summary, since, on_record)
        if whole := prompts.send(self._settings.home, call.prompt, {}):
            questions = tuple(Question(**freeze(each)) for each in whole["questions"])
            prompt = prompt.replace(
                request=whole["request"], questions=questions, is_answerable=True
            )
        return prompt.replace(objection=objection)


def jump_line(agent: Agent) -> str:
    return f"agentstate jump @{agent.handle or agent.session_handle}"


def _resolution(prompt: Prompt, choices: list[str], no: str | None) -> Resolution:
    if no is not None:
        reason = text(no, "the reason").strip()
        return Resolution(False, reason and drafts.check_message(reason))
    if bool(choices) != bool(prompt.questions):
        raise InputError(
            "that prompt asks for permission: answer with --yes or --no"
            if choices
            else "that prompt is a question: give an option, its number or your own words"
        )
    return Resolution(True, choices=prompts.choices(prompt.questions, choices) if choices else ())
