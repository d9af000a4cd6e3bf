"""One GET that is bounded in time and size, and keeps the token to the server it is meant for."""

import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from http import client
from urllib.parse import SplitResult, urljoin, urlsplit

from agentstate import __version__
from agentstate.base.errors import InputError

MAX_REPLY_BYTES = 4 << 20
_MAX_REDIRECTS = 3
_REDIRECTS = (301, 302, 303, 307, 308)


def address(base: str, path: str) -> SplitResult:
    try:
        url = urlsplit(base)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or not base.isascii() or not base.isprintable() or " " in base:
        raise InputError("BRAIN_URL is not a web address: use one such as https://brain.example")
    if "@" in url.netloc:
        raise InputError("BRAIN_URL has a user or password in it: use BRAIN_HTTP_TOKEN")
    return url._replace(path=url.path.rstrip("/") + path, fragment="")


def public(url: SplitResult) -> str:
    """The address without its query, which may hold a secret."""
    return url._replace(query="").geturl()


def get(url: SplitResult, token: str, timeout: float, certificates: str | None) -> bytes:
    """No error quotes the server, since a reply can echo the token."""
    if not (token.isascii() and token.isprintable()):
        raise InputError("BRAIN_HTTP_TOKEN has a character that HTTP cannot carry: check it")
    headers = {"Accept": "application/json", "User-Agent": f"agentstate/{__version__}"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    deadline = time.monotonic() + timeout
    try:
        return _follow(url, headers, deadline, certificates)
    except InputError as error:
        cause = str(error)
    except TimeoutError:
        cause = f"no whole reply in {timeout:g} s; check the server, or raise BRAIN_HTTP_TIMEOUT"
    except OSError as error:
        cause = f"{error.strerror or 'the connection was closed'}; check the server and BRAIN_URL"
    except (client.HTTPException, ValueError):
        cause = "the reply is not valid HTTP; check BRAIN_URL"
    raise InputError(f"{public(url)}: {cause}")


def _follow(
    url: SplitResult, headers: dict[str, str], deadline: float, certificates: str | None
) -> bytes:
    for _ in range(_MAX_REDIRECTS + 1):
        status, location, body = _exchange(url, headers, deadline, certificates)
        if status == 200:
            return body
        if status not in _REDIRECTS or not location:
            suspect = "BRAIN_HTTP_TOKEN" if status in (401, 403) else "the server"
            raise InputError(f"HTTP {status} {client.responses.get(status, '')}; check {suspect}")
        target = urlsplit(urljoin(url.geturl(), location))
        if (target.scheme, target.netloc.lower()) != (url.scheme, url.netloc.lower()):
            raise InputError("it redirects to another server; if you trust that, make it BRAIN_URL")
        url = target
    raise InputError(f"it redirects more than {_MAX_REDIRECTS} times; check the server")


def _exchange(
    url: SplitResult, headers: dict[str, str], deadline: float, certificates: str | None
) -> tuple[int, str | None, bytes]:
    """The status, any redirect, and the body."""
    connection = _connection(url, max(deadline - time.monotonic(), 0.001), certificates)
    with closing(connection):
        connection.connect()
        # A socket's timeout restarts with every byte, so it would never end a trickle.
        alarm = threading.Timer(deadline - time.monotonic(), _hang_up, [connection.sock])
        alarm.start()
        try:
            connection.request("GET", url._replace(scheme="", netloc="").geturl(), headers=headers)
            with connection.getresponse() as reply:
                body = _body(reply) if reply.status == 200 else b""
                return reply.status, reply.getheader("Location"), body
        finally:
            alarm.cancel()
            if time.monotonic() >= deadline:
                raise TimeoutError


def _connection(
    url: SplitResult, timeout: float, certificates: str | None
) -> client.HTTPConnection:
    if url.scheme == "http":
        return client.HTTPConnection(url.netloc, timeout=timeout)
    try:
        context = ssl.create_default_context(cafile=certificates)
    except OSError:
        raise InputError(f"{certificates} holds no certificate; check SSL_CERT_FILE") from None
    return client.HTTPSConnection(url.netloc, timeout=timeout, context=context)


def _body(reply: client.HTTPResponse) -> bytes:
    if (reply.length or 0) <= MAX_REPLY_BYTES:
        body = reply.read(MAX_REPLY_BYTES + 1)
        if len(body) <= MAX_REPLY_BYTES:
            return body
    raise InputError(f"the reply is over {MAX_REPLY_BYTES >> 20} MiB; have the server send less")


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
