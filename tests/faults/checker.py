"""Compares what hooks printed with what was published. It imports nothing from agentstate.

Every word of every message is unique, such as `m12w3`, so loss and repetition can be counted word
by word, however a message was split.
"""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

BUDGETS = {
    "SessionStart": 8192,
    "SubagentStart": 8192,
    "UserPromptSubmit": 8192,
    "PostToolBatch": 4096,
}
MAX_SENDS = 3
_WORD = re.compile(r"\b(m\d+)w(\d+)\b")
_REMINDER = re.compile(r"^\[agentstate \w+\] reminder, .*$", re.MULTILINE)
_NOTICE = re.compile(r"^The operator retracted \w+ entry (\w+).*$", re.MULTILINE)


@dataclass
class Message:
    tag: str
    words: int
    audience: set
    """The recipients that it may reach."""
    owed: bool = False
    """Its publish returned, and it neither expires nor was retracted or replaced."""
    entry_id: str | None = None
    retracted_at: dict = field(default_factory=dict)
    """For each recipient on the machine where it was retracted."""

    @property
    def text(self):
        return " ".join(f"{self.tag}w{number} é" for number in range(self.words))


@dataclass
class HookRun:
    recipient: str
    event: str
    started_at: float
    status: int
    text: str
    accepted: bool
    """The client put the text in the conversation."""

    @property
    def killed(self):
        return self.status < 0


@dataclass
class Journal:
    messages: dict = field(default_factory=dict)
    runs: list = field(default_factory=list)


def violations(journal):
    read, certain, refused = Counter(), Counter(), Counter()
    for run in journal.runs:
        if run.status > 0:
            yield f"a hook exited {run.status}"
        if len(run.text.encode()) > BUDGETS[run.event]:
            yield f"over budget: {len(run.text.encode())} bytes at {run.event}"
        words = _WORD.findall(_NOTICE.sub("", _REMINDER.sub("", run.text)))
        for tag in {tag for tag, _ in words}:
            message = journal.messages[tag]
            if run.recipient not in message.audience:
                yield f"wrongly reached: {tag} went to {run.recipient}"
            if run.started_at > message.retracted_at.get(run.recipient, math.inf):
                yield f"sent after its retraction: {tag}"
        for word in (*words, *(("notice", entry_id) for entry_id in _NOTICE.findall(run.text))):
            (read if run.accepted else refused)[run.recipient, *word] += 1
            certain[run.recipient, *word] += run.accepted and not run.killed

    # A hook that was killed after printing may not have recorded it, and so may be repeated.
    for recipient, tag in {key[:2] for key, copies in certain.items() if copies > 1}:
        yield f"second copy: {tag} to {recipient}"
    missed = defaultdict(set)
    for message in journal.messages.values():
        for recipient in message.audience if message.owed else ():
            keys = [(recipient, message.tag, str(number)) for number in range(message.words)]
            given_up = any(refused[key] >= MAX_SENDS for key in keys)
            if not given_up and not all(read[key] for key in keys):
                missed[message.tag].add(recipient)
    for tag, recipients in missed.items():
        yield f"missed: {tag} by {len(recipients)}, such as {min(recipients)}"
