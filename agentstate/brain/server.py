"""Sources on a brain's server: `/feed` and `/signal`."""

import asyncio
import json
import ssl
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx2

from agentstate import __version__
from agentstate.base.errors import InputError
from agentstate.base.files import decode
from agentstate.brain import items
from agentstate.brain.items import Reading
from agentstate.brain.schedule import BRAIN, MAX_ENTRIES, Source
from agentstate.settings import Settings

MAX_REPLY_BYTES = 4 << 20
_MAX_REDIRECTS = 3
_HEADERS = {
    "Accept": "application/json",
    "Accept-Encoding": "identity",
    "User-Agent": f"agentstate/{__version__}",
}
_LISTS = ("hot_arcs", "inject_blocks", "entries")
_SHORTEST_SECRET = 8
"""Masking a shorter token would damage ordinary words."""
_DEFAULT_TIMEOUT, _LONGEST_TIMEOUT = 3.0, 600.0


def place_of(source: Source) -> str | None:
    """The address, fit to store and show. None if it is not one."""
    try:
        return _public(_address(source))
    except InputError:
        return None


def read(source: Source, settings: Settings) -> Reading:
    url = _address(source)
    token = settings.brain_token or settings.raw("KB_ROUTER_TOKEN")
    timeout = min(settings.brain_timeout or _DEFAULT_TIMEOUT, _LONGEST_TIMEOUT)
    body = _get(url, token, timeout, settings.raw("SSL_CERT_FILE") or None)
    where = _public(url)
    reply = _parse(body, token, where)
    return _feed(reply, where) if source.name == BRAIN else _signal(reply, where)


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
            reading.add(name, f"{where}: {name!r}", _without_bad_ttl(fields), content)
    return reading


def _without_bad_ttl(fields: dict[str, Any]) -> dict[str, Any]:
    """The servers' contract says that a bad number takes the default."""
    try:
        items.ttl_of(fields)
    except InputError:
        return {**fields, "ttl": None}
    return fields


def _signal(reply: dict[str, Any], where: str) -> Reading:
    content = reply.get("content") or ""
    if reply.get("active") not in (True, False) or not isinstance(content, str):
        raise InputError(f'{where}: the reply is not a signal; it needs "active": true or false')
    reading = Reading()
    if reply["active"]:
        reading.add("signal", where, items.of_signal(reply), content.strip())
    return reading


def _address(source: Source) -> httpx2.URL:
    base = source.place
    try:
        url = httpx2.URL(base)
        usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 65536
    except httpx2.InvalidURL:
        usable = False
    if not usable or not base.isascii() or " " in base:
        raise InputError(
            "AGENTSTATE_BRAIN_URL is not a web address: use one such as https://brain.example"
        )
    if url.userinfo:
        raise InputError(
            "AGENTSTATE_BRAIN_URL has a user or password in it: use AGENTSTATE_BRAIN_HTTP_TOKEN"
        )
    path, mark, query = url.raw_path.partition(b"?")
    name = b"/feed" if source.name == BRAIN else b"/signal"
    return url.copy_with(raw_path=path.rstrip(b"/") + name + mark + query, fragment=None)


def _public(url: httpx2.URL) -> str:
    """The address without its query, which may hold a secret."""
    return str(url.copy_with(query=None))


def _get(url: httpx2.URL, token: str, timeout: float, certificates: str | None) -> bytes:
    """No error quotes the server, since a reply can echo the token."""
    if not (token.isascii() and token.isprintable()):
        raise InputError(
            "AGENTSTATE_BRAIN_HTTP_TOKEN has a character that HTTP cannot carry: check it"
        )
    # The client's own timeouts restart with every byte, so they would never end a trickle.
    download = asyncio.wait_for(_download(url, token, certificates), timeout)
    try:
        with ThreadPoolExecutor(1) as thread:  # The caller's thread may be running an event loop.
            return thread.submit(asyncio.run, download).result()
    except InputError as error:
        cause = str(error)
    except TimeoutError:
        cause = (
            f"no whole reply in {timeout:g} s;"
            " check the server, or raise AGENTSTATE_BRAIN_HTTP_TIMEOUT"
        )
    except httpx2.ConnectError as error:
        cause = f"cannot connect ({error}); check the server and AGENTSTATE_BRAIN_URL"
    except (httpx2.HTTPError, httpx2.InvalidURL):
        cause = (
            "the connection was closed, or the reply is not valid HTTP; check AGENTSTATE_BRAIN_URL"
        )
    raise InputError(f"{_public(url)}: {cause}")


async def _download(url: httpx2.URL, token: str, certificates: str | None) -> bytes:
    """Redirects are followed only within the server that the token is meant for."""
    headers = {**_HEADERS, **({"Authorization": f"Bearer {token}"} if token else {})}
    try:
        tls = ssl.create_default_context(cafile=certificates) if url.scheme == "https" else False
    except OSError:
        raise InputError(f"{certificates} holds no certificate; check SSL_CERT_FILE") from None
    client = httpx2.AsyncClient(headers=headers, verify=tls, timeout=None, trust_env=False)
    async with client:
        for _ in range(_MAX_REDIRECTS + 1):
            async with client.stream("GET", url) as reply:
                if reply.next_request is None:
                    return await _body(reply)
                target = reply.next_request.url
            if (target.scheme, target.netloc) != (url.scheme, url.netloc):
                raise InputError(
                    "it redirects to another server;"
                    " if you trust that, make it AGENTSTATE_BRAIN_URL"
                )
            url = target
    raise InputError(f"it redirects more than {_MAX_REDIRECTS} times; check the server")


async def _body(reply: httpx2.Response) -> bytes:
    if (status := reply.status_code) != 200:
        suspect = "AGENTSTATE_BRAIN_HTTP_TOKEN" if status in (401, 403) else "the server"
        raise InputError(f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}; check {suspect}")
    too_big = InputError(
        f"the reply is over {MAX_REPLY_BYTES >> 20} MiB; have the server send less"
    )
    if int(reply.headers.get("Content-Length", 0)) > MAX_REPLY_BYTES:
        raise too_big
    body = bytearray()
    async for chunk in reply.aiter_raw():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise too_big
    return bytes(body)
