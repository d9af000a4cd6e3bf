"""What machines tell each other.

A record is the whole state of one thing, never a change to it, and the highest version wins. So
records may come in any order and any number of times, and only the latest need be kept.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from hashlib import sha256
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, TypeAdapter, ValidationError

from agentstate.agents import handles
from agentstate.base import ids
from agentstate.base.errors import InputError
from agentstate.base.text import one_line, safe_name
from agentstate.broadcasts import drafts, holds, targets
from agentstate.events import Agent, Need

SUBJECT_ROOT = "agentstate.v1"
SHARED = f"{SUBJECT_ROOT}.*.*"
"""What every machine reads. A receipt's subject is longer, and is read by those who need it."""
BROADCASTS = f"{SUBJECT_ROOT}.broadcast.*"
SMALLEST_LIMIT = 4 << 10
LARGEST_MESSAGE = 128 << 10
"""No message is larger even if the server allows it, since a reader holds a batch in memory."""
MAX_RECORD_BYTES = 16 << 20
MAX_HOST = 64
_ENVELOPE = 1 << 10
_LAST_INSTANT = 1e11
"""In the year 5138, which every platform can still print."""


def check_host(name: str) -> str:
    if not (0 < len(name) <= MAX_HOST and all(char.isalnum() or char in "._-" for char in name)):
        raise InputError(f"it must be 1 to {MAX_HOST} letters, digits and ._-")
    return name


Text = Annotated[str, Field(min_length=0)]
"""With a constraint, pydantic also refuses lone surrogates."""
Word = Annotated[str, Field(min_length=1, max_length=8192, pattern=r"^[^\x00]*$")]
Id = Annotated[str, Field(pattern=f"^(?:{ids.PATTERN})$")]
Integer = Annotated[int, Field(strict=True, gt=-(2**62), lt=2**62)]
Time = Annotated[float, Field(strict=True, gt=-_LAST_INSTANT, lt=_LAST_INSTANT)]
Label = Annotated[Text, AfterValidator(lambda text: drafts.check_label(text, "label"))]
Holds = Annotated[tuple[Text, ...], AfterValidator(holds.check)]
Target = Annotated[str, Field(max_length=2 * targets.MAX_LENGTH, pattern=r"^[^\n]+$")]
"""A kind of target that only a newer release knows is kept, and matches nobody."""


@dataclass(frozen=True, kw_only=True)
class FleetRecord:
    KIND: ClassVar[str]
    KEY: ClassVar[tuple[str, ...]] = ("id",)
    """The fields that say which thing of its kind it describes."""

    machine: Id
    host: Annotated[Text, AfterValidator(check_host)]
    version: Integer

    @property
    def about(self) -> str:
        return " ".join(str(vars(self)[name]) for name in self.KEY)

    @property
    def name(self) -> str:
        return f"{self.KIND} {self.about}"

    @property
    def signature(self) -> dict[str, Any]:
        return {"machine": self.machine, "host": self.host, "version": self.version}

    def shifted(self, seconds: float) -> Self:
        """As another clock would tell it. Between machines, times are by the server's clock."""
        if not seconds:
            return self
        times = (each.name for each in fields(self) if each.type in (Time, Time | None))
        given = {name: vars(self)[name] for name in times if vars(self)[name] is not None}
        return replace(self, **{name: value + seconds for name, value in given.items()})


@dataclass(frozen=True, kw_only=True)
class BroadcastRecord(FleetRecord):
    KIND = "broadcast"

    id: Id
    message: Annotated[Text, AfterValidator(drafts.check_message)]
    severity: Annotated[Text, AfterValidator(drafts.check_severity)]
    sender: Word
    sender_kind: Literal["operator", "agent", "feed"]
    sender_name: Word
    to: Annotated[tuple[Target, ...], Field(max_length=2 * targets.MAX_TARGETS)]
    created_at: Time
    retold: Integer = 0
    """Grows at each `--again`."""
    channel: Annotated[Text, AfterValidator(drafts.check_channel)] | None = None
    expires_at: Time | None = None
    fixed_at: Time | None = None
    persistent: StrictBool = False
    priority: Integer = 0
    key: Word | None = None
    source: Label | None = None
    holds: Holds = ()
    wake: StrictBool = False
    metered: StrictBool = False
    silent: StrictBool = False
    starts_at: Time | None = None
    question: StrictBool = False
    reply_to: Id | None = None
    replaces: Annotated[tuple[Id, ...], Field(max_length=100)] = ()
    """The latest broadcasts that had its key, so that they end in the same transaction."""

    def ending_of(self, replaced_id: str) -> "Ending":
        return Ending(**self.signature, id=replaced_id, how="replaced", ended_at=self.created_at)


@dataclass(frozen=True, kw_only=True)
class Ending(FleetRecord):
    """A broadcast was withdrawn. Any machine may say so, and nothing undoes it."""

    KIND = "ending"

    id: Id
    how: Literal["retracted", "replaced", "removed"]
    ended_at: Time
    wake: StrictBool = False


@dataclass(frozen=True, kw_only=True)
class Presence(FleetRecord):
    """What other machines learn of an agent. Its task and its calls never leave this one."""

    KIND = "agent"

    session_id: Word
    kind: Literal["main", "subagent", "teammate"]
    client: Word
    status: Literal["working", "idle", "stopped", "ended"]
    running_since: Time
    last_seen_at: Time
    agent_id: Word | None = None
    agent_type: Word | None = None
    agent_name: Word | None = None
    team: Word | None = None
    declared: StrictBool = False
    parent: Word | None = None
    project: Word | None = None
    repository: Word | None = None
    handle: Word | None = None
    worktree: Word | None = None
    """`.` if it is the project."""
    branch: Word | None = None
    needs: Need | None = None
    needs_since: Time | None = None
    model: Word | None = None
    terminal: Word | None = None
    """None if it is the session's id."""
    status_since: Time | None = None
    """None if it is `last_seen_at`."""

    @property
    def about(self) -> str:
        return self.agent_id or self.session_id

    @classmethod
    def of(cls, agent: Agent, *, machine: str, host: str, version: int) -> Self:
        facts = {name: getattr(agent, name) for name in SHARED_FACTS}
        facts["agent_name"] = facts.pop("name")
        if agent.worktree and agent.worktree == agent.project:
            facts["worktree"] = "."
        if agent.terminal == agent.session_id:
            facts["terminal"] = None
        if agent.status_since == agent.last_seen_at:
            facts["status_since"] = None
        return cls(**facts, machine=machine, host=host, version=version)

    def as_agent(self) -> Agent:
        """Its labels can reach a model, in a greeting or a sender's name, so they are made safe."""
        facts = {name: vars(self)[name] for name in SHARED_FACTS if name != "name"}
        for name in ("agent_type", "branch", "model"):
            facts[name] = facts[name] and one_line(facts[name], 200)
        return Agent(**facts).replace(
            host=self.host,
            name=self.agent_name and safe_name(self.agent_name),
            handle=(self.handle and handles.from_name(self.handle)) or None,
            worktree=self.project if self.worktree == "." else self.worktree,
            status_since=self.last_seen_at if self.status_since is None else self.status_since,
        )


SHARED_FACTS = ["name" if each == "agent_name" else each for each in Presence.__annotations__]
"""The fields of `Agent` that a `Presence` carries."""


@dataclass(frozen=True, kw_only=True)
class ReceiptRecord(FleetRecord):
    KIND, KEY = "receipt", ("id", "agent")

    id: Id
    agent: Word
    state: Literal["pending", "claimed", "sent", "seen", "acked", "expired", "lost", "unmeant"]
    """`unmeant` if the broadcast turned out not to be for this agent."""
    sent_at: Time | None = None
    acked_at: Time | None = None


@dataclass(frozen=True, kw_only=True)
class Clearance(FleetRecord):
    """Whom a broadcast's holds have not yet stopped on one machine. It travels as a receipt."""

    KIND, KEY = "clearance", ("id", "machine")

    id: Id
    holds: Holds
    """As that machine knew them, since repeating a broadcast can change them."""
    agents: tuple[Word, ...]


@dataclass(frozen=True, kw_only=True)
class Heartbeat(FleetRecord):
    KIND, KEY = "heartbeat", ("machine",)

    protocol: Integer = 0
    """The sender's `status.PROTOCOL`."""


@dataclass(frozen=True, kw_only=True)
class Part(FleetRecord):
    """A slice of a record that is too big for one NATS message. It has that record's version."""

    KIND, KEY = "part", ("index", "of")

    of: Word
    index: Integer
    count: Integer
    data: Text


_KINDS = (BroadcastRecord, Ending, Presence, ReceiptRecord, Clearance, Heartbeat, Part)
_VALIDATORS = {kind.KIND: TypeAdapter[FleetRecord](kind) for kind in _KINDS}


def subject(name: str) -> str:
    """Where the stream keeps the record with this name. A key may hold what a subject cannot."""
    kind, _, key = name.partition(" ")
    return f"{SUBJECT_ROOT}.{kind}.{_digest(key)}"


def receipts_subject(origin: str | None, broadcast_id: str | None, agent: str | None = None) -> str:
    """The subject of a receipt, with a wildcard for each part that is None."""
    parts = (origin and _digest(origin)[:8], broadcast_id, agent and _digest(agent)[:16])
    return ".".join((SUBJECT_ROOT, "receipt", *(part or "*" for part in parts)))


def is_broadcast(subject: str) -> bool:
    return subject.startswith(BROADCASTS[:-1])


def _digest(key: str) -> str:
    return sha256(key.encode()).hexdigest()[:24]


def encode(record: FleetRecord) -> bytes:
    """A field that has its default is left out."""
    document = {"record": record.KIND}
    for field in fields(record):
        if (value := getattr(record, field.name)) != field.default:
            document[field.name] = value
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def decode(data: bytes) -> FleetRecord | None:
    """Raises InputError. What only a newer release knows is ignored: a field, or a whole kind."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        raise InputError("it is not JSON") from None
    if not isinstance(document, dict) or not isinstance(document.get("record"), str):
        raise InputError("it does not say what kind of record it is")
    if (kind := document["record"]) not in _VALIDATORS:
        return None
    try:
        return _VALIDATORS[kind].validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        name, where = first["loc"][0], f"in a record of kind {kind}"
        if first["type"] == "missing":
            raise InputError(f"no `{name}` {where}") from None
        cause = first.get("ctx", {}).get("error", first["msg"])
        raise InputError(f"bad `{name}` {where}: {cause}") from None


def split(record: FleetRecord, limit: int, on: str | None = None) -> list[tuple[str, bytes]]:
    """The subject and payload of each message that carries a record, all within `limit` bytes."""
    data, on = encode(record), on or subject(record.name)
    capacity = min(limit, LARGEST_MESSAGE) - _ENVELOPE
    if len(data) <= capacity:
        return [(on, data)]
    step = capacity // 4 * 3
    slices = [b64encode(data[start : start + step]).decode() for start in range(0, len(data), step)]
    parts = (
        Part(**record.signature, of=on, index=index, count=len(slices), data=text)
        for index, text in enumerate(slices)
    )
    # The first takes the record's own subject, so that it replaces an earlier version.
    return [(subject(part.name) if part.index else part.of, encode(part)) for part in parts]


def check_part(part: Part) -> None:
    if not 0 <= part.index < part.count or len(part.data) * (part.count - 1) > 2 * MAX_RECORD_BYTES:
        raise InputError(
            f"a part is out of range, or of a record over {MAX_RECORD_BYTES >> 20} MiB"
        )


def join(parts: Sequence[Part]) -> FleetRecord | None:
    try:
        ordered = sorted(parts, key=lambda part: part.index)
        data = b"".join(b64decode(part.data, validate=True) for part in ordered)
    except ValueError:
        raise InputError("a part is not base64") from None
    record = decode(data)
    if isinstance(record, Part):
        raise InputError("parts add up to another part")
    return record
