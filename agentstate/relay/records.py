"""What machines tell each other.

A record is the whole state of one thing, never a change to it, and the highest version wins. So
records may come in any order and any number of times, and only the latest need be kept.
"""

import json
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, replace
from functools import cache
from hashlib import sha256
from typing import Annotated, Any, ClassVar, Self, get_args

from agentstate.base.errors import InputError
from agentstate.base.text import one_line, safe_name
from agentstate.events import Agent
from agentstate.relay import checks

SUBJECT_ROOT = "agentstate.v1"


@dataclass(frozen=True, kw_only=True)
class FleetRecord:
    KIND: ClassVar[str]

    machine: checks.Id
    host: checks.Host
    version: checks.Integer

    @property
    def about(self) -> str:
        """Which thing of its kind it describes."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        return f"{self.KIND} {self.about}"

    def shifted(self, seconds: float) -> Self:
        """As another clock would tell it. Between machines, times are by the server's clock."""
        if not seconds:
            return self
        times = (each.name for each in fields(self) if each.type in (checks.Time, checks.MaybeTime))
        given = {name: vars(self)[name] for name in times if vars(self)[name] is not None}
        return replace(self, **{name: value + seconds for name, value in given.items()})


@dataclass(frozen=True, kw_only=True)
class BroadcastRecord(FleetRecord):
    KIND = "broadcast"

    id: checks.Id
    message: checks.Message
    severity: checks.Severity
    sender: checks.Word
    sender_kind: Annotated[str, checks.one_of("operator", "agent", "feed")]
    sender_name: checks.Word
    to: checks.Targets
    created_at: checks.Time
    retold: checks.Integer = 0
    """Grows at each `--again`."""
    channel: checks.Channel = None
    expires_at: checks.MaybeTime = None
    fixed_at: checks.MaybeTime = None
    persistent: checks.Flag = False
    priority: checks.Integer = 0
    key: checks.MaybeWord = None
    source: checks.Label = None
    holds: checks.Holds = ()
    wake: checks.Flag = False
    metered: checks.Flag = False
    silent: checks.Flag = False
    replaces: checks.Ids = ()
    """The latest entries that had its key, so that they end in the same transaction."""

    @property
    def about(self) -> str:
        return self.id

    def ending_of(self, replaced_id: str) -> "Ending":
        return Ending(
            machine=self.machine,
            host=self.host,
            version=self.version,
            id=replaced_id,
            how="replaced",
            ended_at=self.created_at,
        )


@dataclass(frozen=True, kw_only=True)
class Ending(FleetRecord):
    """An entry was withdrawn. Any machine may say so, and nothing undoes it."""

    KIND = "ending"

    id: checks.Id
    how: Annotated[str, checks.one_of("retracted", "replaced", "removed")]
    ended_at: checks.Time

    @property
    def about(self) -> str:
        return self.id


@dataclass(frozen=True, kw_only=True)
class Presence(FleetRecord):
    KIND = "agent"

    session_id: checks.Word
    kind: Annotated[str, checks.one_of("main", "subagent", "teammate")]
    client: checks.Word
    status: Annotated[str, checks.one_of("working", "idle", "stopped", "ended")]
    running_since: checks.Time
    last_seen_at: checks.Time
    agent_id: checks.MaybeWord = None
    agent_type: checks.MaybeWord = None
    agent_name: checks.MaybeWord = None
    team: checks.MaybeWord = None
    declared: checks.Flag = False
    parent: checks.MaybeWord = None
    project: checks.MaybeWord = None
    repository: checks.MaybeWord = None

    @property
    def about(self) -> str:
        return self.agent_id or self.session_id

    @classmethod
    def of(cls, agent: Agent, *, machine: str, host: str, version: int) -> Self:
        facts = {**agent.as_dict(), "machine": machine, "host": host, "version": version}
        facts["agent_name"] = facts.pop("name")
        return cls(**facts)

    def as_agent(self) -> Agent:
        """Its labels can reach a model, in a greeting or a sender's name, so they are made safe."""
        facts = {name: vars(self)[name] for name in Agent._fields if name != "name"}
        return Agent(**facts).replace(
            name=self.agent_name and safe_name(self.agent_name),
            agent_type=self.agent_type and one_line(self.agent_type, 200),
        )


@dataclass(frozen=True, kw_only=True)
class ReceiptRecord(FleetRecord):
    KIND = "receipt"

    id: checks.Id
    agent: checks.Word
    state: Annotated[
        str,
        checks.one_of("pending", "claimed", "sent", "seen", "acked", "expired", "lost", "unmeant"),
    ]
    """`unmeant` if the entry turned out not to be for this agent."""
    sent_at: checks.MaybeTime = None
    acked_at: checks.MaybeTime = None

    @property
    def about(self) -> str:
        return f"{self.id} {self.agent}"


@dataclass(frozen=True, kw_only=True)
class Heartbeat(FleetRecord):
    KIND = "heartbeat"

    @property
    def about(self) -> str:
        return self.machine


@dataclass(frozen=True, kw_only=True)
class Part(FleetRecord):
    """A slice of a record that is too big for one NATS message. It has that record's version."""

    KIND = "part"

    of: checks.Word
    index: checks.Integer
    count: checks.Integer
    data: checks.Text

    @property
    def about(self) -> str:
        return f"{self.index} {self.of}"


_KINDS = {
    kind.KIND: kind for kind in (BroadcastRecord, Ending, Presence, ReceiptRecord, Heartbeat, Part)
}


def subject(name: str) -> str:
    """Where the stream keeps the record with this name. A key may hold what a subject cannot."""
    kind, _, key = name.partition(" ")
    return f"{SUBJECT_ROOT}.{kind}.{sha256(key.encode()).hexdigest()[:24]}"


def encode(record: FleetRecord) -> bytes:
    document = {"record": record.KIND, **vars(record)}
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def decode(data: bytes) -> FleetRecord | None:
    """Raises InputError. What only a newer release knows is ignored: a field, or a whole kind."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        raise InputError("it is not JSON") from None
    if not isinstance(document, dict) or not isinstance(document.get("record"), str):
        raise InputError("it does not say what kind of record it is")
    kind = _KINDS.get(document["record"])
    if kind is None:
        return None
    values = {}
    for name, check, is_required in _schema(kind):
        if name in document:
            try:
                values[name] = check(document[name])
            except InputError as error:
                raise InputError(f"bad `{name}` in a record of kind {kind.KIND}: {error}") from None
        elif is_required:
            raise InputError(f"no `{name}` in a record of kind {kind.KIND}")
    return kind(**values)


@cache
def _schema(kind: type[FleetRecord]) -> list[tuple[str, Callable[[object], Any], bool]]:
    return [(each.name, get_args(each.type)[1], each.default is MISSING) for each in fields(kind)]
