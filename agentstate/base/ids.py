"""Random ids for entries and injections."""

import os

PATTERN = r"[0-9a-z-]{1,40}"
"""Wider than the ids that we make, since an imported entry keeps the one it had."""
_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"


def new_id() -> str:
    """Ten characters that are hard to misread. At 50 bits, machines need not agree on them."""
    return "".join(_ALPHABET[byte % 32] for byte in os.urandom(10))
