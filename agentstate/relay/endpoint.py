"""Where the server is and how to get in. No message made here holds a secret."""

import ipaddress
import os
import ssl
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any
from urllib.parse import unquote, urlsplit

import nkeys  # type: ignore[import-untyped]
from nats.aio.client import RawCredentials

from agentstate.base.errors import InputError
from agentstate.base.files import read_text
from agentstate.brain.schedule import locate
from agentstate.settings import Settings

_DEFAULT_PORT = 4222
_CREDS_MARKS = ("BEGIN NATS USER JWT", "BEGIN USER NKEY SEED")


@dataclass(frozen=True)
class Access:
    """What the user gave, beside the URL."""

    token: str = field(default="", repr=False)
    creds: str | None = None
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    allow_plaintext: bool = False


@dataclass(frozen=True)
class Endpoint:
    url: str
    """With no user, password or token in it."""
    uses_tls: bool
    access: Access
    login: dict[str, str] = field(repr=False)

    def options(self) -> dict[str, Any]:
        """For `nats.connect`. Files are read each time, since certificates are renewed in place."""
        options: dict[str, Any] = dict(self.login)
        if self.access.creds:
            options.update(_credentials(self.access.creds))
        if self.uses_tls:
            options["tls"] = _tls_context(self.access)
        return options


def configured(settings: Settings, url: str | None = None, **given: Any) -> list[Endpoint]:
    """The servers and the way in, from the settings, except where `relay`'s options say."""
    saved = settings.of_home_alone().relay_url
    if not url and saved not in ("", settings.relay_url):
        # A project can set the environment, and must not get the saved login sent to its server.
        settings = Settings(os.devnull, settings.environ, settings.cwd)

    access = Access(
        settings.relay_token,
        locate(settings, "AGENTSTATE_RELAY_CREDS"),
        locate(settings, "AGENTSTATE_RELAY_TLS_CA"),
        locate(settings, "AGENTSTATE_RELAY_TLS_CERT"),
        locate(settings, "AGENTSTATE_RELAY_TLS_KEY"),
        settings.relay_allow_plaintext,
    )
    chosen = {name: value for name, value in given.items() if value}
    return parse(url or settings.relay_url, replace(access, **chosen))


def parse(urls: str, access: Access) -> list[Endpoint]:
    """The servers of one cluster, separated by commas. No connection is made."""
    if not urls.strip():
        raise InputError("no server is named: pass --url tls://HOST, or set AGENTSTATE_RELAY_URL")
    if access.tls_key and not access.tls_cert:
        raise InputError("--tls-key needs its certificate: pass --tls-cert too")
    # Every URL is read before any is named in an error: a comma may have split a password.
    addresses = [_split(url.strip()) for url in urls.split(",")]
    endpoints = []
    for scheme, host, port, login in addresses:
        uses_tls = scheme == "tls" or bool(access.tls_ca or access.tls_cert)
        place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        if not (uses_tls or access.allow_plaintext or _is_loopback(host)):
            raise InputError(
                f"{place} is not on this machine, and without TLS anyone on the way could instruct"
                f" your agents: use tls://{place}, or pass --allow-plaintext on a network you trust"
            )
        login = login or ({"token": access.token} if access.token else {})
        url = f"{'tls' if uses_tls else 'nats'}://{place}"
        endpoints.append(Endpoint(url, uses_tls, access, login))
        endpoints[-1].options()  # A bad file is reported now, and not at some later connection.
    return endpoints


def _split(url: str) -> tuple[str, str, int, dict[str, str]]:
    try:
        found = urlsplit(url)
        port = found.port or _DEFAULT_PORT
        extra = found.path.strip("/") or found.query or found.fragment
        if found.scheme not in ("nats", "tls") or not found.hostname or extra:
            raise ValueError
        found.hostname.encode("idna")
    except ValueError:
        raise InputError(
            "bad server URL: use tls://HOST:PORT or nats://HOST:PORT, and percent-encode any"
            " USER:PASSWORD@ before the host"
        ) from None
    login = {}
    if found.password is not None:
        login = {"user": unquote(found.username or ""), "password": unquote(found.password)}
    elif found.username:
        login = {"token": unquote(found.username)}
    return found.scheme, found.hostname, port, login


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _credentials(path: str) -> dict[str, object]:
    """Checked here because nats-py never returns from a file that lacks a mark."""
    try:
        lines = [line.strip() for line in read_text(path).strip().split("\n")]
    except OSError as error:
        raise InputError(f"cannot read --creds {path}: {error.strerror}") from None
    jwt, seed = (
        next((after for line, after in pairwise(lines) if mark in line), "")
        for mark in _CREDS_MARKS
    )
    try:
        nkeys.from_seed(bytearray((seed or lines[0]).encode()))
    except (nkeys.NkeysError, ValueError, IndexError):
        raise InputError(
            f"{path} holds no NATS user seed: pass a .creds file, or a file with an NKey seed"
        ) from None
    if jwt and seed:
        return {"user_credentials": RawCredentials("\n".join(lines) + "\n")}
    return {"nkeys_seed_str": seed or lines[0]}


def _tls_context(access: Access) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=access.tls_ca)
    except OSError as error:
        raise InputError(f"cannot use --tls-ca {access.tls_ca}: {_why(error)}") from None
    try:
        if access.tls_cert:
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(access.tls_cert, access.tls_key, password="")
    except OSError as error:
        raise InputError(
            f"cannot use --tls-cert {access.tls_cert} with its key: {_why(error)}"
        ) from None
    return context


def _why(error: OSError) -> str:
    is_content = isinstance(error, ssl.SSLError)
    return "it must be PEM, with no password" if is_content else str(error.strerror)
