import os
import time
from typing import Any

import click

from agentstate.api import DEFAULT_TTL, Claim, Settings, State
from agentstate.base.text import inert
from agentstate.base.times import iso, span, until
from agentstate.cli._commands import WithState
from agentstate.cli._output import json_option, print_table, say, say_json, warn


@click.command(cls=WithState)
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1, type=click.Path(readable=False))
@click.option("-t", "--ttl", metavar="TTL", help=f"Up to 1d. Default: {DEFAULT_TTL}.")
@click.option("-r", "--reason", metavar="TEXT", help="What others are told when they are stopped.")
@click.option("--release", is_flag=True, help="End these patterns or ids, or else all your own.")
@click.option("--list", "listing", is_flag=True, help="List the live claims. This is the default.")
@json_option
def claim_command(
    state: State, patterns: tuple[str, ...], release: bool, listing: bool, **terms: Any
) -> None:
    """Claim files for a while. Another agent's write to them asks first.

    A claim that overlaps someone else's is refused. Claim a pattern again to renew it.

    $ agentstate claim 'src/auth/**' --ttl 20m --reason "Moving to OAuth"
    $ agentstate claim --list
    $ agentstate claim --release 'src/auth/**'
    """
    claiming = bool(patterns) and not release
    if listing and (patterns or release):
        raise click.UsageError("--list takes no pattern and no --release.")
    terms = {name: value for name, value in terms.items() if value is not None}
    if terms and not claiming:
        raise click.UsageError("--ttl and --reason go with a pattern to claim.")
    if claiming:
        claims = state.claim(patterns, **terms)
    else:
        claims = state.release(patterns) if release else state.claims()
    if claiming and not Settings.of_process().guard_claims:
        warn("AGENTSTATE_GUARD_CLAIMS is off, so no write will be stopped")
    here, now = os.path.realpath(Settings.of_process().cwd), time.time()
    say_json(map(claim_json, claims))
    if not claims:
        say("You hold no claim." if release else "Nothing is claimed.")
    elif claiming or release:
        for claim in claims:
            life = "" if release else f" {until(claim.expires_at, now)}"
            say(f"{'Released' if release else 'Claimed'} {claim.shown_from(here)}{life}.")
    else:
        rows = (_row(claim, here, now) for claim in claims)
        print_table(("ID", "PATTERN", "HOLDER", "LEFT", "REASON"), rows)


def claim_json(claim: Claim) -> dict[str, object]:
    return {
        "id": claim.id,
        "pattern": claim.pattern,
        "holder": claim.holder_name,
        "agent": claim.holder,
        "reason": claim.reason,
        "claimed_at": iso(claim.claimed_at),
        "expires_at": iso(claim.expires_at),
    }


def _row(claim: Claim, here: str, now: float) -> tuple[str, ...]:
    """Agents read this too, so the text is inert."""
    pattern, reason = inert(claim.shown_from(here)), inert(claim.reason or "-")
    return claim.id, pattern, claim.holder_name, span(claim.expires_at - now), reason
