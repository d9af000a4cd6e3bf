"""Carrying a record that is bigger than the server's payload limit, as an entry of 1 MiB is."""

from base64 import b64decode, b64encode
from collections.abc import Sequence

from agentstate.base.errors import InputError
from agentstate.relay import records
from agentstate.relay.records import FleetRecord, Part

SMALLEST_LIMIT = 4 << 10
LARGEST_MESSAGE = 128 << 10
"""Whatever the server allows, since a reader holds a batch of messages in memory."""
MAX_RECORD_BYTES = 16 << 20
_ENVELOPE = 1 << 10


def split(record: FleetRecord, limit: int) -> list[tuple[str, bytes]]:
    """The subject and payload of each message that carries a record, all within `limit` bytes."""
    data = records.encode(record)
    room = min(limit, LARGEST_MESSAGE) - _ENVELOPE
    if len(data) <= room:
        return [(records.subject(record.name), data)]
    step = room // 4 * 3
    starts = range(0, len(data), step)
    parts = (
        Part(
            machine=record.machine,
            host=record.host,
            version=record.version,
            of=records.subject(record.name),
            index=index,
            count=len(starts),
            data=b64encode(data[start : start + step]).decode(),
        )
        for index, start in enumerate(starts)
    )
    # The first takes the record's own subject, so that it replaces an earlier version.
    return [
        (records.subject(part.name) if part.index else part.of, records.encode(part))
        for part in parts
    ]


def check(part: Part) -> None:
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
    record = records.decode(data)
    if isinstance(record, Part):
        raise InputError("parts add up to another part")
    return record
