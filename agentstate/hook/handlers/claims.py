"""Telling an agent of the claims that its call touches."""

import os

from agentstate.claims import claims
from agentstate.delivery import mentions
from agentstate.guards.claims import CLAIMED, ELSEWHERE
from agentstate.hook.context import Hook

_CLAIM_NOTICE_LIFE = 3600.0


def mention(hook: Hook) -> None:
    """Tell the caller, once for each claim, of those that its call touches.

    An ask shows its reason only to the person, and context given with it is lost on a No.
    """
    store, key, now = hook.store, hook.caller.key, hook.now
    found = {
        each.source: each for each in hook.ruling.findings if each.rule_id in (CLAIMED, ELSEWHERE)
    }
    for claim in claims.live(store, now):
        if not (finding := found.get(claim.id)):
            continue
        subject, text = f"{finding.rule_id} {claim.id}", finding.message
        if finding.rule_id == CLAIMED:
            if not hook.client.CAN_ASK:  # The agent is denied, and reads the reason itself.
                continue
            described = claims.described(store, claim, os.path.realpath(hook.event.cwd), now)
            text = f"A call of yours needed the user's approval, because {described}."
        if not mentions.was_told(store, key, subject):
            life = min(claim.expires_at - now, _CLAIM_NOTICE_LIFE)
            mentions.send(store, key, subject, text, now, life)
