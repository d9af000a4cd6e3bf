"""What a git checkout says about itself, read from its files. git is never run."""

from __future__ import annotations

import os

from agentstate.base.files import read_text


def _read(*parts: str) -> str:
    try:
        return read_text(os.path.join(*parts)).strip()
    except (OSError, ValueError):
        return ""


def git_directory(start: str) -> tuple[str, str] | None:
    """The top of the checkout at or above `start`, and that checkout's git directory."""
    top = os.path.realpath(start)
    while True:
        marker = os.path.join(top, ".git")
        if os.path.isdir(marker):
            return top, marker
        if os.path.isfile(marker) and (link := _read(marker)).startswith("gitdir:"):
            return top, os.path.realpath(os.path.join(top, link.removeprefix("gitdir:").strip()))
        top, name = os.path.split(top)
        if not name:
            return None


def _shared_directory(git_dir: str) -> str:
    return os.path.realpath(os.path.join(git_dir, _read(git_dir, "commondir")))


def project_of(directory: str) -> str:
    """The repository that holds `directory`, the same for all its worktrees, or else itself."""
    found = git_directory(directory)
    if found is None:
        return os.path.realpath(directory)
    top, git_dir = found
    shared = _shared_directory(git_dir)
    if shared == os.path.realpath(git_dir):
        return top
    return os.path.dirname(shared) if os.path.basename(shared) == ".git" else shared


def current_branch(directory: str) -> str | None:
    """None outside a repository and on a detached head."""
    found = git_directory(directory)
    head = _read(found[1], "HEAD") if found else ""
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None


def origin_of(directory: str) -> str | None:
    """The `origin` remote as `host/owner/name`: one name for every clone, with no credentials."""
    found = git_directory(directory)
    section = ""
    for raw in _read(_shared_directory(found[1]), "config").splitlines() if found else ():
        key, _, url = (part.strip() for part in raw.partition("="))
        if key.startswith("["):
            section = key
        elif section == '[remote "origin"]' and key.lower() == "url" and url:
            return _plain_url(url.strip('"'))
    return None


def _plain_url(url: str) -> str | None:
    scheme, has_scheme, rest = url.partition("://")
    host, _, path = rest.partition("/") if has_scheme else url.partition(":")
    if not path or scheme == "file" or "/" in host:
        path = rest or url
        return path.rstrip("/").removesuffix(".git") if os.path.isabs(path) else None
    host = host.rpartition("@")[2].partition(":")[0]
    return f"{host}/{path.strip('/').removesuffix('.git')}".lower()
