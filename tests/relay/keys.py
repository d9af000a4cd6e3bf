"""Certificates and NATS credentials, made afresh for a test."""

import base64
import json
import os
import shutil
import subprocess

import nkeys

from tests.support import missing


def certificates(directory):
    """An authority, and a certificate from it for 127.0.0.1. Returns the three paths."""
    openssl = shutil.which("openssl") or missing("openssl is not installed")
    directory.mkdir()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    for arguments in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=leaf -keyout leaf.key -out leaf.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        command = [openssl, *request.split(), *arguments.split()]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return directory / "ca.pem", directory / "leaf.pem", directory / "leaf.key"


def key_pair(prefix=nkeys.PREFIX_BYTE_USER):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), prefix))


def _jwt(issuer, subject, **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    header = {"typ": "JWT", "alg": "ed25519-nkey"}
    body = {
        "iss": issuer.public_key.decode(),
        "sub": subject.public_key.decode(),
        "nats": {**claims, "version": 2},
    }
    signed = ".".join(encoded(json.dumps(part).encode()) for part in (header, body))
    return f"{signed}.{encoded(issuer.sign(signed.encode()))}"


def operator_mode():
    """A server's configuration, and the text of a .creds file that it accepts."""
    operator, user = key_pair(nkeys.PREFIX_BYTE_OPERATOR), key_pair()
    system, account = (key_pair(nkeys.PREFIX_BYTE_ACCOUNT) for _ in range(2))
    free = dict.fromkeys(("subs", "data", "payload"), -1)
    storage = dict.fromkeys(("conn", "disk_storage", "mem_storage", "streams", "consumer"), -1)
    account_jwt = _jwt(operator, account, type="account", limits=free | storage)
    config = f"""
        operator: "{_jwt(operator, operator, type="operator")}"
        system_account: {system.public_key.decode()}
        resolver: MEMORY
        resolver_preload: {{
          {system.public_key.decode()}: "{_jwt(operator, system, type="account")}"
          {account.public_key.decode()}: "{account_jwt}"
        }}
    """
    creds = (
        f"-----BEGIN NATS USER JWT-----\n{_jwt(account, user, type='user', **free)}\n"
        "------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n------END USER NKEY SEED------\n"
    )
    return config, creds
