"""Sources on a brain's server: `/feed` and `/signal`."""

import json
from typing import Any

from agentstate.base.errors import InputError
from agentstate.base.files import decode
from agentstate.brain import fetching, items
from agentstate.brain.items import Reading
from agentstate.brain.schedule import BRAIN, MAX_ENTRIES, Source
from agentstate.settings import Settings

_LISTS = ("hot_arcs", "inject_blocks", "entries")
_SHORTEST_SECRET = 8
"""Masking a shorter token would damage ordinary words."""
_DEFAULT_TIMEOUT, _LONGEST_TIMEOUT = 3.0, 600.0


def place_of(source: Source) -> str | None:
    """The address, fit to store and show. None if it is not one."""
    try:
        return fetching.public(fetching.address(source.place, _path(source)))
    except InputError:
        return None


def read(source: Source, settings: Settings) -> Reading:
    url = fetching.address(source.place, _path(source))
    token = settings.brain_token or settings.raw("KB_ROUTER_TOKEN")
    timeout = min(settings.brain_timeout or _DEFAULT_TIMEOUT, _LONGEST_TIMEOUT)
    body = fetching.get(url, token, timeout, settings.raw("SSL_CERT_FILE") or None)
    where = fetching.public(url)
    reply = _parse(body, token, where)
    return _feed(reply, where) if source.name == BRAIN else _signal(reply, where)


def _path(source: Source) -> str:
    return "/feed" if source.name == BRAIN else "/signal"


def _parse(body: bytes, token: str, where: str) -> dict[str, Any]:
    try:
        reply = json.loads(decode(body, where))
        if len(token) >= _SHORTEST_SECRET:
            reply = _masked(reply, token)
    except RecursionError:
        raise InputError(f"{where}: the reply is nested too deeply; check the server") from None
    except ValueError:
        raise InputError(f"{where}: the reply is not valid JSON; check the server") from None
    if not isinstance(reply, dict):
        raise InputError(f"{where}: the reply is not a JSON object; check the server")
    return reply


def _masked(value: Any, token: str) -> Any:
    """A brain remembers what it sees, and that can include its own token."""
    if isinstance(value, dict):
        return {key: _masked(item, token) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, token) for item in value]
    return value.replace(token, "[token]") if isinstance(value, str) else value


def _feed(reply: dict[str, Any], where: str) -> Reading:
    lists: list[Any] = [[] if reply.get(name) is None else reply[name] for name in _LISTS]
    if (reply and reply.keys().isdisjoint(_LISTS)) or not all(type(x) is list for x in lists):
        raise InputError(f"{where}: the reply is not a feed; it needs lists: {', '.join(_LISTS)}")
    if sum(map(len, lists)) > MAX_ENTRIES:
        raise InputError(f"{where}: the feed has over {MAX_ENTRIES:,} entries; have it send fewer")
    reading, taken = Reading(), set()
    for fields in (each for listed in lists for each in listed if isinstance(each, dict)):
        name, content = items.name_of(fields), fields.get("content") or ""
        if not name or name in taken:
            continue
        if not isinstance(content, str):
            reading.refuse(name, f"{where}: the content of {name!r} is not text")
        elif content.strip():
            taken.add(name)
            reading.add(name, f"{where}: {name!r}", _without_bad_numbers(fields), content)
    return reading


def _without_bad_numbers(fields: dict[str, Any]) -> dict[str, Any]:
    """Servers are written to a contract in which a bad number takes the default."""
    kept = dict(fields)
    try:
        items.priority_of(fields)
    except InputError:
        del kept["priority"]
    try:
        items.ttl_of(fields, "info")
    except InputError:
        del kept["ttl"]
    return kept


def _signal(reply: dict[str, Any], where: str) -> Reading:
    content = reply.get("content") or ""
    if reply.get("active") not in (True, False) or not isinstance(content, str):
        raise InputError(f'{where}: the reply is not a signal; it needs "active": true or false')
    reading = Reading()
    if reply["active"]:
        reading.add("signal", where, items.of_signal(reply), content.strip())
    return reading
