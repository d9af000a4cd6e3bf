"""`State`: claims on files."""

import time
from collections.abc import Iterable

from agentstate.api.service import Service, reader, several
from agentstate.claims import claims
from agentstate.claims.claiming import DEFAULT_TTL, Claimant
from agentstate.claims.claims import Claim


class ClaimMethods(Service):
    def claim(
        self,
        patterns: str | Iterable[str],
        *,
        ttl: str | float = DEFAULT_TTL,
        reason: str | None = None,
    ) -> list[Claim]:
        """Claim all of these files or none. A pattern that one holds already is renewed."""
        spellings = several(patterns, "a pattern")
        return self._claimant(reason, *spellings).claim(spellings, str(ttl), reason, time.time())

    def release(self, patterns: str | Iterable[str] = ()) -> list[Claim]:
        """End the claims with these patterns or ids or, given none, all of one's own."""
        names = several(patterns, "a pattern")
        return self._claimant(*names, "--release").release(names, time.time())

    @reader
    def claims(self) -> list[Claim]:
        """The live claims, oldest first."""
        self._reap()
        return claims.live(self._store, time.time())

    def _claimant(self, *arguments: str | None) -> Claimant:
        self._reap()
        agent = self._acting_agent(*arguments)
        return Claimant(self._store, agent, self._directory, self._settings.environ)
