"""Granting, renewing and releasing claims."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from agentstate.agents import registry
from agentstate.base.errors import InputError
from agentstate.base.files import expand_user, spelled_on_disk
from agentstate.base.ids import new_id
from agentstate.base.times import DAY, parse_ttl
from agentstate.broadcasts.drafts import OPERATOR, check_label
from agentstate.claims import claims
from agentstate.claims.claims import Claim
from agentstate.events import Agent
from agentstate.store.connection import Store

DEFAULT_TTL = "30m"
LONGEST_TTL = DAY
MAX_CLAIMS = 100
"""Live at once, for one holder."""
MAX_LENGTH = 1000
MAX_GLOB_LENGTH = 200
"""The part from the first wildcard on is kept short, since comparing two is quadratic."""


class Pattern(NamedTuple):
    base: str
    """The real path that comes before the first wildcard."""
    glob: str


class Claimant:
    """An agent, or with None the operator, who writes patterns from a real directory."""

    def __init__(
        self, store: Store, agent: Agent | None, directory: str, environ: Mapping[str, str]
    ) -> None:
        self._store, self._agent, self._directory = store, agent, directory
        self._environ = environ
        self._key = agent.key if agent else None

    def claim(
        self, spellings: Sequence[str], ttl: str, reason: str | None, now: float
    ) -> list[Claim]:
        """Take all of the patterns or none. One that is held already is renewed."""
        if not 0 < len(spellings) <= MAX_CLAIMS:
            raise InputError(f"give 1 to {MAX_CLAIMS} patterns, such as 'src/auth/**'")
        patterns = list(dict.fromkeys(map(self._parse, spellings)))
        expires_at, reason = now + _life(ttl), check_label(reason, "reason")
        # `overlap` remembers its answers, so this leaves little to work out under the lock.
        self._check(patterns, now)
        with self._store.write():
            held = self._check(patterns, now)
            granted = [
                held[pattern].replace(expires_at=expires_at, reason=reason or held[pattern].reason)
                if pattern in held
                else Claim(new_id(), *pattern, self._key, self._name, reason, now, expires_at)
                for pattern in patterns
            ]
            claims.save(self._store, granted)
        return granted

    def release(self, names: Sequence[str], now: float) -> list[Claim]:
        """End the claims with these ids or patterns or, given none, all of one's own."""
        with self._store.write():
            live = claims.live(self._store, now)
            named = [claim for name in names for claim in self._releasable(name, live)]
            ending = list(dict.fromkeys(named)) if names else self._own(live)
            claims.end(self._store, ending, now)
        return ending

    @property
    def _name(self) -> str:
        return registry.formal_name(self._agent) if self._agent else OPERATOR.name

    def _parse(self, spelled: str) -> Pattern:
        return parse(spelled, self._directory, self._environ)

    def _own(self, among: list[Claim]) -> list[Claim]:
        return [claim for claim in among if claim.holder == self._key]

    def _check(self, patterns: list[Pattern], now: float) -> dict[Pattern, Claim]:
        """Refuse what cannot be granted, and return what is held already."""
        current = self._agent and registry.get(self._store, self._agent.key)
        if self._agent and not (current and current.is_running):
            raise InputError(f"{self._name} is not running, so it can hold no claim")
        live = claims.live(self._store, now)
        held = {_pattern(claim): claim for claim in self._own(live)}
        fresh = [pattern for pattern in patterns if pattern not in held]
        if len(held) + len(fresh) > MAX_CLAIMS:
            raise InputError(f"more than {MAX_CLAIMS} claims: release some, or use a wider glob")
        shared = claims.lineage(self._store, self._agent) if self._agent else {None}
        for claim in live:
            if claim.holder not in shared and any(overlap(_pattern(claim), new) for new in fresh):
                described = claims.described(self._store, claim, self._directory, now)
                raise InputError(
                    f"nothing was claimed, because {described}:"
                    " claim other files, or wait until it is released"
                )
        return held

    def _releasable(self, name: str, live: list[Claim]) -> list[Claim]:
        found = [claim for claim in live if claim.id == name]
        if not found:
            pattern = self._parse(name)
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


def parse(spelled: str, directory: str, environ: Mapping[str, str]) -> Pattern:
    """One spelling for each pattern, whichever directory or symlink it was written from."""
    if not spelled.strip() or not spelled.isprintable() or len(spelled) > MAX_LENGTH:
        raise _bad(spelled, f"use a path or a glob of 1 to {MAX_LENGTH} printable characters")
    if re.search(r"\{[^/]*,.*\}", spelled):
        raise _bad(spelled, "braces are not expanded, so give each pattern separately")
    names = spelled.replace("\\", "/").split("/")
    fixed = list(takewhile(lambda name: "*" not in name and "?" not in name, names))
    rest = names[len(fixed) :]
    if ".." in rest:
        raise _bad(spelled, "`..` cannot follow a wildcard")
    if rest and rest[-1] in ("", "."):
        rest.append("**")
    glob = "/".join(name for name in rest if name not in ("", "."))
    if len(glob) > MAX_GLOB_LENGTH:
        raise _bad(spelled, f"use at most {MAX_GLOB_LENGTH} characters from the first wildcard on")
    start = expand_user("".join(f"{name}/" for name in fixed), environ)
    base = spelled_on_disk(os.path.realpath(os.path.join(directory, start)), {})
    if not base.isprintable():
        raise _bad(spelled, "it leads to a directory whose name is not printable")
    return Pattern(base, glob or ("" if _is_file(base, names[-1]) else "**"))


def _is_file(path: str, last_name: str) -> bool:
    """What does not exist yet may become a directory, unless its name has an extension."""
    return not os.path.isdir(path) if os.path.exists(path) else bool(os.path.splitext(last_name)[1])


def _bad(spelled: str, fix: str) -> InputError:
    return InputError(f"bad pattern {spelled[:60]!r}: {fix}")


@lru_cache(maxsize=1 << 16)
def overlap(one: Pattern, other: Pattern) -> bool:
    """Whether some path, which need not exist yet, falls under both."""
    return claims.matcher(*one).overlaps(claims.matcher(*other))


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
