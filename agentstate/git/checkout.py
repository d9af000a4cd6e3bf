"""What a git checkout says about itself, read from its files. Only `origin_of` may run git."""

from __future__ import annotations

import os

from agentstate.base.files import expand_user, spelled_on_disk, text_if_any
from agentstate.base.hints import Mapping
from agentstate.base.text import encodable

_ORIGIN_TIMEOUT = 1.0


def read(*parts: str) -> str:
    """One of git's small files, or nothing if it cannot be read."""
    return text_if_any(os.path.join(*parts)).strip()


def git_directory(start: str) -> tuple[str, str] | None:
    """The top of the checkout at or above `start`, and that checkout's git directory."""
    top = os.path.realpath(start)
    while True:
        marker = os.path.join(top, ".git")
        is_there = os.access(marker, os.F_OK)  # Mostly it is not, and this raises no exception.
        if is_there and os.path.isdir(marker):
            return top, marker
        if is_there and (link := read(marker)).startswith("gitdir:"):
            return top, os.path.realpath(os.path.join(top, link.removeprefix("gitdir:").strip()))
        top, name = os.path.split(top)
        if not name:
            return None


def _shared_directory(git_dir: str) -> str:
    return os.path.realpath(os.path.join(git_dir, read(git_dir, "commondir")))


def project_of(directory: str) -> str:
    """The repository that holds `directory`, the same for all its worktrees, or else itself."""
    found = git_directory(directory)
    if found is None:
        return os.path.realpath(directory)
    top, git_dir = found
    if not read(git_dir, "commondir"):
        return top
    shared = _shared_directory(git_dir)
    return os.path.dirname(shared) if os.path.basename(shared) == ".git" else shared


def current_branch(directory: str) -> str | None:
    """None outside a repository, and on a detached head."""
    found = git_directory(directory)
    return branch_in(found[1]) if found else None


def branch_in(git_dir: str) -> str | None:
    _, is_branch, name = root_ref(git_dir, "HEAD").partition("ref: refs/heads/")
    return name if is_branch else None


def root_ref(git_dir: str, name: str) -> str:
    """The text of `HEAD`, `CHERRY_PICK_HEAD` or the like, wherever the repository keeps it."""
    if not os.path.isdir(tables := os.path.join(git_dir, "reftable")):
        return read(git_dir, name)
    from agentstate.git import reftable

    return reftable.root_ref(tables, name)


def top_of(directory: str) -> str | None:
    """The top of the checkout that holds `directory`."""
    found = git_directory(directory)
    return found[0] if found else None


def place_of(path: str, tops: dict[str, str | None]) -> tuple[str, str] | None:
    """The checkout that holds a real path, and the path from its top. `tops` is a cache.

    Both are in the disk's own letter case, so that one file has one place.
    """
    path = spelled_on_disk(path, {})
    if (directory := os.path.dirname(path)) not in tops:
        tops[directory] = top_of(directory)
    top = tops[directory] if encodable(path) == path else None
    name = path.removeprefix(os.path.join(top, "")) if top else ""
    return (top, name) if top and name.partition("/")[0] != ".git" else None


def submodule_places(top: str) -> list[str]:
    """Where `.gitmodules` puts them, whether or not they are checked out."""
    pairs = (line.partition("=") for line in read(top, ".gitmodules").splitlines())
    names = (name.strip().strip('"') for key, _, name in pairs if key.strip() == "path")
    places = dict.fromkeys(os.path.normpath(os.path.join(top, name)) for name in names)
    return [path for path in places if "\0" not in path and path.startswith(top + os.sep)]


def submodules(top: str, *, recursive: bool = False) -> list[str]:
    """The tops of those that are checked out."""
    found: list[str] = []
    for path in submodule_places(top):
        if top_of(path) == path:
            found += (path, *(submodules(path, recursive=True) if recursive else ()))
    return found


def superprojects(project: str) -> list[str]:
    """The projects that hold this one as a submodule, nearest first."""
    outer = top_of(os.path.dirname(project))
    if outer is None or outer == project:
        return []
    # To a submodule's own worktrees, the project is its git directory in `.git/modules`.
    if project.startswith(os.path.join(outer, ".git", "")) or project in submodules(outer):
        return [project_of(outer), *superprojects(project_of(outer))]
    return []


def shared_file(directory: str, *names: str) -> str | None:
    """The path of a file in the git directory that all of a repository's worktrees share."""
    found = git_directory(directory)
    return os.path.join(_shared_directory(found[1]), *names) if found else None


def origin_of(directory: str, environ: Mapping[str, str] = os.environ) -> str | None:
    """The `origin` remote as `host/owner/name`: one name for every clone, with no credentials."""
    if (found := git_directory(directory)) is None:
        return None
    config = read(_shared_directory(found[1]), "config")
    everything = "".join((config, *map(read, user_configs(environ)))).lower()
    if "[include" in everything or "insteadof" in everything:
        from agentstate.git.run import Git, GitError

        try:
            output = Git(found[0], environ, _ORIGIN_TIMEOUT).run("remote", "get-url", "origin")
            return _plain_url(output.decode(errors="replace").strip())
        except GitError:
            pass  # The repository's own file is the next best answer.
    section = ""
    for raw in config.splitlines():
        key, _, url = (part.strip() for part in raw.partition("="))
        if key.startswith("["):
            section = key
        elif section == '[remote "origin"]' and key.lower() == "url" and url:
            return _plain_url(url.strip('"'))
    return None


def user_configs(environ: Mapping[str, str]) -> list[str]:
    """The files of git's settings that apply to every repository."""
    system = environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")
    if "GIT_CONFIG_GLOBAL" in environ:
        return [system, environ["GIT_CONFIG_GLOBAL"]]
    folder = environ.get("XDG_CONFIG_HOME") or expand_user("~/.config", environ)
    return [system, expand_user("~/.gitconfig", environ), os.path.join(folder, "git", "config")]


def _plain_url(url: str) -> str | None:
    scheme, has_scheme, rest = url.partition("://")
    host, _, path = rest.partition("/") if has_scheme else url.partition(":")
    if not path or scheme == "file" or "/" in host:
        path = rest or url
        return path.rstrip("/").removesuffix(".git") if os.path.isabs(path) else None
    host = host.rpartition("@")[2].partition(":")[0]
    return f"{host}/{path.strip('/').removesuffix('.git')}".lower()
