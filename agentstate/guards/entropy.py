"""A note on text that looks encoded or random. It never stops a call."""

from __future__ import annotations

from agentstate.guards.findings import LOW, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from agentstate.guards.context import CallContext

_MIN_CHARS, _SAMPLE_CHARS, _MAX_BITS = 50, 4096, 5


def judge(context: CallContext) -> Iterator[Finding]:
    return examine(context.call.command or "")


def examine(text: str) -> Iterator[Finding]:
    sample = text[:_SAMPLE_CHARS]
    alphabet = set(sample)
    if len(sample) <= _MIN_CHARS or len(alphabet) <= 2**_MAX_BITS:
        return
    from math import log2

    shares = (sample.count(char) / len(sample) for char in alphabet)
    if -sum(share * log2(share) for share in shares) > _MAX_BITS:
        yield Finding("ENTROPY-001", LOW, "The text has high entropy, and may be encoded.")
