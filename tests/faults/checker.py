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
    "Stop": 0,
}
MAX_SENDS = 3
_WORD = re.compile(r"\b(m\d+)w(\d+)\b")
_REMINDER = re.compile(r"^\[agentstate \w+\] reminder, .*$", re.MULTILINE)
_NOTICE = re.compile(r"^The operator retracted \w+ broadcast (\w+).*$", re.MULTILINE)


@dataclass
class Message:
    tag: str
    words: int
    audience: set
    """The recipients that it may reach."""
    owed: bool = False
    """Its publish returned, and it neither expires nor was retracted or replaced."""
    returns: bool = False
    """It is persistent or from a feed, and so is sent anew after a compaction."""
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
    compacts: bool = False
    had_storage: bool = True
    """The disk was neither full, read-only nor damaged, so its event must not be forgotten."""

    @property
    def killed(self):
        return self.status < 0

    def __str__(self):
        notes = ("compacting" * self.compacts, "in an outage" * (not self.had_storage))
        return " ".join(filter(None, (self.event, *notes, f"({self.started_at:.2f} s)")))


@dataclass
class Pass:
    """A `--wait` that exited 0."""

    tag: str
    working: set
    """The message's recipients that were working from before the wait began until it ended."""
    at: float
    left_running: bool | None = None
    """Whether a detached process with the held command outlived it, if one was started."""


@dataclass
class Journal:
    messages: dict = field(default_factory=dict)
    runs: list = field(default_factory=list)
    """Each recipient's are in order."""
    passes: list = field(default_factory=list)
    held_calls: list = field(default_factory=list)
    """The verdict on each call that a hold should have denied."""


def _words(run):
    return _WORD.findall(_NOTICE.sub("", _REMINDER.sub("", run.text)))


def violations(journal):
    by_recipient = defaultdict(list)
    for run in journal.runs:
        by_recipient[run.recipient].append(run)
        yield from _of_run(run, journal.messages)
    missed = defaultdict(set)
    for recipient in set(by_recipient).union(
        *(each.audience for each in journal.messages.values())
    ):
        repeated, unread = _account(recipient, by_recipient[recipient], journal.messages)
        for tag, (first, second) in repeated.items():
            yield f"second copy: {tag} to {recipient}, at {first} and at {second}"
        for tag in unread:
            missed[tag].add(recipient)
    for tag, recipients in missed.items():
        yield f"missed: {tag} by {len(recipients)}, such as {min(recipients)}"
    for passed in journal.passes:
        if passed.left_running:
            yield f"passed wrongly: a detached process could still run {passed.tag}"
        for recipient in passed.working:
            runs = (run for run in by_recipient[recipient] if run.started_at < passed.at)
            if not any(run.accepted and f"{passed.tag}w0 " in f"{run.text} " for run in runs):
                yield f"passed wrongly: {recipient} was working and had not read {passed.tag}"
    yield from (f"a hold was lifted: {each}" for each in journal.held_calls if each != "deny")


def _of_run(run, messages):
    if run.status > 0:
        yield f"a hook exited {run.status}"
    if len(run.text.encode()) > BUDGETS[run.event]:
        yield f"over budget: {len(run.text.encode())} bytes at {run.event}"
    for tag in {tag for tag, _ in _words(run)}:
        if run.recipient not in messages[tag].audience:
            yield f"wrongly reached: {tag} went to {run.recipient}"
        if run.started_at > messages[tag].retracted_at.get(run.recipient, math.inf):
            yield f"sent after its retraction: {tag}"


def _account(recipient, runs, messages):
    """The two runs of each message that a recipient got twice, and those that it is still owed."""
    read, certain, refused, repeated, last_run = set(), set(), Counter(), {}, {}

    def lasting(words):
        return {word for word in words if word[0] == "notice" or not messages[word[0]].returns}

    for run in runs:
        if run.compacts:
            certain, read = lasting(certain), lasting(read) if run.had_storage else read
        for word in (*_words(run), *(("notice", each) for each in _NOTICE.findall(run.text))):
            if not run.accepted:
                refused[word] += 1
                continue
            read.add(word)
            # A hook that was killed after printing may not have recorded it, and may be repeated.
            if not run.killed:
                if word in certain:
                    repeated[word[0]] = (last_run[word], run)
                certain.add(word)
                last_run[word] = run
    unread = []
    for message in messages.values():
        if message.owed and recipient in message.audience:
            words = [(message.tag, str(number)) for number in range(message.words)]
            if not read.issuperset(words) and all(refused[word] < MAX_SENDS for word in words):
                unread.append(message.tag)
    return repeated, unread
