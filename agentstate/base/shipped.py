"""Finding `hooks/` and `migrations/`: inside the package in a wheel, beside it in a checkout."""

import os

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def directory(name: str) -> str:
    inside = os.path.join(PACKAGE, name)
    return inside if os.path.isdir(inside) else os.path.join(os.path.dirname(PACKAGE), name)
