"""Telling what tools make, and can make again, from work."""

from __future__ import annotations

import os

from agentstate.paths.disk import BULK, LITTER

# fmt: off
_CACHES = (BULK | LITTER | {
    ".coverage", ".hypothesis", ".nox", ".eggs", ".pytype", ".pyre", ".eslintcache", ".turbo",
    ".parcel-cache", ".next", ".nuxt", ".svelte-kit", ".angular", ".gradle", ".terraform",
    ".dart_tool", ".zig-cache", ".stack-work", ".pnpm-store", ".nyc_output", ".direnv",
    ".import_linter_cache", "bower_components", "htmlcov", "DerivedData", "Thumbs.db",
}) - {"venv"}
_CACHE_ENDINGS = (".pyc", ".pyo", ".egg-info", ".tsbuildinfo", ".swp", ".swo")
_OUTPUT = frozenset((
    "build", "_build", ".build", "dist", "target", "out", ".output", "bin", "obj", "coverage",
    "vendor", "Pods", "deps", "_site", "site-packages", "zig-out", "venv", "logs", "log",
))
_OUTPUT_ENDINGS = (
    ".o", ".a", ".so", ".dylib", ".dll", ".exe", ".class", ".jar", ".whl", ".map", ".log", ".pid",
)
# fmt: on
CACHE_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg")


def is_generated(path: str, *, is_ignored: bool = False) -> bool:
    """Whether a path from the top of a checkout is in a known cache.

    Names such as `build` are used for source too, so they count only where git ignores them.
    """
    return any(
        name in _CACHES
        or name.endswith(_CACHE_ENDINGS)
        or name.startswith(".coverage.")
        or (is_ignored and (name in _OUTPUT or name.endswith(_OUTPUT_ENDINGS)))
        for name in path.split("/")
    )


def is_ignored_as_output(path: str) -> bool:
    """Whether git lists this ignored path for a rule such as `dist/` or `dist/*`.

    A name further up is that of a directory which git follows, as in `src/build/tools/.env`.
    """
    names = path.split("/")[-2:]
    return not names[-1].startswith(".env") and is_generated("/".join(names), is_ignored=True)


def is_marked_as_cache(directory: str) -> bool:
    return any(os.path.exists(os.path.join(directory, name)) for name in CACHE_MARKERS)
