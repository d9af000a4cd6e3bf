"""Granting, renewing and releasing claims."""

from collections.abc import Sequence

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.ids import new_id
from agentstate.base.times import DAY, parse_ttl
from agentstate.broadcasts.drafts import OPERATOR, check_label
from agentstate.events import Agent
from agentstate.store.connection import Store
from agentstate.workspace import claims as leases
from agentstate.workspace.claim_patterns import Pattern, overlap, parse
from agentstate.workspace.claims import Claim

DEFAULT_TTL = "30m"
LONGEST_TTL = DAY
MAX_CLAIMS = 100
"""Live at once, for one holder."""


class Claimant:
    """An agent, or with None the operator, who writes patterns from a real directory."""

    def __init__(self, store: Store, agent: Agent | None, directory: str) -> None:
        self._store, self._agent, self._directory = store, agent, directory
        self._key = agent.key if agent else None

    def claim(
        self, spellings: Sequence[str], ttl: str, reason: str | None, now: float
    ) -> list[Claim]:
        """Take all of the patterns or none. One that is held already is renewed."""
        if not 0 < len(spellings) <= MAX_CLAIMS:
            raise InputError(f"give 1 to {MAX_CLAIMS} patterns, such as 'src/auth/**'")
        patterns = list(dict.fromkeys(parse(each, self._directory) for each in spellings))
        expires_at, reason = now + _life(ttl), check_label(reason, "reason")
        # `overlap` remembers its answers, so this leaves little to work out under the lock.
        self._check(patterns, now)
        with self._store.write():
            held = self._check(patterns, now)
            claims = [
                held[pattern].replace(expires_at=expires_at, reason=reason or held[pattern].reason)
                if pattern in held
                else Claim(new_id(), *pattern, self._key, self._name, reason, now, expires_at)
                for pattern in patterns
            ]
            self._store.execute_many(
                f"INSERT OR REPLACE INTO leases ({', '.join(Claim._fields)})"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [tuple(claim.as_dict().values()) for claim in claims],
            )
        return claims

    def release(self, names: Sequence[str], now: float) -> list[Claim]:
        """End the claims with these ids or patterns or, given none, all of one's own."""
        with self._store.write():
            live = leases.live(self._store, now)
            named = [claim for name in names for claim in self._releasable(name, live)]
            ending = list(dict.fromkeys(named)) if names else self._own(live)
            self._store.execute_many(
                "UPDATE leases SET released = 1, expires_at = ? WHERE id = ?",
                [(now, claim.id) for claim in ending],
            )
        return ending

    @property
    def _name(self) -> str:
        return registry.label(self._agent) if self._agent else OPERATOR.name

    def _own(self, claims: list[Claim]) -> list[Claim]:
        return [claim for claim in claims if claim.holder == self._key]

    def _check(self, patterns: list[Pattern], now: float) -> dict[Pattern, Claim]:
        """Refuse what cannot be granted, and return what is held already."""
        current = self._agent and registry.get(self._store, self._agent.key)
        if self._agent and not (current and current.is_running):
            raise InputError(f"{self._name} is not running, so it can hold no claim")
        live = leases.live(self._store, now)
        held = {_pattern(claim): claim for claim in self._own(live)}
        fresh = [pattern for pattern in patterns if pattern not in held]
        if len(held) + len(fresh) > MAX_CLAIMS:
            raise InputError(f"more than {MAX_CLAIMS} claims: release some, or use a wider glob")
        shared = leases.lineage(self._store, self._agent) if self._agent else {None}
        for claim in live:
            if claim.holder not in shared and any(overlap(_pattern(claim), new) for new in fresh):
                raise InputError(
                    f"nothing was claimed, because {claim.describe(self._directory, now)}:"
                    " claim other files, or wait until it is released"
                )
        return held

    def _releasable(self, name: str, live: list[Claim]) -> list[Claim]:
        found = [claim for claim in live if claim.id == name]
        if not found:
            pattern = parse(name, self._directory)
            # A plain name may have become a file or a directory since it was claimed.
            globs = ("", "**") if pattern.glob in ("", "**") else (pattern.glob,)
            found = [claim for claim in live if claim.base == pattern.base and claim.glob in globs]
        if not found:
            raise InputError(
                f"no live claim has the id or pattern {name[:60]!r}: see `agentstate claim`"
            )
        if self._agent and not self._own(found):
            raise InputError(
                f"{name[:60]!r} is claimed by {found[0].holder_name}, and an agent may release"
                " only its own claims: ask the holder, or the user"
            )
        return self._own(found) if self._agent else found


def _pattern(claim: Claim) -> Pattern:
    return Pattern(claim.base, claim.glob)


def _life(ttl: str) -> float:
    try:
        seconds = parse_ttl(ttl)
    except InputError:
        seconds = None
    if seconds is None or seconds > LONGEST_TTL:
        raise InputError(f"bad TTL {ttl[:40]!r} for a claim: use 30s, 20m or 2h, up to 1d")
    return seconds
