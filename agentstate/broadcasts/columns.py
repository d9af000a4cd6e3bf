"""How the broadcast tables' columns are read. Every hook loads this, so it is kept apart."""

RANK = (
    "CASE severity WHEN 'nuclear' THEN 0 WHEN 'critical' THEN 1 WHEN 'alert' THEN 2"
    " WHEN 'warning' THEN 3 WHEN 'info' THEN 4 ELSE 5 END"
)
ORDER = f"{RANK}, sender_kind = 'feed', priority DESC, created_at, b.rowid"
"""The order of delivery, for a query that calls the table `b`."""
STARTED = "ifnull(starts_at, 0) <= ?"
TOLD = "tell"
"""The `source` of what the person has told one agent."""
TOLD_BY_PERSON = f"source IS '{TOLD}' AND sender_kind = 'operator' AND origin IS NULL"
CONTENT = (
    f"CASE WHEN question OR reply_to NOT NULL OR {TOLD_BY_PERSON} THEN id"
    " ELSE sender || content_hash END"
)
"""Equal for duplicates, which an agent reads once. Questions, replies and tells have none."""
SPEAKER = "coalesce(speaker, sender_name || ' on ' || origin, sender_name)"
AWAITS_READER = "live_until > ? AND grace NOT NULL AND expires_at IS NULL"
"""A message to named agents that has yet to be read. The parameter is the time."""
EXCEPT = "except:"
"""In the `audience` column, this marks a target to leave out."""
DUE = "state = 'pending' AND allowance IS NOT 'over'"
REMINDABLE = (
    "broadcasts b CROSS JOIN deliveries ON agent = ? AND broadcast = id"
    " WHERE persistent AND sender_kind != 'feed' AND live_until > ?"
    " AND state IN ('sent', 'seen') AND abs(? - shown_at) >= ?"
)
"""This fragment's parameters are an agent, the time twice, and an interval."""
NAMING = "audience, channel, sender"
"""The columns of `broadcasts` that `AddressBook.named_by` takes."""
MEANING = (
    "serial, CASE WHEN fixed_at IS NULL THEN ifnull(withdrawn_at, live_until)"
    f" ELSE ifnull(starts_at, 0) END, {NAMING}"
)
"""The five columns that `AddressBook.meant_by` takes."""
STORED_DUE = (
    "deliveries INDEXED BY deliveries_due CROSS JOIN broadcasts b ON id = broadcast"
    f" WHERE agent = ? AND {DUE} AND {STARTED}"
)
"""This fragment's parameters are an agent and the time."""


def lines(text: str | None) -> tuple[str, ...]:
    """The items of a column that holds one a line."""
    return tuple(text.split("\n")) if text else ()


def names_everyone(audience: str, channel: str | None, sender: str) -> bool:
    return audience == "all" and channel is None and not sender.startswith("agent:")
